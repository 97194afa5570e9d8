"""The result of a tool call: a value, or a failure that a model or a person can act on."""

import json
import socket
from dataclasses import dataclass
from typing import Any, Literal
from urllib.error import URLError

import httpx
from pydantic import BaseModel, Field

from scoregraph.core.base.backoff import transient
from scoregraph.core.base.errors import InputError, ScoregraphError, describe
from scoregraph.core.base.secrets import mask_error
from scoregraph.core.base.storable import storable
from scoregraph.tools.shorten import shorten

Kind = Literal[
    "unknown_tool", "invalid_arguments", "precondition", "forbidden", "quota", "rate_limited",
    "timeout", "unavailable", "refused", "error", "rejected", "expired", "unknown_outcome",
    "waiting", "not_run", "postcondition",
]  # fmt: skip
_MAX_MESSAGE_LENGTH = 600
_HINTS = {  # by `retry`
    True: "Try later, or use another tool.",
    None: "If the fault may pass, call again. If not, correct the call, or use another tool.",
    False: "Correct the call, or use another tool.",
}
SKIPPED = "The same call was made before, and was not repeated. This is its result."


class ToolError(ScoregraphError):
    """Raise this in a tool to report that the call failed and changed nothing.

    Args:
        message: What went wrong. The model is shown it.
        hint: What to try instead.
        retry: Whether the same call may succeed later. If True, the guard retries it. If False, an
            equal write is not attempted again until another write has succeeded. By default that is
            not known, and the agent may try again.
    """

    def __init__(self, message: str, *, hint: str | None = None, retry: bool | None = None) -> None:
        super().__init__(message)
        self.hint, self.retry = hint, retry


class ToolFailure(BaseModel):
    """Why a tool call failed or was not made.

    Attributes:
        kind: The cause, such as `invalid_arguments`, `precondition`, `forbidden`, `quota`,
            `timeout`, `rejected` or `unknown_outcome`.
        message: What went wrong.
        retry: Whether the same call may succeed later, or None if the tool didn't say.
        hint: What to try next.
    """

    kind: Kind
    message: str
    retry: bool | None = False
    hint: str | None = None


class ToolResult(BaseModel):
    """The result of a guarded tool call.

    Attributes:
        tool: The tool's name.
        arguments: The arguments that it ran with, which a person may have edited.
        value: What the tool returned, as plain JSON data. `Guard.call` gives all of it.
        error: The failure, or None if the call succeeded.
        note: A remark from the guard, such as that the result came from the cache.
        artifact: A LangChain tool's artifact. An MCP tool's has `structured_content` or `audio`.
        blocks: LangChain's content blocks, if the tool returned more than text, such as an image.
        commands: The LangGraph `Command`s that the tool returned.
    """

    tool: str
    arguments: Any
    value: Any = None
    error: ToolFailure | None = None
    note: str | None = None
    artifact: Any = Field(default=None, exclude=True, repr=False)
    blocks: list[Any] = Field(default_factory=list, exclude=True, repr=False)
    commands: list[Any] = Field(default_factory=list, exclude=True, repr=False)
    _most: int | None = None

    @property
    def text(self) -> str:
        """The result as text for a model, shortened to the guard's `result_characters`."""
        value = shorten(self.value, self._most) if self._most else self.value
        shown = {"error": self.error.model_dump(exclude_none=True)} if self.error else value
        text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
        text = "Done." if shown is None else text
        return f"{text}\n({self.note})" if self.note else text

    @property
    def was_skipped(self) -> bool:
        """Whether the call was not made, because it repeats the write whose result this is."""
        return (self.note or "").startswith(SKIPPED)


def limited(result: ToolResult, most: int) -> ToolResult:
    """Set how much of the result a model is shown, and return it."""
    result._most = most  # noqa: SLF001
    return result


class Refusal(Exception):
    """Raised by the guard's checks to end a call with a failure."""

    def __init__(
        self, kind: Kind, message: str, hint: str | None = None, retry: bool | None = False
    ):
        self.failure = _failure(kind, message, retry, hint)


@dataclass(frozen=True)
class Diagnosis:
    """A tool's exception, classified.

    `no_effect` is true if the call certainly changed nothing, and `ongoing` if it may still be
    running.
    """

    failure: ToolFailure
    no_effect: bool
    ongoing: bool = False
    retry_after: str | None = None


def diagnose(error: BaseException, known: Any) -> Diagnosis:
    """Classify a tool's exception. `known` maps its declared exception types to hints."""
    if isinstance(error, ToolError):
        return Diagnosis(_failure("refused", str(error), error.retry, error.hint), True)
    for kind, hint in known.items():
        if isinstance(error, kind):
            return Diagnosis(_failure("refused", describe(error), None, hint), True)
    if status := _http_status(error):
        return _from_http(error, status)
    causes = _causes(error)
    unsent = (ConnectionRefusedError, socket.gaierror, httpx.ConnectError, httpx.ConnectTimeout)
    if isinstance(causes[-1], unsent) or isinstance(error, unsent):
        # This connection sent nothing, but the tool may have changed something before it.
        return Diagnosis(_failure("unavailable", "Its service can't be reached.", True), False)
    if any(isinstance(cause, TimeoutError | httpx.TimeoutException) for cause in causes):
        message = str(error) if type(error) is TimeoutError and str(error) else "It timed out."
        return Diagnosis(_failure("timeout", message, True), False, ongoing=True)
    if any(isinstance(cause, ConnectionError | httpx.TransportError) for cause in causes):
        return Diagnosis(_failure("unavailable", "The connection broke.", True), False, True)
    return Diagnosis(_failure("error", describe(error), None), isinstance(error, InputError))


def _causes(error: BaseException) -> list[BaseException]:
    """Return the chain of causes, because HTTP clients wrap the socket's error in their own."""
    chain = [error]
    while len(chain) < 10:
        last = chain[-1]
        inner = last.reason if isinstance(last, URLError) else last.__cause__
        if isinstance(last, BaseExceptionGroup):
            inner = last.exceptions[0]
        elif not inner and type(last).__module__.startswith(("requests", "urllib3")):
            inner = last.__context__
        if not isinstance(inner, BaseException):
            break
        chain.append(inner)
    return chain


def _http_status(error: BaseException) -> int | None:
    for holder in (getattr(error, "response", None), error):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return int(status)
    return None


def _from_http(error: BaseException, status: int) -> Diagnosis:
    """Classify an HTTP error. The client's message is dropped: it quotes the URL and its key."""
    response: Any = getattr(error, "response", None)
    response = error if response is None else response
    try:
        body = response.text if hasattr(response, "text") else response.read(2000).decode()
    except Exception:  # a streamed, closed or binary body
        body = ""
    kind: Kind = "rate_limited" if status == 429 else "unavailable" if status >= 500 else "refused"
    failure = _failure(kind, f"HTTP {status}: {body}".removesuffix(": "), transient(status))
    headers = getattr(response, "headers", None) or {}
    # A 408 or 429 may come from a proxy that has passed the request on, or answer the second of two
    # requests. Like a 5xx, it doesn't show that nothing changed.
    no_effect, ongoing = not transient(status), status in (408, 502, 504)
    return Diagnosis(failure, no_effect, ongoing, headers.get("Retry-After"))


def _failure(kind: Kind, message: str, retry: bool | None, hint: str | None = None) -> ToolFailure:
    message = (
        storable(mask_error(message)).partition("Traceback (most recent call last)")[0].strip()
    )
    return ToolFailure(
        kind=kind,
        message=message[:_MAX_MESSAGE_LENGTH],
        retry=retry,
        hint=storable(hint or _HINTS[retry]),
    )
