"""Deps, context variables, types, and agents and LangGraph's tools as tools."""

import asyncio
import subprocess
import sys
from contextvars import ContextVar

import pytest
from langchain_core.tools import tool as langchain_tool
from langgraph.types import interrupt

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import ROOT, calls, everything_stored, results, write

REQUEST = ContextVar("request", default=None)


class Job(sg.State):
    """Looks into a matter."""

    text: str
    answer: str | None = None


def agent_of(action, name="job", **options):
    return sg.Agent(name, Job, [sg.Step(action, name="work")], **options)


async def test_deps_reach_steps_and_tools_and_are_never_stored(database_url):
    @sg.tool
    def open_safe(context: sg.Context[dict]):
        return len(context.deps["code"])

    async def work(job, context):
        opened = await sg.Guard([open_safe]).call("open_safe", {})
        return {"answer": f"{opened.value} {len(context.deps)} {REQUEST.get()}"}

    deps, agent = {"code": "xyzzy-plugh"}, agent_of(work)
    (wait,) = (await sg.run(agent, "x", deps=deps)).waiting
    with pytest.raises(sg.InputError, match="started with deps="):
        await sg.approve(wait["id"], agent=agent)
    REQUEST.set("r7")
    assert (await sg.approve(wait["id"], agent=agent, deps=deps)).output["answer"] == "11 1 r7"
    own = agent_of(work, deps=lambda: {"code": "ab"})
    (wait,) = (await sg.run(own, "x", deps=deps)).waiting
    assert (await sg.approve(wait["id"], agent=own)).output["answer"] == "2 1 r7"
    assert "xyzzy" not in everything_stored(database_url)


async def test_an_agent_as_a_tool_passes_up_its_approvals_and_questions():
    paid = []
    guard = sg.Guard([sg.tool(lambda to: paid.append(to), name="pay")])

    async def work(job):
        await guard.call("pay", {"to": job.text})
        return {"answer": f"{job.text}: {interrupt(f'Note for {job.text}?')}"}

    boss = sg.react([agent_of(work, "clerk")])
    with ScriptedModel(calls("clerk", {"text": "a"}, "clerk", {"text": "b"}), "Over.") as model:
        run = await sg.run(boss, "Go")
        assert [wait["arguments"]["to"] for wait in run.waiting] == ["a", "b"]
        for wait in run.waiting:
            run = await sg.approve(wait["id"], agent=boss)
        while run.waiting:
            run = await sg.resume(run.run_id, answer=run.waiting[-1]["question"][-2].upper(),
                                  question=run.waiting[-1]["id"], agent=boss)  # fmt: skip
    assert (paid, results(model.requests[-1])) == (["a", "b"], ["a: A", "b: B"])
    assert model.requests[0]["tools"][0]["function"]["description"] == "Looks into a matter."


def ask_user(text: str) -> str:
    """Ask the user."""
    return interrupt(text)


@pytest.mark.parametrize("wrap", [lambda function: function, langchain_tool])
async def test_a_read_that_calls_interrupt_gets_its_own_answer_and_a_write_is_refused(wrap):
    guard = sg.Guard([sg.tool(wrap(ask_user), risk="read")])

    async def work(job):
        said = [(await guard.call("ask_user", {"text": text})).value for text in ("Size?", "Hue?")]
        return {"answer": " ".join(said)}

    run = await sg.run(agent := agent_of(work), "x")
    for question, answer in (("Size?", "M"), ("Hue?", "red")):
        assert [wait["question"] for wait in run.waiting] == [question]
        run = await sg.resume(run.run_id, answer=answer, agent=agent)
    assert run.output["answer"] == "M red"
    with pytest.raises(sg.WiringError, match=r"Tool ask_user calls interrupt\(\)"):
        sg.tool(wrap(ask_user))


async def test_a_note_is_logged_whether_or_not_it_is_awaited():
    def plain(job, context):
        context.note("from a thread", done=1)

    async def careless(job, context):
        context.note("not awaited")
        await asyncio.create_task(context.note("as a task"))

    run = await sg.run(sg.Agent("notes", Job, [sg.Step(plain), sg.Step(careless)]), "x")
    assert [event.data for event in await sg.explain(run.run_id) if event.kind == "note"] == [
        {"message": "from a thread", "done": 1},
        {"message": "not awaited"},
        {"message": "as a task"},
    ]


async def test_the_output_function_is_not_called_while_the_run_waits():
    agent = agent_of(lambda job: {"answer": interrupt("?")}, output=lambda job: job.answer or "No")
    run = await sg.run(agent, "x")
    assert run.output is None
    with pytest.raises(sg.InputError, match="is waiting"):
        run.output_as(str)
    with pytest.raises(sg.WiringError, match="not a CompiledStateGraph"):
        await sg.run(agent.compile(), "x")


def test_mypy_catches_a_wrong_step_and_a_wrong_call():
    source = write("typed.py", """
        import scoregraph as sg

        class Mine(sg.State): ...
        class Other(sg.State): ...

        def good(state: Mine, context: sg.Context[int]) -> None:
            context.deps.upper()  # wrong
        def general(state: sg.State) -> None: ...
        def foreign(state: Other) -> None: ...
        def swapped(context: sg.Context, state: Mine) -> None: ...
        def not_a_context(state: Mine, count: int) -> None: ...
        def three(state: Mine, context: sg.Context, more: int) -> None: ...
        def item(number: int) -> int: return number

        @sg.tool(risk="read")
        def double(number: int) -> int: return 2 * number

        sg.Agent("a", Mine, [sg.Step(good), sg.Step(general), sg.Step(item, each="numbers")])
        sg.Agent("a", Mine, [sg.Step(foreign)])  # wrong
        sg.Step(swapped)  # wrong
        sg.Step(not_a_context)  # wrong
        sg.Step(three)  # wrong
        double("two")  # wrong
        double(2).bit_length()
    """)  # fmt: skip
    command = [sys.executable, "-m", "mypy", source, ROOT / "examples" / "invoices.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line.split(":") for line in said.splitlines() if ": error:" in line]
    wrong = [n for n, line in enumerate(source.read_text().splitlines(), 1) if "# wrong" in line]
    assert sorted({int(error[1]) for error in errors}) == wrong, said
