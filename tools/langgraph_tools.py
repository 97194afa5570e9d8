"""Gives a tool what LangGraph's ToolNode would: its runtime, state, store, config and call id."""

import contextvars
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args, get_origin

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import Runtime

from scoregraph.core.base.errors import WiringError
from scoregraph.core.runtime.step_runtime import StepRuntime
from scoregraph.tools.outputs import Output
from scoregraph.tools.results import ToolError

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolRuntime

# Gives a hidden argument's value. It raises LookupError, with what is missing, if there is none.
Supplier = Callable[["ToolRuntime[Any, Any]"], Any]


@dataclass
class Invocation:
    """One call's surroundings. `given` is the runtime of a ToolNode, if one makes the call.

    `output` is what the tool returned, once it has.
    """

    call_id: str
    run_id: str = ""
    step: StepRuntime | None = None
    given: "ToolRuntime[Any, Any] | None" = None
    output: Output | None = None
    _outer: contextvars.Context = field(default_factory=contextvars.copy_context)

    @contextmanager
    def activate(self) -> Iterator[None]:
        token = current_invocation.set(self)
        try:
            yield
        finally:
            current_invocation.reset(token)

    @property
    def config(self) -> RunnableConfig:
        """The config for the tool.

        In a step it leaves out the step's place in the graph. Otherwise, a graph that the tool runs
        could resume from the checkpoints of one that an earlier call ran.
        """
        if self.given:
            return self.given.config
        if in_own_task := var_child_runnable_config.get():
            return in_own_task
        outer = (self._outer.get(var_child_runnable_config) or {}).get("configurable", {})
        kept = {k: v for k, v in outer.items() if not k.startswith(("__", "checkpoint_"))}
        for name, value in outer.items():
            if isinstance(value, Runtime):
                kept[name] = replace(value, execution_info=None, stream_writer=self._writer(value))
        return {"configurable": kept}

    def runtime(self) -> "ToolRuntime[Any, Any]":
        from langgraph.prebuilt import ToolRuntime

        if self.given:
            return replace(self.given, stream_writer=self._writer(self.given))
        config, step = self.config, self.step
        found = (each for each in config["configurable"].values() if isinstance(each, Runtime))
        graph, deps = next(found, None) or Runtime(), step.scope.objects.deps if step else None
        return ToolRuntime(
            state=step.tool_state.view() if step and step.tool_state else {},
            context=graph.context if deps is None else deps,
            config=config,
            stream_writer=graph.stream_writer,
            tool_call_id=self.call_id,
            store=graph.store,
        )

    def supply(self, suppliers: dict[str, Supplier], optional: set[str]) -> dict[str, Any]:
        """Return the hidden arguments. Raises ToolError if a required one has no value."""
        values, runtime = {}, self.runtime()
        for name, supplier in suppliers.items():
            try:
                values[name] = supplier(runtime)
            except LookupError as error:
                if name not in optional:
                    message = f"Its argument {name} needs {error.args[0]}, and there is none."
                    raise ToolError(message, hint="Use another tool.", retry=False) from None
        return values

    def _writer(self, runtime: Any) -> Callable[[Any], None]:
        """LangGraph's writer reads the node's config, which the guard hides from the tool."""
        return lambda chunk: self._outer.copy().run(runtime.stream_writer, chunk)


current_invocation: contextvars.ContextVar[Invocation | None] = contextvars.ContextVar(
    "invocation", default=None
)


def supplier_for(annotation: Any) -> Supplier | None:
    """Return the supplier of a parameter that the model must not give. None for any other."""
    for marker in (annotation, get_origin(annotation), *getattr(annotation, "__metadata__", ())):
        kind = marker if isinstance(marker, type) else type(marker)
        # By name, since importing these classes is slow.
        names = [base.__name__ for base in kind.__mro__ if base.__module__.startswith("lang")]
        if "InjectedState" in names:
            return _state_field(getattr(marker, "field", None))
        if found := next((_SUPPLIERS[name] for name in names if name in _SUPPLIERS), None):
            return found
    parts = get_args(annotation)
    return next(filter(None, map(supplier_for, parts)), None) if type(None) in parts else None


def _state_field(name: str | None) -> Supplier:
    def supply(runtime: "ToolRuntime[Any, Any]") -> Any:
        fields = runtime.state if isinstance(runtime.state, dict) else vars(runtime.state)
        if name and name not in fields:
            raise LookupError(f"a state field named {name}")
        return fields[name] if name else runtime.state

    return supply


def _store(runtime: "ToolRuntime[Any, Any]") -> Any:
    if runtime.store is None:
        raise LookupError("a graph that was compiled with a store")
    return runtime.store


def _unknown(runtime: "ToolRuntime[Any, Any]") -> Any:
    raise LookupError("a caller that injects it")


_SUPPLIERS: dict[str, Supplier] = {
    "ToolRuntime": lambda runtime: runtime,
    "RunnableConfig": lambda runtime: runtime.config,
    "InjectedToolCallId": lambda runtime: runtime.tool_call_id,
    "InjectedStore": _store,
    "InjectedToolArg": _unknown,
}


def check_interrupts(declared: Any, risk: str | None) -> None:
    """Raise WiringError for a function or LangChain tool that writes, and calls `interrupt()`."""
    function = getattr(declared, "coroutine", None) or getattr(declared, "func", None) or declared
    risk = risk or (getattr(declared, "metadata", None) or {}).get("risk")
    if risk == "read" or not inspect.isfunction(function):
        return
    found = function.__globals__.get("interrupt")
    is_langgraphs = getattr(found, "__module__", "").startswith("langgraph")
    if is_langgraphs and "interrupt" in function.__code__.co_names:
        raise WiringError(
            f"Tool {getattr(declared, 'name', function.__name__)} calls interrupt(), so it runs "
            'twice, which only risk="read" may. For an approval, remove that call: '
            'risk="dangerous" asks for one.'
        )
