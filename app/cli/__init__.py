"""The `scoregraph` command. Heavy libraries are imported by the commands that need them."""

import atexit
import gc
import io
import sys

import typer

from scoregraph.app.cli import (
    ask,
    chat,
    decisions,
    definitions,
    evals,
    inspection,
    local,
    mcp,
    memory,
    metrics,
    project,
    runs,
    service,
    tuning,
)

app = typer.Typer(
    help="Agents that explain every step, never repeat a write, and check their answers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(ask.ask)
app.command()(ask.correct)
app.command()(inspection.inspect)
app.command()(chat.chat)
app.command()(mcp.mcp)
app.add_typer(runs.app)
app.add_typer(decisions.app)
app.add_typer(service.app)
app.add_typer(evals.app)
app.add_typer(tuning.app)
app.command()(metrics.metrics)
app.add_typer(project.app)
app.add_typer(service.keys, name="keys")
app.add_typer(evals.canary, name="canary")
app.add_typer(project.shop, name="shop")
app.add_typer(definitions.app, name="definitions")
app.add_typer(memory.app, name="memory")
app.add_typer(local.app, name="local")


def main() -> None:
    # The libraries' objects never become garbage, but by default the collector scans them
    # repeatedly during imports, and once more at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="scoregraph")
