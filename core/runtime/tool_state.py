"""A step's state as LangGraph's tools see it, and the updates that their Commands ask for."""

from collections.abc import Iterable
from typing import Any

from scoregraph.core.steps.chat import ChatState
from scoregraph.core.steps.state import State

OWN_FIELD = "tool_state"  # if a state has it, tools keep their fields there and can set no other


class ToolState:
    """If it is `read_only`, the step takes no updates."""

    def __init__(self, state: State, read_only: bool) -> None:
        self._state, self.read_only = state, read_only
        self.updates: dict[str, list[dict[str, Any]]] = {}  # by slot, so a retry adds none twice

    def view(self) -> dict[str, Any]:
        """A copy of the fields, with the updates so far, and with LangChain's messages."""
        from langchain_core.messages import convert_to_messages

        fields = dict(self._state.model_copy(deep=True))
        del fields["trail"]
        fields = self.merged([fields, self.update()])
        if isinstance(self._state, ChatState):
            fields["messages"] = convert_to_messages(self._state.model_messages())
        own: dict[str, Any] = fields.pop(OWN_FIELD, {})
        return fields | own

    def update(self) -> dict[str, Any]:
        """What the step's tools have set."""
        given = [update for updates in self.updates.values() for update in updates]
        if not (given and OWN_FIELD in type(self._state).model_fields):
            return self.merged(given)
        own = [getattr(self._state, OWN_FIELD), *given]
        return {OWN_FIELD: {name: value for update in own for name, value in update.items()}}

    def merged(self, updates: Iterable[dict[str, Any]]) -> dict[str, Any]:
        """Join updates with their fields' reducers. Where there is none, the last one counts."""
        merged: dict[str, Any] = {}
        for name, value in (item for update in updates for item in update.items()):
            field = type(self._state).model_fields.get(name)
            reducer = next(filter(callable, field.metadata), None) if field else None
            merged[name] = reducer(merged[name], value) if reducer and name in merged else value
        return merged
