"""The first steps: recall what may help, and ask what only the user can say."""

import json
from typing import Any

from langgraph.types import interrupt

from scoregraph import Context, ModelError, SetupError
from scoregraph.graphs.common import memories
from scoregraph.graphs.thinker.state import Lesson, ThinkerState


async def understand(state: ThinkerState, context: Context) -> dict[str, Any]:
    has_memories = await memories.has_memories(context)
    is_small = (await context.strong_model.profile()).needs_guidance
    return {
        "small_model": is_small,
        "recalled": await memories.recall(context, state.goal, is_small) if has_memories else [],
        "lessons": await _lessons(state.goal, context),
    }


def clarify(state: ThinkerState) -> dict[str, Any]:
    answer = interrupt(state.question)
    said = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    return {
        "question": None,
        "clarification": (state.question, said),
        "options": [],
        "is_last": False,
    }


async def _lessons(goal: str, context: Context) -> list[Lesson]:
    if not (context.is_stored and await context.memory.has_any(["lesson"])):
        return []
    try:
        found = await context.memory.search(goal, kinds=["lesson"], limit=4, above=0.17)
    except (ModelError, SetupError) as error:
        await context.note(f"Lessons could not be searched. {error}")
        return []
    if found:
        await context.memory.use(found)
    for entry in found:
        await context.note(f"Lesson: {entry.text}")
    return [Lesson(text=entry.text) for entry in found]
