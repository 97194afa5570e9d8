"""A state machine that mixes what people do to runs, and checks what the outside saw."""

import asyncio
import os
import re
import shutil
import signal
import tempfile
import uuid
from collections import Counter
from contextlib import suppress

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import scoregraph as sg
from benchmarks.interplay.world import LABEL, LINES, Code, Outside, guard_on, writes_of

UNFINISHED, ENDED = ("running", "waiting"), ("failed", "cancelled")
PLAIN = ["mail", "pay", "hold 1", "hold 2", "ask", "ask", "receive", "look", "recall", "remember"]
ACTIONS = st.sampled_from(
    [*PLAIN, "look", "delegate,mail", "delegate,pay,hold 1", "delegate,mail,ask"]
)
JOBS = st.fixed_dictionaries(
    {
        "agent": st.sampled_from(["undoing", "plain"]),
        "user": st.sampled_from(["ann", "bob"]),
        "plan": st.lists(st.lists(ACTIONS, min_size=1, max_size=3), min_size=2, max_size=2),
        "has_lines": st.booleans(),
        "breaks": st.sampled_from([None, None, None, "step", "scorer", "output"]),
    }
)
PICK = st.integers(0, 11)
_RUNS = """
    SELECT id, agent, user_id, status, parent, waiting, undone, undoing, forgotten,
           origin -> 'fork' IS NOT NULL AS is_fork,
           (SELECT count(*) FROM scoregraph.approvals WHERE run_id = run.id AND decision IS NULL
            AND NOT starts_with(slot, 'undo/')) AS open_approvals
    FROM scoregraph.runs run WHERE tenant = %s ORDER BY number"""
_COPIES = """
    WITH own AS (SELECT * FROM scoregraph.runs WHERE tenant = %(tenant)s)
    SELECT 1 FROM (
        SELECT convert_to(own::text, 'utf8') AS held FROM own
        UNION ALL SELECT convert_to(data::text, 'utf8') FROM scoregraph.events
                  JOIN own ON run_id = own.id
        UNION ALL SELECT blob FROM checkpoint_blobs JOIN own ON thread_id = thread
        UNION ALL SELECT blob FROM checkpoint_writes JOIN own ON thread_id = thread
        UNION ALL SELECT blob FROM scoregraph.pieces JOIN own USING (thread)) stored
    WHERE position(convert_to(%(text)s, 'utf8') IN held) > 0"""


class Violation(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)


class Runs(RuleBasedStateMachine):
    """Each example has a tenant of its own. `performed` counts the operations of all examples."""

    performed = Counter()

    def __init__(self):
        super().__init__()
        self.tenant, self.folder, self.loop = uuid.uuid4().hex, tempfile.mkdtemp(), asyncio.Runner()
        self.outside = Outside(self.folder)
        guard = guard_on(self.outside)
        self.deploys = {v: Code(self.outside, guard, v) for v in ("old", "new", "careless")}
        self.code, self.runs, self.jobs = self.deploys["old"], {}, {}
        self.signals, self.answered, self.is_sound = set(), [], True

    def do(self, operation, work, fuse=None):
        """Perform an operation, which may be refused. With a `fuse`, its process is killed."""
        self.performed[operation if fuse is None else "kill"] += 1
        result = None
        if fuse is None:
            with suppress(sg.InputError):
                result = self.loop.run(work())
        elif process := os.fork():
            os.waitpid(process, 0)
        else:
            try:
                self.outside.fuse = fuse
                signal.alarm(60)
                asyncio.run(work())
            finally:
                os._exit(0)
        self.runs = {row["id"]: row for row in self.loop.run(sg.query(_RUNS, [self.tenant]))}
        self.jobs |= {event["child"]: event for event in self.outside.events("delegated")}
        return result

    def agent(self, run):
        return self.code.agents[run["agent"]]

    def having(self, *statuses):
        return [run for run in self.runs.values() if run["status"] in statuses]

    def waits(self, *kinds):
        return [(r, w) for r in self.having("waiting") for w in r["waiting"] if w["kind"] in kinds]

    @initialize(job=JOBS)
    def first(self, job):
        self.start(job)

    @rule(job=JOBS)
    def start(self, job, fuse=None):
        name = f"{self.tenant[:10]}.{len(self.jobs)}"
        given = {"job": name, "plan": job["plan"], "breaks": job["breaks"], self.code.field: LABEL}
        given["lines"] = [f"{line} {name}" for line in LINES] * job["has_lines"]
        self.jobs[name], options = given, {"tenant": self.tenant, "user": job["user"]}
        self.do("start", lambda: sg.run(self.agent(job), given, run_id=name, **options), fuse)

    @precondition(lambda self: self.waits("approval", "unknown_outcome"))
    @rule(pick=PICK, agrees=st.sampled_from([True, True, False]))
    def approve(self, pick, agrees, fuse=None):
        run, wait = _nth(self.waits("approval", "unknown_outcome"), pick)
        options, what = {"agent": self.agent(run)}, wait["arguments"]["what"]
        if wait["kind"] == "unknown_outcome":
            options["outcome"], agrees = (
                "happened" if self.outside.standing()[what] else "again",
                True,
            )
        elif agrees:
            self.outside.add("approved", what=what, id=wait["id"])
        decide = sg.approve if agrees else sg.reject
        self.do("approve", lambda: decide(wait["id"], **options), fuse)

    @precondition(lambda self: self.waits("question"))
    @rule(pick=PICK, is_moot=st.booleans())
    def answer(self, pick, is_moot, fuse=None):
        """A `moot` question is one that its step will skip when it runs again."""
        run, wait = _nth(self.waits("question"), pick)
        self.outside.known |= {wait["question"]} if is_moot else set()
        self.answered.append((run, wait))
        self._send_answer(run, wait, fuse)

    @precondition(lambda self: self.answered)
    @rule(pick=PICK)
    def answer_late(self, pick):
        self._send_answer(*_nth(self.answered, pick), None)

    def _send_answer(self, run, wait, fuse):
        given = {"answer": wait["question"], "question": wait["id"], "agent": self.agent(run)}
        self.do("answer", lambda: sg.resume(run["id"], **given), fuse)

    @precondition(lambda self: self.having(*UNFINISHED))
    @rule(pick=PICK, key=st.sampled_from("abc"))
    def send_signal(self, pick, key):
        run = _nth(self.having(*UNFINISHED), pick)
        self.signals.add((run["id"], key))
        self.do("signal", lambda: sg.signal(run["id"], "go", key, key=key, agent=self.agent(run)))

    @precondition(lambda self: self.having("running", "failed"))
    @rule(pick=PICK, is_repaired=st.booleans())
    def resume(self, pick, is_repaired):
        run = _nth(self.having("running", "failed"), pick)
        self.outside.repaired |= {self.jobs[run["id"]]["job"]} if is_repaired else set()
        self.do("resume", lambda: sg.resume(run["id"], agent=self.agent(run)))

    @precondition(lambda self: self.having(*UNFINISHED, "failed"))
    @rule(pick=PICK)
    def cancel(self, pick):
        run = _nth(self.having(*UNFINISHED, "failed"), pick)
        self.do("cancel", lambda: sg.cancel(run["id"], agent=self.agent(run)))

    @rule(pick=PICK, step=st.integers(1, 3))
    def fork(self, pick, step):
        run = _nth([r for r in self.runs.values() if r["is_fork"] or not r["parent"]], pick)
        if fork := self.do("fork", lambda: sg.fork(run["id"], step, agent=self.agent(run))):
            self.jobs[fork.run_id] = self.jobs[run["id"]]

    @rule(user=st.sampled_from(["ann", "bob"]), pick=PICK, everything=st.sampled_from([0, 0, 1]))
    def forget(self, user, pick, everything):
        memory = sg.Memory(tenant=self.tenant, user=user)
        if not (entries := self.loop.run(memory.list())):
            return
        entry, before = _nth(entries, pick), self.runs
        chosen = {"everything": True} if everything else {}
        said = self.loop.run(memory.preview_forget(entry.id, **chosen))
        self.do("forget", lambda: memory.forget(entry.id, **chosen))
        changed = {id for id, run in before.items() if run["status"] != self.runs[id]["status"]}
        for id in changed - set(said.stopped):
            require(before[id]["parent"], f"Forgetting stopped {id} without saying so.")
        require(all(before[id]["user_id"] == user for id in changed), "Another's run was stopped.")
        values = {"tenant": self.tenant, "text": entry.text}
        require(not self.loop.run(sg.query(_COPIES, values)), f"{entry.text} is still stored.")

    @rule(job=JOBS, pick=PICK, fuse=st.integers(0, 5))
    def kill(self, job, pick, fuse):
        if pick % 3 and self.waits("approval"):
            self.approve(pick, True, fuse)
        elif pick % 3 and self.waits("question"):
            self.answer(pick, False, fuse)
        else:
            self.start(job, fuse)

    @rule(version=st.sampled_from(["new", "careless", "old"]))
    def redeploy(self, version):
        if self.code is not self.deploys[version]:
            self.performed["redeploy"] += 1
            self.code = self.deploys[version]

    @invariant()
    def the_outside_is_right(self):
        self.is_sound = False
        self._check_writes()
        self._check_waits()
        for run in self.runs.values():
            if run["status"] in ENDED:
                self._check_ended(run)
            elif run["status"] == "succeeded" and not self._is_given_up(run):
                self._check_succeeded(run)
        for seen in self.outside.events("saw"):
            require(seen["owner"] == seen["user"], f"{seen['user']} saw {seen['owner']}'s data.")
        self.is_sound = True

    def _check_writes(self):
        standing, made, approved = Counter(), Counter(), set()
        for event in self.outside.events("made", "undone", "approved"):
            what = event["what"]
            if event["kind"] == "approved":
                approved.add((what, event["id"]))
            elif event["kind"] == "undone":
                standing[what] -= 1
                require(standing[what] >= 0, f"{what} was undone twice.")
            else:
                standing[what] += 1
                made[what] += 1
                most = len(LINES) if what.startswith("mug") else 1
                require(standing[what] <= most, f"{what} was doubled.")
                require(event["label"] == LABEL, f"{what} was altered: {event['label']}.")
                approvals = sum(what == each for each, _ in approved)
                require(
                    not what.startswith("pay") or made[what] <= approvals,
                    f"{what} was not approved.",
                )

    def _check_waits(self):
        for heard in self.outside.events("heard"):
            require(heard["asked"] == heard["answer"], f"{heard['asked']} got another's answer.")
        taken = {(e["run"], e["place"], e["value"]) for e in self.outside.events("received")}
        for signal_, count in Counter((run, value) for run, _, value in taken).items():
            require(count == 1 and signal_ in self.signals, f"Signal {signal_} counted twice.")
        for event in self.outside.events("refused"):
            require(event["why"] in ("rejected", "unavailable"), f"{event['what']} was refused.")

    def _tree(self, run):
        children = [r for r in self.runs.values() if r["parent"] == run["id"] and not r["is_fork"]]
        return [run, *(each for child in children for each in self._tree(child))]

    def _is_given_up(self, run):
        parent = not run["is_fork"] and self.runs.get(run["parent"])
        return (
            parent
            and parent["agent"] == "undoing"
            and (parent["undoing"] or parent["status"] in ENDED)
        )

    def _check_ended(self, run):
        tree = self._tree(run)
        for each in tree:
            is_live = each["status"] in UNFINISHED or each["waiting"] or each["open_approvals"]
            require(not is_live, f"{run['id']} has ended, but {each['id']} is live.")
        if run["agent"] != "undoing" or run["forgotten"]:
            return
        latest = {event["what"]: event["run"] for event in self.outside.events("made")}
        excused = {
            write["arguments"]["what"]
            for write in run["undone"]
            if re.search("counts on it|not known|forgotten", write["reason"] or "")
        }
        for what in self.outside.standing().keys() - excused:
            require(all(latest[what] != each["id"] for each in tree), f"{what} was not undone.")

    def _check_succeeded(self, run):
        job, standing = self.jobs[run["id"]], self.outside.standing()
        refused = {event["what"] for event in self.outside.events("refused")}
        for what in set(writes_of(job["job"], job["plan"])) - refused:
            require(standing[what], f"{run['id']} has succeeded, but {what} is lost.")
        for what, count in Counter(job.get("lines", ())).items():
            require(standing[what] == count, f"{run['id']} has succeeded, but {what} is lost.")

    def teardown(self):
        try:
            if self.is_sound:
                self._see_every_run_through()
        finally:
            self.loop.close()
            shutil.rmtree(self.folder)

    def _see_every_run_through(self):
        """Whatever has happened to it, each run can still end, and has lost no early signal."""
        self.code = self.deploys["new"]
        for number in range(40 * len(self.runs)):
            if self.waits("approval", "unknown_outcome"):
                self.approve(0, True)
            elif self.waits("question"):
                self.answer(0, False)
            elif unfinished := self.having(*UNFINISHED):
                self._push(unfinished[0], f"last {number}")
            else:
                return
            self.the_outside_is_right()
        raise Violation(f"These runs can't end: {self.having(*UNFINISHED)}")

    def _push(self, run, key):
        resumed = self.do("resume", lambda: sg.resume(run["id"], agent=self.agent(run)))
        if resumed and [wait["kind"] for wait in resumed.waiting] == ["signal"]:
            taken = {(event["run"], event["value"]) for event in self.outside.events("received")}
            lost = {sent for sent in self.signals - taken if sent[0] == run["id"]}
            require(not lost, f"The signals {lost} were lost.")
            self.signals.add((run["id"], key))
            self.do(
                "signal", lambda: sg.signal(run["id"], "go", key, key=key, agent=self.agent(run))
            )


def _nth(items, pick):
    return items[pick % len(items)]
