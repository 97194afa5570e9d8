"""`scoregraph approve` and `reject`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scoregraph.app.cli.approvals import parse_edit
from scoregraph.app.cli.common import By, Json, run_and_exit

if TYPE_CHECKING:
    from scoregraph.core.db.runs import Run
    from scoregraph.core.runtime.scope import Listener

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="From the run's `waiting` list.")]


@app.command()
def approve(
    id: Id,
    edit: Annotated[
        str | None, typer.Option(metavar="JSON", help="Arguments to change, as a JSON object.")
    ] = None,
    outcome: Annotated[
        Literal["happened", "again"] | None,
        typer.Option(help="For a write whose outcome is unknown: it happened, or run it again."),
    ] = None,
    reason: str | None = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Approve a waiting call, and resume its run."""
    from scoregraph.app import api

    async def work(show: Listener) -> Run:
        changes = parse_edit(edit) if edit is not None else None
        return await api.approve(
            id, edit=changes, outcome=outcome, reason=reason, by=by, on_event=show
        )

    run_and_exit(work, as_json)


@app.command()
def reject(
    id: Id,
    reason: Annotated[str | None, typer.Option(help="The model is told this.")] = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Reject a waiting call, and resume its run."""
    from scoregraph.app import api

    run_and_exit(lambda show: api.reject(id, reason=reason, by=by, on_event=show), as_json)
