"""OpenTelemetry spans for runs, steps, model calls and tool calls. They hold no run content."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from scoregraph.core.base.config import Settings


class Span:
    """An open span. With tracing off it has no `current`, and does nothing."""

    def __init__(self, current: Any = None) -> None:
        self._current = current

    def fail(self, kind: str | None) -> None:
        """Give it the error status, if there is a `kind`. An error's message may quote the run."""
        if self._current and kind:
            from opentelemetry.trace import StatusCode

            self._current.set_status(StatusCode.ERROR, kind)
            self._current.set_attribute("error.type", kind)

    def set_reply(self, input_tokens: int, output_tokens: int, finish_reason: str) -> None:
        if self._current:
            self._current.set_attribute("gen_ai.usage.input_tokens", input_tokens)
            self._current.set_attribute("gen_ai.usage.output_tokens", output_tokens)
            self._current.set_attribute("gen_ai.response.finish_reasons", [finish_reason])


Opened = AbstractContextManager[Span]
_OFF = nullcontext(Span())


def span(settings: Settings, name: str, run_id: str) -> Opened:
    return _span(name, run_id, {}) if settings.traces else _OFF


def run_span(settings: Settings, run_id: str, agent: str, thread: str) -> Opened:
    about = {"operation.name": "invoke_agent", "agent.name": agent, "conversation.id": thread}
    return _span(f"run {agent}", run_id, about) if settings.traces else _OFF


def tool_span(settings: Settings, run_id: str, tool: str, call_id: str) -> Opened:
    about = {"operation.name": "execute_tool", "tool.name": tool, "tool.call.id": call_id}
    about["tool.type"] = "function"
    return _span(f"tool {tool}", run_id, about) if settings.traces else _OFF


def model_span(
    settings: Settings, run_id: str, name: str, model: str, provider: str, host: str | None
) -> Opened:
    about = {"operation.name": "chat", "request.model": model, "provider.name": provider}
    return _span(f"model {name}", run_id, about, host) if settings.traces else _OFF


@contextmanager
def _span(
    name: str, run_id: str, gen_ai: dict[str, str], host: str | None = None
) -> Iterator[Span]:
    from langgraph.errors import GraphBubbleUp
    from opentelemetry.trace import SpanKind

    attributes = {f"gen_ai.{key}": value for key, value in gen_ai.items()}
    attributes |= {"scoregraph.run_id": run_id} | ({"server.address": host} if host else {})
    with _tracer().start_as_current_span(
        name,
        kind=SpanKind.CLIENT if "request.model" in gen_ai else SpanKind.INTERNAL,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield (opened := Span(current))
        except Exception as error:
            opened.fail(None if isinstance(error, GraphBubbleUp) else type(error).__name__)
            raise


@functools.cache
def _tracer() -> Any:
    """Return a tracer from the program's own provider, or else from one that exports by OTLP."""
    from opentelemetry import trace

    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return trace.get_tracer("scoregraph")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = OTELResourceDetector().detect().attributes.get("service.name")
    provider = TracerProvider(resource=Resource.create({"service.name": named or "scoregraph"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("scoregraph")
