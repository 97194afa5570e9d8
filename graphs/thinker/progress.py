"""Asks a small model one short question at a time about a subgoal and the calls made so far."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scoregraph import Choice, Context, ToolResult, prompts
from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.common.internals import Tool, on_topic, outline, rank, shorten
from scoregraph.graphs.thinker.records import records
from scoregraph.graphs.thinker.state import Attempt, Subgoal, ThinkerState

_MAX_TOOLS, _MAX_LOOKS, _MAX_CALLS, _RESULT_CHARACTERS = 10, 6, 8, 500


@dataclass(frozen=True)
class Progress:
    state: ThinkerState
    goal: Subgoal
    all_tools: Mapping[str, Tool]
    tools: Mapping[str, Tool]  # those that the model is shown
    instructions: str
    context: Context

    @classmethod
    async def of(
        cls,
        state: ThinkerState,
        goal: Subgoal,
        tools: Mapping[str, Tool],
        instructions: str,
        context: Context,
    ) -> "Progress":
        shown = on_topic(tools, f"{state.goal} {goal.text}")
        if len(shown) > _MAX_TOOLS:
            need = " ".join([goal.text, *(a.reason for a in state.tried(goal.id)[-2:])])
            best = list(await rank(shown.values(), need, context.settings))[:_MAX_TOOLS]
            shown = {name: tool for name, tool in shown.items() if name in best}
        return cls(state, goal, tools, shown, instructions, context)

    @property
    def background(self) -> list[str]:
        state = self.state
        lines = [f"Earlier: {asked} {answer}"[:400] for asked, answer in state.earlier[-1:]]
        lines += [memory.line for memory in state.recalled if memory.matches]
        lines += [f"Lesson: {lesson.text}" for lesson in state.lessons[:2]]
        lines += [" ".join(state.clarification)] if state.clarification else []
        return lines + [f"The whole job: {state.goal}"] * (self.goal.text != state.goal)

    @property
    def looks(self) -> dict[str, ToolResult]:
        """The latest result of each look-up that worked, by its call."""
        seen = (r for a in self.state.attempts for r in (a.result, *a.evidence) if not r.error)
        return {call_text(r.tool, r.arguments): r for r in seen if not self.is_write(r.tool)}

    def is_write(self, tool: str) -> bool:
        return tool not in self.all_tools or self.all_tools[tool].risk != "read"

    def text(self, question: str, tools: Iterable[Tool] | None = None) -> str:
        """Return a prompt that shows these tools, or all."""
        looks = list(self.looks.items())[-_MAX_LOOKS:]
        # A look-up that failed is left out: it would only draw the model's attention.
        changes = [a for a in self.state.attempts if self.is_write(a.result.tool)]
        return prompts.text(
            "thinker_progress",
            instructions=self.instructions,
            tools=list(map(outline, self.tools.values() if tools is None else tools)),
            background=self.background,
            looks={call: records(result) for call, result in looks},
            goal=self.goal.text,
            calls=list(map(_line, changes[-_MAX_CALLS:])),
            question=question,
        )

    def messages(self, question: str) -> list[dict[str, Any]]:
        return [{"role": "user", "content": self.text(question)}]

    async def choose(self, question: str, options: Mapping[Any, str]) -> Choice:
        return await choose(self.context.strong_model, self.text(question), options)


def call_text(tool: str, arguments: Any) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    parts = (f"{k}={json.dumps(shorten(v, 200), ensure_ascii=False)}" for k, v in given.items())
    return f"{tool}({', '.join(parts)})"


def result_text(result: ToolResult, about: str = "") -> str:
    said = result.error.message if result.error else result.model_copy(update={"note": None}).text
    word = f"({about.rstrip('.')}) " * bool(about) + ("FAILED" if result.error else "gave")
    return f"{call_text(result.tool, result.arguments)} {word}: {said[:_RESULT_CHARACTERS]}"


def _line(attempt: Attempt) -> str:
    result = attempt.result
    if attempt.verdict == "failed" and not result.error:
        return f"{call_text(result.tool, result.arguments)} FAILED: {attempt.reason}"
    return result_text(result)
