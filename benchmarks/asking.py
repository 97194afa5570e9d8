"""Asks the analyst one question. As a script, it asks each line of its input, in any release."""

import json
import sys
from datetime import date
from typing import Any

import scoregraph


def ask(sources: list[Any], question: dict[str, Any], settings: Any = None) -> tuple[Any, Any]:
    """An answer that is withheld has no rows. A run that fails is wrong."""
    today = date.fromisoformat(question["today"]) if "today" in question else None
    thread = question.get("conversation") and f"{question['prefix']}-{question['conversation']}"
    asking = scoregraph.ask(
        sources, question["question"], today=today, thread=thread, settings=settings
    )
    run = scoregraph.blocking(asking)
    output = run.output if run.status == "succeeded" else {"rows": [], "sql": None}
    is_marked = bool(output["sql"] and output["uncertain"])
    others = [*output.get("queries", ()), output.get("other_reading")]
    return output["rows"], {
        "sure": bool(output["sql"]) and not is_marked,
        "marked": is_marked,
        "readings": [other["rows"] for other in others if other],
        "failed": run.status != "succeeded",
        "calls": run.usage.model_calls,
        "sql": output["sql"],
        "run": run.run_id,
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(ask(*json.loads(line))), flush=True)
