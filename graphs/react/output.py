"""The ReAct agent's output."""

import json
from typing import Any

from scoregraph import ToolResult
from scoregraph.graphs.common import memories
from scoregraph.graphs.common.notes import is_final, skipped_notes
from scoregraph.graphs.react.state import ReactState
from scoregraph.text import shorten


def output(state: ReactState) -> dict[str, Any]:
    failure = state.trail.failure
    answer = state.answer
    if answer is None and failure:
        so_far = f"\nWhat it has so far:\n{list_results(state.results)}" if state.results else ""
        answer = f"Stopped. {failure.message}{so_far}"
    # A model may claim to have done what was refused, or to know what it never found out.
    last = {result.tool: result for result in state.results}
    undone = [
        f"{'Unknown' if result.error.kind == 'unknown_outcome' else 'Not done'}: "
        f"{_call_text(result)}. {result.error.message}"
        for result in state.results
        if result.error and (is_final(result) or last[result.tool] is result)
    ]
    undone += skipped_notes(state.results)
    return {
        "answer": answer,
        "calls": [result.model_dump(exclude_none=True) for result in state.results],
        "iterations": state.iterations,
        "sources": memories.sources(state.recalled, state.task, state.answer),
        "notes": list(dict.fromkeys([*state.notes, *undone * bool(state.answer)])),
    }


def list_results(results: list[ToolResult]) -> str:
    lines = (
        f"- {_call_text(r)}: {r.error.message if r.error else shorten(_no_note(r).text, 500)}"
        for r in results
    )
    return "\n".join(dict.fromkeys(lines))


def _call_text(result: ToolResult) -> str:
    return f"{result.tool} {json.dumps(shorten(result.arguments, 200), ensure_ascii=False)}"


def _no_note(result: ToolResult) -> ToolResult:
    return result.model_copy(update={"note": None})
