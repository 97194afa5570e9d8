"""A tool's arguments: their schema for a model, and their validation."""

import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticUndefined

from scoregraph.core.base.errors import InputError, WiringError, describe
from scoregraph.core.runtime.context import Context
from scoregraph.tools import schemas
from scoregraph.tools.langgraph_tools import Supplier, supplier_for

KEY = "idempotency_key"


class Signature:
    """A tool's arguments, defined by a JSON schema.

    The `hidden` ones are LangGraph's to supply, and never the model's. Those of them that are
    `optional` have a default.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self._whole = {"type": "object", "properties": {}, **schema}
        self.schema: dict[str, Any] = schemas.for_model(self._whole)
        self.hidden: dict[str, Supplier] = {}
        self.optional: set[str] = set()
        self.takes_config = False  # LangChain itself passes it

    def validated(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Validate the arguments, and return them as JSON, as a person is shown them."""
        schemas.check(self._whole, given := self.values(arguments))
        return given

    def values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Convert the arguments to the Python values that the function receives."""
        return {name: value for name, value in arguments.items() if name not in self.hidden}

    @property
    def defaults(self) -> dict[str, Any]:
        """The default value of each argument that has one."""
        parts = self.schema["properties"].items()
        return {name: p["default"] for name, p in parts if isinstance(p, dict) and "default" in p}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class TypedSignature(Signature):
    """A tool's arguments, defined by a function's annotations."""

    def __init__(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", repr(function))
        config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
        try:
            hints = get_type_hints(function, include_extras=True)
            parameters = inspect.signature(function).parameters.values()
            hidden = {p.name: s for p in parameters if (s := supplier_for(hints.get(p.name)))}
            fields: dict[str, Any] = {}
            for index, p in enumerate(parameters):
                if p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                    raise WiringError(f"Tool {name} can take only named arguments, not {p}.")
                if (
                    p.name not in (KEY, *hidden)
                    and (get_origin(hints.get(p.name)) or hints.get(p.name)) is not Context
                ):
                    # Use an alias, since pydantic reserves names such as `json` and `schema`.
                    kind = Annotated[hints.get(p.name, Any), Field(alias=p.name)]  # type: ignore[valid-type]
                    fields[f"a{index}"] = kind, ... if p.default is p.empty else p.default
            self._model: type[BaseModel] = create_model(name, __config__=config, **fields)
            schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (NameError, TypeError, PydanticUserError) as error:
            reason = str(error).partition(". ")[0]
            raise WiringError(
                f"Tool {name} has an argument that JSON can't represent: {reason}"
            ) from None
        super().__init__({key: part for key, part in schema.items() if key != "title"})
        self.hidden = hidden
        self.optional = {p.name for p in parameters if p.default is not p.empty}

    def validated(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            given = self._model.model_validate(arguments)
        except ValidationError as error:
            raise InputError(describe(error)) from None
        # An omitted field of a nested model stays omitted, as a partial update depends on that.
        return _as_json(given) | _as_json(given, exclude_unset=True)

    @property
    def defaults(self) -> dict[str, Any]:
        fields = self._model.model_fields.values()
        return {str(f.alias): f.default for f in fields if f.default is not PydanticUndefined}

    def values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        fields = self._model.model_fields
        return {str(fields[name].alias): value for name, value in self._parsed(arguments)}

    def _parsed(self, arguments: dict[str, Any]) -> BaseModel:
        optional = {name for name, default in self.defaults.items() if default is None}
        given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
        return self._model.model_validate(given)


def _as_json(arguments: BaseModel, exclude_unset: bool = False) -> dict[str, Any]:
    text = arguments.model_dump_json(by_alias=True, warnings=False, exclude_unset=exclude_unset)
    return dict(json.loads(text))
