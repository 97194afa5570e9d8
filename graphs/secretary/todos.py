"""A user's todos and decisions, in Postgres. Each change is safe to repeat."""

import json
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel

from scoregraph import Context, InputError, Settings, query
from scoregraph.graphs.secretary.state import Decision, Priority, Todo

_OWNED = "tenant = %(tenant)s AND user_id = %(user)s"
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended('todos' || %(tenant)s || %(user)s, 0));"
_MAX_LISTED = 200


class Child(BaseModel):
    """The state of a todo's child run, and every decision that it has asked for."""

    run_id: str
    status: str
    waiting: list[dict[str, Any]]
    error: str | None
    decisions: list[Decision]


@dataclass(frozen=True)
class Todos:
    """A user's todos. `actor` is the id of the run or the request that changes them."""

    tenant: str
    user: str
    actor: str
    settings: Settings | None = None

    @classmethod
    def of(cls, context: Context) -> Self:
        return cls(context.tenant, context.user or "default", context.run_id)

    async def add(self, idea: str, priority: Priority) -> Todo:
        (row,) = await self._query(
            f"""{_LOCK} INSERT INTO scoregraph.todos (tenant, user_id, id, made_by, idea, priority)
                SELECT %(tenant)s, %(user)s, coalesce(max(id), 0) + 1, %(run)s, %(idea)s,
                    %(priority)s
                FROM scoregraph.todos WHERE {_OWNED} ON CONFLICT DO NOTHING;
                SELECT * FROM scoregraph.todos WHERE made_by = %(run)s""",
            idea=idea,
            priority=priority,
        )
        return Todo(**row)

    async def get(self, id: int | str | None) -> Todo:
        if id is None:
            raise InputError('Say which todo, as in "clarify todo 1" or "dispatch todo 1".')
        select = f"SELECT * FROM scoregraph.todos WHERE {_OWNED} AND id::text = %(id)s"
        if not (rows := await self._query(select, id=str(id))):
            raise InputError(f"There is no todo {id}.")
        return Todo(**rows[0])

    async def listed(self) -> list[Todo]:
        """Return the todos: the open ones first, by priority."""
        rows = await self._query(
            f"""SELECT * FROM scoregraph.todos WHERE {_OWNED}
                ORDER BY status IN ('accepted', 'dropped'),
                         array_position(ARRAY['high', 'normal', 'low'], priority), id
                LIMIT {_MAX_LISTED}"""
        )
        return [Todo(**row) for row in rows]

    async def change(self, todo: Todo, **fields: Any) -> Todo:
        """Update the todo unless its status or child run has changed. Return its current value."""
        values = {k: json.dumps(v) if isinstance(v, list) else v for k, v in fields.items()}
        changes = [f"{name} = %({name})s" for name in fields]
        changes += ["dispatched_at = now()"] * ("child" in fields)
        await self._query(
            f"""UPDATE scoregraph.todos SET {", ".join(changes)} WHERE {_OWNED} AND id = %(id)s
                AND status = %(was)s AND child IS NOT DISTINCT FROM %(had)s""",
            **{**values, "id": todo.id, "was": todo.status, "had": todo.child},
        )
        return await self.get(todo.id)

    async def claim(self, todo: Todo) -> Todo:
        """Reserve the todo's dispatch for the acting run, unless another that has it goes on."""
        await self._query(
            f"""{_LOCK} UPDATE scoregraph.todos SET claimed_by = %(run)s
                WHERE {_OWNED} AND id = %(id)s AND NOT EXISTS (
                    SELECT FROM scoregraph.runs
                    WHERE id = claimed_by AND status IN ('queued', 'running', 'waiting'))""",
            id=todo.id,
        )
        return await self.get(todo.id)

    async def workloads(self) -> list[dict[str, Any]]:
        """Return each executor's load across the tenant's users, the last used first."""
        return await self._query(
            """SELECT executor, count(*) FILTER (
                   WHERE status IN ('dispatched', 'waiting') AND NOT EXISTS (
                       SELECT FROM scoregraph.runs WHERE id = child
                       AND status IN ('succeeded', 'failed', 'cancelled'))) AS load
               FROM scoregraph.todos WHERE tenant = %(tenant)s AND executor IS NOT NULL
               GROUP BY executor ORDER BY max(dispatched_at) DESC"""
        )

    async def with_children(self) -> list[tuple[Todo, Child]]:
        """Return the todos whose status depends on a child run, each with that run."""
        rows = await self._query(
            f"""SELECT todo.*, json_build_object(
                    'run_id', run.id, 'status', run.status, 'error', run.error,
                    'waiting', CASE WHEN run.status = 'waiting' THEN run.waiting ELSE '[]' END,
                    'decisions', ARRAY(SELECT d FROM scoregraph.todo_decisions d
                                       WHERE d.child = run.id)) AS run
                FROM (SELECT * FROM scoregraph.todos WHERE {_OWNED}) todo
                JOIN scoregraph.runs run ON run.id = todo.child
                WHERE todo.status IN ('dispatched', 'waiting', 'review', 'failed')
                ORDER BY todo.id"""
        )
        return [(Todo(**row), Child(**row["run"])) for row in rows]

    async def ask(self, todo: Todo, asked: dict[str, tuple[str, str]]) -> None:
        """Open a decision for each wait in `asked`, which has its kind and its question."""
        for wait, (kind, question) in asked.items():
            await self._query(
                f"""{_LOCK} INSERT INTO scoregraph.todo_decisions AS old
                    SELECT %(tenant)s, %(user)s, coalesce(max(number), 0) + 1, %(todo)s, %(child)s,
                           %(wait)s, %(kind)s, %(question)s
                    FROM scoregraph.todo_decisions WHERE {_OWNED}
                    ON CONFLICT (child, wait) DO UPDATE
                    SET choice = NULL, person = NULL, question = excluded.question
                    WHERE old.decided_by IS NULL""",
                todo=todo.id,
                child=todo.child,
                wait=wait,
                kind=kind,
                question=question,
            )

    async def decisions(self, target: str | None = None) -> list[Decision]:
        """Return the open decisions, or all that match `target`: an id such as d3, or a todo."""
        rows = await self._query(
            f"""SELECT * FROM scoregraph.todo_decisions WHERE {_OWNED} AND CASE
                WHEN %(target)s IS NULL THEN choice IS NULL
                ELSE %(target)s IN ('d' || number, todo::text) END ORDER BY number""",
            target=target,
        )
        return [Decision(**row) for row in rows]

    async def decided(self) -> list[Decision]:
        """Return the decisions that have been made on the open todos' current runs."""
        rows = await self._query(
            f"""SELECT * FROM scoregraph.todo_decisions WHERE {_OWNED} AND choice IS NOT NULL
                AND child IN (SELECT child FROM scoregraph.todos
                              WHERE {_OWNED} AND status NOT IN ('accepted', 'dropped'))
                ORDER BY number DESC LIMIT {_MAX_LISTED}"""
        )
        return [Decision(**row) for row in reversed(rows)]

    async def close(self, decision: Decision, choice: str, person: str | None = None) -> None:
        """Record the choice. Raises InputError if someone else decided first.

        By default, the person is the one who started the acting run.
        """
        if not await self._query(
            f"""UPDATE scoregraph.todo_decisions
                SET choice = %(choice)s, decided_by = %(run)s, person = coalesce(%(person)s, (
                    SELECT coalesce(origin ->> 'by', user_id) FROM scoregraph.runs
                    WHERE id = %(run)s))
                WHERE {_OWNED} AND number = %(number)s AND (choice IS NULL OR decided_by = %(run)s)
                RETURNING 1""",
            number=decision.number,
            choice=choice,
            person=person,
        ):
            raise made_already(*await self.decisions(f"d{decision.number}"))

    async def close_as(self, decision: Decision) -> None:
        """Store what became of a decision elsewhere, in place of no choice or of this actor's."""
        await self._query(
            f"""UPDATE scoregraph.todo_decisions
                SET choice = %(choice)s, person = %(person)s, question = %(question)s,
                    decided_by = NULL
                WHERE {_OWNED} AND number = %(number)s
                  AND (choice IS NULL OR decided_by = %(run)s)""",
            **decision.model_dump(include={"number", "choice", "person", "question"}),
        )

    async def conclude(self, decision: Decision, option: str, more: str) -> Todo:
        """Accept, redo or drop the todo whose run has ended. With `more`, it is clarified again."""
        todo = await self.get(decision.todo)
        if todo.child != decision.child:
            return todo
        status = {"accept": "accepted", "redo": "idea" if more else "clarified", "drop": "dropped"}
        details = list(dict.fromkeys([*todo.details, *filter(None, [more])]))
        return await self.change(todo, status=status[option], details=details)

    async def drop(self, todo: Todo) -> Todo:
        """Mark the todo as dropped, unless it has been accepted. Return its current value."""
        await self._query(
            f"""UPDATE scoregraph.todos SET status = 'dropped'
                WHERE {_OWNED} AND id = %(id)s AND status != 'accepted'""",
            id=todo.id,
        )
        return await self.get(todo.id)

    async def _query(self, sql: str, **values: Any) -> list[dict[str, Any]]:
        known = {"tenant": self.tenant, "user": self.user, "run": self.actor}
        return await query(sql, known | values, settings=self.settings)


def made_already(decision: Decision) -> InputError:
    return InputError(
        f"Decision d{decision.number} has been made already: {decision.outcome}. "
        "Nothing was changed."
    )
