"""Asks a small model one short question at a time about a subgoal and the calls made so far."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scoregraph import Choice, Context, Tool, ToolResult, prompts
from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.common.outline import outline
from scoregraph.graphs.common.tool_selection import on_topic, rank
from scoregraph.graphs.thinker.guided.records import records
from scoregraph.graphs.thinker.state import Attempt, Call, Subgoal, ThinkerState
from scoregraph.text import shorten

_MAX_TOOLS, _MAX_LOOKS, _MAX_CALLS, _RESULT_CHARACTERS, _TOKENS = 10, 6, 8, 500, 300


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
        cls, state: ThinkerState, tools: Mapping[str, Tool], instructions: str, context: Context
    ) -> "Progress":
        goal = state.subgoal(state.current)
        shown = on_topic(tools, state.goal)
        if len(shown) > _MAX_TOOLS:
            need = " ".join([goal.text, *(a.failure or "" for a in state.tried(goal.id)[-2:])])
            best = list(await rank(shown.values(), need, context))[:_MAX_TOOLS]
            shown = {name: tool for name, tool in shown.items() if name in best}
        return cls(state, goal, tools, shown, instructions, context)

    @property
    def writes(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.tools.items() if tool.risk != "read"}

    @property
    def request(self) -> str:
        """The subgoal, with the whole goal if it is only a part: "ship it" needs the rest."""
        is_part = self.goal.text != self.state.goal
        return self.goal.text + f" (one part of: {self.state.goal})" * is_part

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
        seen = (a.result for a in self.state.attempts if not (a.failure or a.is_change))
        return {call_text(result.tool, result.arguments): result for result in seen}

    @property
    def changes(self) -> list[Attempt]:
        """The changes that have been made for this subgoal."""
        return [a for a in self.state.tried(self.goal.id) if a.is_change and not a.failure]

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        risk = self.all_tools[tool].risk
        return Call(tool=tool, arguments=arguments, subgoal=self.goal.id, risk=risk)

    def text(self, question: str, tools: Iterable[Tool] | None = None) -> str:
        """Return a prompt that shows these tools, or all."""
        looks = list(self.looks.items())[-_MAX_LOOKS:]
        # A look-up that failed is left out: it would only draw the model's attention.
        changes = [attempt for attempt in self.state.attempts if attempt.is_change]
        return prompts.text(
            "thinker_progress",
            instructions=self.instructions,
            tools=list(map(outline, self.tools.values() if tools is None else tools)),
            background=self.background,
            looks={call: records(result) for call, result in looks},
            goal=self.goal.text,
            calls=list(map(attempt_text, changes[-_MAX_CALLS:])),
            question=question,
        )

    async def choose(self, question: str, options: Mapping[Any, str]) -> Choice:
        """Ask a question that stands by itself."""
        return await choose(self.context.strong_model, question, options)

    async def fill(self, tool: Tool, thought: str) -> dict[str, Any] | None:
        """Ask for a tool's arguments. Returns None if the model gives none that can be read."""
        if not (schema := tool.signature.schema)["properties"]:
            return {}
        question = (
            f"Next step: {thought}\nGive the arguments of {outline(tool).partition('): ')[0]}) as "
            "JSON on one line. Copy names and ids exactly."
        )
        prompt = [{"role": "user", "content": self.text(question, [tool])}]
        reply = await self.context.strong_model.chat(prompt, schema=schema, max_tokens=_TOKENS)
        try:
            given = json.loads(reply.text[reply.text.index("{") : reply.text.rindex("}") + 1])
        except ValueError:
            return None
        return None if reply.cut_off else dict(given)


def call_text(tool: str, arguments: Any) -> str:
    given = arguments if isinstance(arguments, dict) else {}
    parts = (f"{k}={json.dumps(shorten(v, 200), ensure_ascii=False)}" for k, v in given.items())
    return f"{tool}({', '.join(parts)})"


def result_text(result: ToolResult, about: str = "") -> str:
    said = result.model_copy(update={"note": None}).text[:_RESULT_CHARACTERS]
    described = f"({about.rstrip('.')}) " * bool(about)
    return f"{call_text(result.tool, result.arguments)} {described}gave: {said}"


def attempt_text(attempt: Attempt) -> str:
    if attempt.failure:
        call = call_text(attempt.result.tool, attempt.result.arguments)
        return f"{call} FAILED: {attempt.failure[:_RESULT_CHARACTERS]}"
    return result_text(attempt.result)
