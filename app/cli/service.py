"""`scoregraph serve`, `worker` and `keys`."""

from typing import Annotated, Literal

import typer

from scoregraph.app.cli.common import Tenant, Tools, User, reporting_errors, with_database

app = typer.Typer()
keys = typer.Typer(help="API keys for the service.", no_args_is_help=True)


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="Any but loopback needs an API key.")] = "127.0.0.1",
    agent: Annotated[
        list[str] | None,
        typer.Option(
            help="An agent or a compiled graph to serve; may be repeated. "
            "By default, the graphs of langgraph.json."
        ),
    ] = None,
    tools: Tools = None,
    worker: Annotated[bool, typer.Option(help="Run a worker in this process.")] = True,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(help="A web origin whose pages may call /langgraph; may be repeated."),
    ] = None,
) -> None:
    """Serve the HTTP API and the console."""
    import uvloop

    from scoregraph.app.service import launch

    with reporting_errors():
        uvloop.run(launch.serve(host, port, agent or [], tools or [], worker, allow_origin or []))


@app.command()
def worker() -> None:
    """Work on the service's queued runs."""
    import uvloop

    from scoregraph.app.service import launch

    with reporting_errors():
        uvloop.run(launch.work())


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Shown as the one who approved.")],
    role: Literal["viewer", "runner", "approver", "admin"] = "admin",
    tenant: Tenant = "default",
    user: User = None,
    all_users: Annotated[
        bool, typer.Option("--all-users", help="For a program that serves every user.")
    ] = False,
) -> None:
    """Print a new key. It can't be shown again, and from now on the service needs keys."""
    from scoregraph.app.service import keys

    caller = keys.Caller(name, tenant, role, user, all_users)
    print(with_database(lambda database: keys.create(database, caller)))


@keys.command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    from scoregraph.app.display import show_table
    from scoregraph.app.service import keys

    columns = ["name", "tenant", "role", "user_id", "all_users", "revoked"]
    show_table(columns, [[row[name] for name in columns] for row in with_database(keys.listed)])


@keys.command()
def revoke(name: str, tenant: Tenant = "default") -> None:
    """Make a key useless, at once."""
    from scoregraph.app.service import keys

    with_database(lambda database: keys.revoke(database, tenant, name))
    print("It is revoked.")
