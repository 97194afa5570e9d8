"""Hands on what a tool returned besides its value, and applies its Commands to the step."""

from langgraph.types import Command

from scoregraph.tools import outputs
from scoregraph.tools.langgraph_tools import Invocation
from scoregraph.tools.results import ToolResult


def deliver(result: ToolResult, invocation: Invocation, slot: str) -> None:
    """Replace the result's stored value with the plain one, and its extras."""
    stored = outputs.unpack(result.value)
    result.value = stored.value
    output = invocation.output = (None if result.error else invocation.output) or stored
    result.artifact, result.blocks = output.artifact, output.blocks
    result.commands = output.commands
    state = invocation.step and invocation.step.tool_state
    if invocation.given or not (state and output.commands):
        return
    updates, left_out = [], []
    for command in output.commands:
        update = _fields(command)
        if any(not outputs.answers(m, output.call_id) for m in outputs.messages_in(command)):
            left_out.append("add other messages")
        if command.goto or command.graph:
            left_out.append("choose the next step")
        if update and state.read_only:
            left_out.append("update the state from a step with `each`")
        elif update and not command.graph:
            updates.append(update)
    # A fork has gone back to before its parent's update, and so makes it again.
    if not (result.was_skipped and output.run_id == invocation.run_id):
        state.updates[slot] = updates
    if left_out:
        remark = f"In this agent, a tool can't {' or '.join(dict.fromkeys(left_out))}."
        result.note = f"{result.note} {remark}" if result.note else remark


def _fields(command: Command[object]) -> dict[str, object]:
    given = command.update or {}
    fields = dict(given) if isinstance(given, dict | list | tuple) else dict(vars(given))
    fields.pop("messages", None)
    return fields
