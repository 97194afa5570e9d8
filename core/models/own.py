"""Sends requests to a LangChain chat model that the user has passed as `model=`."""

import asyncio
import dataclasses
import json
from collections.abc import Awaitable, Callable
from typing import Any

import httpx
import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langgraph.constants import TAG_NOSTREAM
from pydantic_core import to_jsonable_python

from scoregraph.core.base.backoff import transient
from scoregraph.core.base.config import ModelSettings, Settings
from scoregraph.core.base.errors import ModelError, ModelUnavailable, describe
from scoregraph.core.base.secrets import mask
from scoregraph.core.db.database import Database
from scoregraph.core.models.dialect import Dialect
from scoregraph.core.models.endpoint import Endpoint
from scoregraph.core.models.profile import Facts, profile_of
from scoregraph.core.models.reply import Reply, Request, read_reply, visible_so_far
from scoregraph.prompts import Message

_BLOCKS = "langchain.content"  # marks what only this model can read, like signed reasoning


class OwnClient:
    """The model keeps its own temperature, token limit and retries. A schema is given in words."""

    def __init__(self, model: Any, settings: Settings) -> None:
        self._model, self.endpoint = model, _describe(model, settings)
        self.dialect = Dialect(self.endpoint)
        self.dialect.adjustments |= {"response_format"}

    async def complete(
        self,
        request: Request,
        on_retry: Callable[[str], Awaitable[None]],
        database: Database | None,
    ) -> Reply:
        body = self.dialect.body(request, self.dialect.adjustments)
        try:
            model = self._model.bind_tools(request.tools) if request.tools else self._model
            async with asyncio.timeout(self.endpoint.options.timeout):
                message = await _ask(model, list(map(_as_langchain, body["messages"])), request)
        except Exception as error:
            kind = ModelUnavailable if _is_outage(error) else ModelError
            raise kind(mask(f"Model {self.endpoint.name} failed. {describe(error)}")) from None
        return read_reply(_as_response(message), request, self.endpoint)


def _is_outage(error: BaseException) -> bool:
    """Whether another model may answer. Few of LangChain's models raise its standard errors yet."""
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "code"):
            if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                return transient(status) or status in (402, 413)
    broken = TimeoutError | ConnectionError | httpx.TransportError | httpx2.TransportError
    if isinstance(error, broken) or getattr(error, "is_retryable", False):
        return True
    return error.__cause__ is not None and _is_outage(error.__cause__)


def _describe(model: Any, settings: Settings) -> Endpoint:
    names = (getattr(model, attribute, None) for attribute in ("model_name", "model", "model_id"))
    name = next((name for name in names if isinstance(name, str)), type(model).__name__)
    options = settings.models.get(name, ModelSettings())
    inner = getattr(model, "bound", None) or getattr(model, "runnable", model)
    binds = getattr(type(inner), "bind_tools", None) not in (None, BaseChatModel.bind_tools)
    stated = getattr(model, "profile", None) or {}
    profile = profile_of(name, options, Facts(tool_calls=stated.get("tool_calling")))
    window = options.context_tokens or stated.get("max_input_tokens") or profile.context_tokens
    return Endpoint(
        *(name, name, "", ""),
        local=False,
        profile=dataclasses.replace(
            profile, tool_calls=binds and profile.tool_calls, logprobs=False, context_tokens=window
        ),
        timeout=0,
        concurrency=0,
        options=options,
        provider=type(inner).__module__.partition(".")[0].removeprefix("langchain_"),
    )


async def _ask(model: Any, messages: list[BaseMessage], request: Request) -> AIMessage:
    config = {"tags": [TAG_NOSTREAM]}  # `on_text` reaches LangGraph's stream
    if not request.on_text:
        whole = await model.ainvoke(messages, config)
    else:
        whole = None
        async for chunk in model.astream(messages, config):
            whole = chunk if whole is None else whole + chunk
            request.on_text(mask(visible_so_far(whole.text)))
    if not isinstance(whole, AIMessage):
        raise TypeError(f"It returned a {type(whole).__name__}, and not a message.")
    return whole


def _as_langchain(message: Message) -> BaseMessage:
    kept = ("role", "content", "tool_calls", "tool_call_id")
    (converted,) = convert_to_messages([{k: v for k, v in message.items() if k in kept}])
    match message.get("reasoning_details"):
        case [{"type": kind, "content": content, "extra": extra}] if kind == _BLOCKS:
            converted.content, converted.additional_kwargs = content, extra
    return converted


def _as_response(message: AIMessage) -> dict[str, Any]:
    """Return the message as an OpenAI server would have sent it."""
    calls = [(call["id"], call["name"], json.dumps(call["args"])) for call in message.tool_calls]
    calls += [(c["id"], c["name"] or "", c["args"] or "") for c in message.invalid_tool_calls]
    extra = {k: v for k, v in message.additional_kwargs.items() if v and k != "tool_calls"}
    given: dict[str, Any] = {"content": message.text, "refusal": extra.get("refusal")}
    given["tool_calls"] = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in calls
    ]
    if calls and (extra or isinstance(message.content, list)):
        blocks = {"type": _BLOCKS, "content": message.content, "extra": extra}
        given["reasoning_details"] = [to_jsonable_python(blocks, fallback=str)]
    facts, used = message.response_metadata, dict(message.usage_metadata or {})
    reasons = map(facts.get, ("finish_reason", "stop_reason", "done_reason", "stopReason"))
    return {
        "choice": {"message": given, "finish_reason": next(filter(None, reasons), None)},
        "usage": {
            "prompt_tokens": used.get("input_tokens"),
            "completion_tokens": used.get("output_tokens"),
        },
    }
