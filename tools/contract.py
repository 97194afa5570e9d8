"""The Tool class and the `@tool` decorator."""

import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Generic, Literal, Protocol, TypedDict, Unpack, get_args, overload

from typing_extensions import ParamSpec, TypeVar

from scoregraph.core.agent import Agent
from scoregraph.core.base import concurrency
from scoregraph.core.base.definition_site import DefinitionSite
from scoregraph.core.base.errors import WiringError
from scoregraph.core.runtime.context import current_context
from scoregraph.tools import outputs
from scoregraph.tools.agent_tool import agent_fields
from scoregraph.tools.langgraph_tools import Invocation, check_interrupts, current_invocation
from scoregraph.tools.names import valid_name
from scoregraph.tools.signature import KEY, Signature, TypedSignature

Risk = Literal["read", "write", "dangerous"]
Function = Callable[..., Any]
P = ParamSpec("P", default=...)
R = TypeVar("R", default=Any)
# The tools that can be undone, by `undo_id`. A process finds them here once it has loaded an agent.
undoable: dict[str, "Tool"] = {}


class Declarations(TypedDict, total=False):
    """The options of `@tool`. Each is described as an attribute of `Tool`."""

    risk: Risk
    name: str
    description: str
    preconditions: Sequence[Function]
    postconditions: Sequence[Function]
    effects: Sequence[str]
    topics: Sequence[str]
    failures: Mapping[type[Exception], str]
    timeout: float
    per_minute: int
    cache: float
    probe: Function
    idempotent: bool
    reconcile: Function
    once: Literal["call", "run", "ever"]
    key: Function
    undo: Function
    trusted: bool


@dataclass(frozen=True, eq=False)
class Tool(Generic[P, R]):
    """A function that a model may call, with its declared options. Create one with `@tool`.

    Calling it directly calls the plain function, without the guard. Conditions, `probe` and
    `reconcile` may take any of the tool's arguments by name, and `idempotency_key`.

    Attributes:
        function: The function.
        signature: The schema and validation of its arguments.
        name: The name that the model calls it by. By default, the function's.
        description: What the model is told about it. By default, the function's docstring.
        risk: `"read"` changes nothing. `"write"` goes through the ledger. `"dangerous"`, the
            default, also needs a person's approval.
        preconditions: Functions that must return true before the call. The model is shown their
            docstrings.
        postconditions: Functions that must return true after the call, or it counts as failed.
        effects: Sentences that tell the model and the approver what the call changes.
        topics: Words for what the tool is about. With them, a small model is offered the tool only
            for a task that mentions one. Give them to a tool that sends data outside.
        failures: The exception types after which nothing has changed, each with a hint on what to
            try.
        timeout: Seconds allowed for each attempt.
        per_minute: The maximum number of calls a minute, across processes.
        cache: Seconds to cache a read's result for its tenant and user.
        probe: A cheap function that is called first. If it returns a message, the call is refused
            with it.
        idempotent: Whether the call is safe to repeat.
        reconcile: A function that is called when a write's outcome is unknown. It returns the
            write's result if it happened, and None if not.
        once: Whether a write with the same arguments is made once per `"run"` (the default), once
            `"ever"` for the tenant, or once per `"call"`.
        key: A function of any of the arguments that returns the write's business key, such as an
            invoice number. Calls with one key are the same write, and `once` defaults to `"ever"`.
        undo: A function or tool that reverses the write, for an agent with `undo_on_failure`. It
            takes any of the arguments, and the write's `result`.
    """

    function: Callable[P, R]
    signature: Signature
    name: str
    description: str
    risk: Risk = "dangerous"
    preconditions: Sequence[Function] = ()
    postconditions: Sequence[Function] = ()
    effects: Sequence[str] = ()
    failures: Mapping[type[Exception], str] = field(default_factory=dict)
    timeout: float = 60
    per_minute: int | None = None
    cache: float | None = None
    probe: Function | None = None
    idempotent: bool = False
    reconcile: Function | None = None
    once: Literal["call", "run", "ever"] = "run"
    key: Function | None = None
    undo: Function | None = None
    topics: Sequence[str] = ()
    _given_name: str = field(default="", repr=False)  # a LangChain tool's own
    _site: DefinitionSite = field(default_factory=DefinitionSite, repr=False)

    def __post_init__(self) -> None:
        for problem, found in {
            "its name must be 1 to 64 letters, digits, _ or -": not re.fullmatch(
                r"[\w-]{1,64}", self.name
            ),
            'risk must be "read", "write" or "dangerous"': self.risk not in get_args(Risk),
            'once must be "call", "run" or "ever"': self.once not in ("call", "run", "ever"),
            "only a read can be cached": self.cache and self.risk != "read",
            "a read has nothing to reconcile or undo": (self.reconcile or self.undo)
            and self.risk == "read",
            'key is a plain function, for a write whose once is not "call"': self.key
            and (
                not callable(self.key)
                or concurrency.is_async(self.key)
                or self.risk == "read"
                or self.once == "call"
            ),
            "timeout, per_minute and cache must be above 0": any(
                n is not None and not n > 0 for n in (self.timeout, self.per_minute, self.cache)
            ),
            "topics must be a list": isinstance(self.topics, str),
            "effects and conditions must be lists": isinstance(self.effects, str)
            or callable(self.preconditions)
            or callable(self.postconditions),
        }.items():
            if found:
                raise WiringError(f"In tool {self.name}, {problem}.")
        self._check_helpers()
        if self.undo:
            undoable[undo_id(self)] = self

    def _check_helpers(self) -> None:
        """Raise if a condition, probe, key or undo needs an argument that the tool doesn't have."""
        known = {*self.signature.schema.get("properties", ()), KEY, "context"}
        conditions = [*self.preconditions, *self.postconditions]
        undo = self.undo.function if isinstance(self.undo, Tool) else self.undo
        for helper in filter(None, [*conditions, self.probe, self.reconcile, self.key, undo]):
            for name, parameter in inspect.signature(helper).parameters.items():
                needed = parameter.default is parameter.empty
                is_known = name in known or (helper is undo and name == "result")
                if needed and not is_known and parameter.kind != parameter.VAR_KEYWORD:
                    raise WiringError(
                        f"{description_of(helper)!r} takes {name}, which tool {self.name} doesn't."
                    )

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @functools.cached_property
    def spec(self) -> dict[str, Any]:
        """The tool's definition in the format of OpenAI's API."""
        lines = [self.description, *(f"Requires: {description_of(p)}" for p in self.preconditions)]
        lines += [f"Effect: {effect}" for effect in self.effects]
        described = {"name": self.name, "description": "\n".join(lines).strip()}
        return {"type": "function", "function": {**described, "parameters": self.signature.schema}}


async def call_with(
    tool: Tool, function: Function, arguments: dict[str, Any], key: str, result: Any = None
) -> Any:
    """Call the tool's function, or one of its helpers, with only the arguments that it takes."""
    parameters = inspect.signature(function).parameters
    given = accepted(parameters, tool.signature.values(arguments))
    if "result" in parameters and "result" not in tool.signature.schema["properties"]:
        given["result"] = outputs.unpack(result).value
    if KEY in parameters:
        given[KEY] = key
    if "context" in parameters and "context" not in tool.signature.schema["properties"]:
        given["context"] = current_context.get()
    if function is not tool.function:
        return outputs.pack(outputs.Output(await concurrency.call(function, **given)))
    invocation = current_invocation.get() or Invocation(key)
    if tool.signature.hidden:
        given |= invocation.supply(tool.signature.hidden, tool.signature.optional)
    output = outputs.read(await concurrency.call(function, **given), invocation.call_id)
    output.call_id, output.run_id = invocation.call_id, invocation.run_id
    invocation.output = output
    return outputs.pack(output)


def accepted(parameters: Mapping[str, inspect.Parameter], values: dict[str, Any]) -> dict[str, Any]:
    """Those of the `values` that a function with these parameters takes."""
    takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    return {name: value for name, value in values.items() if takes_all or name in parameters}


def undo_id(tool: Tool) -> str:
    """Names a tool's undo in the ledger, apart from those of other tools of the same name."""
    undo = tool.undo.function if isinstance(tool.undo, Tool) else tool.undo
    file = PurePath(getattr(getattr(undo, "__code__", None), "co_filename", "")).name
    return f"{tool.name} {file} {getattr(undo, '__qualname__', '')}"


def address_of(tool: Tool) -> str | None:
    """Return where another process can import the tool from, if it is a top-level variable."""
    return tool._site.address(tool)  # noqa: SLF001


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, R], /) -> Tool[P, R]: ...
    @overload
    def __call__(self, function: Any, /) -> Tool: ...


@overload
def tool(function: Callable[P, R], /, **declared: Unpack[Declarations]) -> Tool[P, R]: ...
@overload
def tool(function: Any, /, **declared: Unpack[Declarations]) -> Tool: ...
@overload
def tool(**declared: Unpack[Declarations]) -> _Decorator: ...
def tool(function: Any = None, /, **declared: Unpack[Declarations]) -> Any:
    """Make a tool from a typed function or a LangChain tool. Use it as `@tool` or `@tool(...)`.

    The function's annotations define the arguments. Two parameters are hidden from the model:
    `context: Context` gets the step's context, and `idempotency_key` gets a key that survives a
    crash.

    Args:
        function: A sync or async function, a LangChain tool, or an `Agent`.
        **declared: Any of `risk`, `name`, `description`, `preconditions`, `postconditions`,
            `effects`, `failures`, `timeout`, `per_minute`, `cache`, `probe`, `idempotent`,
            `reconcile`, `once`, `key`, `undo` and `topics`. `Tool` describes them. And `trusted`,
            for an MCP tool: whether to believe its server's hint that it only reads.

    Returns:
        The `Tool` or, if `function` is omitted, a decorator that makes one.

    Raises:
        WiringError: If an option is unknown or invalid, or a parameter can't be given as JSON.
    """
    if function is None:
        return lambda function: tool(function, **declared)
    if unknown := sorted(set(declared) - set(Declarations.__annotations__)):
        raise WiringError(f"@tool has no option {unknown[0]}. See docs/tools.md.")
    check_interrupts(function, declared.get("risk"))
    trusted = declared.pop("trusted", False)
    fields: dict[str, Any]
    if isinstance(function, Agent):
        fields = agent_fields(function, declared)
    elif hasattr(function, "tool_call_schema"):
        from scoregraph.tools.adapters import tool_fields

        fields = tool_fields(function, trusted)
    elif callable(function):
        fields = {
            "function": function,
            "signature": TypedSignature(function),
            "name": getattr(function, "__name__", ""),
            "description": inspect.getdoc(function) or "",
        }
    else:
        raise WiringError(f'{function!r} is not a function. Write @tool(risk="read").')
    if declared.get("key"):
        fields["once"] = "ever"
    return Tool(**{**fields, **declared})


def by_name(tools: Iterable[Any]) -> dict[str, Tool]:
    """Index tools by name, converting functions and LangChain tools to Tools."""
    listed = list(dict.fromkeys(each if isinstance(each, Tool) else tool(each) for each in tools))
    counts, named = Counter(each.name for each in listed), dict[str, Tool]()
    for each in listed:
        if counts[each.name] > 1 and each.name == valid_name(given := given_name(each)):
            each = replace(each, name=valid_name(given, distinct=True))  # as `a.b` beside `a_b`
        if named.setdefault(each.name, each) is not each:
            raise WiringError(
                f"Two tools are named {given_name(each)}. Give one a name=, or for MCP servers "
                "pass tool_name_prefix=True to their client."
            )
    return named


def given_name(tool: Tool) -> str:
    """The name of the LangChain tool that it was made from, or else its own."""
    return tool._given_name or tool.name  # noqa: SLF001


def description_of(function: Function) -> str:
    return inspect.getdoc(function) or getattr(function, "__name__", "").replace("_", " ")
