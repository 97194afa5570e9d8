"""The runs table: each run's input, status and outcome, and where to find its agent."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

import psycopg
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator
from pydantic_core import to_json

from scoregraph.core.base import hooks
from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.db import pieces
from scoregraph.core.db.database import Database, Row, Statement, as_json
from scoregraph.core.db.lease import LEASE_SECONDS, Lease
from scoregraph.core.steps.state import FailureKind, Usage

T = TypeVar("T")
RunStatus = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "external"]
UNFINISHED = ("queued", "running", "waiting")
UNATTENDED = ("timer", "signal")  # the waits that need no person
_MAX_NAME_LENGTH = 200
_LARGE_OUTPUT = 4000  # characters
_HOLD = timedelta(minutes=1)
WAITS_FOR_PERSON = """(status = 'waiting' AND EXISTS (
    SELECT FROM json_array_elements(waiting) wait
    WHERE wait ->> 'kind' NOT IN ('timer', 'signal')))"""
HAS_ITS_SIGNAL = """EXISTS (
    SELECT FROM json_array_elements(waiting) wait JOIN scoregraph.signals ON name = wait ->> 'name'
    WHERE run_id = id AND slot IS NULL)"""
_HAS_OPEN_UNDO = """id IN (
    SELECT run_id FROM scoregraph.approvals
    WHERE decision IS NULL AND starts_with(slot, 'undo/'))"""
VISIBLE = """tenant = %(tenant)s
    AND (%(user)s IS NULL OR coalesce(user_id, 'default') = %(user)s)"""


class Outcome(BaseModel):
    """The fields of a Run that are stored when it ends or waits."""

    status: RunStatus
    output: Any = None
    waiting: list[dict[str, Any]] = []
    error: str | None = None
    error_kind: FailureKind | None = None
    usage: Usage = Field(default_factory=Usage)
    undone: list[dict[str, Any]] = []


class Run(Outcome):
    """A snapshot of a run. Use `get_run` to read it again.

    Attributes:
        run_id: The run's id.
        status: `queued`, `running`, `waiting`, `succeeded`, `failed`, `cancelled`,
            or `external` if your own program drives it and only uses a guard.
        output: The agent's output, as plain JSON data. A failed run keeps its output so far.
        waiting: What it waits for. Each entry has an `id` and a `kind`: `question`, `approval`,
            `unknown_outcome`, `timer` or `signal`.
        undone: With `undo_on_failure`, each write of a failed or cancelled run, the latest first:
            its `tool` and `arguments`, whether it is `undone`, and if not the `reason`.
        error: Why the run failed, or why today's code has refused to go on with it.
        ending: For a failed or cancelled run, who ended it (`by`) and, unless they asked, `why`.
        error_kind: `input`, `limit`, `model`, `timeout` or `error`, if the run failed.
        usage: The steps, tokens, cost and time that it has used.
        agent: The agent's name.
        thread: The conversation that it belongs to.
        parent: The id of the run that delegated it or that it was forked from.
        created_at: When it was created.
        input: The input's fields.
        tenant: The tenant that it belongs to.
        user: The user that it ran for, if any.
    """

    run_id: str = Field(validation_alias="id")
    agent: str
    thread: str
    parent: str | None
    created_at: datetime
    ending: dict[str, str] | None = None
    undoing: bool = Field(default=False, exclude=True, repr=False)
    undo_within: list[str] = Field(default=[], exclude=True, repr=False)
    updated_at: datetime | None = Field(default=None, exclude=True, repr=False)
    input: dict[str, Any] = Field(exclude=True, repr=False)
    origin: dict[str, Any] = Field(exclude=True, repr=False)
    tenant: str = Field(exclude=True, repr=False)
    user: str | None = Field(validation_alias="user_id", exclude=True, repr=False)
    reply: dict[str, Any] | None = Field(exclude=True, repr=False)
    owner: str | None = Field(exclude=True, repr=False)
    lease_until: datetime | None = Field(exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _with_values(cls, row: Any) -> Any:
        """Add the run's tuned values to its origin, which is what its scope carries."""
        if not (isinstance(row, dict) and "tuned" in row):
            return row
        origin = {key: value for key, value in row["origin"].items() if key != "tuned"}
        return {**row, "origin": origin | ({"tuned": row["tuned"]} if row["tuned"] else {})}

    def output_as(self, kind: type[T]) -> T:
        """Return the output as a pydantic model or another type, with its decimals and dates.

        Args:
            kind: The type, such as the agent's state, or the model that its `output` returns.

        Returns:
            The validated output.

        Raises:
            InputError: If the output doesn't fit the type, as when the run has not finished.
        """
        try:
            return TypeAdapter(kind).validate_json(to_json(self.output))
        except ValidationError as error:
            raise InputError(
                f"Run {self.run_id} is {self.status}, and its output doesn't fit. {describe(error)}"
            ) from None

    def to_pandas(self) -> Any:
        """Return the analyst's rows as a pandas DataFrame, with dates as dates.

        If the run kept only the first rows, its query is run again for all of them.

        Returns:
            The DataFrame, which is empty if the data could not answer.

        Raises:
            InputError: If the run has not succeeded or has no rows, or pandas is not installed.
        """
        return hooks.to_pandas[0](self)

    def _repr_html_(self) -> str | None:
        """What a notebook shows. With None, it shows the plain text."""
        return hooks.to_html[0](self) if self.agent == "analyst" else None


def is_driven_elsewhere(run: Run) -> bool:
    """Whether only the user's own program or graph can resume the run."""
    return run.status == "external" or "nested" in run.origin


async def create(
    database: Database,
    run_id: str,
    thread: str,
    agent: str,
    origin: dict[str, Any],
    fields: dict[str, Any],
    tenant: str = "default",
    user: str | None = None,
    queued: bool = False,
    owner: str | None = None,
) -> Run:
    """Store a new run, and its job if `queued`. A repeated call returns the existing run."""
    check_names(run_id=run_id, thread=thread, tenant=tenant, user=user)
    values = {
        "id": run_id,
        "thread": thread,
        "agent": agent,
        "tenant": tenant,
        "user": user,
        "origin": as_json(origin),
        "input": as_json(fields),
        "started": not queued,
        "is_plain": "plain" in origin,  # as in LangGraph, plain graphs may share a thread
        "parent": origin.get("parent"),
        "canary": origin.get("canary"),
        "status": "queued" if queued else "running",
        "owner": owner,
        "lease": owner and f"{LEASE_SECONDS} s",
    }
    # The lock keeps the parent from ending between the check and the insert.
    is_child = "parent" in origin and "fork" not in origin
    lock_parent = "SELECT FROM scoregraph.runs WHERE id = %(parent)s FOR SHARE;" * is_child
    parent_lives = (
        """AND NOT EXISTS (SELECT FROM scoregraph.runs
        WHERE id = %(parent)s AND status IN ('failed', 'cancelled'))"""
        * is_child
    )
    try:
        rows = await database.fetch(
            f"""{lock_parent} SELECT pg_advisory_xact_lock(hashtextextended(%(thread)s, 1));
                INSERT INTO scoregraph.runs (id, tenant, user_id, thread, agent, origin, input,
                    parent, canary, status, started, owner, lease_until, tuned, job)
                SELECT %(id)s, %(tenant)s, %(user)s, %(thread)s, %(agent)s, %(origin)s, %(input)s,
                    %(parent)s, %(canary)s, %(status)s, %(started)s,
                    %(owner)s, now() + %(lease)s::interval,
                    scoregraph.tuned(%(tenant)s, %(agent)s, %(canary)s),
                    {"scoregraph.enqueue(%(id)s, %(tenant)s)" if queued else "NULL"}
                WHERE NOT EXISTS (SELECT FROM scoregraph.runs WHERE id = %(id)s) AND coalesce((
                    SELECT (tenant, coalesce(user_id, 'default'))
                           = (%(tenant)s, coalesce(%(user)s, 'default'))
                           AND (agent = %(agent)s OR %(is_plain)s AND origin -> 'plain' IS NOT NULL)
                    FROM scoregraph.runs WHERE thread = %(thread)s LIMIT 1), true) {parent_lives}
                ON CONFLICT (id) DO NOTHING RETURNING *""",
            values,
        )
    except psycopg.errors.UniqueViolation:
        unfinished = (r for r in await search(database, thread=thread) if r.status != "queued")
        other = next(unfinished).run_id
        raise InputError(
            f"Thread {thread} has an unfinished run. Resume it with `scoregraph resume "
            f"{other}`, or end it with `scoregraph cancel {other}`."
        ) from None
    latest = [] if rows else await search(database, thread=thread, limit=1)
    if latest and not _belongs_to(latest[0], agent, tenant, user):
        raise InputError(
            f"Thread {thread} belongs to another agent, tenant or user. Use a new thread."
        )
    run = Run(**rows[0]) if rows else await get(database, run_id)
    if (run.input, run.thread) != (fields, thread) or not _belongs_to(run, agent, tenant, user):
        raise InputError(f"Run {run_id} already exists with other input. Use a new run id.")
    return run


async def register_external(
    database: Database, run_id: str, tenant: str, checkpoint: str | None = None
) -> None:
    """Create the row under which the guarded calls of a user's own program are logged."""
    check_names(run_id=run_id, tenant=tenant)
    rows = await database.transact(
        (
            """INSERT INTO scoregraph.runs (id, tenant, thread, agent, origin, input, status)
               VALUES (%s, %s, %s, 'guard', %s, '{}', 'external') ON CONFLICT DO NOTHING""",
            (run_id, tenant, run_id, as_json({"checkpoint": checkpoint} if checkpoint else {})),
        ),
        ("SELECT status, tenant FROM scoregraph.runs WHERE id = %s", (run_id,)),
    )
    if rows != [{"status": "external", "tenant": tenant}]:
        raise InputError(f"Run {run_id} belongs to an agent or another tenant. Use a new run id.")


def tenant_thread(tenant: str, name: str) -> str:
    """Return the stored id of a service caller's thread, prefixed so that tenants can't collide."""
    if tenant == "default":
        return name
    return f"{hashlib.sha256(tenant.encode()).hexdigest()[:12]}/{name}"


def check_names(**names: str | None) -> None:
    for what, name in names.items():
        if name is not None and not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()):
            what = what.replace("_", " ")
            raise InputError(f"A {what} is 1 to {_MAX_NAME_LENGTH} printable characters.")


def _belongs_to(run: Run, agent: str, tenant: str, user: str | None) -> bool:
    return (run.agent, run.tenant, run.user or "default") == (agent, tenant, user or "default")


async def get(database: Database, run_id: str) -> Run:
    rows = await database.fetch("SELECT * FROM scoregraph.runs WHERE id = %s", (storable(run_id),))
    if not rows:
        raise InputError(f"There is no run {run_id}. `scoregraph runs` lists them.")
    return (await _with_outputs(database, rows))[0]


async def search(
    database: Database,
    *,
    agent: str | None = None,
    status: str | None = None,
    thread: str | None = None,
    tenant: str | None = None,
    user: str | None = None,
    text: str | None = None,
    before: str | None = None,
    limit: int = 20,
) -> list[Run]:
    """Return the matching runs, newest first. `text` is in the input or error, or starts the id."""
    owner = {"agent": agent, "thread": thread, "tenant": tenant, "user": user}
    wanted = {"status": status, "text": text, "before": before, "limit": limit}
    rows = await database.fetch(
        """SELECT * FROM scoregraph.runs
           WHERE (%(agent)s IS NULL OR agent = %(agent)s)
             AND (%(status)s IS NULL OR status = %(status)s)
             AND (%(thread)s IS NULL OR thread = %(thread)s)
             AND (%(tenant)s IS NULL OR tenant = %(tenant)s)
             AND (%(user)s IS NULL OR coalesce(user_id, 'default') = %(user)s)
             AND (%(text)s IS NULL OR starts_with(id, %(text)s)
                  OR strpos(lower(error), lower(%(text)s)) > 0 OR EXISTS (
                  SELECT FROM json_each_text(input)
                  WHERE strpos(lower(value), lower(%(text)s)) > 0))
             AND (%(before)s IS NULL
                  OR number < (SELECT number FROM scoregraph.runs WHERE id = %(before)s))
           ORDER BY number DESC LIMIT %(limit)s""",
        storable(owner | wanted),
    )
    return await _with_outputs(database, rows)


async def _with_outputs(database: Database, rows: list[Row]) -> list[Run]:
    """Return the rows as runs, with the pieces that their outputs refer to put back."""
    packed: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        packed[row["thread"]] += [row] * row["has_pieces"]
    for thread, own in packed.items():
        if own:
            from scoregraph.core.db.serializer import SERIALIZER  # slow to import

            found = await pieces.gather(
                database, SERIALIZER, thread, [row["output"] for row in own]
            )
            for row in own:
                row["output"] = pieces.unpack(row["output"], found)
    return [Run(**row) for row in rows]


async def waiting_for_people(
    database: Database, tenant: str, user: str | None, limit: int
) -> tuple[int, list[Run]]:
    """Return how many runs wait for a person, and the oldest of them."""
    values = {"tenant": tenant, "user": user, "limit": limit}
    waiting = f"FROM scoregraph.runs WHERE {VISIBLE} AND ({WAITS_FOR_PERSON} OR {_HAS_OPEN_UNDO})"
    (counted,) = await database.fetch(f"SELECT count(*) {waiting}", values)
    oldest = f"SELECT * {waiting} ORDER BY number LIMIT %(limit)s"
    rows = await database.fetch(oldest, values) if limit else []
    return counted["count"], await _with_outputs(database, rows)


async def threads(
    database: Database, tenant: str, user: str | None, agents: list[str], limit: int, offset: int
) -> list[Row]:
    """Return each thread's first run, with `turns` and `last_at`. The last used come first."""
    return await database.fetch(
        f"""SELECT thread, agent, input, user_id AS user, turns, last_at FROM scoregraph.runs JOIN (
                SELECT min(number) AS number, max(number) AS last, count(*) AS turns,
                       max(created_at) AS last_at
                FROM scoregraph.runs WHERE {VISIBLE} AND parent IS NULL
                  AND (%(agents)s::text[] = '{{}}' OR agent = ANY(%(agents)s::text[]))
                GROUP BY thread ORDER BY last DESC LIMIT %(limit)s OFFSET %(offset)s
            ) used USING (number) ORDER BY last DESC""",
        storable(
            {"tenant": tenant, "user": user, "agents": agents, "limit": limit, "offset": offset}
        ),
    )


async def store_outcome(
    lease: Lease, thread: str | None, result: Outcome, drop_journal: bool
) -> Run:
    """Store the run's outcome, and release it. Raises LostRun if it has another owner.

    A later run of a `thread` may repeat most of this output, as a chat does its messages. So a
    large one is stored as pieces, which it shares with those and with the checkpoints.
    """
    # A job that was queued during the run, as by an early approval, must still be processed.
    has_new_job = "(%(status)s = 'waiting' AND job IS DISTINCT FROM %(job)s AND job IS NOT NULL)"
    update = f"""UPDATE scoregraph.runs
        SET status = CASE WHEN {has_new_job} THEN 'running' ELSE %(status)s END,
            job = CASE WHEN {has_new_job} THEN job END, output = %(output)s, waiting = %(waiting)s,
            error = %(error)s, error_kind = %(error_kind)s, usage = %(usage)s, reply = NULL,
            deaths = 0, owner = NULL, lease_until = NULL, updated_at = now(), undone = %(undone)s,
            has_pieces = %(has_pieces)s,
            wake_at = (SELECT min(moment) FROM unnest(%(moments)s::timestamptz[]) moment)
        WHERE id = %(id)s RETURNING *"""
    values = storable(result.model_dump()) | {"id": lease.run_id, "job": lease.job}
    values |= {name: as_json(values[name]) for name in ("output", "waiting", "usage", "undone")}
    output = json.loads(values["output"])
    values["has_pieces"] = bool(thread) and len(values["output"]) > _LARGE_OUTPUT
    if thread and values["has_pieces"]:
        from scoregraph.core.db.serializer import SERIALIZER

        packer = pieces.Packer(SERIALIZER, thread, lease.pieces)
        values["output"] = as_json(packer.pack(output))
        lease.buffer(*packer.rows())
    values["moments"] = [wait.get("until") or wait.get("expires_at") for wait in result.waiting]
    statements: list[Statement] = [(update, values)]
    if drop_journal:
        statements.insert(0, ("DELETE FROM scoregraph.journal WHERE run_id = %(id)s", values))
    if any(wait["kind"] == "signal" for wait in result.waiting):  # it may have come meanwhile
        wake = f"""UPDATE scoregraph.runs SET wake_at = CASE WHEN {HAS_ITS_SIGNAL} THEN now()
                   ELSE wake_at END WHERE id = %(id)s RETURNING *"""
        statements.append((wake, values))
    return Run(**(await lease.write(*statements))[0] | {"output": output})


def hold_statement(run_id: str, owner: str | None, reason: str, keep_waits: bool) -> Statement:
    """Return the SQL that leaves a run waiting, as this code can't go on with it.

    A worker tries it again in a minute, when the code may fit.
    """
    until = (datetime.now(UTC) + _HOLD).isoformat()
    return (
        """UPDATE scoregraph.runs
           SET status = 'waiting', error = %(why)s, owner = NULL, lease_until = NULL, job = NULL,
               waiting = CASE WHEN %(keep)s AND reply IS NULL AND json_array_length(waiting) > 0
                              THEN waiting ELSE %(timer)s END,
               wake_at = %(until)s, updated_at = now()
           WHERE id = %(id)s AND status = 'running' AND owner IS NOT DISTINCT FROM %(owner)s""",
        {
            "id": run_id,
            "owner": owner,
            "why": storable(reason),
            "keep": keep_waits,
            "timer": as_json([{"id": "code", "kind": "timer", "until": until}]),
            "until": until,
        },
    )


async def due(database: Database, tenant: str | None = None) -> list[str]:
    """The ids of the waiting runs whose timer or deadline has passed, the earliest first."""
    rows = await database.fetch(
        """SELECT id FROM scoregraph.runs WHERE status = 'waiting' AND tenant = coalesce(%s, tenant)
           AND wake_at <= scoregraph.now(tenant) AND origin -> 'nested' IS NULL ORDER BY wake_at""",
        (tenant,),
    )
    return [row["id"] for row in rows]
