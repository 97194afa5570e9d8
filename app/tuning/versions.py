"""The stored versions of an agent's values, and their release and roll-back."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import psycopg
from pydantic import BaseModel, Field

from scoregraph.app import agents, canary
from scoregraph.core.agent import Agent
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import runs
from scoregraph.core.db.database import Database, as_json, connect
from scoregraph.core.runtime.scope import acting_user, resolve_settings

_OWN = "(tenant, agent) = (%(tenant)s, %(agent)s)"
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended(%(key)s, 2));"


class Version(BaseModel):
    """Tuned values. `before` and `after` are the accuracy on held-out labels."""

    version: int
    values: dict[str, float]
    labels: int
    before: float
    after: float
    created_at: datetime
    status: str = Field(description="proposed, canary, in use, replaced, or rolled back")
    share: float | None = Field(description="A canary's share of new threads, from 0 to 1.")
    by: str | None = Field(description="Who applied it.")
    reason: str | None = Field(description="Why it was rolled back.")


async def apply_values(
    agent: Agent[Any] | str,
    version: int,
    *,
    share: float = 5,
    tenant: str = "default",
    by: str | None = None,
    settings: Settings | None = None,
) -> None:
    """Release a version that `tune` has proposed. Runs that exist keep their values.

    Args:
        agent: The agent, as for `run`.
        version: The version's number.
        share: The percentage of new threads that its canary starts with, up to 50. With 100, every
            new run has it at once.
        tenant: The tenant whose version it is, and whose runs get it.
        by: Who applies it. By default, the login name.
        settings: As for `run`.

    Raises:
        InputError: If there is no such version, it is in use, or the agent has a canary already.
    """
    if not (0 < share <= 50 or share == 100):
        raise InputError("The share is a percentage up to 50 for a canary, or 100 for all runs.")
    database, name = await connect(resolve_settings(settings)), (await agents.locate(agent))[0].name
    runs.check_names(tenant=tenant, name=(by := acting_user(by)))
    stored = {each.version: each for each in await listed(database, tenant, name)}
    if version not in stored:
        known = f"Its latest is {max(stored)}." if stored else "`scoregraph tune` proposes one."
        raise InputError(f"Agent {name} has no version {version} of its values. {known}")
    if stored[version].status == "in use":
        raise InputError(f"Version {version} is in use already.")
    if share < 100 and await canary.tries_code(database, name):
        raise InputError(f"Agent {name} has a canary of new code. Stop it, or use a share of 100.")
    try:
        await database.fetch(
            f"""{_LOCK}
                UPDATE scoregraph.canaries SET status = 'replaced', share = 0
                WHERE stable = %(key)s AND status = 'running' AND %(share)s = 1;
                INSERT INTO scoregraph.canaries (stable, candidate, status, share, tuning)
                SELECT %(key)s, %(candidate)s, %(status)s, %(share)s, id FROM scoregraph.tunings
                WHERE {_OWN} AND version = %(version)s""",
            {
                **_names(tenant, name),
                "version": version,
                "candidate": as_json({"version": version, "tenant": tenant, "by": by}),
                "status": "applied" if share == 100 else "running",
                "share": share / 100,
            },
        )
    except psycopg.errors.UniqueViolation:
        raise InputError(
            f"The values of agent {name} have a canary. Roll it back, or use a share of 100."
        ) from None


async def roll_back_values(
    agent: Agent[Any] | str,
    *,
    tenant: str = "default",
    by: str | None = None,
    settings: Settings | None = None,
) -> int | None:
    """Take back the version that was applied last. Runs that exist keep their values.

    Args:
        agent: The agent, as for `run`.
        tenant: The tenant whose version it is.
        by: Who takes it back. By default, the login name.
        settings: As for `run`.

    Returns:
        The version that new runs now get, or None for the defaults in the code.

    Raises:
        InputError: If no version is applied.
    """
    database, name = await connect(resolve_settings(settings)), (await agents.locate(agent))[0].name
    runs.check_names(tenant=tenant, name=(by := acting_user(by)))
    if not await database.fetch(
        f"""{_LOCK}
            UPDATE scoregraph.canaries SET (status, share, reason) = ('rolled back', 0, %(reason)s)
            WHERE id = (SELECT max(id) FROM scoregraph.canaries
                        WHERE stable = %(key)s AND status IN ('running', 'applied')) RETURNING 1""",
        {**_names(tenant, name), "reason": f"By {by}."},
    ):
        raise InputError(f"Agent {name} has its default values, so there is nothing to roll back.")
    version: int | None = (await in_use(database, tenant, name))["version"]
    return version


async def in_use(database: Database, tenant: str, agent: str) -> dict[str, Any]:
    """The version that a new run gets outside a canary, in the form in which a run stores it."""
    runs.check_names(tenant=tenant)
    (row,) = await database.fetch("SELECT scoregraph.tuned(%s, %s, NULL)", (tenant, agent))
    return row["tuned"] or {"agent": agent, "version": None, "values": {}}


async def listed(database: Database, tenant: str, agent: str) -> list[Version]:
    """The agent's versions, the latest first."""
    current = (await in_use(database, tenant, agent))["version"]
    rows = await database.fetch(
        f"""SELECT t.*, status, share, reason, candidate ->> 'by' AS by FROM scoregraph.tunings t
            LEFT JOIN LATERAL (SELECT * FROM scoregraph.canaries WHERE tuning = t.id
                               ORDER BY id DESC LIMIT 1) c ON true
            WHERE {_OWN} ORDER BY version DESC""",
        _names(tenant, agent),
    )
    words = {None: "proposed", "running": "canary", "applied": "replaced"}
    for row in rows:
        status = "in use" if row["version"] == current else words.get(row["status"], row["status"])
        row["status"], row["share"] = status, row["share"] if status == "canary" else None
    return [Version(**row) for row in rows]


async def propose(
    database: Database,
    tenant: str,
    agent: str,
    values: Mapping[str, float],
    labels: int,
    accuracy: tuple[float | None, float | None],
) -> int:
    """Store the values, unless a version has them already, and return the version's number."""
    (row,) = await database.fetch(
        f"""{_LOCK}
            INSERT INTO scoregraph.tunings (tenant, agent, version, "values", labels, before, after)
            SELECT %(tenant)s, %(agent)s, coalesce(max(version), 0) + 1, %(values)s, %(labels)s,
                   %(before)s, %(after)s
            FROM scoregraph.tunings WHERE {_OWN} HAVING bool_or("values" = %(values)s) IS NOT true;
            SELECT version FROM scoregraph.tunings WHERE {_OWN} AND "values" = %(values)s""",
        {
            **_names(tenant, agent),
            **dict(zip(("before", "after"), accuracy, strict=True)),
            "values": as_json(values),
            "labels": labels,
        },
    )
    return int(row["version"])


def _names(tenant: str, agent: str) -> dict[str, str]:
    return {"tenant": tenant, "agent": agent, "key": canary.key_of_values(tenant, agent)}
