"""Requests of several runs that share a request for embeddings."""

import asyncio
import json
import time

import pytest

import scoregraph as sg
from scoregraph.core.base import batching
from scoregraph.core.models.embeddings import Embedder
from tests.helpers import web_server


@pytest.fixture(autouse=True)
def long_window(monkeypatch):
    """Only a full batch is sent, and a lone request that waited would time out."""
    monkeypatch.setattr(batching, "WINDOW_SECONDS", 3600)


@pytest.mark.parametrize("last", ["dddd", "bad"])
async def test_embeddings_share_a_request_and_a_bad_text_fails_alone(last):
    def answer(path, query, body):
        texts = json.loads(body)["input"]
        while texts == ["first"] and len(received) < 2:
            time.sleep(0.01)
        rows = [{"index": n, "embedding": [len(text), 1]} for n, text in enumerate(texts)]
        return (400, {"error": "No"}) if "bad" in texts else (200, {"data": rows})

    with web_server(answer) as (url, received):
        embedder = Embedder(sg.Settings(embedding_model="far", models={"far": {"base_url": url}}))
        first = asyncio.create_task(embedder.embed(["first"]))
        while not received:
            await asyncio.sleep(0.01)
        groups = [["a"], ["bb", "ccccc"], ["ccc"], [last]]
        *good, other = await asyncio.gather(*map(embedder.embed, groups), return_exceptions=True)
        await first
    assert [[round(x / y) for x, y in vectors] for vectors in good] == [[1], [2, 5], [3]]
    assert isinstance(other, sg.ModelError) if last == "bad" else len(received) == 2
