"""A scripted model for tests: a real OpenAI-compatible server on loopback."""

import json
import math
import os
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from unittest import mock
from weakref import WeakSet

if TYPE_CHECKING:
    from scoregraph.app.sandbox import Sandbox

__all__ = ["Reply", "ScriptedModel", "sandbox"]

Request: TypeAlias = dict[str, Any]
Scripted: TypeAlias = "str | dict[str, Any] | Reply | Callable[[Request], Scripted]"


@dataclass(frozen=True)
class Reply:
    """A scripted reply that needs more than text: tool calls, an HTTP error or a delay.

    Attributes:
        content: The reply's text, or the error message if `status` is not 200.
        calls: Tool calls as `(name, arguments)`. String arguments are sent as they are, and others
            as JSON.
        fields: Extra fields for the message, such as `reasoning_content`.
        cut_off: Whether to report that the reply reached the token limit.
        status: The HTTP status.
        headers: Extra HTTP headers, such as `Retry-After`.
        delay: Seconds to wait before replying.
        tokens: The usage to report, as `(input tokens, output tokens)`.
        probabilities: The probabilities of the first token, such as `{"A": 0.7, "B": 0.3}` for
            `Model.choose`.
    """

    content: str = ""
    calls: list[tuple[str, Any]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    cut_off: bool = False
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    tokens: tuple[int, int] = (10, 5)
    probabilities: dict[str, float] = field(default_factory=dict)


class ScriptedModel:
    """A model server that returns scripted replies in order. Use it as a context manager.

    Inside the `with` block, environment variables point Scoregraph and its child processes at it.

    Args:
        *replies: One reply for each expected request: text, a dict (sent as JSON), a `Reply`, or a
            function that takes the request's body and returns one of these.
        otherwise: The reply to every request after those. Without it, such a request is an error.

    Attributes:
        requests: The bodies of the requests received so far.
        url: The server's base URL, once the block is entered.

    Raises:
        AssertionError: On leaving the block, if a request was unexpected, a reply was not used, or
            a reply function raised.
    """

    def __init__(self, *replies: Scripted, otherwise: "Scripted | None" = None) -> None:
        self.requests: list[Request] = []
        self._replies = deque(replies)
        self._otherwise = otherwise
        self._problems: list[str] = []

    def __enter__(self) -> Self:
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer, self._server.connections = self._answer, WeakSet()
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        # Clients remember what a URL's server supports, and ports are reused.
        self.url = f"http://127.0.0.1:{self._server.server_port}/{uuid.uuid4().hex[:8]}/v1"
        variables = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "unused",
            "SCOREGRAPH_MODEL": "scripted",
            "SCOREGRAPH_STRONG_MODEL": "",
            "SCOREGRAPH_FALLBACK_MODELS": "[]",
        }
        self._environment = mock.patch.dict(os.environ, variables)
        self._environment.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._environment.stop()
        self._server.shutdown()
        self._server.server_close()
        for connection in tuple(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._replies:
            self._problems.append(f"{len(self._replies)} of its replies were never asked for")
        if self._problems and not error:
            raise AssertionError(f"The scripted model: {'; '.join(self._problems)}.")

    def _answer(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            reply = self._replies.popleft() if self._replies else self._otherwise
            if reply is None:
                raise LookupError(f"unexpected request: {request['messages'][-1]}")
            while callable(reply):
                reply = reply(request)
        except Exception as error:
            self._problems.append(repr(error))
            return Reply(repr(error), status=400)
        if isinstance(reply, Reply):
            return reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


def sandbox(request: "pytest.FixtureRequest") -> "Iterator[Sandbox]":
    """A pytest fixture: a new tenant, with a clock that can be moved.

    Import it in your `conftest.py`. It uses the database that the settings name, or else the
    private Postgres. A private server that the tests have started is stopped when they end.

    Yields:
        The `Sandbox`.
    """
    from scoregraph import Settings, blocking
    from scoregraph.app.sandbox import Sandbox, borrow_servers

    if give_back := borrow_servers(Settings().home):
        request.config.add_cleanup(give_back)
    yield (made := Sandbox())
    blocking(made.close())


with suppress(ImportError):  # the scripted model also serves programs that have no pytest
    import pytest

    sandbox = pytest.fixture(sandbox)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    answer: Callable[[Request], Reply]
    connections: WeakSet[socket.socket]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore the error: many tests disconnect on purpose."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"  # keep-alive, as on a real server
    disable_nagle_algorithm = True
    wbufsize = -1

    def setup(self) -> None:
        super().setup()
        self.server.connections.add(self.connection)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.answer(request)
        time.sleep(reply.delay)
        error = {"error": {"message": reply.content}}
        body = json.dumps(_completion(reply) if reply.status == 200 else error).encode()
        kind = "application/json"
        if request.get("stream") and reply.status == 200:
            body, kind = _event_stream(_completion(reply)), "text/event-stream"
        self.send_response(reply.status)
        headers = {"Content-Type": kind, "Content-Length": str(len(body))}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _completion(reply: Reply) -> dict[str, Any]:
    calls = [
        {
            "id": f"call_{uuid.uuid4().hex[:8]}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": args if isinstance(args, str) else json.dumps(args),
            },
        }
        for name, args in reply.calls
    ]
    message = {"role": "assistant", "content": reply.content, "tool_calls": calls or None}
    reason = "length" if reply.cut_off else "tool_calls" if calls else "stop"
    read, written = reply.tokens
    choice: dict[str, Any] = {
        "index": 0,
        "message": message | reply.fields,
        "finish_reason": reason,
    }
    if tokens := [
        {"token": t, "logprob": math.log(p)} for t, p in reply.probabilities.items() if p
    ]:
        choice["logprobs"] = {"content": [{**tokens[0], "top_logprobs": tokens}]}
    return {
        "id": "scripted",
        "object": "chat.completion",
        "model": "scripted",
        "choices": [choice],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


def _event_stream(completion: dict[str, Any]) -> bytes:
    (choice,) = completion["choices"]
    message = dict(choice["message"])
    text, calls = message.pop("content"), message.pop("tool_calls") or []
    deltas = [message, *({"content": text[at : at + 4]} for at in range(0, len(text), 4))]
    for index, call in enumerate(calls):
        arguments = call["function"].pop("arguments")
        deltas.append({"tool_calls": [{"index": index, **call}]})
        for piece in (arguments[:4], arguments[4:]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [{"delta": delta} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": choice["finish_reason"]})
    chunks = [json.dumps({**completion, "choices": [part]}) for part in choices]
    return "".join(f"data: {chunk}\n\n" for chunk in (*chunks, "[DONE]")).encode()
