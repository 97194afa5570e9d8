"""Measures how often the right tool is among the three that a model would be shown."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import questions, records
from benchmarks.table import print_table
from scoregraph import Settings, blocking, tool
from scoregraph.core.memory.matching import match
from scoregraph.core.models.embeddings import Embedder
from scoregraph.graphs.common.tool_selection import described

CUTOFFS = (1, 3, 5, 10)


async def _ranks(data: Path, asked: list[dict[str, Any]]) -> dict[str, list[int]]:
    listed, settings = records(data / "tools.jsonl"), Settings()
    names = [row["name"] for row in listed]
    # A name in the set may hold characters that a tool's can't.
    safe = {name: "".join(s if s.isalnum() else "_" for s in name)[:64] for name in names}
    tools = [tool(lambda: 0, name=safe[r["name"]], description=r["description"]) for r in listed]
    embedder = Embedder(settings)
    vectors = await embedder.embed([f"{row['name']}: {row['description']}" for row in listed])
    ranks: dict[str, list[int]] = {"Plain cosine": [], "Ours": []}
    for question in asked:
        (query,) = await embedder.embed([question["query"]])
        plain = np.argsort(-vectors @ query).tolist()
        ranks["Plain cosine"].append(plain.index(names.index(question["tool"])) + 1)
        scores = await match(question["query"], list(map(described, tools)), settings)
        ours = np.argsort(-np.array(scores), kind="stable").tolist()
        ranks["Ours"].append(ours.index(names.index(question["tool"])) + 1)
    return ranks


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    asked = questions(data, limit)
    assert data
    ranks = {way: np.array(found) for way, found in blocking(_ranks(data, asked)).items()}
    print_table(
        ["Ranking", *(f"Recall at {cutoff}" for cutoff in CUTOFFS), "Mean reciprocal rank"],
        [
            [
                way,
                *(f"{(found <= cutoff).mean():.3f}" for cutoff in CUTOFFS),
                f"{(1 / found).mean():.3f}",
            ]
            for way, found in ranks.items()
        ],
    )
    ours, baseline = ((ranks[way] <= 3).mean() for way in ("Ours", "Plain cosine"))
    return {"ours": ours, "baseline": baseline, "questions": len(asked)}
