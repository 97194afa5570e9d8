"""Loopback imitations of hosted model providers: what each refuses, and how it words a reply.

They follow the providers' documentation, and their users' reports of error messages. All have the
same "model" behind them, `think`, which knows a schema only if the provider lets it see one.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import scoregraph as sg
from scoregraph import prompts

ANSWER = "There are 3 mugs and 3 jugs."
KEY = "sk-imitation-0123456789"
THOUGHT = "Let me think about that."
_CALL = {"tool": "stock", "arguments": {"item": "mug"}}
_DONE = {"id": "1", "status": "done", "evidence": [1]}
_BY_FIELD = {
    "sql": {"sql": "SELECT SUM(units) FROM sales"},
    "options": {"options": [{"calls": [_CALL], "chance": 0.9, "value": 1, "last": True}]},
    "reached": {"findings": [_DONE], "reached": 1, "answer": ANSWER},
}


def think(body, schema):
    """Return the reply's text, and its calls."""
    said = json.dumps(body["messages"])
    wanted = [{"item": item} for item in ("mug", "jug") if f"{item} x3" not in said]
    if "run_sql" in str(body.get("tools")):
        has_rows = body["messages"][-1]["role"] == "tool"
        return ("That many.", []) if has_rows else ("", [_BY_FIELD["sql"]])
    if body.get("tools"):
        return ("", wanted) if wanted else (ANSWER, [])
    if "run_sql" in str(schema):
        call = {"tool": "run_sql", "arguments": _BY_FIELD["sql"]}
        return json.dumps({"answer": "That many."} if '"Result: ' in said else call), []
    if "anyOf" in schema:
        return json.dumps(
            {"tool": "stock", "arguments": wanted[0]} if wanted else {"answer": ANSWER}
        ), []
    known = (reply for name, reply in _BY_FIELD.items() if name in schema.get("properties", ()))
    return next(map(json.dumps, known), ANSWER), []


class Refused(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


class Provider:
    """A server that accepts anything."""

    path, model, options = "/v1", "large", {}
    reasoning_tokens = 0
    applies_schema = True

    def __init__(self):
        self.requests = []

    def handle(self, path, query, headers, body):
        """Return a status, and JSON or a list of stream events in a tuple."""
        try:
            self.authorize(query, headers)
            if path == f"{self.path}/embeddings":
                return 200, {"data": self.embed(body["input"])}
            if path != f"{self.path}/chat/completions":
                raise Refused("Not found", 404)
            self.requests.append(body)
            self.check(body)
        except Refused as refusal:
            return refusal.status, self.error(refusal.message)
        whole = self.complete(body)
        return 200, tuple(self.chunks(whole)) if body.get("stream") else whole

    def authorize(self, query, headers):
        if headers["Authorization"] != f"Bearer {KEY}":
            raise Refused("Incorrect API key", 401)

    def check(self, body):
        pass

    def error(self, message):
        return {"error": {"message": message}}

    def embed(self, texts):
        return [{"index": n, "embedding": [1, len(text)]} for n, text in enumerate(texts)]

    def complete(self, body):
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        stated = re.search(r"JSON schema.*\n(\{.*\})$", body["messages"][-1]["content"])
        schema = (
            schema if schema and self.applies_schema else json.loads(stated[1]) if stated else {}
        )
        text, wanted = think(body, schema)
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        spent = 0 if body.get("reasoning_effort") == "none" else self.reasoning_tokens
        reason = "length" if limit <= spent else "tool_calls" if wanted else "stop"
        message = {"role": "assistant", "content": "" if reason == "length" else text}
        if reason == "tool_calls":
            functions = [
                {"name": "run_sql" if "sql" in each else "stock", "arguments": json.dumps(each)}
                for each in wanted
            ]
            message["tool_calls"] = [
                {"id": self.call_id(), "type": "function", "function": f} for f in functions
            ]
        self.decorate(message)
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return {"choices": [choice], "usage": self.usage(min(spent, limit))}

    def call_id(self):
        return f"call_{uuid.uuid4().hex[:24]}"

    def decorate(self, message):
        pass

    def usage(self, reasoning):
        details = {"reasoning_tokens": reasoning}
        return {
            "prompt_tokens": 9,
            "completion_tokens": 5 + reasoning,
            "completion_tokens_details": details,
        }

    def chunks(self, whole):
        (choice,) = whole["choices"]
        message = dict(choice["message"])
        content, calls = message.pop("content"), message.pop("tool_calls", [])
        pieces = re.findall(r"\S+\s*", content) if isinstance(content, str) else [content]
        deltas = [message, *({"content": piece} for piece in pieces)]
        deltas += [{"tool_calls": [piece]} for piece in self.call_pieces(calls)]
        yield from ({"choices": [{"delta": delta}]} for delta in deltas)
        yield {**whole, "choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]}

    def call_pieces(self, calls):
        for index, call in enumerate(calls):
            yield {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            yield {"index": index, "function": {"arguments": call["function"]["arguments"]}}


def turns(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def foreign_fields(body):
    for turn in turns(body):
        yield from turn.keys() - {"role", "content", "tool_calls"}
        for call in turn.get("tool_calls", ()):
            yield from call.keys() - {"id", "type", "function"}


class OpenAI(Provider):
    reasoning_tokens = 4500
    no_tools = (
        "Function tools with reasoning_effort are not supported for large in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    )

    def check(self, body):
        if "max_tokens" in body:
            raise Refused(
                "Unsupported parameter: 'max_tokens' is not supported with this model. Use "
                "'max_completion_tokens' instead."
            )
        if body.get("temperature", 1) != 1:
            raise Refused("Unsupported value: 'temperature' does not support 0 with this model.")
        if "tools" in body and body.get("reasoning_effort") != "none":
            raise Refused(self.no_tools)


class OpenAIAlwaysReasoning(OpenAI):
    def check(self, body):
        super().check(body)
        if body.get("reasoning_effort") == "none":
            raise Refused("Unsupported value: 'reasoning_effort' does not support 'none'.")


class Azure(OpenAI):
    path = "/openai/deployments/large"
    options = {"api_key_env": None, "headers_env": {"api-key": "IMITATION_KEY"}}

    def authorize(self, query, headers):
        if query != {"api-version": "2024-10-21"}:
            raise Refused("Resource not found", 404)
        if headers["api-key"] != KEY or "Authorization" in headers:
            raise Refused("Access denied", 401)

    def chunks(self, whole):
        return [{"choices": [], "prompt_filter_results": []}, *super().chunks(whole)]


class Anthropic(Provider):
    applies_schema = False


class Gemini(Provider):
    path, reasoning_tokens = "/v1beta/openai", 4500

    def check(self, body):
        if "seed" in body:
            raise Refused('Invalid JSON payload received. Unknown name "seed": Cannot find field.')
        if any("extra_content" not in t["tool_calls"][0] for t in turns(body) if "tool_calls" in t):
            raise Refused("Function call is missing a thought_signature in functionCall parts.")

    def error(self, message):
        return [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]

    def decorate(self, message):
        for call in message.get("tool_calls", [])[:1]:
            call["extra_content"] = {"google": {"thought_signature": "c2ln"}}

    def usage(self, reasoning):
        return {"prompt_tokens": 9, "completion_tokens": 5, "total_tokens": 14 + reasoning}

    def call_pieces(self, calls):
        return [{**call, "index": 0} for call in calls]

    def embed(self, texts):
        first, *rest = super().embed(texts)
        return [{"embedding": first["embedding"]}, *rest]


class DeepSeek(Provider):
    path, reasoning_tokens = "", 500

    def check(self, body):
        if "response_format" in body:
            raise Refused("This response_format type is unavailable now")
        if "tools" in body and any("reasoning_content" not in turn for turn in turns(body)):
            raise Refused(
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            )

    def decorate(self, message):
        message["reasoning_content"] = "" if "tool_calls" in message else THOUGHT


class Mistral(Provider):
    def check(self, body):
        for name in (*body.keys() & {"seed", "stream_options", "logprobs"}, *foreign_fields(body)):
            problem = {"loc": ["body", name], "msg": "Extra inputs are not permitted"}
            raise Refused({"detail": [{**problem, "input": "the temperature"}]}, 422)
        for given in (m["tool_call_id"] for m in body["messages"] if m["role"] == "tool"):
            if not re.fullmatch("[a-zA-Z0-9]{9}", given):
                raise Refused(
                    f"Tool call id was {given} but must be a-z, A-Z, 0-9, with a length of 9."
                )

    def error(self, message):
        return {"object": "error", "message": message}

    def call_id(self):
        return uuid.uuid4().hex[:9]

    def decorate(self, message):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}
        message["content"] = [thinking, {"type": "text", "text": message["content"]}]


class Groq(Provider):
    path, reasoning_tokens = "/openai/v1", 100

    def check(self, body):
        for name in set(foreign_fields(body)) - {"reasoning"}:
            raise Refused(f"'messages.2' : property '{name}' is unsupported")
        if body["max_tokens"] > 6000:
            raise Refused("Request too large on tokens per minute (TPM): Limit 8000", 413)

    def decorate(self, message):
        message["reasoning"] = THOUGHT


class OpenRouter(Provider):
    """Its first request fails upstream, after HTTP 200 has been sent."""

    path = "/api/v1"

    def handle(self, path, query, headers, body):
        is_first = not self.requests
        status, reply = super().handle(path, query, headers, body)
        if not (is_first and self.requests):
            return status, reply
        failed = {"error": {"code": 502, "message": "Provider returned error"}}
        ending = {**failed, "choices": [{"delta": {"content": ""}, "finish_reason": "error"}]}
        return 200, (*reply[:2], ending) if body.get("stream") else failed

    def decorate(self, message):
        message["reasoning_details"] = [{"type": "reasoning.text", "text": THOUGHT}]


class DashScope(Provider):
    path = "/compatible-mode/v1"

    def embed(self, texts):
        if len(texts) > 10:
            raise Refused("Value error, batch size is invalid, it should not be larger than 10.")
        return super().embed(texts)


class Vllm(Provider):
    """It has no reasoning parser, and its model's template puts `<think>` in the prompt."""

    def decorate(self, message):
        message["content"] = f"{THOUGHT} {{}}\n</think>\n\n{message['content']}"


class Ollama(Provider):
    model, window, is_loaded = "llama3.1:8b", 4096, False

    def handle(self, path, query, headers, body):
        if path == "/api/ps":
            return 200, {
                "models": [{"name": self.model, "context_length": self.window}] * self.is_loaded
            }
        self.is_loaded = True
        return (
            (200, {"done": True})
            if path == "/api/generate"
            else super().handle(path, query, headers, body)
        )

    def complete(self, body):
        whole = {**super().complete(body), "system_fingerprint": "fp_ollama"}
        if prompts.size(body["messages"]) > self.window:
            whole["choices"][0]["message"]["content"] = "An answer to half of the prompt."
        return whole


PROVIDERS = [
    *(OpenAI, OpenAIAlwaysReasoning, Azure, Anthropic, Gemini, DeepSeek, Mistral, Groq),
    *(OpenRouter, DashScope, Vllm, Ollama),
]


@contextmanager
def serving(handle, tls=None):
    """Serve `handle`, as in `Provider`, and yield the URL.

    A reply of bytes is sent as it is. Where a reply or an event is None, the connection drops.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            status, reply, *more = handle(url.path, dict(parse_qsl(url.query)), self.headers, body)
            if reply is None:
                return
            kind, missing = "application/json", 0
            if isinstance(reply, tuple):
                kind, missing = "text/event-stream", reply.count(None)
                events = "".join(f"data: {json.dumps(event)}\n\n" for event in reply if event)
                reply = f": keep-alive\n\n{events}".encode() + b"data: [DONE]\n\n" * (not missing)
            data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_response(status)
            headers = {"Content-Type": kind, "Content-Length": len(data) + missing, **dict(*more)}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def imitating(provider):
    """Yield the provider's `[models.NAME]` table. Its key should be in IMITATION_KEY."""
    with serving(provider.handle) as url:
        query = "?api-version=2024-10-21" * isinstance(provider, Azure)
        table = {"id": provider.model, "base_url": f"{url}{provider.path}{query}"}
        yield {**table, "api_key_env": "IMITATION_KEY", **provider.options}


def settings_for(*tables, **more):
    """Settings in which the first table is the model, and the others are its fallbacks."""
    models = {uuid.uuid4().hex: table for table in tables}  # so that nothing is known about them
    first, *rest = models
    return sg.Settings(model=first, fallback_models=rest, models=models, **more)
