"""`scoregraph ask`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from scoregraph.app.cli import file_options as flags
from scoregraph.app.cli.common import (
    Json,
    RunArgument,
    RunId,
    Tenant,
    Thread,
    User,
    at_terminal,
    run_and_exit,
)

if TYPE_CHECKING:
    from scoregraph.core.db.runs import Run
    from scoregraph.core.runtime.scope import Listener


def ask(
    context: typer.Context,
    sources: flags.Sources,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="In plain words, in quotes.")],
    out: Annotated[Path | None, Option(help="Write the rows to this .csv or .xlsx file.")] = None,
    chart: Annotated[Path | None, Option(help="Write the chart to this .png or .svg file.")] = None,
    chart_kind: Literal[
        "bar", "stacked", "grouped", "line", "scatter", "pie", "histogram", "heatmap"
    ]
    | None = None,
    private: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Keep its values from the model; may be repeated."),
    ] = None,
    glossary: Annotated[Path | None, Option(help="A file of `term: meaning` lines.")] = None,
    today: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], help='The day that "last month" counts from.')
    ] = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    header_row: flags.HeaderRow = None,
    sheet: flags.Sheet = None,
    keep_rows: flags.KeepRows = None,
    skip_rows: flags.SkipRows = None,
    combine: flags.Combine = None,
    fill: flags.Fill = None,
    negative: flags.Negative = None,
    hidden: flags.Hidden = None,
    thread: Thread = None,
    run_id: RunId = None,
    user: User = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Ask data a question, and get a checked answer."""

    async def work(progress: Listener) -> Run:
        from scoregraph.app import api
        from scoregraph.tools.data.export import check_target

        if out:
            check_target(out, (".csv", ".xlsx"), sources)
        return await api.ask(
            sources,
            question,
            glossary=glossary,
            today=today.date() if today else None,
            chart=chart,
            chart_kind=chart_kind,
            options=flags.read_options(context.params),
            private=private or None,
            thread=thread,
            run_id=run_id,
            user=user,
            tenant=tenant,
            on_event=progress,
        )

    def finish(run: Run, progress: Listener) -> Run:
        run = _ask_clarifying_questions(run, progress) if not as_json and at_terminal() else run
        if out and run.status == "succeeded" and run.output["sql"]:
            _export(run, out)
        return run

    run_and_exit(work, as_json, finish)


def _ask_clarifying_questions(run: Run, progress: Listener) -> Run:
    """Prompt with the analyst's clarifying questions, and ask again with each answer."""
    from scoregraph import InputError, blocking
    from scoregraph.app import api, display
    from scoregraph.app.cli.approvals import read_line

    while question := _open_question(run):
        display.show_question(question, display.err)
        phrase = question.get("phrase")
        try:
            prompt = f"A number{', or what it means' * bool(phrase)} (empty to continue): "
            if not (reply := read_line(prompt)):
                break
            if not phrase and not reply.isdecimal():
                continue
            meaning = reply if reply.isdecimal() else f"{phrase} means {reply}"
            run = blocking(api.correct(run.run_id, meaning, on_event=progress))
        except EOFError:
            break
        except InputError as error:
            display.line(f"Error: {error}", "red", display.err)
    return run


def _open_question(run: Run) -> dict[str, Any] | None:
    """How to read the file, which a failed run can ask too, or else what a phrase means."""
    output = run.output or {}
    return output.get("choices") or (output.get("question") if run.status == "succeeded" else None)


def _export(run: Run, path: Path) -> None:
    from scoregraph.app import display
    from scoregraph.app.sources import reopen
    from scoregraph.tools.data.export import write_answer

    write_answer(path, run.output, lambda: reopen(run))
    display.line(f"Wrote the rows to {path}", to=display.err)


def correct(
    run: RunArgument,
    sql: Annotated[
        str | None,
        typer.Argument(
            metavar="[CORRECTION]",
            help='A definition ("open means status is not Closed"), the number of a reading, or '
            "the right query. By default, the other reading offered.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Correct an answer. Later questions on the same source then follow the correction."""
    from scoregraph.app import api

    run_and_exit(lambda show: api.correct(run, sql, on_event=show), as_json)
