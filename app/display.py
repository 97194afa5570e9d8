"""How runs look in a terminal. Text from users, data and models is never read as markup."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scoregraph.core.audit import Event
from scoregraph.core.runs import Run

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_SHOWN_ROWS = 20
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: object) -> str:
    """Without the characters that would let text steer the terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def line(text: object = "", style: str | None = None, to: Console = out) -> None:
    to.print(safe(text), style=style, soft_wrap=True)


def compact(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


class Progress:
    """Says on stderr what a run is doing."""

    run_id: str | None = None

    def __call__(self, event: Event) -> None:
        if not self.run_id:
            self.run_id = event.run_id
            line(f"Run {event.run_id}", "dim", err)
        if event.kind == "step" and event.data["status"] == "running":
            line(f"· {event.step}", "dim", err)
        elif event.kind == "retry":
            line(f"  {event.data['error']}", "yellow", err)


def show_run(run: Run) -> None:
    if run.agent == "analyst" and run.status == "succeeded":
        _show_analysis(run.output)
    elif run.agent != "analyst" and run.output is not None and run.status != "waiting":
        text = run.output.get("answer") if isinstance(run.output, dict) else run.output
        line(text if isinstance(text, str) else to_json(run.output, indent=2).decode())
    for wait in run.waiting:
        line(f"Waiting for an answer: {compact(wait['question'])}")
        line(f"  scoregraph resume {run.run_id} --answer ...")
    if run.error:
        line(f"Error: {run.error}", "red", err)
    line(
        f"Run {run.run_id}: {run.status}. See why with: scoregraph explain {run.run_id}", "dim", err
    )


def _show_analysis(output: dict[str, Any]) -> None:
    line()
    answer, _, method = output["answer"].partition("\n")
    line(answer, "bold yellow" if output["uncertain"] else "bold")
    if method:
        line(method)
    if output["sql"]:
        line()
        line(output["sql"], "cyan")
    if rows := output["rows"]:
        show_table(output["columns"], rows[:_SHOWN_ROWS])
        if len(rows) > _SHOWN_ROWS:
            line(
                f"{_SHOWN_ROWS} of {len(rows):,} rows. --out FILE or --json gives the rest.", "dim"
            )
    for note in output["notes"]:
        line(f"Note: {note}", "yellow")
    if output["chart"]:
        line(f"Chart: {output['chart']}")


def show_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, name in enumerate(columns):
        numeric = all(isinstance(row[index], int | float | None) for row in rows)
        table.add_column(Text(safe(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else safe(cell)[:300]) for cell in row))
    out.print(table)


def show_explanation(run: Run, events: list[Event], prompts: bool) -> None:
    usage = run.usage
    line(f"Run {run.run_id} of {run.agent}: {run.status}", "bold")
    line(f"Input: {compact(run.input)}")
    for event in events:
        indent = "" if event.agent == run.agent else "    "
        for text, style in _explained(event, prompts):
            line(indent + text, style)
    line()
    if run.error:
        line(f"Error: {run.error}", "red")
    line(f"{usage.steps} steps, {usage.seconds:.1f} s, {usage.tokens} tokens, cost {usage.cost:g}")


def _explained(event: Event, prompts: bool) -> Iterator[tuple[str, str | None]]:
    data = event.data
    match event.kind:
        case "decision":
            where = f"After {data['after']}" if data["after"] else "At the start"
            yield f"\n{where}: {data['chosen'] or 'the end'} (picker: {data['picker']})", "bold"
            width = max((len(c["step"]) for c in data["candidates"]), default=0)
            for candidate in data["candidates"]:
                chosen, score = candidate["step"] == data["chosen"], candidate["score"]
                barred = " [barred: it has failed]" if candidate["barred"] else ""
                row = f"{candidate['step']:<{width}}  {score['value']:.2f}  {_parts(score)}{barred}"
                yield f"  {'→' if chosen else ' '} {row}", "green" if chosen else "dim"
        case "step" if data["status"] == "running":
            yield f"  {event.step} started at {event.at.astimezone():%H:%M:%S}", "dim"
        case "step":
            changed = f", set {', '.join(data['changed'])}" if data["changed"] else ""
            error = f": {data['error']}" if data["error"] else ""
            yield (
                f"  {event.step}: {data['status']} in {data['seconds']:.2f} s{changed}{error}",
                None,
            )
        case "model":
            spent = data.get("error") or f"{data['input_tokens']} + {data['output_tokens']} tokens"
            yield f"  model {data['model']}, {data['seconds']:.1f} s: {spent}", None
            for message in data["prompt"] if prompts else ():
                yield f"    {message['role']}: {message.get('content')}", "dim"
            if reply := data.get("reply"):
                text = " ".join(compact(reply["content"] or reply.get("tool_calls")).split())
                yield f"    reply: {text if prompts else text[:300]}", "cyan"
        case _:
            facts = "; ".join(
                f"{k} {compact(v)}" if len(data) > 1 else compact(v)
                for k, v in data.items()
                if v is not None
            )
            yield f"  {event.kind}: {facts if prompts else facts[:400]}", "yellow"


def _parts(score: dict[str, Any]) -> str:
    if not score["parts"]:
        return str(score["name"])
    parts = [
        _parts(part) if part["name"].startswith("fixed(") else f"{_parts(part)}={part['value']:.2g}"
        for part in score["parts"]
    ]
    return f"{score['name']}[{', '.join(parts)}]"


def show_runs(runs: list[Run]) -> None:
    if not runs:
        line("No runs.")
        return
    width = max(len(run.run_id) for run in runs)
    for run in runs:
        alive = run.lease_until and run.lease_until > datetime.now(UTC)
        status = "interrupted" if run.status == "running" and not alive else run.status
        text = " ".join(compact(next(iter(run.input.values()), "")).split())[:50]
        started = f"{run.created_at.astimezone():%Y-%m-%d %H:%M}"
        line(f"{run.run_id:<{width}}  {started}  {run.agent:<10}  {status:<11}  {text}")
