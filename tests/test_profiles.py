"""What a model is taken to be able to do, and what stands in for a user's own."""

import pytest
from langchain_openai import ChatOpenAI

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import free_port, web_server


class Job(sg.State):
    text: str
    profile: dict = {}


async def look(job, context):
    return {"profile": vars(await context.model.profile())}


async def say(job, context):
    return {"text": await context.model.text(job.text)}


def ollama(parameters, *able):
    shown = {"model_info": {"general.parameter_count": parameters}, "capabilities": able}
    listed = {"data": [{"id": "any", "owned_by": "library"}]}
    return {"/api/show": shown, "/v1/models": listed}


def lists(**entry):
    return {"/v1/models": {"data": [{"id": "any", **entry}]}}


@pytest.mark.parametrize(
    ("name", "server", "options", "expected"),
    [
        ("llama3.2", ollama(3.2e9, "completion", "tools"), {}, (True, True, 4096)),
        ("phi3:mini", ollama(3.8e9, "completion"), {}, (True, False, 4096)),
        ("tuned-on-3b-rows:latest", ollama(70e9, "tools"), {}, (False, True, 32768)),
        ("ours", lists(meta={"n_params": 1.5e9}), {}, (True, True, 4096)),
        ("ours", lists(max_model_len=8192), {}, (False, True, 8192)),
        ("ours", lists(meta={"n_params": 1.5e9}), {"small": False}, (False, True, 32768)),
        ("ours", lists(meta={"n_params": "many"}), {}, (False, True, 32768)),
        ("gemma-3n-e4b", {}, {}, (True, True, 4096)),
        ("qwen3-30b-a3b", {}, {}, (False, True, 32768)),
        ("sonnet-1m", {}, {}, (False, True, 32768)),
    ],
)
async def test_settings_come_before_the_servers_word_and_that_before_the_name(
    name, server, options, expected
):
    with web_server(lambda path, *_: (200, server.get(path))) as (url, received):
        settings = sg.Settings(model=name, models={name: {"base_url": f"{url}/v1", **options}})
        run = await sg.run(sg.Agent("look", Job, [sg.Step(look)]), "x", settings=settings)
    found = run.output["profile"]
    assert (found["needs_guidance"], found["tool_calls"], found["context_tokens"]) == expected
    assert not any("chat" in path for path, *_ in received)


@pytest.mark.parametrize(("status", "falls_back"), [(None, True), (503, True), (401, False)])
async def test_a_users_own_model_has_the_fallbacks(status, falls_back):
    script = [Reply("No.", status=status)] * bool(status) + ["From the spare."] * falls_back
    with ScriptedModel(*script) as server:
        url = server.url if status else f"http://127.0.0.1:{free_port()}/v1"
        own = ChatOpenAI(model="own", base_url=url, max_retries=0)
        settings = sg.Settings(fallback_models=["spare"])
        run = await sg.run(sg.Agent("say", Job, [sg.Step(say)]), "Hi", model=own, settings=settings)
    if falls_back:
        assert (run.output["text"], server.requests[-1]["model"]) == ("From the spare.", "spare")
    else:
        assert "Model own failed" in run.error
