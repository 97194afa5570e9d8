"""The guard inside LangChain's `create_agent`.

The middleware passes each request on with a stand-in for its tool, and the stand-in calls the
guard. So wherever it is in the list, the guard is the last thing before the tool: it sees the final
arguments, and other middleware can neither be skipped by it nor repeat a write behind it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from scoregraph.core.base.concurrency import blocking
from scoregraph.core.base.errors import WiringError
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.execution import graph_task
from scoregraph.tools import outputs
from scoregraph.tools.contract import Tool, by_name
from scoregraph.tools.guard.executor import CallExecutor
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.langgraph_tools import Invocation
from scoregraph.tools.names import valid_name
from scoregraph.tools.results import ToolResult


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Sends an agent's tool calls through a guard. Each user message starts a new run.

    Tools passed to `create_agent` itself are guarded too, and count as dangerous unless their
    metadata has a `risk`.
    """

    def __init__(
        self, executor: CallExecutor, tools: Callable[[], dict[str, Tool]], corrections: int
    ) -> None:
        self._executor, self._tools, self._corrections = executor, tools, corrections
        self.tools = [_placeholder(tool) for tool in tools().values()]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        guarded = self._guarded(request)
        return self._after(guarded, handler(guarded))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        guarded = self._guarded(request)
        return self._after(guarded, await handler(guarded))

    def _guarded(self, request: ToolCallRequest) -> "_Request":
        calls = _Calls(self._executor, self._tools())
        return _Request(request.tool_call, request.tool, request.state, request.runtime, calls)

    def _after(self, request: "_Request", returned: Any) -> Any:
        """Ask a person if the calls keep failing."""
        if request.calls.pause:  # later middleware took it for the tool's error
            raise request.calls.pause
        has_failed = isinstance(returned, ToolMessage) and returned.status == "error"
        if not has_failed or _failures_in_a_row(request.state["messages"]) < self._corrections:
            return returned
        name, why = request.tool_call["name"], request.calls.failure or returned.text
        question = f"{name} keeps failing: {why} What should be done?"
        while isinstance(advice := interrupt(question), dict | list):
            pass  # skip resume values that answered an earlier approval
        text = f"{returned.text}\nThe user says: {advice}"
        return returned.model_copy(update={"content": text, "status": "success"})


@dataclass
class _Calls:
    """The calls that are made for one request. Later middleware may make none, or several."""

    executor: CallExecutor
    tools: dict[str, Tool]
    pause: GraphInterrupt | None = None
    failure: str | None = None

    async def make(
        self, request: ToolCallRequest, given: BaseTool, call: Any, config: RunnableConfig
    ) -> Any:
        if self.pause:
            raise self.pause
        tool = self.tools.get(given.name) or _converted(given, request.runtime.tools)
        # The ToolNode has injected some arguments, and takes any that is named `runtime` for one.
        sent = {k: v for k, v in request.tool_call["args"].items() if k == "runtime"}
        sent |= {k: v for k, v in call["args"].items() if not isinstance(v, ToolRuntime)}
        sent = {k: v for k, v in sent.items() if k not in tool.signature.hidden}
        messages, thread = request.state["messages"], config["configurable"].get("thread_id")
        turn = next((m.id for m in reversed(messages) if isinstance(m, HumanMessage)), None)
        invocation = Invocation(call["id"], given=replace(request.runtime, config=config))
        try:
            (result,) = await self.executor.run(
                [((graph_task() or call["id"])[-12:], tool.name, sent)],
                {**self.tools, tool.name: tool},
                digest(str(thread), turn)[:12],
                invocation=invocation,
            )
        except GraphInterrupt as pause:
            self.pause = pause
            raise
        self.failure = result.error.message if result.error else None
        made_by = invocation.output.call_id if invocation.output else ""
        is_applied = result.was_skipped and made_by in _call_ids(messages) - {call["id"]}
        message = _as_message(result, call["id"], given.name)
        return message if is_applied else _with_commands(message, result.commands, made_by)


class _StandIn(BaseTool):
    """Looks like a request's tool, and calls it through the guard."""

    original: BaseTool
    request: Any

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return blocking(self.ainvoke(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        request, config = self.request, ensure_config(config)
        if input.get("type") == "tool_call":
            return await request.calls.make(request, self.original, input, config)
        call = {**request.tool_call, "args": input}
        returned = await request.calls.make(request, self.original, call, config)
        return returned.content if isinstance(returned, ToolMessage) else returned

    def _run(self, **arguments: Any) -> Any:
        return self.invoke(arguments)


@dataclass
class _Request(ToolCallRequest):
    """`override` keeps the class, so a tool that later middleware supplies is guarded as well."""

    calls: _Calls = field(repr=False)

    def __post_init__(self) -> None:
        self.__setattr__("tool", self.tool)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "tool" and value is not None:
            tool = value.original if isinstance(value, _StandIn) else value
            shown = ("name", "description", "args_schema", "return_direct", "metadata", "tags")
            value = _StandIn(original=tool, request=self, **{k: getattr(tool, k) for k in shown})
        object.__setattr__(self, name, value)


def _converted(given: BaseTool, others: list[BaseTool]) -> Tool:
    """Convert a tool, under a name that the ledger can tell from the agent's other tools."""
    name = valid_name(given.name)
    alike = [
        other for other in others if other.name != given.name and valid_name(other.name) == name
    ]
    return next(iter(by_name([given, *alike]).values()))


def _as_message(result: ToolResult, call_id: str, name: str) -> ToolMessage:
    remarks = [{"type": "text", "text": f"({result.note})"}] if result.note else []
    return ToolMessage(
        storable([*result.blocks, *remarks]) if result.blocks else result.text,
        artifact=result.artifact,
        tool_call_id=call_id,
        name=name,
        status="error" if result.error else "success",
    )


def _with_commands(message: ToolMessage, commands: list[Command[Any]], made_by: str) -> Any:
    """Return the commands, with the guard's message in place of the tool's own."""
    parts: list[Any] = []
    needs_message = not any(command.graph for command in commands)
    for command in commands:
        if messages := outputs.messages_in(command):
            for index, own in enumerate(messages):
                if isinstance(own, ToolMessage) and own.tool_call_id == made_by:
                    messages[index] = message.model_copy(update={"status": own.status})
                    needs_message = False
            command = replace(command, update={**(command.update or {}), "messages": messages})
        parts.append(command)
    parts += [message] * needs_message
    return parts[0] if len(parts) == 1 else parts


def _call_ids(messages: list[Any]) -> set[str | None]:
    return {call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls}


def _failures_in_a_row(messages: list[Any]) -> int:
    turn = takewhile(lambda m: not isinstance(m, HumanMessage), reversed(messages))
    results = (message for message in turn if isinstance(message, ToolMessage))
    return len(list(takewhile(lambda message: message.status == "error", results)))


def _placeholder(tool: Tool) -> StructuredTool:
    def refuse(**arguments: Any) -> None:
        raise WiringError(f"Tool {tool.name} runs only through its guard's middleware.")

    spec = tool.spec["function"]
    return StructuredTool(
        name=tool.name, description=spec["description"], args_schema=spec["parameters"], func=refuse
    )
