"""What a caller is shown of a graph's state. Every state and event passes through here."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.types import StateSnapshot

from scoregraph.app.service.langgraph import graphs, threads
from scoregraph.app.service.request_context import RequestContext
from scoregraph.core.agent import spec_of
from scoregraph.core.base.errors import ScoregraphError
from scoregraph.core.plugins import base as plugins
from scoregraph.core.runtime.plain import GraphSpec
from scoregraph.core.runtime.streaming import as_plain, checkpoint_of
from scoregraph.core.steps.state import dump_state

INTERRUPTS = "__interrupt__"


@dataclass(frozen=True)
class View:
    """One caller's view of a thread. An admin, who can edit a state, sees all of it.

    Others see no more than a run's output has. So of an agent with its own `output` they get
    the conversation, and the output once the run has ended. `transforms` are the plugins that
    change an output.
    """

    context: RequestContext
    thread: str
    agent: str
    has_output: bool = False
    transforms: Sequence[plugins.Plugin] = ()

    @classmethod
    async def of(cls, context: RequestContext, thread: str, agent: str) -> "View":
        if context.caller.role == "admin":
            return cls(context, thread, agent)
        spec = spec_of(graphs.served(context, agent))
        has_output = not isinstance(spec, GraphSpec) and spec.output is not dump_state
        loaded = await spec.load_plugins(context.service.settings)
        transforms = [p for p in loaded if type(p).transform is not plugins.Plugin.transform]
        return cls(context, thread, agent, has_output, transforms)

    @property
    def is_whole(self) -> bool:
        return not (self.has_output or self.transforms)

    async def state(self, snapshot: StateSnapshot) -> dict[str, Any]:
        own = checkpoint_of(snapshot.config) if snapshot.created_at else None
        parent = checkpoint_of(snapshot.parent_config)
        return {
            "values": await self.values(snapshot),
            "tasks": [await self._task(task) for task in snapshot.tasks],
            "metadata": as_plain(snapshot.metadata),
            "next": snapshot.next,
            "created_at": snapshot.created_at,
            "checkpoint": own,
            "parent_checkpoint": parent,
            "interrupts": list(map(graphs.interrupt_view, snapshot.interrupts)),
            "checkpoint_id": own and own["checkpoint_id"],
            "parent_checkpoint_id": parent and parent["checkpoint_id"],
        }

    async def values(self, snapshot: StateSnapshot) -> Any:
        """Return the state's fields. Its interrupts count as shown with them."""
        await threads.note_shown(self.context, self.thread, [i.id for i in snapshot.interrupts])
        values = as_plain(snapshot.values)
        if self.is_whole or not values:
            return values
        if snapshot.config["configurable"].get("checkpoint_ns"):
            return {}
        if not self.has_output:
            return await self._fields(values, is_chat=False)
        run_id = None if snapshot.next else graphs.run_of(snapshot)
        ended = await self.output(run_id) if run_id else None
        return ended or await self._fields(values, is_chat=bool(values.get("incoming")))

    async def output(self, run_id: str) -> dict[str, Any] | None:
        """The run's stored output as a state's fields, if it has succeeded."""
        if (run := await self.context.run(run_id)).status != "succeeded":
            return None
        output = self.context.view(run).output
        return output if isinstance(output, dict) else {"answer": output}

    async def event(self, name: str, text: str, is_chat: bool) -> str | None:
        """Return the JSON of a stream's event, or None if the caller may not have it."""
        mode, is_inner = re.split(r"[|/]", name)[0], "|" in name
        if mode in ("messages", "custom") or (self.is_whole and "interrupt" not in text):
            return text
        data = json.loads(text)
        await threads.note_shown(self.context, self.thread, [i["id"] for i in _pauses(mode, data)])
        if self.is_whole:
            return text
        if is_inner or mode not in ("values", "updates"):
            return None
        pauses = {INTERRUPTS: data.pop(INTERRUPTS)} if _has(data, INTERRUPTS) else {}
        if mode == "values":
            shown = await self._fields(data, is_chat)
        else:
            shown = {node: await self._fields(update, is_chat) for node, update in data.items()}
        return json.dumps(shown | pauses if pauses else shown)

    async def _task(self, task: Any) -> dict[str, Any]:
        inner = task.state
        address: Any = inner if isinstance(inner, dict) else None
        return {
            **as_plain({"id": task.id, "name": task.name, "path": task.path}),
            "error": task.error and str(task.error),
            "interrupts": list(map(graphs.interrupt_view, task.interrupts)),
            "checkpoint": checkpoint_of(address),
            "state": await self.state(inner) if isinstance(inner, StateSnapshot) else None,
            "result": as_plain(task.result) if self.is_whole else None,
        }

    async def _fields(self, values: Any, is_chat: bool) -> Any:
        """Return what may be seen of some fields, before the run has an output."""
        if self.has_output:
            has_messages = is_chat and _has(values, "messages")
            values = {"messages": values["messages"]} if has_messages else {}
        try:
            return values and await plugins.transform(self.transforms, self.agent, values)
        except ScoregraphError:  # it expects a whole output, and may be meant to hide these
            return {}


def _pauses(mode: str, data: Any) -> list[dict[str, Any]]:
    """The interrupts that an event tells of."""
    task = data["payload"] if mode == "debug" else data
    holder, key = (task, "interrupts") if mode in ("debug", "tasks") else (data, INTERRUPTS)
    return list(holder[key]) if _has(holder, key) else []


def _has(data: Any, key: str) -> bool:
    return isinstance(data, dict) and key in data
