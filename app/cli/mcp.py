"""`scoregraph mcp`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from scoregraph.app.cli import file_options as flags
from scoregraph.app.cli.common import Tenant, reporting_errors


def mcp(
    context: typer.Context,
    sources: flags.Sources,
    glossary: Annotated[Path | None, Option(help="A file of `term: meaning` lines.")] = None,
    encoding: flags.Encoding = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    dates: flags.Dates = None,
    header_row: flags.HeaderRow = None,
    sheet: flags.Sheet = None,
    keep_rows: flags.KeepRows = None,
    skip_rows: flags.SkipRows = None,
    hidden: flags.Hidden = None,
    combine: flags.Combine = None,
    fill: flags.Fill = None,
    negative: flags.Negative = None,
    user: Annotated[
        str, Option(metavar="NAME", help="Whose documents it may also search.")
    ] = "mcp",
    tenant: Tenant = "default",
) -> None:
    """Let an MCP client ask about these sources, on standard input and output."""
    # Whatever a library or a child process prints would break the protocol, so it goes to stderr.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as out, reporting_errors():
        os.dup2(2, 1)
        from scoregraph import InputError, Settings, blocking
        from scoregraph.app import mcp_server
        from scoregraph.tools.data.dataset import locate

        if (analyst := Settings().analyst).private or analyst.schema_only:
            raise InputError(
                "The settings keep values from models (analyst.private or schema_only), but an MCP "
                "client gives the rows to its model. To allow that, turn them off for this command."
            )
        if glossary and not glossary.is_file():
            raise InputError(f"{glossary} does not exist.")
        located = [locate(source) for source in sources]
        given: dict[str, object] = {"glossary": glossary, "user": user, "tenant": tenant}
        given["options"] = flags.read_options(context.params)
        # Python's own handler would wait for the SDK's thread, which is blocked on the input.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if os.isatty(0):
            print("An MCP client starts this command: see docs/mcp.md. Ctrl-C ends it.", flush=True)
        blocking(mcp_server.serve(located, given, out))
