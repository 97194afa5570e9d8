"""API keys. They are long and random, so storing a fast hash of them is safe."""

import hashlib
import secrets
from dataclasses import astuple, dataclass
from typing import Literal

import psycopg

from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import Database, Row
from scoregraph.core.db.runs import check_names

Role = Literal["viewer", "runner", "approver", "admin"]


@dataclass(frozen=True)
class Caller:
    name: str
    tenant: str
    role: Role
    user: str | None = None
    all_users: bool = False

    @property
    def may_run(self) -> bool:
        return self.role in ("runner", "admin")

    @property
    def may_approve(self) -> bool:
        return self.role in ("approver", "admin")

    @property
    def restricted_to(self) -> str | None:
        """The user whose runs alone the caller may see, or None for everyone's.

        A run with no user counts as the user `default`'s.
        """
        return None if self.may_approve or self.all_users else self.user or "default"

    @property
    def measured_user(self) -> str | None:
        """The user whose metrics the caller gets. The tenant's totals show nobody's text."""
        return self.restricted_to if self.user else None


LOCAL = Caller("local", "default", "admin")


async def create(database: Database, caller: Caller) -> str:
    check_names(name=caller.name, tenant=caller.tenant, user=caller.user)
    if caller.user and caller.all_users:
        raise InputError("A key is for one user or for all users. Give --user or --all-users.")
    key = f"sg_{secrets.token_hex(24)}"
    try:
        await database.fetch(
            """INSERT INTO scoregraph.api_keys (hash, name, tenant, role, user_id, all_users)
               VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (hash) DO NOTHING""",
            (_hashed(key), *astuple(caller)),
        )
    except psycopg.errors.UniqueViolation:
        raise InputError(f"There is a key named {caller.name} already.") from None
    return key


async def revoke(database: Database, tenant: str, name: str) -> None:
    """Revoke a key, and stop the schedules that it made."""
    if not await database.fetch(
        """UPDATE scoregraph.schedules SET stopped = true
           WHERE tenant = %(tenant)s AND origin ->> 'by' = %(name)s
             AND %(name)s IN (SELECT name FROM scoregraph.api_keys WHERE tenant = %(tenant)s);
           UPDATE scoregraph.api_keys SET revoked = true
           WHERE (tenant, name) = (%(tenant)s, %(name)s) RETURNING 1""",
        {"tenant": tenant, "name": name},
    ):
        raise InputError(f"Tenant {tenant} has no key {name}. `scoregraph keys list` shows them.")


async def listed(database: Database) -> list[Row]:
    return await database.fetch("SELECT * FROM scoregraph.api_keys ORDER BY created_at")


async def identify(database: Database, key: str) -> tuple[Caller | None, bool]:
    """Return the key's holder, if it is valid, and whether any key was ever created."""
    rows = await database.fetch(
        """(SELECT *, true AS own FROM scoregraph.api_keys WHERE hash = %s AND NOT revoked)
           UNION ALL (SELECT *, false FROM scoregraph.api_keys LIMIT 1)""",
        (_hashed(key),),
    )
    columns = ("name", "tenant", "role", "user_id", "all_users")
    own = [Caller(*(row[name] for name in columns)) for row in rows if row["own"]]
    return next(iter(own), None), bool(rows)


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
