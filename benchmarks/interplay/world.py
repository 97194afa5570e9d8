"""An agent that follows a drawn plan, and the outside world that it acts on.

The outside is a file of what its tools were called with, so it outlasts a killed process.
"""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import scoregraph as sg

LABEL = "sorted by customer_name"  # every write must carry it unchanged
SETTINGS = {"SORT_KEY": "customer_name"}
LINES = ["mug", "mug"]


class Outside:
    """`fuse` counts the moments before and after each effect. At 0 the process is killed."""

    def __init__(self, folder):
        self._path, self._read, self._events = Path(folder, "outside"), 0, []
        self._path.touch()
        self.fuse = None
        self.repaired = set()  # the jobs whose planned failure no longer happens
        self.known = set()  # the questions that a step would now skip

    def add(self, kind, **facts):
        with self._path.open("a") as file:
            print(json.dumps({"kind": kind, **facts}), file=file)

    def change(self, kind, **facts):
        self.burn()
        self.add(kind, **facts)
        self.burn()

    def burn(self):
        if self.fuse is not None:
            if not self.fuse:
                os.kill(os.getpid(), signal.SIGKILL)
            self.fuse -= 1

    def events(self, *kinds):
        with self._path.open("rb") as file:
            file.seek(self._read)
            self._events += map(json.loads, file.read().splitlines())
            self._read = file.tell()
        return [event for event in self._events if event["kind"] in kinds]

    def standing(self):
        made, undone = (Counter(e["what"] for e in self.events(k)) for k in ("made", "undone"))
        return made - undone

    def has_key(self, key):
        return any(event["key"] == key for event in self.events("made", "undone")) or None


def guard_on(outside):
    async def take_back(what: str, idempotency_key: str):
        outside.change("undone", what=what, key=idempotency_key)

    async def happened(idempotency_key):
        return outside.has_key(idempotency_key)

    def writer(name, risk="write", **options):
        async def write(what: str, label: str, idempotency_key: str, context: sg.Context):
            outside.change("made", what=what, label=label, key=idempotency_key, run=context.run_id)

        undo = sg.tool(take_back, risk="write", reconcile=happened)
        return sg.tool(write, name=name, risk=risk, undo=undo, **options)

    async def whoami(context: sg.Context):
        return context.user

    return sg.Guard(
        [
            writer("mail", reconcile=happened, once="call"),
            writer("ship", reconcile=happened),
            writer("hold", reconcile=happened, key=lambda what: what),
            writer("pay", "dangerous"),  # only a person can say whether it happened
            sg.tool(whoami, risk="read", cache=600),
        ]
    )


class Job(sg.State):
    job: str
    plan: list[list[str]]  # the actions of each of two steps
    lines: list[str] = []
    breaks: str | None = None
    recalled: list[dict] = []


class OldJob(Job):
    tag: str = "reset"


class NewJob(Job):
    label: str = "reset"


def writes_of(job, plan):
    """The writes that a plan makes, as the outside names them."""
    actions = ((f"{job} {step}.{n}", a) for step in (0, 1) for n, a in enumerate(plan[step]))
    return [what for place, action in actions if (what := _what(place, action))]


def _what(place, action):
    if action.startswith("hold"):
        return action
    return f"{action} {place}" if action in ("mail", "pay") else None


class Code:
    """One deploy's agents. The `careless` one renames a step and a field, and doesn't say so."""

    def __init__(self, outside, guard, version):
        self._outside, self._guard, self._version = outside, guard, version
        self.field = "tag" if version == "old" else "label"
        self.agents = {name: self._agent(name) for name in ("undoing", "plain")}

    def _agent(self, name):
        is_old, is_careful = self._version == "old", self._version == "new"

        def step(number, old, new):
            async def act(state, context):
                return await self._act(number, state, context)

            formerly = [old] if is_careful else []
            return sg.Step(act, name=old if is_old else new, formerly=formerly)

        async def ship(line):
            await self._guard.call("ship", {"what": line, "label": LABEL})

        def may_ship(state):
            self._break(state, "scorer", len(state.trail.statuses) == 2)
            return 0.5 * (bool(state.lines) and "ship" not in state.trail.statuses)

        def output(state):
            self._break(state, "output")
            return {}

        def migrate(old):
            return {"label": old["tag"]}

        return sg.Agent(
            name,
            OldJob if is_old else NewJob,
            [
                step(0, "open", "prepare"),
                step(1, "close", "settle"),
                sg.Step(ship, each="lines", score=may_ship),
            ],
            output=output,
            undo_on_failure=name == "undoing",
            migrate=migrate if is_careful else None,
        )

    def _break(self, state, where, is_due=True):
        if is_due and state.breaks == where and state.job not in self._outside.repaired:
            raise RuntimeError(f"The {where} broke.")

    async def _act(self, number, state, context):
        outside, label, update = self._outside, getattr(state, self.field), {}
        outside.burn()
        for n, action in enumerate(state.plan[number]):
            place, about = f"{state.job} {number}.{n}", {"run": context.run_id}
            if what := _what(place, action):
                result = await self._guard.call(action.split()[0], {"what": what, "label": label})
                if result.error:
                    outside.add("refused", what=what, why=result.error.kind, **about)
            elif action == "ask" and place not in outside.known:
                outside.add("heard", asked=place, answer=await context.ask(place))
            elif action == "receive":
                outside.add("received", place=place, value=await context.receive("go"), **about)
            elif action.startswith("delegate"):
                given = {"job": place, "plan": [action.split(",")[1:], []], self.field: label}
                child = f"{context.run_id}-{number}.{n}"
                outside.add("delegated", child=child, job=place, plan=given["plan"])
                await sg.delegate(self.agents["plain"], given, run_id=child)
            elif action == "look":
                found = (await self._guard.call("whoami", {})).value
                outside.add("saw", owner=found, user=context.user)
            elif action == "recall":
                entries = await context.memory.list()
                update["recalled"] = [{"id": e.id, "kind": e.kind, "text": e.text} for e in entries]
                for entry in entries:
                    outside.add("saw", owner=entry.data["owner"], user=context.user)
            elif action == "remember":
                text = f"Secret of {context.run_id}."
                await context.memory.add(text, kind="episode", data={"owner": context.user})
        self._break(state, "step", number == 1)
        return update
