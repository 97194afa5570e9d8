"""Hands the reply on a run's row over to its graph."""

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Command, Send

from scoregraph.core.db.langgraph_internals import stored_interrupts
from scoregraph.core.db.lease import Lease
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.streaming import BREAKPOINT


async def of_reply(
    scope: Scope, lease: Lease, saved: CheckpointTuple, decided: Mapping[str, Any] | None = None
) -> Command[Any] | None:
    """Put the run's answers in the journal or, if they are for a plain `interrupt`, in a command.

    A reply has one `answer` to a `question`, or a client's `answers` by id, `update` and `goto`.
    `decided` is given for a plain graph, and has the replies to its own reviews.
    """
    if not ((reply := lease.reply or {}) or decided):
        return None
    await scope.journal.load(lease.database, scope.run_id)
    given = (
        {reply["question"]: reply["answer"]} if "question" in reply else reply.get("answers", {})
    )
    answers = {
        id: answer
        for id, answer in {**(decided or {}), **given}.items()
        if id != BREAKPOINT and not scope.journal.answer(id, answer)
    }
    open_ids = {pause.id for pause in stored_interrupts(saved)}
    is_edited = saved.metadata.get("source") == "update" and not open_ids  # so the id will be new
    # A plain graph's answers stay on the row until it stops, as nothing else has them if the
    # process dies. Anything else is cleared with the next write, or it could be applied twice.
    if decided is None or is_edited or reply.keys() & {"update", "goto"}:
        clear_reply = "UPDATE scoregraph.runs SET reply = NULL WHERE id = %s"
        lease.extra_statements = [(clear_reply, (scope.run_id,))]
    else:
        answers = {id: answer for id, answer in answers.items() if id in open_ids}
    resume = next(iter(answers.values()), None) if is_edited else answers or None
    goto = [
        Send(to["node"], to["input"]) if isinstance(to, dict) else to
        for to in reply.get("goto", ())
    ]
    if resume is None and not (goto or reply.get("update")):
        return None
    return Command(resume=resume, update=reply.get("update"), goto=goto)
