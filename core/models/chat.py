"""The `langchain-openai` model, made to pass messages both ways as the server has them."""

from typing import Any

import openai
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai.chat_models.base import BaseChatOpenAI

from scoregraph.core.models.endpoint import Endpoint


class Chat(BaseChatOpenAI):
    """The stock class drops fields that some servers need back, such as `reasoning_content`."""

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Chat":
        return cls(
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

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        # As `extra_body`, a schema goes out as given, and a cut-off reply comes back to us.
        return {"model": self.model_name, "messages": [], "extra_body": kwargs["body"]}

    def _create_chat_result(self, response: Any, generation_info: Any = None) -> ChatResult:
        raw: Any = (
            response.to_dict(warnings=False) if isinstance(response, openai.BaseModel) else {}
        )
        choice = (raw.get("choices") or [{}])[0]
        content = (choice.get("message") or {}).get("content")
        message = AIMessage(
            content if isinstance(content, str) else "",
            response_metadata={"choice": choice, "usage": raw.get("usage") or {}},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
