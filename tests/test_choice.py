"""A model's choice among options, and scorers that read it."""

import pytest

import scoregraph as sg
from scoregraph import testing
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import free_port


class Ticket(sg.State):
    text: str
    intent: sg.Choice | None = None
    taken: str = ""


async def read(state, context):
    return {"intent": await context.model.choose(state.text, ["refund", "exchange", "other"])}


def taking(name):
    return sg.Step(
        lambda _: {"taken": name}, name=name, score=sg.probability("intent", name), then=[]
    )


AGENT = sg.Agent("desk", Ticket, [sg.Step(read), taking("refund"), taking("exchange")])


async def test_log_probabilities_become_the_scores_that_the_picker_sees():
    tokens = {" B": 0.6, "B": 0.12, "A": 0.08, "The": 0.2}
    with ScriptedModel(Reply("B", probabilities=tokens)) as model:
        run = await sg.run(AGENT, "A size up, please")
    assert model.requests[0]["logprobs"] and model.requests[0]["max_tokens"] == 1
    assert run.output["taken"] == "exchange" and run.output["intent"]["measured"]
    decision = [e.data for e in await sg.explain(run.run_id) if e.kind == "decision"][1]
    scores = {c["step"]: c["score"]["value"] for c in decision["candidates"]}
    assert scores == pytest.approx({"read": 0, "refund": 0.1, "exchange": 0.9})


async def test_a_liking_for_the_first_letter_is_averaged_out():
    with ScriptedModel(*[Reply("A", probabilities={"A": 0.6, "B": 0.4})] * 2):
        intent = (await sg.run(AGENT, "Hm")).output["intent"]
    assert intent["probabilities"] == pytest.approx({"refund": 0.3, "exchange": 0.4, "other": 0.3})


@pytest.mark.parametrize("first", [["A"], [Reply("logprobs is not supported", status=400), "A"]])
async def test_a_server_without_log_probabilities_gives_a_typed_reply_from_then_on(first):
    typed = {"letter": "A", "certainty": "sure"}
    with ScriptedModel(*first, typed, typed) as model:
        for _ in range(2):
            output = (await sg.run(AGENT, "Money back")).output
            assert output["taken"] == "refund" and not output["intent"]["measured"]
            assert sum(output["intent"]["probabilities"].values()) == pytest.approx(1)
    assert "logprobs" not in model.requests[-1]


async def test_a_scripted_model_inherits_nothing_from_an_earlier_one_on_its_port(monkeypatch):
    server, port = testing._Server, free_port()
    monkeypatch.setattr(testing, "_Server", lambda _, handler: server(("127.0.0.1", port), handler))
    with ScriptedModel("A", {"letter": "A", "certainty": "sure"}):
        assert not (await sg.run(AGENT, "Money back")).output["intent"]["measured"]
    with ScriptedModel(Reply("A", probabilities={"A": 1})):
        assert (await sg.run(AGENT, "Money back")).output["intent"]["measured"]


@pytest.mark.parametrize("options", [["a"], ["a", "a"], "ab", list(map(str, range(21)))])
async def test_options_must_be_few_and_different(options):
    async def choose(state, context):
        await context.model.choose("Which?", options)

    run = await sg.run(sg.Agent("bad", Ticket, [sg.Step(choose)]), "x")
    assert "2 to 20 different options" in run.error
