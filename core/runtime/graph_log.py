"""Logs a plain graph's nodes and model calls, counts its usage, and enforces its limits."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import LLMResult
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command

from scoregraph.core.base.config import ModelSettings
from scoregraph.core.base.errors import LimitReached, describe
from scoregraph.core.runtime.execution import current_execution
from scoregraph.core.runtime.step_runtime import StepRuntime
from scoregraph.core.steps.state import State, Trail, Usage
from scoregraph.prompts import size

USAGE = "graph/usage"  # the journal's slot for what the run has used


class GraphLog(BaseCallbackHandler):
    """An agent that runs in the graph logs its own steps and model calls."""

    run_inline = raise_error = True
    ignore_retriever = ignore_agent = ignore_retry = ignore_custom_event = True

    def __init__(self, runtime: StepRuntime) -> None:
        self._runtime, self._trail, self._thread = runtime, Trail(), threading.get_ident()
        self._trail.usage = runtime.usage
        self._began = time.monotonic() - runtime.usage.seconds
        self._open: dict[UUID, tuple[str | None, float, dict[str, Any]]] = {}

    def keep_usage(self) -> None:
        """Add the usage so far to the journal, which outlives the process."""
        self._runtime.usage.seconds = time.monotonic() - self._began
        self._runtime.scope.remember("kept", USAGE, self._runtime.usage.model_dump())

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **about: Any) -> None:
        metadata, tags, trail = about.get("metadata") or {}, about.get("tags") or (), self._trail
        node = metadata.get("langgraph_node")
        is_node = about.get("name") == node and any(tag.startswith("graph:step:") for tag in tags)
        if not (node and is_node) or TAG_HIDDEN in tags or _is_in_agent(inputs):
            return
        if reason := self._runtime.limits.before_step(trail, node, ""):
            self._record("limit", node, {"reason": reason})
            raise LimitReached(reason)
        trail.usage.steps += 1
        trail.attempts[node] = trail.attempts.get(node, 0) + 1
        step = {"execution": metadata["langgraph_checkpoint_ns"][-12:]}
        self._open[run_id] = node, time.monotonic(), step
        self._record("step", node, {**step, "status": "running", "number": trail.usage.steps})

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **about: Any) -> None:
        if run_id in self._open:
            each = outputs if isinstance(outputs, list) else [outputs]
            updates = [given.update if isinstance(given, Command) else given for given in each]
            changed = [name for update in updates if isinstance(update, dict) for name in update]
            self._close("step", run_id, status="success", changed=changed, error=None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        if isinstance(error, ParentCommand):
            self.on_chain_end(None, run_id=run_id)
        elif run_id in self._open and not isinstance(error, GraphInterrupt):
            status = "failure" if isinstance(error, Exception) else "cancelled"
            self._close("step", run_id, status=status, changed=[], error=describe(error))

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **about: Any
    ) -> None:
        if not _is_in_agent(None):
            self._runtime.check_budget()
            metadata = about.get("metadata") or {}
            model = metadata.get("ls_model_name") or about.get("name") or serialized.get("name")
            call = {"model": model, "prompt": list(map(_logged, messages[0])), "schema": None}
            self._open[run_id] = metadata.get("langgraph_node"), time.monotonic(), call

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        if run_id not in self._open:
            return
        call, message = self._open[run_id][2], getattr(response.generations[0][0], "message", None)
        reply = _logged(message or AIMessage(response.generations[0][0].text))
        # If the model reports no usage, estimate it, so that the run's limits still apply.
        counts = getattr(message, "usage_metadata", None) or {}
        tokens_in = counts.get("input_tokens") or size(call["prompt"])
        tokens_out = counts.get("output_tokens") or size([reply])
        prices = self._runtime.settings.models.get(call["model"]) or ModelSettings()
        cost = (tokens_in * prices.input_price + tokens_out * prices.output_price) / 1e6
        used: dict[str, Any] = {
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "cost": cost,
        }
        self._runtime.spend(Usage(model_calls=1, **used))
        self._close("model", run_id, reply=reply, **used)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        if run_id in self._open:
            self._close("model", run_id, error=describe(error))

    def _close(self, kind: str, id: UUID, **data: Any) -> None:
        node, began, opened = self._open.pop(id)
        self._record(kind, node, {**opened, **data, "seconds": time.monotonic() - began})
        if kind == "step":
            self._on_loop(self.keep_usage)

    def _record(self, kind: str, node: str | None, data: dict[str, Any]) -> None:
        runtime = self._runtime
        self._on_loop(lambda: runtime.scope.record_now(kind, runtime.agent, node, data))

    def _on_loop(self, work: Callable[[], None]) -> None:
        if threading.get_ident() == self._thread:
            work()
        else:  # a sync node
            with suppress(RuntimeError):
                self._runtime.loop.call_soon_threadsafe(work)


def _is_in_agent(inputs: Any) -> bool:
    return isinstance(inputs, State) or bool(current_execution.get())


def _logged(message: BaseMessage) -> dict[str, Any]:
    """A message in OpenAI's form, with only its text: a picture would swell the log."""
    return dict(convert_to_openai_messages(message.model_copy(update={"content": message.text})))
