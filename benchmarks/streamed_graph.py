"""A chat graph whose model stands in for a remote one: it sends ten words over one second."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langgraph.graph import START, MessagesState, StateGraph

GIVEN: Any = {"messages": [{"role": "user", "content": "Describe green tea."}]}
REPLY = "Green tea is mild and grassy, and best brewed cool. "


class Slow(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "slow"

    def _generate(self, *arguments: Any, **options: Any) -> ChatResult:
        raise NotImplementedError("It only streams.")

    async def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        began, words = asyncio.get_running_loop().time(), REPLY.split()
        for number, word in enumerate(words, 1):
            await asyncio.sleep(began + number / len(words) - asyncio.get_running_loop().time())
            yield ChatGenerationChunk(message=AIMessageChunk(content=f"{word} "))


_model = Slow()


async def reply(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await _model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(name="chat")
