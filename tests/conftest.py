"""Tests share one real Postgres, installed once into a cache folder. Each worker has a database."""

import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from platformdirs import user_cache_path

from scoregraph.app.sandbox import Sandbox
from scoregraph.core.db.database import _databases
from scoregraph.core.local import minilm
from scoregraph.core.local.ollama import LocalModels
from scoregraph.core.local.postgres import LocalPostgres
from tests.helpers import free_port, write

SHARED_HOME = user_cache_path("scoregraph-tests")

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left to finish one alone."""
    longest = {"test_local", "test_workers", "test_service_keys", "test_writes", "test_console"}
    items.sort(key=lambda item: item.path.stem not in longest)


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        LocalModels(SHARED_HOME).stop()
        LocalPostgres(SHARED_HOME).stop()


@pytest.fixture(scope="session")
def new_database():
    server, names = LocalPostgres(SHARED_HOME).start(), []

    def create():
        names.append(f"test_{uuid.uuid4().hex[:12]}")
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {names[-1]}")
        return server.replace("@/postgres?", f"@/{names[-1]}?")

    yield create
    with psycopg.connect(server, autocommit=True) as connection:
        for name in names:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def embeddings():
    minilm.load(SHARED_HOME)
    return SHARED_HOME / "embeddings"


@pytest.fixture(autouse=True)
def isolated(database_url, embeddings, tmp_path, monkeypatch):
    """No test sees the developer's settings, and none can start a download by accident."""
    for name in list(os.environ):
        if name.startswith(("SCOREGRAPH_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", database_url)
    monkeypatch.setenv("SCOREGRAPH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SCOREGRAPH_MODEL", "none-configured")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "embeddings").symlink_to(embeddings)
    yield
    # Or what this test taught the analyst would hold for a later test's file with like columns.
    with psycopg.connect(database_url) as connection, suppress(psycopg.ProgrammingError):
        connection.execute("DELETE FROM scoregraph.definitions; DELETE FROM scoregraph.corrections")
    # Or the pools of the tests' own databases would use up the server's connections.
    for key in [key for key in _databases if database_url not in key]:
        _databases.pop(key).close()
    # Or a later server on the same port would be treated as this test's was.
    for module in (f"scoregraph.core.models.{name}" for name in ("sending", "client")):
        getattr(sys.modules.get(module), "_clients", {}).clear()


@pytest.fixture
def clock():
    """The `sandbox` fixture's tenant and clock, on this worker's database."""
    return Sandbox()


@pytest.fixture
def pgbouncer(new_database):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program and not os.environ.get("CI"):
        pytest.skip("PgBouncer is not installed")
    server, port = psycopg.conninfo.conninfo_to_dict(new_database()), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        settings = write(
            f"{folder}/pgbouncer.ini",
            f"""
            [databases]
            app = {" ".join(f"{key}={value}" for key, value in server.items())}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {port}
            unix_socket_dir =
            auth_type = any
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
            """,
        )
        user = [] if os.geteuid() else ["--user", "nobody"]
        process = subprocess.Popen([program, *user, settings], stderr=subprocess.PIPE, text=True)
        assert any("process up" in line for line in process.stderr)
        yield f"postgresql://app@127.0.0.1:{port}/app"
        process.kill()
        process.wait()


@pytest.fixture
def sql(database_url):
    def query(text, *parameters):
        with psycopg.connect(database_url, autocommit=True) as connection:
            cursor = connection.execute(text, parameters or None)
            return cursor.fetchall() if cursor.description else None

    return query
