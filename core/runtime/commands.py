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
    """
    if not ((reply := lease.reply or {}) or decided):
        return None
    await scope.journal.load(lease.database, scope.run_id)
    # It is cleared with the next write, or after a crash it would answer a later interrupt too.
    clear_reply = "UPDATE scoregraph.runs SET reply = NULL WHERE id = %s"
    lease.extra_statements = [(clear_reply, (scope.run_id,))]
    given = (
        {reply["question"]: reply["answer"]} if "question" in reply else reply.get("answers", {})
    )
    resume: Any = {
        id: answer
        for id, answer in {**(decided or {}), **given}.items()
        if id != BREAKPOINT and not scope.journal.answer(id, answer)
    } or None
    if resume and saved.metadata.get("source") == "update" and not stored_interrupts(saved):
        resume = next(iter(resume.values()))  # the state was edited, so the id will be a new one
    goto = [
        Send(to["node"], to["input"]) if isinstance(to, dict) else to
        for to in reply.get("goto", ())
    ]
    if resume is None and not (goto or reply.get("update")):
        return None
    return Command(resume=resume, update=reply.get("update"), goto=goto)
