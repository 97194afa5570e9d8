"""A plain question on a large DataFrame, beside DuckDB on the same frame: time, memory and copies.

The rules alone read the question. Each side has a process of its own, which first builds the frame.
"""

import functools
import multiprocessing
import shutil
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import psutil

import scoregraph
from benchmarks.table import print_table
from scoregraph.testing import Reply, ScriptedModel

QUESTION = "Total revenue by region"
QUERY = "SELECT region, SUM(revenue) FROM frame GROUP BY region"
ROUNDS = 3
_MB = 2**20


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    """`limit` is the frame's rows."""
    found = {}
    for library in ("pandas", "polars"):
        sides = []
        for side in (_ours, _bare):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                sides.append(pool.submit(side, library, limit or 10_000_000).result())
        ours, bare = sides
        if not np.allclose(ours.pop("totals"), bare["totals"]):
            raise AssertionError("The totals differ.")
        found[library] = {**ours, "baseline": bare["seconds"], "baseline_mb": bare["extra_mb"]}
    titles = {
        "frame_mb": "The frame, in MB",
        "seconds": "The first question, in seconds",
        "again": "A follow-up",
        "baseline": "DuckDB on the frame",
        "extra_mb": "Peak memory beyond the frame, in MB",
        "baseline_mb": "The same for DuckDB",
        "copies": "Copies on disk after both questions",
        "copy_mb": "Their size, in MB",
    }
    print_table(
        ["", *found],
        [[title, *(f"{f[key]:.3g}" for f in found.values())] for key, title in titles.items()],
    )
    main = found["pandas"]
    return {"ours": main["seconds"], "baseline": main["baseline"], "unit": "seconds", **found}


def _frame(library: str, rows: int, seed: int) -> Any:
    import polars

    chance = np.random.default_rng(seed)
    regions = polars.Series(["North", "South", "East", "West"])
    products = polars.Series([f"Product {n}" for n in range(50)])
    frame = polars.DataFrame(
        {
            "order_id": np.arange(rows),
            "date": np.datetime64("2024-01-01") + chance.integers(0, 700, rows),
            "region": regions.gather(chance.integers(0, 4, rows)),
            "product": products.gather(chance.integers(0, 50, rows)),
            "units": chance.integers(1, 10, rows),
            "revenue": chance.integers(0, 100_000, rows) / 100,
        }
    )
    return frame.to_pandas() if library == "pandas" else frame


def _measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The work's result, its time, and the most memory that it added. Memory is read every 5 ms."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    began = time.perf_counter()
    try:
        return work(), time.perf_counter() - began, (max(sizes) - sizes[0]) / _MB
    finally:
        done.set()


def _rounds(library: str, rows: int, answer: Callable[[Any], Any]) -> tuple[Any, dict[str, Any]]:
    """Each round has a new frame, so that nothing is reused. Returns the last, with the figures."""
    answer(_frame(library, 1000, 0))  # the imports, which neither side is charged for
    results = []
    for seed in range(ROUNDS):
        frame = _frame(library, rows, seed)
        results.append(_measured(functools.partial(answer, frame)))
    return frame, {
        "totals": [total for _, total in sorted(results[-1][0])],
        "seconds": statistics.median(seconds for _, seconds, _ in results),
        "extra_mb": max(memory for _, _, memory in results),
    }


def _bare(library: str, rows: int) -> dict[str, Any]:
    def answer(frame: Any) -> Any:
        with duckdb.connect() as connection:
            return connection.register("frame", frame).execute(QUERY).fetchall()

    return _rounds(library, rows, answer)[1]


def _ours(library: str, rows: int) -> dict[str, Any]:
    with ScriptedModel(otherwise=Reply("No model.", status=400)):
        settings = scoregraph.Settings(models={"scripted": {"small": True}})
        used: list[str] = []

        def answer(frame: Any, question: str = QUESTION) -> Any:
            run = scoregraph.blocking(scoregraph.ask(frame, question, settings=settings))
            used.extend(run.input["sources"])
            return run.output["rows"]

        frame, figures = _rounds(library, rows, answer)
        _, figures["again"], _ = _measured(lambda: answer(frame, "Total units by product"))
    copies = set(map(Path, used[-2:]))
    figures |= {"copies": len(copies), "copy_mb": sum(p.stat().st_size for p in copies) / _MB}
    size = frame.memory_usage(deep=True).sum() if library == "pandas" else frame.estimated_size()
    for path in set(map(Path, used)):
        shutil.rmtree(path.parent)
    return {**figures, "frame_mb": size / _MB}
