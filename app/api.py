"""The functions that a Python program calls. The command line is a thin layer over them."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from scoregraph.app import agents, canary, endings, tool_loading
from scoregraph.app.corrections import save_correction
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, WiringError
from scoregraph.core.base.secrets import pass_on
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit, runs, signals
from scoregraph.core.db.database import connect
from scoregraph.core.db.endings import cancel as cancel_tree
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import runner, timers
from scoregraph.core.runtime.context import current_context, runtime_of
from scoregraph.core.runtime.execution import current_execution
from scoregraph.core.runtime.recovery import check_resumable
from scoregraph.core.runtime.scope import (
    Listener,
    RunObjects,
    acting_user,
    current_scope,
    resolve_settings,
)
from scoregraph.core.steps.state import State
from scoregraph.tools.guard import approvals, edits

File = str | os.PathLike[str]


async def run(
    agent: Agent[Any] | str,
    input: str | Mapping[str, Any] | State,
    *,
    tools: Iterable[Any] = (),
    folder: File | None = None,
    tenant: str = "default",
    user: str | None = None,
    thread: str | None = None,
    run_id: str | None = None,
    model: Any = None,
    deps: Any = None,
    at: datetime | date | timedelta | None = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Run an agent until it ends or waits.

    Args:
        agent: An `Agent`, a shipped agent's name, the path of an agent file, `module:attribute` or
            `file.py:attribute`.
        input: Text for the state's first text field (a required one, if any), a mapping of fields,
            or a state.
        tools: Tools, or paths of files that define tools.
        folder: A folder whose files the agent may use.
        tenant: The tenant, which keeps caches, quotas, the ledger, corrections and memory apart.
        user: The user whose memory the agent uses. The conversation is added to that memory.
        thread: The conversation to continue. By default, a new one.
        run_id: An id that makes the call safe to repeat. If a run with this id and input exists, it
            is resumed or returned, and nothing is done twice.
        model: A LangChain chat model, or a model's name, to use for every request of the run.
        deps: Any object, which steps and tools get as `context.deps`. It is not stored.
        at: When to start: a time, a date, or a duration from now. Until then the run waits.
        settings: By default, those of the enclosing run, or else the environment's.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run. A run that fails is returned with the status `failed`; it doesn't raise.

    Raises:
        InputError: If the agent can't be found, the input is invalid, `run_id` was used with other
            input, or the thread is someone else's or has an unfinished run.
        WiringError: If the agent's steps, scorers or tools are defined wrongly.
        SetupError: If the database can't be reached.
    """
    _refuse_on_import()
    settings, named = resolve_settings(settings), isinstance(agent, str)
    agent, origin = await agents.locate(agent)
    run_id = uuid.uuid4().hex[:12] if run_id is None else run_id
    runs.check_names(run_id=run_id, thread=thread, tenant=tenant)
    database = await connect(settings)
    origin = await canary.route(database, origin, thread or run_id, tenant, agent.name, named)
    if named and origin.get("canary", 0) > 0:
        agent = await in_thread(agents.find, origin)
    if at is not None:
        (clock,) = await database.fetch("SELECT scoregraph.now(%s)", (tenant,))
        origin["at"] = timers.resolve(at, clock["now"]).isoformat()
    if isinstance(model, str):
        agent, origin["model"], model = agent.configured(model=model), model, None
    given: tuple[Any, ...] = ()
    if tools or folder:
        origin["tools"], given = await in_thread(tool_loading.gather, tools)
        origin["files"] = folder and str(Path(folder).absolute())
        given += await in_thread(tool_loading.in_folder, origin["files"])
    return await runner.start(
        spec_of(agent),
        input,
        settings,
        thread=thread,
        run_id=run_id,
        tenant=tenant,
        user=user,
        origin=origin,
        tools=given,
        objects=RunObjects(deps, model),
        listener=on_event,
    )


async def delegate(
    agent: Agent[Any] | str, input: str | Mapping[str, Any] | State, *, run_id: str
) -> Run:
    """Start a child run from a step, with this run's tenant, user, tools, folder, model and deps.

    `explain` links the two runs. If this run fails or is cancelled, so that it can't use the
    child's work, the child is cancelled, and `undo_on_failure` undoes its writes too.

    Args:
        agent: The agent to run, as for `run`.
        input: Its input, as for `run`.
        run_id: The child's id. If the step is repeated with the same id, the child is resumed
            instead of started again.

    Returns:
        The child run, once it has ended or waits for a person.

    Raises:
        WiringError: If it is called outside a step.
        InputError: As for `run`.
    """
    if not (context := current_context.get()):
        raise WiringError("delegate() is for a step. Elsewhere, use run().")
    scope, (agent, origin) = runtime_of(context).scope, await agents.locate(agent)
    shared = ("tools", "files", "role", "by", "on_behalf", "inherits")
    origin |= {key: scope.origin[key] for key in shared if key in scope.origin}
    if (execution := current_execution.get()) and (step := execution.key.split(":")[0]).isdigit():
        origin["step"] = int(step)
    await runtime_of(context).record("child", run=run_id, of=agent.name)
    pass_on(scope.holder, scope.holder._replace(thread=run_id))
    return await runner.start(
        *(spec_of(agent), input, scope.settings),
        run_id=run_id,
        tenant=scope.tenant,
        user=scope.user,
        origin={**origin, "parent": scope.run_id},
        tools=scope.tools,
        objects=scope.objects,
    )


async def ask(
    sources: Any,
    question: str,
    *,
    glossary: File | None = None,
    today: date | None = None,
    chart: File | None = None,
    chart_kind: str | None = None,
    options: Mapping[str, Any] | None = None,
    private: Sequence[str] | None = None,
    tenant: str = "default",
    user: str | None = None,
    thread: str | None = None,
    run_id: str | None = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Ask the analyst a question about files, tables in memory, or a database.

    Args:
        sources: A path, a `postgresql://` or `mysql://` URL, a pandas, Polars or Arrow table, a
            dict of such tables by name, or a list of these.
        question: The question, in plain words.
        glossary: A file of `term: meaning` lines to use for this question.
        today: The date that phrases like "last month" are relative to. By default, today.
        chart: A `.png` or `.svg` path to draw a chart to.
        chart_kind: `bar`, `stacked`, `grouped`, `line`, `scatter`, `pie`, `histogram` or `heatmap`.
            By default, one that fits the result.
        options: How to read an ambiguous file, such as `{"dates": "dmy"}`.
        private: Columns whose values a model may see only as placeholders.
        tenant: The tenant whose definitions and corrections apply.
        user: The user whose memory is used.
        thread: The conversation to continue, for a follow-up question.
        run_id: An id that makes the call safe to repeat, as for `run`.
        settings: As for `run`.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run. Its `output` holds the answer, the SQL and the rows.

    Raises:
        InputError: If an argument is invalid, or as for `run`.
    """
    from scoregraph.app.sources import references
    from scoregraph.tools.data.export import check_target

    settings = resolve_settings(settings)
    if chart:
        check_target(Path(chart), (".png", ".svg"))
    parts = sources if isinstance(sources, list | tuple) else [sources]
    if any(isinstance(part, Mapping) for part in parts):
        options = {"combine": False, **(options or {})}  # tables that have names stay apart
    given = {
        "question": question,
        "sources": await in_thread(references, sources, settings),
        "options": options,
        "glossary": glossary and str(Path(glossary).absolute()),
        "today": today,
        "chart_path": chart and str(Path(chart).absolute()),
        "chart_kind": chart_kind,
        "private": [private] if isinstance(private, str) else private,
    }
    fields = {name: value for name, value in given.items() if value is not None}
    return await run(
        "analyst",
        fields,
        tenant=tenant,
        user=user,
        thread=thread,
        run_id=run_id,
        settings=settings,
        on_event=on_event,
    )


async def correct(
    run_id: str,
    sql: str | None = None,
    *,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Save a correction to an analyst's run, and ask its question again.

    Args:
        run_id: The run to correct.
        sql: The right query, a definition such as "open means status is not Closed", or the number
            of an option that the run offered in `question` or `choices`. By default, the run's
            `other_reading` is used.
        settings: As for `run`.
        on_event: Called with each `Event` of the new run as it happens.

    Returns:
        The new run, on the same thread.

    Raises:
        InputError: If the run doesn't exist, is not the analyst's, or was started through the
            service, or if the correction can't be used.
    """
    stored = await get_run(run_id, settings=(settings := resolve_settings(settings)))
    if "role" in stored.origin:
        raise InputError(f"Run {run_id} reads uploads, so correct it in the service's console.")
    given = await save_correction(stored, sql, settings)
    return await run(
        "analyst",
        given,
        tenant=stored.tenant,
        user=stored.user,
        thread=stored.thread,
        settings=settings,
        on_event=on_event,
    )


async def resume(
    run_id: str,
    *,
    answer: Any = None,
    question: str | None = None,
    by: str | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    model: Any = None,
    deps: Any = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Resume a run from its last finished step. A run that failed tries the failed step again.

    Args:
        run_id: The run to resume.
        answer: The answer to the question that the run is waiting on.
        question: The id of that question. With it, a late or repeated answer is refused, and can't
            reach a later question. By default, the first that is open.
        by: Who resumed or answered it, for the audit log. By default, the login name.
        agent: The run's agent. Needed only if it is not a top-level variable of a file.
        tools: The run's tools. Needed only if they are not top-level variables of a file.
        model: The chat model, if the run was started with one.
        deps: The deps, if the run was started with some and its agent can't make them.
        settings: As for `run`.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run, once it has ended or waits again. A run that has succeeded or was cancelled is
            returned unchanged.

    Raises:
        InputError: If the run, its agent or its tools can't be found, another process is running
            it, its status is `external`, it gets an `answer` that it is not waiting for, or its
            agent has changed so that it no longer fits.
    """
    _refuse_on_import()
    settings = resolve_settings(settings)
    stored = await runs.get(await connect(settings), run_id)
    if stored.status in ("succeeded", "cancelled") and answer is not None:
        raise InputError(f"Run {run_id} is not waiting for an answer: it has ended.")
    if stored.status == "cancelled":
        _require_deps(stored, agent, deps)
        return await endings.undo(stored, settings, agent, tools, deps)
    if stored.status == "succeeded":
        return stored
    if runs.is_driven_elsewhere(stored):
        raise InputError(f"Run {run_id} belongs to your own program. Resume it from there.")
    agent, given = await in_thread(tool_loading.agent_and_tools, stored, agent, tools)
    return await runner.resume(
        spec_of(agent),
        stored,
        settings,
        answer=answer,
        question=question,
        by=acting_user(by),
        tools=given,
        objects=RunObjects(deps, model),
        listener=on_event,
    )


async def signal(
    run_id: str,
    name: str,
    value: Any = True,
    *,
    key: str | None = None,
    by: str | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    model: Any = None,
    deps: Any = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Send a run a signal, for `context.receive`. If the run is waiting for it, resume the run.

    A signal that comes early is kept until the run asks for it.

    Args:
        run_id: The run to send it to.
        name: The signal's name.
        value: Any JSON data. None is sent as True, since `receive` returns None at its deadline.
        key: Your id for the event. Signals with the same name and key count once.
        by: Who sent it, for the audit log. By default, the login name.
        agent: As for `resume`.
        tools: As for `resume`.
        model: As for `resume`.
        deps: As for `resume`.
        settings: As for `run`.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run: as it stands if it was not waiting for the signal, or else once it has ended or
            waits again.

    Raises:
        InputError: If the run doesn't exist or has ended, or the value is not JSON data. Also if
            the run can't be resumed from here, in which case the signal is kept.
    """
    _refuse_on_import()
    database = await connect(settings := resolve_settings(settings))
    await signals.send(
        database, await runs.get(database, run_id), name, value, key, acting_user(by)
    )
    stored = await runs.get(database, run_id)
    if runs.is_driven_elsewhere(stored) or not await signals.has_arrived(database, stored):
        return stored
    try:
        agent, given = await in_thread(tool_loading.agent_and_tools, stored, agent, tools)
        return await runner.resume(
            *(spec_of(agent), stored, settings),
            tools=given,
            objects=RunObjects(deps, model),
            wait_for_owner=True,
            listener=on_event,
        )
    except InputError as error:
        raise InputError(
            f"The signal is kept, but the run can't go on from here. {error}"
        ) from None


async def approve(
    id: str,
    *,
    edit: Mapping[str, Any] | None = None,
    outcome: Literal["happened", "again"] | None = None,
    reason: str | None = None,
    by: str | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    model: Any = None,
    deps: Any = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Approve a tool call that is waiting, and resume its run.

    Args:
        id: The approval's id, from the run's `waiting`.
        edit: Arguments to change before the call runs.
        outcome: Required for a write whose outcome is unknown: `"happened"` if it took effect, or
            `"again"` to run it again.
        reason: A reason to record in the audit log.
        by: Who decided. By default, the login name.
        agent: As for `resume`.
        tools: As for `resume`.
        model: As for `resume`.
        deps: As for `resume`.
        settings: As for `run`.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run, once it has ended or waits again. An `external` run is not resumed.

    Raises:
        InputError: If the approval doesn't exist, has expired or was already decided, its run has
            ended, or `edit` or `outcome` doesn't fit it.
    """
    answer = approvals.Answer.read(
        {"id": id, "decision": outcome or "approve", "edit": edit, "reason": reason, "by": by}
    )
    return await _decide(
        answer, agent, tools, RunObjects(deps, model), resolve_settings(settings), on_event
    )


async def reject(
    id: str,
    *,
    reason: str | None = None,
    by: str | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    model: Any = None,
    deps: Any = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Reject a tool call that is waiting, and resume its run without it.

    Args:
        id: The approval's id, from the run's `waiting`.
        reason: A reason to record in the audit log. The model is shown it.
        by: Who decided. By default, the login name.
        agent: As for `resume`.
        tools: As for `resume`.
        model: As for `resume`.
        deps: As for `resume`.
        settings: As for `run`.
        on_event: Called with each `Event` of the audit log as it happens.

    Returns:
        The run, once it has ended or waits again. An `external` run is not resumed.

    Raises:
        InputError: If the approval doesn't exist, has expired or was already decided, or its run
            has ended.
    """
    answer = approvals.Answer.read({"id": id, "decision": "reject", "reason": reason, "by": by})
    return await _decide(
        answer, agent, tools, RunObjects(deps, model), resolve_settings(settings), on_event
    )


async def _decide(
    answer: approvals.Answer,
    agent: Agent[Any] | None,
    tools: Iterable[Any] | None,
    objects: RunObjects,
    settings: Settings,
    on_event: Listener | None,
) -> Run:
    _refuse_on_import()
    database = await connect(settings)
    approval = await approvals.get(database, answer.approval_id)
    stored = await runs.get(database, approval.run_id)
    if approval.is_for_undo and stored.status not in runs.UNFINISHED:
        _require_deps(undoer := await endings.undoer_of(stored, settings), agent, objects.deps)
        await approvals.decide(database, **dict(answer))
        return await endings.undo(undoer, settings, agent, tools, objects.deps)
    if runs.is_driven_elsewhere(stored):
        await approvals.decide(database, **dict(answer))
        return stored
    # Load these first, so that missing or changed code fails before the decision is stored.
    agent, given = await in_thread(tool_loading.agent_and_tools, stored, agent, tools)
    await check_resumable(spec_of(agent), stored, settings, objects)
    decided = await approvals.decide(database, **dict(answer))
    resumed = await runner.resume(
        spec_of(agent),
        stored,
        settings,
        tools=given,
        objects=objects,
        wait_for_owner=True,
        listener=on_event,
    )
    await edits.require_accepted(database, decided)
    return resumed


async def cancel(
    run_id: str,
    *,
    by: str | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    deps: Any = None,
    settings: Settings | None = None,
) -> Run:
    """Cancel a run that is unfinished or has failed, whichever process is running it.

    The runs that it has delegated to are cancelled too. A write that has already started is allowed
    to finish. If the agent has `undo_on_failure`, the writes of all of them are then undone.

    Args:
        run_id: The run to cancel.
        by: Who cancelled it, for the audit log. By default, the login name.
        agent: As for `resume`. These three are needed only to undo writes.
        tools: As for `resume`.
        deps: As for `resume`.
        settings: As for `run`.

    Returns:
        The run. One that had already succeeded is unchanged.

    Raises:
        InputError: If there is no such run, or its writes can't be undone from here.
    """
    database = await connect(settings := resolve_settings(settings))
    stored = await runs.get(database, run_id)
    if "undo" in stored.origin and stored.status != "succeeded":  # refuse while nothing has changed
        await in_thread(tool_loading.agent_and_tools, stored, agent, tools)
        _require_deps(stored, agent, deps)
    stored = await cancel_tree(database, run_id, acting_user(by))
    if stored.status != "cancelled":
        return stored
    return await endings.undo(stored, settings, agent, tools, deps)


def _require_deps(run: Run, agent: Agent[Any] | None, deps: Any) -> None:
    has_deps = deps is not None or (agent and spec_of(agent).deps)
    if endings.undoes(run) and "deps" in run.origin.get("needs", ()) and not has_deps:
        raise InputError(f"Undoing run {run.run_id} takes its deps. Do it from Python, with deps=.")


async def get_run(run_id: str, *, settings: Settings | None = None) -> Run:
    """Look up a run.

    Args:
        run_id: The run's id.
        settings: As for `run`.

    Returns:
        The run, with its current status.

    Raises:
        InputError: If there is no such run.
    """
    return await runs.get(await connect(resolve_settings(settings)), run_id)


async def query(
    sql: str,
    parameters: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    settings: Settings | None = None,
) -> list[dict[str, Any]]:
    """Run SQL on Scoregraph's Postgres, as one transaction.

    The SQL is sent again after a lost connection, so make it safe to repeat.

    Args:
        sql: One or more statements, with `%s` or `%(name)s` placeholders.
        parameters: The values of the placeholders.
        settings: As for `run`.

    Returns:
        The last statement's rows, as dicts.

    Raises:
        psycopg.Error: If Postgres rejects the SQL.
        SetupError: If the database can't be reached.
        LostRun: In a step, if the run was cancelled or another process took it over.
    """
    values = dict(parameters) if isinstance(parameters, Mapping) else parameters and [*parameters]
    statement, scope = (sql, storable(values) or None), current_scope.get()
    if scope and scope.lease and settings in (None, scope.settings):
        return await scope.lease.write(statement)
    return await (await connect(resolve_settings(settings))).transact(statement)


async def explain(run_id: str, *, settings: Settings | None = None) -> list[audit.Event]:
    """Read a run's audit log.

    Args:
        run_id: The run's id.
        settings: As for `run`.

    Returns:
        Every decision, step, model call and tool call of the run, in order.

    Raises:
        InputError: If there is no such run.
    """
    database = await connect(resolve_settings(settings))
    return await audit.read(database, (await runs.get(database, run_id)).run_id)


def _refuse_on_import() -> None:
    if source := agents.importing.get():
        raise InputError(
            f"Importing {source} would start a run of its own. Put that call under "
            '`if __name__ == "__main__":`.'
        )
