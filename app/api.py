"""What a Python program calls. The command line is a thin layer over these."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from scoregraph.app import agents
from scoregraph.core import audit, runner, runs
from scoregraph.core.agent import Agent
from scoregraph.core.bridge import in_thread
from scoregraph.core.config import Settings
from scoregraph.core.context import Listener
from scoregraph.core.db.database import connect
from scoregraph.core.errors import InputError
from scoregraph.core.runs import Run
from scoregraph.core.state import State

File = str | os.PathLike[str]


async def run(
    agent: Agent[Any] | str,
    input: str | Mapping[str, Any] | State,
    *,
    thread: str | None = None,
    run_id: str | None = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Run an agent until it ends or waits for a person.

    A run that fails is returned, not raised. With the `run_id` of an earlier run of the same
    input, that run is carried on or returned, and nothing is done twice.
    """
    _refuse_on_import()
    origin = None
    if isinstance(agent, str):
        origin = agents.origin_of(agent)
        agent = await in_thread(agents.find, origin)
    return await runner.start(
        agent,
        input,
        settings or Settings(),
        thread=thread,
        run_id=run_id,
        origin=origin,
        listener=on_event,
    )


async def ask(
    sources: File | Sequence[File],
    question: str,
    *,
    glossary: File | None = None,
    today: date | None = None,
    chart: File | None = None,
    chart_kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    thread: str | None = None,
    run_id: str | None = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Ask files or a database a question. `options` say how to read a file that is ambiguous."""
    from scoregraph.tools.data.dataset import locate
    from scoregraph.tools.data.export import check_target

    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    if chart:
        check_target(Path(chart), (".png", ".svg"))
    given = {
        "question": question,
        "sources": [locate(os.fspath(source)) for source in listed],
        "options": options,
        "glossary": glossary and str(Path(glossary).absolute()),
        "today": today,
        "chart_path": chart and str(Path(chart).absolute()),
        "chart_kind": chart_kind,
    }
    fields = {name: value for name, value in given.items() if value is not None}
    return await run(
        "analyst", fields, thread=thread, run_id=run_id, settings=settings, on_event=on_event
    )


async def resume(
    run_id: str,
    *,
    answer: Any = None,
    agent: Agent[Any] | None = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Carry a run on from its last finished step. `answer` goes to the question that it waits on.

    `agent` is needed only if it is not a variable at the top level of a file.
    """
    _refuse_on_import()
    settings = settings or Settings()
    stored = await runs.get(await connect(settings), run_id)
    if stored.status in ("succeeded", "cancelled") and answer is None:
        return stored
    agent = agent or await agent_of(stored)
    return await runner.carry_on(agent, stored, settings, answer=answer, listener=on_event)


async def cancel(run_id: str, *, settings: Settings | None = None) -> Run:
    """End an unfinished run, in whichever process it is going on."""
    return await runs.cancel(await connect(settings or Settings()), run_id)


async def explain(run_id: str, *, settings: Settings | None = None) -> list[audit.Event]:
    """The run's audit log: each decision, step and model call, in order."""
    database = await connect(settings or Settings())
    return await audit.read(database, (await runs.get(database, run_id)).run_id)


async def agent_of(stored: Run) -> Agent[Any]:
    if not stored.origin:
        raise InputError(
            f"Agent {stored.agent} was not a variable at the top level of a file, so it can't be "
            "found again. Carry the run on from Python, passing agent=."
        )
    return await in_thread(agents.find, stored.origin)


def _refuse_on_import() -> None:
    if source := agents.importing.get():
        raise InputError(
            f"Importing {source} would start a run of its own. Put that call under "
            '`if __name__ == "__main__":`.'
        )
