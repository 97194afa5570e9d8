"""Applies the migrations, safely even when several processes start together."""

import importlib
import sys
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import psycopg

from scoregraph.core.base.errors import SetupError
from scoregraph.core.db import schemas

_LOCK = 0x5C02E62A
Script = str | Callable[[psycopg.Connection[Any]], None]


def migrate(url: str) -> schemas.Schemas:
    """Bring the tables up to date, and return where the libraries' own are."""
    ours = _scripts()
    with psycopg.connect(url, prepare_threshold=None, **connect_options(url)) as connection:
        if (found := _version(connection, "scoregraph.migrations")) > max(ours):
            raise SetupError("This database was set up by a newer Scoregraph. Upgrade to use it.")
        located = schemas.find(connection)
        if found == max(ours) and "langgraph" not in sys.modules:
            return located  # skip a slow import for commands that run no graph
        from langgraph.checkpoint.postgres.base import MIGRATIONS

        # The checkpointer's own `setup` takes no lock, and builds its indexes in a way that would
        # deadlock with a process waiting for ours.
        theirs: dict[int, Script] = {
            v: sql.replace("CONCURRENTLY", "") for v, sql in enumerate(MIGRATIONS)
        }
        their_version = _version(connection, f"{located.home}.checkpoint_migrations")
        if found == max(ours) and their_version >= max(theirs):
            return located
        connection.execute("SELECT pg_advisory_xact_lock(%s)", (_LOCK,))
        if not _exists(connection, "pg_namespace WHERE nspname = 'scoregraph'"):
            connection.execute("CREATE SCHEMA scoregraph")
        home, path = schemas.find(connection)  # another process may have been first
        ((own_path,),) = connection.execute("SHOW search_path")
        connection.execute(schemas.SET_PATH, (f"{home}, {path or own_path}",))
        _upgrade(connection, f"{home}.checkpoint_migrations", theirs)
        _upgrade(connection, "scoregraph.migrations", ours)
        connection.execute(schemas.SET_PATH, (own_path,))
        return schemas.find(connection)


def _scripts() -> dict[int, Script]:
    """Each migration by its number: SQL, or a Python module with a function `upgrade`."""

    def upgrade_of(name: str) -> Script:
        module = f"{__package__}.migrations.{name.removesuffix('.py')}"
        return lambda connection: importlib.import_module(module).upgrade(connection)

    return {
        int(file.name[:3]): file.read_text()
        if file.name.endswith(".sql")
        else upgrade_of(file.name)
        for file in (files(__package__) / "migrations").iterdir()
        if file.name.endswith((".sql", ".py"))
    }


def _upgrade(connection: psycopg.Connection[Any], table: str, scripts: dict[int, Script]) -> None:
    if (found := _version(connection, table)) < 0:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (v integer PRIMARY KEY)")
    for version in sorted(scripts):
        if version > found:
            _apply(connection, scripts[version])
            connection.execute(f"INSERT INTO {table} VALUES ({version})")


def _apply(connection: psycopg.Connection[Any], script: Script) -> None:
    try:
        connection.execute(script) if isinstance(script, str) else script(connection)
    except psycopg.Error as error:
        if '"vector"' not in str(error) and "halfvec" not in str(error):
            raise
        raise SetupError(
            "This Postgres needs pgvector 0.8 or later. Install it, and as a superuser run "
            "`CREATE EXTENSION vector` (or `ALTER EXTENSION vector UPDATE`) in this database."
        ) from None


def connect_options(url: str) -> dict[str, Any]:
    given = psycopg.conninfo.conninfo_to_dict(url)
    defaults = {"connect_timeout": 10, "application_name": "scoregraph", "client_encoding": "utf8"}
    return {name: value for name, value in defaults.items() if name not in given}


def _exists(connection: psycopg.Connection[Any], rows: str, *values: str) -> bool:
    return connection.execute(f"SELECT 1 FROM {rows}", values).fetchone() is not None


def _version(connection: psycopg.Connection[Any], table: str) -> int:
    if not _exists(connection, "pg_class WHERE oid = to_regclass(%s)", table):
        return -1
    return int(connection.execute(f"SELECT coalesce(max(v), -1) FROM {table}").fetchall()[0][0])
