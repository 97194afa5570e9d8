"""A scorer based on a model's judgement, which a step asks for once and stores in the state."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from scoregraph.core.base.errors import ModelError, ScoreError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.context import Context, runtime_of
from scoregraph.core.steps.scorers import Scorer, ScorerLike, fixed, missing
from scoregraph.core.steps.step import Step

_SCORES = {"yes": 1.0, "probably": 0.75, "unsure": 0.5, "probably not": 0.25, "no": 0.0}


class _Verdict(BaseModel):
    answer: Literal["yes", "probably", "unsure", "probably not", "no"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Judged(Scorer):
    """The scorer that `judged` returns. Add its `step()` to the agent."""

    question: Callable[[Any], str]
    default: float

    def step(self, score: "ScorerLike | None" = None, then: Sequence[str] | None = None) -> Step:
        """Return the step, named `judge_FIELD`, that asks the model and stores its judgement.

        Args:
            score: The step's scorer. By default, `missing(field)`.
            then: The names of the steps that may follow. By default, any.
        """
        (field,) = self.fields

        async def judge(state: Any, context: Context) -> dict[str, float]:
            question = self.question(state)
            await runtime_of(context).record("judgement", field=field, question=question)
            try:
                prompt = await context.model.prompt("judge", question=question)
                return {field: _SCORES[(await context.model.typed(prompt, _Verdict)).answer]}
            except ModelError as error:
                await context.note(f"{field} takes its default of {self.default:g}. {error}")
                return {field: self.default}

        score = missing(field) if score is None else score
        step = _JudgingStep(judge, name=f"judge_{field}", score=score, then=then)
        step.judged = self
        return step


class _JudgingStep(Step):
    judged: Judged


def judged(field: str, question: Callable[[Any], str], default: float = 0.5) -> Judged:
    """Score a model's answer to a yes-or-no question, from 0 (no) to 1 (yes).

    Args:
        field: The state field, of type `float | None`, that stores the judgement.
        question: A function that takes the state and returns the question.
        default: The score if no model gives a usable answer.

    Returns:
        A scorer. Add its `.step()` to the agent, which asks the model; until then it scores 0.

    Raises:
        WiringError: If `default` is outside 0..1.
    """
    fixed(default)  # raises if it is outside 0..1
    return Judged(
        f"judged({field})",
        lambda state: getattr(state, field) or 0,
        fields=(field,),
        steps=(f"judge_{field}",),
        question=question,
        default=default,
    )


def questions_of(steps: Iterable[Step]) -> set[tuple[str, Judged]]:
    """The judged scorers that these steps ask for or score by, each with the step that asks."""
    found = {part for step in steps for part in step.score.walk() if isinstance(part, Judged)}
    found |= {step.judged for step in steps if isinstance(step, _JudgingStep)}
    return {(each.steps[0], each) for each in found}


def changed_question(
    questions: set[tuple[str, Judged]], state: Any, number: int, log: Sequence[Mapping[str, Any]]
) -> str | None:
    """Return the field whose stored judgement answers another question than today's, if any.

    It looks at what was asked right after the decision on `state`, which followed `number` steps.
    """
    after, asked = None, dict[str, Mapping[str, Any]]()
    for event in log if questions else ():
        if event["kind"] == "decision":
            after = event["data"].get("steps", after)
        elif after == number and event["kind"] in ("judgement", "model"):
            asked.setdefault(event["step"], event["data"])
    for step, scorer in questions:
        if (data := asked.get(step)) is None:
            continue
        try:
            now = storable(scorer.question(state))
        except Exception as error:
            raise ScoreError(f"The question of {scorer.name} raised {describe(error)}") from error
        # Older runs have the question only in the prompt.
        then = data["question"] if "question" in data else data["prompt"][-1]["content"]
        if str(now).strip() != str(then).strip():
            return scorer.fields[0]
    return None
