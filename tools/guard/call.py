"""A validated tool call."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.base.secrets import without_url_masks
from scoregraph.core.base.storable import storable
from scoregraph.tools.contract import Tool
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import SECRET_TYPES, digest, fingerprint
from scoregraph.tools.results import Refusal

_MAX_ARGUMENTS_LENGTH = 1_000_000


@dataclass(frozen=True)
class Call:
    """`sent` is what the tool receives. `arguments` is what is shown and stored: it has no secrets.

    `id` is the caller's name for the call, and `slot` its place in the step's journal. Equal
    writes of a run are one write unless their `occasion` differs. It is None where it can't matter.
    """

    id: str
    tool: Tool
    sent: dict[str, Any]
    arguments: dict[str, Any]
    fingerprint: str
    slot: str = ""
    occasion: str | None = None

    def key(self, caller: Caller, is_repeat: bool = False) -> str:
        """Return the idempotency key. It survives a crash, whatever id a model gives the call."""
        run = [caller.run_id, *filter(None, [self.occasion])]
        scopes = {"call": [caller.run_id, self.slot], "run": run, "ever": []}
        once = "call" if is_repeat else self.tool.once
        return digest(caller.tenant, scopes[once], self.fingerprint)

    def with_arguments(self, stored: dict[str, Any]) -> "Call":
        """This call with stored or edited arguments. Secrets that they mask are put back."""
        if stored == self.arguments:
            return self
        sent = _unmasked(stored, self.arguments, self.sent)
        given = {k: v for k, v in sent.items() if v is not None or k in self.sent}
        changed = read_call({"": self.tool}, self.id, "", given)
        return replace(changed, slot=self.slot, occasion=self.occasion)


def read_call(tools: Mapping[str, Tool], call_id: str, name: str, arguments: Any) -> Call:
    """Validate a call, or raise Refusal. `arguments` is an object or JSON text, never repaired."""
    if name not in tools:
        names = difflib.get_close_matches(name, tools, n=20, cutoff=0)
        raise Refusal("unknown_tool", f"There is no tool {name}.", f"Use: {', '.join(names)}.")
    tool, hint = tools[name], "Send the call again, with arguments that fit the tool."
    try:
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=_as_json)
        if len(text) > _MAX_ARGUMENTS_LENGTH:
            raise InputError(f"They are longer than {_MAX_ARGUMENTS_LENGTH:,} characters.")
        if not isinstance(sent := json.loads(text or "{}"), dict):
            raise InputError("They must be a JSON object.")
        shown = storable(tool.signature.validated(sent))
        return Call(call_id, tool, sent, shown, fingerprint(tool, sent))
    except (json.JSONDecodeError, RecursionError):
        raise Refusal("invalid_arguments", "They are not complete, valid JSON.", hint) from None
    except Exception as error:  # a user's own validator or key function can raise anything
        raise Refusal("invalid_arguments", describe(error), hint) from None


def _as_json(value: Any) -> Any:
    if isinstance(value, SECRET_TYPES):
        return value.get_secret_value()
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_unset=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value, fallback=str)


def _unmasked(stored: Any, shown: Any, sent: Any) -> Any:
    """`stored`, with the value that was `sent` wherever it equals the one that was `shown`."""
    if not all(isinstance(each, dict) for each in (stored, shown, sent)):
        is_same = stored in (shown, json.loads(without_url_masks(json.dumps(shown))))
        return sent if is_same else stored
    return {
        name: _unmasked(value, shown[name], sent[name]) if name in shown and name in sent else value
        for name, value in stored.items()
    }
