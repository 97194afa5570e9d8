"""`scoregraph definitions`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from scoregraph.app.cli import file_options as flags
from scoregraph.app.cli.common import Json, Tenant, reporting_errors

app = typer.Typer(help="What the analyst was taught.", no_args_is_help=True)

_FORMS = {
    "definition": '"{term}" means {meaning}',
    "rule": "{meaning}",
    "query": '"{term}" is answered by {meaning}',
    "description": "{term}: {meaning}",
    "link": "{term} refers to {meaning}",
    "private": "{term} is private",
    "choice": "a file is read with {term} {meaning}",
}
_MAX_SHOWN = 30


@app.command("list")
def list_definitions(tenant: Tenant = "default", as_json: Json = False) -> None:
    """Show the saved definitions, rules and queries, and how each was read."""
    from scoregraph import blocking, definitions
    from scoregraph.app import display

    with reporting_errors():
        saved = blocking(definitions(tenant=tenant))
    _show(saved, as_json)
    if not (saved or as_json):
        display.line('Nothing is saved. Teach a term: scoregraph definitions add FILE "X means Y"')


@app.command()
def add(
    sources: flags.Sources,
    text: Annotated[
        str, typer.Argument(help='Such as "sales means revenue where status is Paid".')
    ],
    private: Annotated[
        bool, typer.Option("--private", help="TEXT is a column, whose values no model may see.")
    ] = False,
    encoding: flags.Encoding = None,
    sheet: flags.Sheet = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Teach a term or a rule, for all data with these sources' columns."""
    from scoregraph import Settings, blocking
    from scoregraph.app.teaching import Teacher
    from scoregraph.tools.data.dataset import locate

    with reporting_errors():
        options = {"encoding": encoding, "sheet": sheet}
        teacher = Teacher(tenant, Settings(), list(map(locate, sources)), options)
        _show([blocking(teacher.mark_private(text) if private else teacher.define(text))], as_json)


@app.command()
def remove(
    id: Annotated[str, typer.Argument(help="As `definitions list` shows it.")],
    tenant: Tenant = "default",
) -> None:
    """Remove a definition, a rule or a corrected query."""
    from scoregraph import blocking, remove_definition
    from scoregraph.app import display

    with reporting_errors():
        blocking(remove_definition(id, tenant=tenant))
    display.line("Removed.")


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
    tenant: Tenant = "default",
) -> None:
    """Write all that was taught as YAML, to keep in git."""
    from scoregraph import blocking, export_definitions
    from scoregraph.app import display
    from scoregraph.tools.data.export import check_target

    with reporting_errors():
        if file:
            check_target(file, (".yaml", ".yml"))
        text = blocking(export_definitions(tenant=tenant))
        if file and text:
            file.write_text(text, encoding="utf-8")
            display.line(f"Wrote {file}")
        elif text:
            print(text, end="")
        else:
            display.line("Nothing is saved, so nothing was written.", to=display.err)


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="A YAML file, or a dbt manifest.json.")],
    sources: Annotated[
        list[str] | None, typer.Argument(help="Data to check the definitions against.")
    ] = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Load definitions from a file: all of them, or none."""
    from scoregraph import blocking, import_definitions
    from scoregraph.app import display

    with reporting_errors():
        found = blocking(import_definitions(file, sources or (), tenant=tenant))
    if as_json:
        print(json.dumps(found, default=str))
        return
    _show(found["saved"][-_MAX_SHOWN:], False)
    for reason in found["skipped"]:
        display.line(reason, "yellow", display.err)
    unchecked = "" if sources else " Name your data after the file to check them now."
    display.line(f"Loaded {len(found['saved']):,}.{unchecked}")


def _show(saved: list[dict[str, Any]], as_json: bool) -> None:
    from scoregraph.app import display

    if as_json:
        print(json.dumps(saved, default=str))
        return
    for entry in saved:
        display.line(f"{entry['id']}  {_FORMS[entry['kind']].format(**entry)}")
        if entry["reading"]:
            display.line(f"  read as {entry['reading']}", "dim")
        if entry["sources"]:
            display.line(f"  from {', '.join(entry['sources'])}", "dim")
