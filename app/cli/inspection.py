"""`scoregraph inspect`."""

import typer

from scoregraph.app.cli import file_options as flags
from scoregraph.app.cli.common import Json, Tenant, reporting_errors


def inspect(
    context: typer.Context,
    sources: flags.Sources,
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
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Show how data is read: its tables, columns and links, and the rows left out."""
    from scoregraph import Settings, blocking
    from scoregraph.app import display
    from scoregraph.app.inspection import inspect_sources

    with reporting_errors(as_json):
        options = flags.read_options(context.params)
        found = blocking(inspect_sources(sources, options, tenant, Settings()))
    if as_json:
        print(found.model_dump_json())
    else:
        display.show_inspection(found.model_dump())
