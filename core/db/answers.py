"""Takes the answer to a run's question, and keeps it on the run's row until the run goes on."""

import uuid
from typing import Any

from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.db.runs import Run


async def store(
    database: Database, run: Run, named: str | None, value: Any, by: str | None, queued: bool
) -> audit.Event:
    """Store the answer to the `named` question, or to the run's first, and make the run go on.

    Only one answer is taken, and only while its question is open. Raises InputError otherwise.
    """
    questions = [w for w in run.waiting if w["kind"] == "question" and named in (None, w["id"])]
    if not questions or run.status != "waiting":
        raise InputError(f"Run {run.run_id} is not waiting for {'that' if named else 'an'} answer.")
    asked, receipt = questions[0], uuid.uuid4().hex
    data = {
        "answer": storable(value),
        "by": by,
        "question": asked["id"],
        "asked": asked["question"],
    }
    event = audit.Event(run_id=run.run_id, kind="answer", agent=run.agent, data=data)
    values = {"id": run.run_id, "asked": asked["id"], "deadline": asked.get("expires_at")}
    values["reply"] = as_json({"question": asked["id"], "answer": value, "receipt": receipt})
    is_taken = "EXISTS (SELECT FROM scoregraph.runs WHERE id = %s AND reply ->> 'receipt' = %s)"
    (row,) = await database.transact(
        (
            f"""UPDATE scoregraph.runs
                SET status = 'running', waiting = '[]', error = NULL, reply = %(reply)s, deaths = 0,
                    job = {"scoregraph.enqueue(id)" if queued else "job"}, updated_at = now()
                WHERE id = %(id)s AND status = 'waiting'
                  AND waiting::jsonb @> jsonb_build_array(jsonb_build_object('id', %(asked)s))
                  AND coalesce(%(deadline)s > scoregraph.now(tenant), true)""",
            values,
        ),
        audit.insert(event, is_taken, (run.run_id, receipt)),
        (
            f"SELECT {is_taken} AS taken, %s <= scoregraph.now(%s) AS late",
            (run.run_id, receipt, values["deadline"], run.tenant),
        ),
    )
    if row["taken"]:
        return event
    if row["late"]:
        raise InputError(f"The question of run {run.run_id} has expired. Resume it to go on.")
    raise InputError(f"Run {run.run_id} is no longer waiting for that answer.")
