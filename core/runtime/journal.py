"""A run's journal: the replies, results, timers and answers that a step gets when it runs again.

Each call has a slot, such as `3:settle/pay-1f0c9a7e52b4.1`: the step's number and name, then what
the call is, and how many equal calls the step has made. So a call is recognised whatever order
parallel branches arrive in. The writes that a step has made come from the ledger and the approvals.
"""

import itertools
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Literal

from scoregraph.core.db.batch import Rows
from scoregraph.core.db.database import Database, Row
from scoregraph.core.db.lease import Lease

Kind = Literal[
    "call",  # a tool call has begun
    "waiting",  # and waits for an approval
    "tool",  # its result
    "model",  # a model's reply
    "answer",  # a person's answer
    "kept",  # what outlasts a failure: a timer, a question, the branches that have finished
    "woke",  # a sleep or a wait has ended
    "failure",  # an attempt has failed. If that was `final`, so has its step
    "undone",  # an inner agent's writes have been taken back
    "in_order",  # the step has had answers that LangGraph matches by their order
    "finished",  # the step has its checkpoint, and won't run again
]
_ENTRIES = "SELECT kind, slot, data FROM scoregraph.journal WHERE run_id = %s ORDER BY id"
_EFFECTS = """
    SELECT slot, tool, arguments, fingerprint, true AS started FROM scoregraph.writes
    WHERE run_id = %(run)s AND status != 'failed' AND slot IS NOT NULL AND NOT undone
    UNION ALL
    SELECT slot, tool, arguments, fingerprint, false FROM scoregraph.approvals a
    WHERE run_id = %(run)s AND kind = 'approval' AND slot IS NOT NULL
      AND (decision = 'approve' OR strpos(slot, '+') > 0)
      AND NOT EXISTS (SELECT FROM scoregraph.writes WHERE (run_id, slot) = (a.run_id, a.slot))"""


@dataclass
class Effect:
    """A write that a step has started, or that a person has approved.

    `substitutes` holds the fingerprint, by tool, of each call that has since come in its place.
    """

    slot: str
    tool: str
    arguments: dict[str, Any]
    started: bool
    substitutes: dict[str, str] = field(default_factory=dict)


@dataclass
class _StepRecord:
    """The entries of one top-level step, with the agents that ran within it."""

    results: dict[str, Row] = field(default_factory=dict)
    logged: dict[str, bool] = field(default_factory=dict)  # in order; true for a write
    failed: bool = False
    in_order: bool = False
    buffered: list[int] = field(default_factory=list)  # the numbers of its rows in the lease
    is_loaded: bool = False


class Journal:
    """Entries are stored through the `lease`. Without one they wait in `unsaved`, once loaded."""

    def __init__(self, is_loaded: bool = False, lease: Lease | None = None) -> None:
        self.unsaved: Rows = []
        self.wakes: set[str] = set()  # the slots of the run's sleeps and waits that have ended
        self._is_loaded, self._lease, self._run_id = is_loaded, lease, lease and lease.run_id
        self._steps: dict[str, _StepRecord] = defaultdict(_StepRecord)
        self._effects: dict[str, dict[str, Effect]] = defaultdict(dict)
        self._has_stored = False

    async def load(self, database: Database, run_id: str) -> None:
        """Read what earlier attempts stored. Only the first call does anything."""
        if self._is_loaded:
            return
        entries = await database.fetch(_ENTRIES, (run_id,))
        effects = await database.fetch(_EFFECTS, {"run": run_id})
        if self._is_loaded:  # by a parallel branch
            return
        self._is_loaded, self._run_id, self._has_stored = True, run_id, bool(entries)
        for entry in entries:
            self._steps[_root(entry["slot"])].is_loaded = True
            self._apply(**entry)
        for row in sorted(effects, key=lambda row: "+" in row["slot"]):
            slot, _, substitute = row["slot"].partition("+")
            if not substitute:
                self.add_effect(Effect(slot, row["tool"], row["arguments"], row["started"]))
            elif effect := self._effects[slot.rpartition("/")[0]].get(slot):
                effect.substitutes[substitute] = row["fingerprint"]

    def add(self, kind: Kind, slot: str, data: Row | None = None) -> None:
        row = {"run_id": self._run_id, "kind": kind, "slot": slot, "data": data or {}}
        if self._lease:
            numbers = self._lease.buffer(("journal", {"key": self._lease.new_key(), **row}))
            self._has_stored |= kind in ("woke", "finished")
            self._steps[_root(slot)].buffered += numbers if kind != "woke" else ()
        elif self._run_id:
            self.unsaved.append(("journal", {"key": uuid.uuid4(), **row}))
        self._apply(kind, slot, data or {})

    def begin(self, execution: str | None) -> None:
        """Drop the steps before this top-level one. Only one that failed can run again.

        Most steps end before their entries are sent, so those are never stored.
        """
        for key, record in list(self._steps.items()):
            if key == execution or record.failed:
                continue
            was_sent = bool(self._lease and not self._lease.withdraw(record.buffered))
            if was_sent or record.is_loaded:
                self.add("finished", key)
            self._steps.pop(key, None)

    def discard(self) -> bool:
        """Drop everything, as the run has succeeded. Returns whether there are rows to delete."""
        unsent = [not self._lease or self._lease.withdraw(r.buffered) for r in self._steps.values()]
        return self._has_stored or not self._is_loaded or not all(unsent)

    def add_effect(self, effect: Effect) -> None:
        parts = effect.slot.split("/")
        for depth in range(1, len(parts)):
            self._effects["/".join(parts[:depth])][effect.slot] = effect

    def effects_under(self, execution: str) -> list[Effect]:
        return list(self._effects.get(execution, {}).values())

    def has_effect(self, slot: str) -> bool:
        return slot in self._effects.get(_root(slot), ())

    def result(self, slot: str) -> Row | None:
        """The data of the slot's latest reply, result, answer or kept entry."""
        return self._steps[_root(slot)].results.get(slot)

    def timers(self, execution: str) -> list[Row]:
        """The timers that a step has set, in order."""
        found = (self.result(f"{execution}/timer.{n}") for n in itertools.count(1))
        return [timer for timer in itertools.takewhile(bool, found) if timer]

    def answer(self, question: str, answer: Any) -> bool:
        """Add the answer to the question with this id. Returns False if there is no such one."""
        for record in self._steps.values():
            for slot, asked in record.results.items():
                if asked.get("id") == question:
                    self.add("answer", slot, {**asked, "answer": answer})
                    return True
        return False

    def has_logged(self, slot: str, approval: str | None = None) -> bool:
        """Whether this call has begun before or, if one is named, waited for that approval."""
        return (approval or slot) in self._steps[_root(slot)].logged

    def has_failed(self, execution: str) -> bool:
        """Whether the step failed before, so that a person has asked for this attempt."""
        return self._steps[_root(execution)].failed

    def asks_in_order(self, execution: str) -> bool:
        return self._steps[_root(execution)].in_order

    def knows(self, execution: str) -> bool:
        """Whether an earlier attempt with this key has left anything."""
        record = self._steps.get(_root(execution)) or _StepRecord()
        slots = (*record.results, *record.logged)
        return (
            bool(self._effects.get(execution))
            or (record.failed and "/" not in execution)
            or any(slot.startswith(f"{execution}/") for slot in slots)
        )

    def _apply(self, kind: Kind, slot: str, data: Row) -> None:
        record = self._steps[_root(slot)]
        match kind:
            case "call":
                record.logged[slot] = data["writes"]
            case "waiting":
                record.logged[data["id"]] = False
            case "model" | "tool" | "answer":
                record.logged.setdefault(slot, False)
                record.results[slot] = data
            case "kept":
                record.results[slot] = data
            case "woke":
                self.wakes.add(slot)
            case "in_order":
                record.in_order = True
            case "failure":
                record.failed |= data["final"]
                record.in_order &= not (data["final"] and "/" not in slot)
                _forget_after_last_write(record, slot, data["final"])
            case "undone":
                self._forget_under(record, slot)
            case "finished" if not record.failed:
                del self._steps[slot]

    def _forget_under(self, record: _StepRecord, execution: str) -> None:
        indexes: list[dict[str, Any]] = [record.results, record.logged, *self._effects.values()]
        for slots in indexes:
            for slot in [slot for slot in slots if slot.startswith(f"{execution}/")]:
                del slots[slot]


def _forget_after_last_write(record: _StepRecord, execution: str, is_final: bool) -> None:
    """After a failure, keep only what led to a write: a bad reply or read may be the cause.

    So may an answer. It is only marked, since it stands if its question can't be asked again.
    """
    slots = [slot for slot in record.logged if slot.startswith(f"{execution}/")]
    last = max((n for n, slot in enumerate(slots) if record.logged[slot]), default=-1)
    for n, slot in enumerate(slots):
        result = record.results.get(slot, {})
        if n <= last and not (record.logged[slot] and result.get("error")):
            continue
        if "answer" not in result:
            record.results.pop(slot, None)
            del record.logged[slot]
        elif is_final:
            record.results[slot] = {**result, "ask_again": True}
            del record.logged[slot]


def _root(slot: str) -> str:
    return slot.partition("/")[0]
