"""The commands that improve scorers from recorded runs: `label`, `tune` and `values`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from scoregraph.app.cli.common import (
    AgentName,
    By,
    Json,
    RunArgument,
    Tenant,
    reporting_errors,
    with_database,
)

if TYPE_CHECKING:
    from scoregraph.app.tuning.fitting import Tuning

app = typer.Typer()
values = typer.Typer(help="Apply an agent's tuned values, or roll them back.", no_args_is_help=True)
app.add_typer(values, name="values")
_CHANGES_SHOWN = 20


@app.command()
def label(
    run: RunArgument,
    steps: Annotated[list[str] | None, Argument(metavar="[STEP]...")] = None,
    at: Annotated[
        int | None, Option(min=1, help="Which step it should have been, as `explain` numbers it.")
    ] = None,
    end: Annotated[bool, Option("--end", help="The run should have ended there.")] = False,
    remove: Annotated[bool, Option("--remove", help="Take the label back.")] = False,
    by: By = None,
) -> None:
    """Name the step that a run should have taken, whether or not it took it."""
    import scoregraph as sg
    from scoregraph.app.tuning import labels

    with reporting_errors():
        if bool(steps) + end + remove != 1:
            raise sg.InputError("Give one of: the step's name, --end, or --remove.")
        if remove:
            with_database(lambda database: labels.remove(database, run, at))
            print("The label is removed.")
            return
        stored = sg.blocking(sg.label(run, steps, at=at, by=by))
    print(f"Step {stored.at} of run {run} should be {_named(stored.steps)}.")


@app.command()
def tune(
    agent: AgentName,
    last: Annotated[int, Option(min=0, help="How many runs to search for changes.")] = 10_000,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Fit an agent's tunables to the labels, and propose the values. No run changes yet."""
    import scoregraph as sg
    from scoregraph.app.display import line

    with reporting_errors():
        result = sg.blocking(sg.tune(agent, tenant=tenant, last=last))
    if as_json:
        print(result.model_dump_json())
        return
    for note in result.notes:
        line(note, "yellow")
    if result.problem:
        line(result.problem)
        return
    _show(result)
    command = ["scoregraph", "values", "apply", agent, str(result.version)]
    command += ["--tenant", tenant] * (tenant != "default")
    line(f"This is version {result.version}. Release it with: {shlex.join(command)}")


@values.command("list")
def list_values(agent: AgentName, tenant: Tenant = "default", as_json: Json = False) -> None:
    """Show the stored versions of an agent's values, the latest first."""
    from scoregraph.app import agents, canary
    from scoregraph.app.display import line
    from scoregraph.app.tuning import versions

    with reporting_errors():
        name = agents.find(agents.origin_of(agent)).name
    with_database(canary.review_all)
    found = with_database(lambda database: versions.listed(database, tenant, name))
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in found]))
        return
    for each in found:
        share = f" at {100 * each.share:g}%" if each.share else ""
        numbers = ", ".join(f"{name} {value:g}" for name, value in each.values.items())
        line(f"Version {each.version}: {each.status}{share}. {each.reason or ''}".strip(), "bold")
        line(f"  {numbers or 'The defaults'}")
        line(f"  From {each.labels} labels: {each.before:.0%} right before, {each.after:.0%} after")
    if not any(each.status == "in use" for each in found):
        line("The defaults in the code are in use.")


@values.command()
def apply(
    agent: AgentName,
    version: Annotated[int, Argument(metavar="VERSION")],
    share: Annotated[
        float, Option(help="The percentage of new threads to start with; 100 for all at once.")
    ] = 5,
    tenant: Tenant = "default",
    by: By = None,
) -> None:
    """Release a version that `tune` has proposed, through a canary."""
    import scoregraph as sg

    with reporting_errors():
        sg.blocking(sg.apply_values(agent, version, share=share, tenant=tenant, by=by))
    print(
        f"New runs use version {version}."
        if share == 100
        else f"Version {version} gets {share:g}% of new threads, and more as its runs go well. "
        "For all of them at once, add --share 100."
    )


@values.command()
def rollback(agent: AgentName, tenant: Tenant = "default", by: By = None) -> None:
    """Take back the version that was applied last."""
    import scoregraph as sg

    with reporting_errors():
        version = sg.blocking(sg.roll_back_values(agent, tenant=tenant, by=by))
    print(f"New runs use {f'version {version}' if version else 'the defaults in the code'}.")


def _show(result: Tuning) -> None:
    from scoregraph.app.display import line

    for name, value in result.values.items():
        now = result.current[name]
        line(f"{name}: {now:g} → {value:g}" if value != now else f"{name}: stays {now:g}", "bold")
    line(
        f"Right on {result.held_out} held-out labels: {result.before:.0%} before, "
        f"{result.after:.0%} after."
    )
    line(f"{len(result.changes)} of {result.decisions} past decisions would change.")
    # The ones that nobody has checked, or that go against a label, need a person's eye most.
    doubtful = sorted(result.changes, key=lambda change: change.label == change.now)
    for change in doubtful[:_CHANGES_SHOWN]:
        verdict = (
            "no label"
            if change.label is None
            else "as labelled"
            if {*change.label} == {*change.now}
            else f"but labelled {_named(change.label)}"
        )
        moved = f"{_named(change.then)} → {_named(change.now)}"
        line(f"  Run {change.run_id}, step {change.at}: {moved} ({verdict})")
    if len(doubtful) > _CHANGES_SHOWN:
        line(f"  and {len(doubtful) - _CHANGES_SHOWN} more, which --json lists")


def _named(steps: Sequence[str]) -> str:
    return " and ".join(steps) or "the end"
