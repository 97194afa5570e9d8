"""Asks for charts, and writes them to the folder `--data`, where each has to be looked at."""

import asyncio
from pathlib import Path
from typing import Any

import scoregraph as sg
from benchmarks.investigation import chart_tasks, generating, identifiers_in, sent_by
from benchmarks.table import print_table


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    if data is None:
        raise sg.InputError("This benchmark needs --data DIR, a folder to write the charts to.")
    data.mkdir(parents=True, exist_ok=True)
    asked, planted = chart_tasks.chart_requests(data)[:limit], generating.planted(data)

    async def draw(task: generating.Task) -> tuple[list[str], int]:
        path = data / f"{task.id}.png"
        done = await sg.ask(task.files, task.question, today=generating.today, chart=path)
        said = " ".join([done.output["answer"], *done.output["notes"]]).replace("\n", " ")
        row = [task.question, task.truth, path.name if done.output["chart"] else f"None: {said}"]
        return row, identifiers_in(await sent_by(done), planted)

    async def draw_all() -> list[tuple[list[str], int]]:
        return await asyncio.gather(*map(draw, asked))

    rows, sent = zip(*sg.blocking(draw_all()), strict=True)
    print_table(["Request", "It must show", "Chart"], rows)
    drawn = sum(row[-1].endswith(".png") for row in rows)
    return {
        "requests": len(rows),
        "ours": drawn / len(rows),
        "baseline": None,
        "identifiers": sum(sent),
    }
