"""Prints runs in a terminal. Text from users, data and models is never parsed as markup."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scoregraph.app.agents import SHIPPED
from scoregraph.core.base.terminal import safe
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_SHOWN_ROWS, _CITED_ROWS = 20, 8
_COMMANDS = {
    "question": ["resume {run} --question {id} --answer ..."],
    "signal": ["signal {run} {name} [VALUE]"],
    "timer": ["resume {run}  # once it is due; a worker does that by itself"],
    "approval": ["approve {id}", "reject {id} --reason ..."],
    "unknown_outcome": [
        "approve {id} --outcome happened",
        "approve {id} --outcome again",
        "reject {id}",
    ],
}


def line(text: object = "", style: str | None = None, to: Console = out) -> None:
    to.print(safe(text), style=style, soft_wrap=True)


def compact(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def outcome_of(result: dict[str, Any]) -> str:
    error = result.get("error")
    text = f"{error['kind']}: {error['message']}" if error else compact(result.get("value"))
    return " ".join(f"{text} {result.get('note') or ''}".split())


class Progress:
    """A listener that prints a run's progress on stderr."""

    run_id: str | None = None

    def __call__(self, event: Event) -> None:
        if not self.run_id:
            self.run_id = event.run_id
            line(f"Run {event.run_id}", "dim", err)
        if event.kind == "step" and event.data["status"] == "running":
            line(f"· {event.step}", "dim", err)
        _show_activity(event)


class ChatProgress:
    """A listener for `chat`. It prints each call and, on a terminal, streams the answer."""

    def __init__(self) -> None:
        self._shown = ""
        self.on_text = self._stream if out.is_terminal else None

    def __call__(self, event: Event) -> None:
        if event.kind in ("call", "retry"):
            self._end_line()
        _show_activity(event)

    def finish(self, run: Run) -> None:
        answer = run.output.get("answer") if isinstance(run.output, dict) else None
        streamed = bool(self._shown and answer and answer.startswith(self._shown))
        if streamed and answer:
            self._stream(answer)
        self._end_line()
        show_run(run, answered=streamed, brief=True)

    def _stream(self, text: str) -> None:
        if text.startswith(self._shown):
            out.print(safe(text[len(self._shown) :]), end="", soft_wrap=True)
            self._shown = text

    def _end_line(self) -> None:
        if self._shown:
            line()
        self._shown = ""


def _show_activity(event: Event) -> None:
    data = event.data
    if event.kind == "retry":
        line(f"  {data['error']}", "yellow", err)
    elif event.kind == "call":
        line(f"  → {data['tool']} {compact(data['arguments'])[:200]}", "magenta", err)
    elif event.kind == "tool":
        value = data.get("value") if event.agent == "analyst" else None
        if isinstance(value, dict):
            count = value.get("row_count", 0)
            data = {
                **data,
                "value": "a chart" if "spec" in value else f"{count:,} row{'s' * (count != 1)}",
            }
        line(f"  ← {outcome_of(data)[:200]}", "red" if data["error"] else "dim", err)


def show_run(run: Run, answered: bool = False, brief: bool = False) -> None:
    if run.agent == "analyst" and run.status == "succeeded":
        _show_analysis(run.output)
        correct = f"scoregraph correct {run.run_id}"
        if run.output.get("choices"):
            _show_choices(run)
        elif question := run.output.get("question"):
            show_question(question, out)
            line(f'To choose: {correct} NUMBER, or "{question["phrase"]} means ..."', "dim")
        elif run.output["other_reading"]:
            line(f"To take the other reading: {correct}", "dim")
        elif run.output["uncertain"]:
            line(f'To correct it: {correct} "WORD means ...", or give the SQL', "dim")
    elif run.agent != "analyst" and run.output is not None and run.status != "waiting":
        text = run.output
        if isinstance(text, dict):
            text = text.get("answer", text.get("text") if "drafts" in text else None)
        if not isinstance(text, str):
            if not (run.error and run.agent in SHIPPED):
                line(to_json(run.output, indent=2).decode())
        elif not answered:
            line(text)
        if (
            isinstance(text, str)
            and isinstance(run.output, dict)
            and (sources := run.output.get("sources"))
        ):
            line(f"Sources: {'; '.join(map(compact, sources))}", "dim")
        notes = run.output.get("notes") if text and isinstance(run.output, dict) else None
        for note in notes if isinstance(notes, list) else ():
            line(f"Note: {note}", "yellow")
    for wait in run.waiting:
        show_wait(wait, out)
        for command in _COMMANDS[wait["kind"]]:
            line(
                "  scoregraph "
                + command.format(
                    run=run.run_id, id=wait["id"], name=shlex.quote(wait.get("name", ""))
                )
            )
    show_undone(run)
    if run.error:
        line(f"Error: {run.error}", "red", err)
        if run.agent == "analyst" and run.output and run.output.get("choices"):
            _show_choices(run)
    if run.status == "external":
        line("The decision is stored. It takes effect when your program resumes the run.")
    elif not brief:
        if run.agent == "support":
            line(f"To reply: scoregraph run support TEXT --thread {run.thread}", "dim", err)
        how = f"See why with: scoregraph explain {run.run_id}"
        line(f"Run {run.run_id}: {run.status}. {how}", "dim", err)


def show_wait(wait: dict[str, Any], to: Console) -> None:
    if wait["kind"] == "timer":
        line(f"Sleeping until {_local(wait['until'])}.", "bold", to)
        return
    expiry = f" Expires at {_local(wait['expires_at'])}." if wait.get("expires_at") else ""
    if wait["kind"] == "signal":
        line(f"Waiting for the signal {wait['name']}.{expiry}", "bold", to)
        return
    if wait["kind"] == "question":
        line(f"Waiting for an answer: {compact(wait['question'])}{expiry}", "bold", to)
        return
    what = "Waiting for approval" if wait["kind"] == "approval" else "Unknown outcome"
    # In full, and as JSON, so that no argument can hide or imitate another line.
    line(f"{what}: {wait['tool']} {compact(wait['arguments'])}", "bold", to)
    if wait["message"] or expiry:
        line(f"  {wait['message']}{expiry}", to=to)


def _local(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def show_undone(run: Run) -> None:
    for write in run.undone:
        what = f"{write['tool']} {compact(write['arguments'])}"
        line(f"Undone: {what}" if write["undone"] else f"Not undone: {what}. {write['reason']}")


def show_question(question: dict[str, Any], to: Console) -> None:
    line(question["text"], "bold", to)
    for number, option in enumerate(question["options"], 1):
        line(f"  {number}. {option['meaning']}{_in_brackets(option.get('flags'))}", to=to)
        for sample in option.get("sample", ()):
            line(f"       {sample}", "dim", to)


def _in_brackets(text: str | None) -> str:
    return f" ({text})" if text else ""


def _show_choices(run: Run) -> None:
    to = out if run.status == "succeeded" else err
    show_question({**run.output["choices"], "text": "How should the file be read?"}, to)
    line(f"To choose, and have it remembered: scoregraph correct {run.run_id} NUMBER", "dim", to)


def show_inspection(found: dict[str, Any]) -> None:
    from scoregraph.tools.data.profile import flags

    for table in found["tables"]:
        count = f"{table['rows']:,} row{'s' * (table['rows'] != 1)}"
        line(f"Table {table['name']}: {count}, each {table['row_is']}", "bold")
        show_table(
            ["Column", "Kind", "Used as", "Empty" + " in sample" * table["sampled"], "Examples"],
            [
                [
                    *(c["label"], c["kind"] + _in_brackets(c["unit"]), c["role"], c["empty"]),
                    ", ".join(map(str, c["examples"])),
                ]
                for c in table["columns"]
            ],
        )
        if table["left_out"]:
            line("Left out (--keep-rows ROW puts one back):")
            rows = [[row["row"], row["text"], row["reason"]] for row in table["left_out"]]
            show_table(["Row", "Holds", "Why"], rows)
        for note in table["notes"]:
            if not (table["left_out"] and "was left out" in note and "sums up" not in note):
                line(f"Note: {note}", "yellow")
        for doubt in table["doubts"]:
            show_question({**doubt, "text": f"Unsure: {doubt['text']}"}, out)
    for link in found["links"]:
        own, theirs = ", ".join(link["columns"]), ", ".join(link["parent_columns"])
        line(f"Link: {link['table']} ({own}) refers to {link['parent']} ({theirs})")
    for message in found["missing"]:
        line(f"Note: {message}", "yellow")
    if found["remembered"]:
        line(f"As chosen earlier, this was read with {flags(found['remembered'])}.", "dim")


def _show_analysis(output: dict[str, Any]) -> None:
    queries = {query["number"]: query for query in output.get("queries", ())}
    answer, method, cited = output["answer"], output.get("method"), set[int]()
    for figure in reversed(output.get("figures", ())) if len(queries) > 1 else ():
        if answer.startswith(figure["text"], figure["start"]):
            end, marks = (
                figure["start"] + len(figure["text"]),
                ",".join(map(str, figure["queries"])),
            )
            answer, cited = f"{answer[:end]} [{marks}]{answer[end:]}", cited | {*figure["queries"]}
    line()
    line(answer.removesuffix(f"\n{method}"), "bold yellow" if output["uncertain"] else "bold")
    if method:
        line(method)
    for number in sorted(cited - {output.get("query")}):
        _show_query(queries[number], f"[{number}] ", _CITED_ROWS)
    if output["sql"]:
        own = queries.get(output.get("query"), {})
        _show_query(
            {**own, **output, "method": own.get("method")},
            f"[{output.get('query')}] " * bool(cited),
            _SHOWN_ROWS,
        )
    for note in output["notes"]:
        line(f"Note: {note}", "yellow")
    if output["chart"]:
        line(f"Chart: {output['chart']}")


def _show_query(query: dict[str, Any], mark: str, most: int) -> None:
    line()
    line(mark + (f"{query['method']}, on: " if query["method"] else "") + query["sql"], "cyan")
    if rows := query["rows"]:
        is_forecast = query.get("tool") == "forecast"  # its last rows are the ones that matter
        show_table(
            query["columns"], rows[-most:] if is_forecast else rows[:most], query.get("units") or ()
        )
    if len(rows) > most:
        how = "--out FILE or --json" if most == _SHOWN_ROWS else "--json"
        line(f"{most} of {len(rows):,} rows. {how} gives the rest.", "dim")
    if facts := query.get("facts"):
        line(
            "; ".join(
                f"{name.replace('_', ' ')}: {_cell(value, '')}" for name, value in facts.items()
            )
        )


def _cell(cell: Any, unit: str | None) -> str:
    if isinstance(cell, bool) or cell is None:
        return {True: "yes", False: "no", None: ""}[cell]
    if isinstance(cell, int | float) and unit == "fraction":
        return f"{cell:.1%}"
    if isinstance(cell, float) and unit is not None:
        return f"{cell:.2f}" if abs(cell) >= 1 else f"{cell:.4g}"
    return safe(cell)[:300]


def show_table(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], units: Sequence[str] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for index, name in enumerate(columns):
        numeric = all(isinstance(row[index], int | float | None) for row in rows)
        table.add_column(Text(safe(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *(Text(_cell(cell, units[n] if units else None)) for n, cell in enumerate(row))
        )
    out.print(table)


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
        for wait in run.waiting:
            what = wait.get("name") or f"{wait['id']} {wait.get('tool', '')}"
            line(f"  waits for {wait['kind']} {what}", "dim")
