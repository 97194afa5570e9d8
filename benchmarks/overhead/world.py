"""A tool, and a model that calls it five times, one turn each."""

from typing import Any

from scoregraph.testing import Reply

TASK, ANSWER, CALLS = "Look up items 1 to 5.", "All five are in stock.", 5


def look_up(item: int) -> str:
    """Look an item up."""
    return f"Item {item} is in stock."


def model(request: dict[str, Any]) -> Reply:
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if request["messages"][-1]["content"] == "Hello":
        return Reply("Hello.")
    if len(results) < CALLS:
        return Reply(calls=[("look_up", {"item": len(results) + 1})])
    return Reply(ANSWER if results == [look_up(n + 1) for n in range(CALLS)] else str(results))
