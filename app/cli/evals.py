"""The commands for changing an agent safely: `eval`, `task`, `replay`, `fork` and `canary`."""

from __future__ import annotations

import json
import sys
import uuid
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from scoregraph.app.arguments import text_or_json
from scoregraph.app.cli.common import (
    FAILED,
    INTERRUPTED,
    AgentName,
    Json,
    RunArgument,
    reporting_errors,
    run_and_exit,
    with_database,
)

if TYPE_CHECKING:
    from scoregraph.app.evals.report import Report

app = typer.Typer()
canary = typer.Typer(help="Release a new version of an agent gradually.", no_args_is_help=True)

Baseline = Annotated[Path | None, Option(help="An earlier --out file to compare with.")]
Model = Annotated[str | None, Option(help="Use this model.")]


@app.command("eval")
def evaluate(
    suite: Annotated[str, Argument(help="A TOML file of tasks, or `basics`.")],
    agent: Annotated[str | None, Option(help="Use this agent, not the suite's.")] = None,
    model: Model = None,
    baseline: Baseline = None,
    out: Annotated[Path | None, Option(help="Write the report as JSON.")] = None,
    junit: Annotated[Path | None, Option(help="Write it as JUnit XML.")] = None,
    repeats: Annotated[int, Option(min=1, max=100)] = 1,
    resume: Annotated[str | None, Option(metavar="ID", help="Resume this eval.")] = None,
    as_json: Json = False,
) -> None:
    """Run a suite of tasks. It exits with 1 on a regression, or below the suite's pass_rate."""
    from scoregraph import InputError
    from scoregraph.app.evals.report import junit as as_junit

    with reporting_errors():
        for path in filter(None, (out, junit)):
            if not path.parent.is_dir() or path.is_dir():
                raise InputError(f"{path} can't be written. Name a file in a folder that exists.")
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            report = _run_suite(suite, _version(agent, model), baseline, repeats, resume)
    if out:
        out.write_text(report.model_dump_json(indent=1), "utf-8")
    if junit:
        junit.write_bytes(as_junit(report, Path(suite).stem))
    if as_json:
        print(json.dumps(report.model_dump()))
    raise typer.Exit(0 if report.passed else FAILED)


@app.command()
def task(run: RunArgument) -> None:
    """Print a recorded run as a task, to append to a suite."""
    from scoregraph import blocking, explain, get_run
    from scoregraph.app.evals.suite import task_from

    with reporting_errors():
        print(task_from(blocking(get_run(run)), blocking(explain(run))), end="")


@app.command()
def replay(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...")] = None,
    agent: Annotated[
        str | None, Option(help="Whose scorers to use; by default, the run's.")
    ] = None,
    last: Annotated[int, Option(min=1, max=10_000, help="With no RUN: how many recent runs.")] = 20,
    as_json: Json = False,
) -> None:
    """Score recorded runs with today's scorers. It exits with 1 if a decision would differ."""
    import scoregraph as sg
    from scoregraph.app import agents, explanation
    from scoregraph.core.db.runs import search

    with reporting_errors():
        scoring = agents.find(agents.origin_of(agent)) if agent else None
        if not runs:
            found = with_database(
                lambda db: search(db, agent=scoring.name if scoring else None, limit=last)
            )
            runs = [run.run_id for run in found if run.status != "external"]
        replays = [sg.blocking(sg.replay(run, agent=scoring)) for run in runs]
    if as_json:
        print(json.dumps([each.model_dump() for each in replays]))
    else:
        explanation.show_replays(replays)
    raise typer.Exit(FAILED if any(each.step is not None for each in replays) else 0)


@app.command()
def fork(
    run: RunArgument,
    step: Annotated[int, Option(min=1, help="The step to go back to, as `explain` numbers it.")],
    edit: Annotated[str, Option(metavar="JSON", help="Fields of the state to change.")] = "{}",
    as_json: Json = False,
) -> None:
    """Start a new run from the state before one of a run's steps. No write is repeated."""
    import scoregraph as sg

    with reporting_errors(as_json):
        if not isinstance(changes := text_or_json(edit), dict):
            raise sg.InputError('The edit must be a JSON object, such as {"task": "..."}.')
    run_and_exit(lambda show: sg.fork(run, step, edit=changes, on_event=show), as_json)


@canary.command()
def start(
    agent: AgentName,
    suite: Annotated[str, Option(help="The eval that the new version has to pass first.")],
    candidate: Annotated[
        str | None, Argument(help="The new version, such as an agent file.")
    ] = None,
    model: Model = None,
    baseline: Baseline = None,
    share: Annotated[float, Option(min=0.1, max=50, help="The percentage of new threads.")] = 5,
) -> None:
    """Evaluate a new version or model of an agent, then send it a share of the threads."""
    from scoregraph import InputError, ScoregraphError
    from scoregraph.app import agents, canary
    from scoregraph.app.evals.suite import read

    with reporting_errors():
        if not (candidate or model):
            raise InputError("Name the new version, or give --model.")
        stable = agents.origin_of(agent)
        version = _version(candidate or agent, model) | {"name": agents.find(stable).name}
        tasks = read(suite)[0]
        if all(each.agent not in (None, tasks.agent) for each in tasks.task):
            raise InputError("Every task of this suite names another agent, so none would try it.")
        if not _run_suite(suite, version, baseline, 1, None).passed:
            raise ScoregraphError("The new version did not pass its eval, so no canary starts.")
    with_database(lambda database: canary.start(database, stable, version, share / 100))
    print(f"The canary gets {share:g}% of new threads.")


@canary.command()
def status(as_json: Json = False) -> None:
    """Show the latest canaries."""
    from scoregraph.app import canary
    from scoregraph.app.display import line

    with_database(canary.review_all)
    latest = """SELECT id, stable::json ->> 0 AS agent, candidate, status, share, reason,
                       (SELECT count(*) FROM scoregraph.runs WHERE canary = c.id) AS runs
                FROM scoregraph.canaries c ORDER BY id DESC LIMIT 20"""
    rows = with_database(lambda database: database.fetch(latest))
    if as_json or not rows:
        print(json.dumps(rows) if as_json else "No canaries.")
        return
    for row in rows:
        new = " with ".join(
            row["candidate"][k] for k in ("agent", "model") if k in row["candidate"]
        ) or "version {version} of its values, for tenant {tenant}".format(**row["candidate"])
        line(
            f"{row['agent']} to {new}: {row['status']}, at {row['share']:.0%}, {row['runs']} runs. "
            f"{row['reason'] or ''}"
        )


@canary.command()
def stop(agent: AgentName) -> None:
    """End the canary, and send all runs to the stable version again."""
    from scoregraph.app import agents, canary

    with_database(lambda database: canary.stop(database, agents.origin_of(agent)))
    print("The canary is stopped.")


def _version(agent: str | None, model: str | None) -> dict[str, Any]:
    from scoregraph.app import agents

    return {**(agents.origin_of(agent) if agent else {}), **({"model": model} if model else {})}


def _run_suite(
    name: str, version: dict[str, Any], baseline: Path | None, repeats: int, id: str | None
) -> Report:
    from scoregraph import blocking
    from scoregraph.app.display import err, line, show_table
    from scoregraph.app.evals import criteria, report, runner, suite

    (tasks, folder), earlier = suite.read(name), report.load(baseline) if baseline else None
    id, results = id or uuid.uuid4().hex[:8], list[criteria.Result]()
    line(f"Eval {id}. If it is interrupted, add: --resume {id}", "dim", err)

    async def work() -> None:
        async for result in runner.results(tasks, folder, id, repeats, version):
            results.append(result)
            why = f": {' '.join(result.faults)} ({result.run_id})" if result.faults else ""
            line(f"{'FAIL' if why else 'pass'} {result.task}{why}", "red" if why else None)

    try:
        blocking(work())
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    summary = report.summarize(id, results, tasks.pass_rate, earlier)
    rows = []
    for measure, figure in summary.figures.items():
        form = "{:.0%}" if measure in report.SHARES else "{:.4g}"
        before = earlier.figures.get(measure) if earlier else None
        now = (
            [form.format(figure["mean"]), f"{form} to {form}".format(figure["low"], figure["high"])]
            if figure
            else ["", ""]
        )
        rows.append([measure, *now, *([before and form.format(before["mean"])] if earlier else [])])
    show_table(["A task's", "Mean", "95% interval", *["Baseline"] * bool(earlier)], rows)
    if summary.newly_failing:
        line(f"Worse than in the baseline: {', '.join(summary.newly_failing)}", "yellow")
    for regression in summary.regressions:
        line(f"Regression: {regression}", "red")
    return summary
