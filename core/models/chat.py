"""The `langchain-openai` model, made to pass messages both ways as the server has them."""

import json
from typing import Any

import openai
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables.config import var_child_runnable_config
from langchain_openai.chat_models.base import BaseChatOpenAI

from scoregraph.core.models.endpoint import Endpoint
from scoregraph.core.models.shortcut import Shortcut


class Chat(BaseChatOpenAI):
    """The stock class drops fields that some servers need back, such as `reasoning_content`."""

    _shortcut: Shortcut | None = None

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Chat":
        chat = cls(
            model=endpoint.id,
            base_url=endpoint.url,
            api_key=endpoint.key,
            timeout=endpoint.timeout,
            max_retries=0,
            disable_streaming=True,
            use_responses_api=False,
            http_socket_options=(),
            # A proxy from the environment can't reach our loopback port.
            http_async_client=openai.DefaultAsyncHttpxClient(trust_env=not endpoint.local),
        )
        chat._shortcut = Shortcut.of(chat.root_async_client, endpoint.local)
        return chat

    async def send(self, body: dict[str, Any]) -> dict[str, Any]:
        """LangChain's callbacks double a request's cost, so they run only if someone listens."""
        callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
        if getattr(callbacks, "handlers", callbacks):
            return (await self.ainvoke("", body=body)).response_metadata
        return await self._post(body)

    async def _agenerate(self, *_: Any, **kwargs: Any) -> ChatResult:
        raw = await self._post(kwargs["body"])
        content = (raw["choice"].get("message") or {}).get("content")
        message = AIMessage(content if isinstance(content, str) else "", response_metadata=raw)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _post(self, body: dict[str, Any]) -> dict[str, Any]:
        whole = {"model": self.model_name, **body}
        if shortcut := self._shortcut:
            return first_choice(await shortcut.post(whole))
        return first_choice(
            await self.root_async_client.post("/chat/completions", cast_to=str, body=whole)
        )


def first_choice(text: str | bytes) -> dict[str, Any]:
    match raw := json.loads(text):
        case {"choices": [dict() as choice, *_]}:
            return {"choice": choice, "usage": raw.get("usage") or {}}
    return {"choice": {}, "usage": {}}
