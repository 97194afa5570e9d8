"""Labels: a person's word on which step a recorded decision should have taken."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel

from scoregraph.app.tuning.records import picks_of
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import audit, runs
from scoregraph.core.db.database import Database, connect
from scoregraph.core.runtime.scope import acting_user, resolve_settings

_STORE = """INSERT INTO scoregraph.labels (run_id, decision, steps, by) VALUES (%s, %s, %s, %s)
            ON CONFLICT (run_id, decision)
            DO UPDATE SET (steps, by, at) = (excluded.steps, excluded.by, now())"""


class Label(BaseModel):
    """What a decision should have done.

    Attributes:
        run_id: The run.
        at: The number of the step that the decision was to choose, as `explain` shows it.
        steps: The steps that it should have taken. Empty if it should have ended the run.
        by: Who said so.
    """

    run_id: str
    at: int
    steps: list[str]
    by: str


async def label(
    run_id: str,
    step: str | Sequence[str] | None,
    *,
    at: int | None = None,
    by: str | None = None,
    settings: Settings | None = None,
) -> Label:
    """Name the step that a run should have taken, for `tune` to learn from.

    Label right decisions too, with the step that they took. A later label replaces an earlier one.
    The run's checkpoints and audit log are no longer pruned.

    Args:
        run_id: The run.
        step: The step's name, several for the picker `every`, or None for the end of the run.
        at: The number of the step that it should have been, as `explain` shows it. It is needed
            only if several of the run's decisions could have taken it.
        by: Who says so. By default, the login name.
        settings: As for `run`.

    Returns:
        The stored label.

    Raises:
        InputError: If the run doesn't exist, or has not exactly one decision that fits.
    """
    database = await connect(resolve_settings(settings))
    run_id = (await runs.get(database, run_id)).run_id
    given = [step] if isinstance(step, str) or not isinstance(step, Iterable | None) else step
    steps = list(dict.fromkeys(given or ()))
    if not all(isinstance(name, str) for name in steps):
        raise InputError('Give the step by its name, as in step="van".')
    runs.check_names(name=(by := acting_user(by)))
    log = [event for event in await audit.read(database, run_id) if event.kind == "decision"]
    decisions = {event.data["steps"] + 1: event.data for event in log if "steps" in event.data}
    own = {each["step"] for data in decisions.values() for each in data["candidates"]}
    for event in log:
        if any(each["step"] in {*steps} - own for each in event.data["candidates"]):
            raise InputError(out_of_reach(event.agent))
    at = _place(run_id, decisions, steps, at)
    if len(steps) > 1 and not decisions[at]["picker"].startswith("every"):
        raise InputError(f"Run {run_id} takes one step at a time. Name only one.")
    await database.fetch(_STORE, (run_id, at - 1, steps, by))
    return Label(run_id=run_id, at=at, steps=steps, by=by)


def out_of_reach(agent: str) -> str:
    return (
        f"Agent {agent} runs within a step, where its decisions can't be labelled or tuned. Start "
        "it with `delegate` instead, which gives it runs and values of its own."
    )


async def labels_of(database: Database, run_id: str) -> list[Label]:
    rows = await database.fetch(
        """SELECT run_id, decision + 1 AS at, steps, by FROM scoregraph.labels
           WHERE run_id = %s ORDER BY decision""",
        (run_id,),
    )
    return [Label(**row) for row in rows]


async def remove(database: Database, run_id: str, at: int | None) -> None:
    """Remove one of a run's labels, or all."""
    if not await database.fetch(
        """DELETE FROM scoregraph.labels
           WHERE run_id = %s AND decision + 1 = coalesce(%s, decision + 1) RETURNING 1""",
        ((await runs.get(database, run_id)).run_id, at),
    ):
        raise InputError(f"Run {run_id} has no label{f' at step {at}' if at else ''}.")


def _place(
    run_id: str, decisions: dict[int, dict[str, Any]], steps: list[str], at: int | None
) -> int:
    """Return the number of the one decision that the label can mean."""
    if not decisions:
        raise InputError(f"Run {run_id} has no decisions: it has not begun, or its log is pruned.")
    if at is not None and at not in decisions:
        raise InputError(f"The decisions of run {run_id} are {min(decisions)} to {max(decisions)}.")
    open_steps = {
        number: [each["step"] for each in data["candidates"] if not each["barred"]]
        for number, data in decisions.items()
        if at in (None, number)
    }
    fitting = [number for number, names in open_steps.items() if names and {*steps} <= {*names}]
    if not fitting:
        known = ", ".join(dict.fromkeys(name for names in open_steps.values() for name in names))
        where = f"At step {at}, run {run_id}" if at else f"Run {run_id}"
        raise InputError(
            f"{where} could not have taken {' and '.join(steps)[:200]}. It chose among: {known}."
            if known
            else f"{where} had no steps to choose from."
        )
    fitting = [number for number in fitting if decisions[number].get("tunables")] or fitting
    if steps:  # "it should have been the van" is about a step that was taken
        fitting = [number for number in fitting if decisions[number]["chosen"]] or fitting
    if len(fitting) > 1:
        taken = (f"{n} ({' and '.join(picks_of(decisions[n])) or 'the end'})" for n in fitting[:20])
        raise InputError(
            f"Several decisions of run {run_id} fit. Say which, with --at (or at=): "
            f"{', '.join(taken)}."
        )
    return fitting[0]
