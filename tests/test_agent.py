import asyncio
import operator
import time
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph

import scoregraph as sg
from scoregraph import Agent, Limits, Retry, State, Step
from scoregraph.testing import Reply, ScriptedModel


class Job(State):
    text: str = ""
    count: int = 0
    result: str | None = None
    urgency: float | None = None


def count(job):
    return {"count": job.count + 1}


async def finish(job):
    return {"result": f"{job.text}:{job.count}"}


def test_it_compiles_to_an_ordinary_graph_with_a_node_and_an_edge_for_each_step():
    graph = Agent("job", Job, [Step(count), Step(finish)]).compile()
    assert isinstance(graph, CompiledStateGraph)
    assert set(graph.builder.nodes) == {"count", "finish"}
    assert set(graph.builder.branches) == {"__start__", "count", "finish"}
    assert graph.invoke({"text": "a"})["result"] == "a:1"
    state = asyncio.run(graph.ainvoke({"text": "b"}))
    assert state["trail"]["statuses"] == {"count": "success", "finish": "success"}


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ([Step(count, then=["finnish"]), Step(finish)], {}, "successor 'finnish'. Did you mean"),
        ([Step(count, score=0.5 * sg.missing("reslt"))], {}, "unknown field 'reslt'"),
        ([Step(count, score=sg.after("nothing"))], {}, "unknown step 'nothing'"),
        ([Step(count), Step(finish, name="count")], {}, "two steps named count"),
        ([Step(count)], {"keep": ["history"]}, "unknown field 'history'"),
        ([Step(count)], {"start": ["begin"]}, "unknown step 'begin'"),
    ],
)
def test_wiring_mistakes_fail_at_compile_time_by_name(steps, options, message):
    with pytest.raises(sg.WiringError, match=message):
        Agent("job", Job, steps, **options).compile()


async def test_a_failure_goes_to_the_error_step_and_is_not_repeated():
    tried = []

    def fragile(job):
        tried.append(job.trail.status("fragile"))
        raise ValueError("no luck")

    def apologise(job):
        return {"result": f"sorry, {job.trail.status('fragile')}"}

    def agent(recovers):
        error_step = Step(apologise, score=sg.failed("fragile"), recovers=recovers)
        return Agent("job", Job, [Step(fragile, score=sg.missing("result")), error_step])

    run = await sg.run(agent(recovers=False), {})
    assert (run.status, run.error) == ("failed", "Step fragile failed. ValueError: no luck")
    assert run.output["result"] == "sorry, failure"
    assert tried == ["running"]
    assert (await sg.run(agent(recovers=True), {})).status == "succeeded"


@pytest.mark.parametrize(("error", "tries"), [(ConnectionError, 3), (ValueError, 1)])
async def test_only_the_named_errors_are_retried(error, tries):
    calls = []

    def flaky(job):
        calls.append(job.count)
        job.count += 1
        raise error

    await sg.run(Agent("job", Job, [Step(flaky, retry=Retry(attempts=3, wait=0))]), {})
    assert calls == [0] * tries


async def test_an_async_action_that_times_out_is_retried_and_a_sync_one_is_not():
    calls = []

    async def slow(job):
        calls.append("async")
        await asyncio.sleep(30)

    def stuck(job):
        calls.append("sync")
        time.sleep(30)

    for action in (slow, stuck):
        step = Step(action, timeout=0.2, retry=Retry(attempts=2, wait=0))
        run = await sg.run(Agent("job", Job, [step]), {})
        assert run.error_kind == "timeout"
    assert calls == ["async", "async", "sync"]


@pytest.mark.parametrize(
    ("limits", "reason", "reached"),
    [
        (Limits(steps=3), "limit of 3 steps", 3),
        (Limits(attempts=2), "Step spend reached the limit of 2 attempts", 2),
        (Limits(tokens=40), "limit of 40 tokens", 3),
        (Limits(cost=0.03), "cost limit of 0.03", 2),
    ],
)
async def test_a_limit_ends_the_run_with_what_it_has_and_the_reason(limits, reason, reached):
    async def spend(job, context):
        await context.model.text("hi")
        return count(job)

    with ScriptedModel(otherwise="ok"):
        settings = sg.Settings(models={"scripted": {"input_price": 1000, "output_price": 2000}})
        agent = Agent("job", Job, [Step(spend, score=1)], limits=limits)
        run = await sg.run(agent, {}, settings=settings)
    assert (run.status, run.error_kind, run.output["count"]) == ("failed", "limit", reached)
    assert reason in run.error


async def test_the_time_limit_cancels_the_step_in_hand():
    async def dawdle(job):
        await asyncio.sleep(60)

    agent = Agent("job", Job, [Step(count), Step(dawdle)], limits=Limits(seconds=2))
    state = await agent.compile().ainvoke({})
    assert state["count"] == 1
    assert state["trail"]["statuses"]["dawdle"] == "cancelled"
    assert "time limit of 2 seconds" in state["trail"]["stopped"]


@given(st.integers(1, 20))
def test_a_cycle_without_progress_is_stopped_after_one_turn(length):
    step = Step(lambda job: {"count": (job.count + 1) % length}, name="spin", score=1)
    trail = Agent("job", Job, [step]).compile().invoke({})["trail"]
    assert trail["usage"]["steps"] == length
    assert f"cycle of length {length}." in trail["stopped"]


@pytest.mark.parametrize("update", [{"count": "many"}, {"cuont": 1}, {"trail": {}}, "text"])
async def test_s2_a_bad_update_fails_its_step_and_leaves_the_thread_usable(update, request):
    def change(job):
        return update if job.text == "bad" else count(job)

    agent = Agent("job", Job, [Step(change)], keep=["count"])
    results = [await sg.run(agent, text, thread=request.node.name) for text in ("a", "bad", "b")]
    assert [run.status for run in results] == ["succeeded", "failed", "succeeded"]
    assert "Step change failed. Its update was refused" in results[1].error
    assert results[2].output["count"] == 2


async def test_a_broken_scorer_fails_the_run_by_name_without_repeating_the_step():
    calls, scores = [], [7]

    def work(job):
        calls.append(1)
        return count(job)

    def keenness(job):
        return scores[0]

    steps = [Step(work, then=["finish"]), Step(finish, score=keenness, then=[])]
    agent = Agent("job", Job, steps, start=["work"])
    run = await sg.run(agent, {})
    assert "Scorer keenness returned 7" in run.error
    scores[0] = 1
    assert (await sg.resume(run.run_id, agent=agent)).output["result"] == ":1"
    assert calls == [1]


def test_a_thread_keeps_only_kept_fields_and_those_with_a_reducer():
    class Chat(Job):
        log: Annotated[list[str], operator.add] = []

    def note(chat):
        return {"log": [chat.text], "count": chat.count + 1, "result": chat.text}

    agent = Agent("chat", Chat, [Step(note, score=sg.missing("result"))], keep=["count"])
    graph, config = agent.compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({"text": "a"}, config)
    state = graph.invoke({"text": "b"}, config)
    assert (state["log"], state["count"], state["result"]) == (["a", "b"], 2, "b")


@pytest.mark.parametrize(
    ("reply", "urgency", "result"),
    [({"answer": "yes"}, 1, "now:0"), ({"answer": "no"}, 0, None), (Reply(status=401), 0.2, None)],
)
async def test_a_judgement_is_made_once_and_has_a_default(reply, urgency, result):
    urgent = sg.judged("urgency", lambda job: f"Is this urgent? {job.text}", default=0.2)
    steps = [urgent.step(), Step(finish, score=urgent * sg.missing("result"))]
    with ScriptedModel(reply):
        run = await sg.run(Agent("job", Job, steps, picker=sg.highest(above=0.5)), "now")
    assert (run.status, run.output["urgency"], run.output["result"]) == (
        "succeeded",
        urgency,
        result,
    )


async def test_blocking_works_inside_a_running_loop():
    run = sg.blocking(sg.run(Agent("job", Job, [Step(finish)]), "notebook"))
    assert run.output["result"] == "notebook:0"


def test_every_public_name_can_be_imported():
    assert all(getattr(sg, name) for name in sg.__all__)
