"""Tests share one real Postgres, installed once into a cache folder. Each worker has a database."""

import os
import uuid

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from platformdirs import user_cache_path

from scoregraph.core.local import minilm
from scoregraph.core.local.ollama import LocalModels
from scoregraph.core.local.postgres import LocalPostgres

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


@pytest.fixture
def sql(database_url):
    def query(text, *parameters):
        with psycopg.connect(database_url, autocommit=True) as connection:
            cursor = connection.execute(text, parameters or None)
            return cursor.fetchall() if cursor.description else None

    return query
