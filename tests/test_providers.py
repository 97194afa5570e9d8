"""The shipped agents, against an imitation of each provider."""

import asyncio
import threading
import uuid

import pytest
from pydantic import BaseModel

import scoregraph as sg
from scoregraph.core.models.embeddings import Embedder
from tests import providers
from tests.helpers import SALES, cli_json, everything_stored, write
from tests.providers import ANSWER, KEY, PROVIDERS, Refused, imitating, settings_for
from tests.test_models import talk


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("IMITATION_KEY", KEY)


class Shop:
    """A tool, and a listener that turns streaming on."""

    def __init__(self):
        self.asked, self.shown = [], []
        self.on_text = self.shown.append

        @sg.tool(risk="read")
        def stock(item: str) -> str:
            """Count an item's units in stock."""
            self.asked.append(item)
            return f"{item} x3"

        self.tools = [stock]

    def __call__(self, event):
        pass

    async def react(self, settings, streams=False):
        self.asked.clear()
        listener = self if streams else None
        run = await sg.run(
            "react",
            "Stock of mugs and jugs?",
            tools=self.tools,
            settings=settings,
            on_event=listener,
        )
        assert (run.error, run.output["answer"], sorted(self.asked)) == (
            None,
            ANSWER,
            ["jug", "mug"],
        )


@pytest.mark.parametrize("kind", PROVIDERS)
async def test_react_the_analyst_the_thinker_and_embeddings_work_at_first_contact(kind):
    shop = Shop()
    for streams in (False, True):
        with imitating(kind()) as table:
            await shop.react(settings_for(table), streams)
    assert any(text.startswith("There are") for text in shop.shown)
    assert kind is providers.Vllm or not any("think" in text for text in shop.shown)

    with imitating(kind()) as table:
        run = await sg.ask(SALES, "How much did we shift?", settings=settings_for(table))
    assert (run.error, run.output["sql"]) == (None, "SELECT SUM(units) FROM sales")

    with imitating(kind()) as table:
        shop.asked.clear()
        agent, tenant = sg.thinker(shop.tools), uuid.uuid4().hex
        run = await sg.run(agent, "Count the mugs", tenant=tenant, settings=settings_for(table))
        assert (run.error, run.output["answer"], shop.asked) == (None, ANSWER, ["mug"])

        embedder = Embedder(sg.Settings(embedding_model="far", models={"far": table}))
        vectors = await embedder.embed(["x" * length for length in range(70)])
        assert list(vectors[:, 1] / vectors[:, 0]) == pytest.approx(range(70))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (providers.DeepSeek, providers.Mistral),
        (providers.DeepSeek, providers.Groq),
        (providers.Gemini, providers.Groq),
        (providers.Provider, providers.DeepSeek),
        (providers.Provider, providers.Gemini),
    ],
)
async def test_a_fallback_continues_another_providers_conversation(first, second):
    class OutOfCredit(first):
        def check(self, body):
            if providers.turns(body):
                raise Refused("Insufficient Balance", 402)

    with imitating(OutOfCredit()) as one, imitating(spare := second()) as other:
        await Shop().react(settings_for(one, other))
    assert "temperature" in spare.requests[-1]


@pytest.mark.parametrize("streams", [False, True])
async def test_an_empty_reasoning_field_is_sent_back_without_being_asked_for(streams):
    with imitating(provider := providers.DeepSeek()) as table:
        await Shop().react(settings_for(table), streams)
    assert len(provider.requests) == 2


@pytest.mark.parametrize("kind", [providers.OpenAI, providers.DeepSeek])
async def test_first_requests_that_are_refused_together_are_all_sent_again(kind):
    together = threading.Barrier(6)

    class Crowded(kind):
        def check(self, body):
            if len(self.requests) <= 6:
                together.wait(30)
            super().check(body)

    with imitating(Crowded()) as table:
        settings = settings_for(table)

        def use(context):
            return context.model.chat(
                [{"role": "user", "content": "Hi"}], schema={"type": "object"}
            )

        async def text(context):
            return (await use(context)).text

        runs = await asyncio.gather(*(talk(text, **dict(settings)) for _ in range(6)))
    assert [run.error for run in runs] == [None] * 6


async def test_a_model_that_reasons_gets_room_and_its_hidden_tokens_are_counted():
    async def brief_twice(context):
        return [await context.model.text("Hi", max_tokens=50) for _ in range(2)]

    with imitating(provider := providers.Gemini()) as table:
        run = await talk(brief_twice, **dict(settings_for(table)))
        assert (run.output["said"], run.usage.output_tokens) == ([ANSWER] * 2, 55 + 2 * 4505)
        assert [request["max_tokens"] for request in provider.requests] == [50, 16_434, 16_434]
        run = await talk(brief_twice, **dict(settings_for({**table, "reasoning_tokens": 0})))
    assert "cut off" in run.error and "reasoning_tokens" in run.error


async def test_a_server_that_ignores_schemas_is_corrected_only_once():
    class Query(BaseModel):
        sql: str

    async def write_two(context):
        await context.model.typed("Write a query.", Query)
        return (await context.model.typed("Write another.", Query)).sql

    with imitating(provider := providers.Anthropic()) as table:
        assert (await talk(write_two, **dict(settings_for(table)))).error is None
    assert len(provider.requests) == 3


@pytest.mark.parametrize("model", ["llama3.1:8b", "untagged"])
@pytest.mark.parametrize("options", [{}, {"context_tokens": 32_768}])
async def test_a_prompt_that_ollama_would_cut_is_never_answered(model, options):
    def long(context):
        return context.model.text("word " * 5000)

    provider = providers.Ollama()
    provider.model = model
    with imitating(provider) as table:
        error = (await talk(long, **dict(settings_for(table | options)))).error
        assert "room for 4096" in error and "OLLAMA_CONTEXT_LENGTH" in error
        assert len(provider.requests) == (model == "untagged")  # only its reply gives that away
        provider.window = 16_384
        assert (await talk(long, **dict(settings_for(table | options)))).output["said"] == ANSWER


async def test_headers_and_a_query_are_sent_and_never_stored(monkeypatch, database_url):
    secrets = ["gateway-value-0123", "written-value-0123", "query-value-012345", "short"]
    monkeypatch.setenv("GATEWAY", secrets[0])
    seen = []

    def deny(path, query, headers, body):
        seen.append([headers["X-Gate"], headers["X-Team"], query["key"], headers["X-Pin"]])
        return 403, {"error": {"message": f"Not in your region: {seen[-1]}, {KEY[:10]}***"}}

    with providers.serving(deny) as url:
        table = {
            "base_url": f"{url}/v1/?key={secrets[2]}",
            "api_key_env": "IMITATION_KEY",
            "headers": {"X-Team": secrets[1], "X-Pin": secrets[3]},
            "headers_env": {"X-Gate": "GATEWAY"},
        }
        settings = settings_for(table)
        run = await talk(lambda context: context.model.text("Hi"), **dict(settings))
    assert seen == [secrets] and "Not in your region" in run.error
    assert "short" not in run.error and secrets[1] not in repr(settings)
    stored = everything_stored(database_url)
    assert not any(secret in stored for secret in (*secrets[:3], KEY[:10]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"headers_env": {"api-key": "UNSET"}}, "UNSET, which is not set"),
        ({"headers": {"api-key": "two\nlines"}}, "invalid characters"),
    ],
)
async def test_a_header_that_cannot_be_sent_is_named(options, words):
    settings = settings_for({"base_url": "http://127.0.0.1:9/v1", **options})
    assert words in (await talk(lambda c: c.model.text("Hi"), **dict(settings))).error


def test_doctor_passes_a_model_that_reasons_and_tries_a_batch_of_embeddings():
    class OneVector(providers.Gemini):
        def embed(self, texts):
            return super().embed(texts[:1])

    with imitating(OneVector()) as table:
        lines = "\n".join(f'{name} = "{value}"' for name, value in table.items())
        write(
            "scoregraph.toml",
            f'embedding_model = "far"\n[models.far]\n{lines}\n[models.none-configured]\n{lines}',
        )
        (failed,) = [check for check in cli_json("doctor", code=1)["checks"] if not check["ok"]]
    assert (failed["check"], "a vector for each text" in failed["detail"]) == ("embeddings", True)
