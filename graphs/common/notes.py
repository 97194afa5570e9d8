"""What a user is told about calls, whatever the model's answer claims."""

import json
from collections.abc import Iterable

from scoregraph import ToolResult


def skipped_notes(results: Iterable[ToolResult]) -> list[str]:
    """A note on each call that was not made because it repeats an earlier write."""
    return [
        f"Not repeated: {result.tool} {json.dumps(result.arguments, ensure_ascii=False)[:200]} "
        "was called before."
        for result in results
        if result.was_skipped
    ]


def is_final(result: ToolResult) -> bool:
    """Whether a person or a policy said no, or the write may have happened all the same."""
    final = ("rejected", "expired", "forbidden", "quota", "unknown_outcome", "waiting")
    return result.error is not None and result.error.kind in final
