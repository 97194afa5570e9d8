"""A model that takes 2 seconds a call and makes 5 calls a run, and tools that record each write."""

import os
from pathlib import Path
from typing import Any

from scoregraph import tool
from scoregraph.testing import Reply


def writes() -> list[str]:
    record = Path(os.environ["LOAD_RECORD"])
    return record.read_text().splitlines() if record.exists() else []


def was_sent(parcel: str) -> str | None:
    return "Sent." if parcel in writes() else None


@tool(risk="read")
def locate(parcel: str) -> str:
    """Find a parcel."""
    return f"{parcel} is on the shelf."


@tool(risk="write", reconcile=was_sent)
def send(parcel: str) -> str:
    """Send a parcel."""
    with Path(os.environ["LOAD_RECORD"]).open("a") as record:
        record.write(f"{parcel}\n")
    return "Sent."


def model(request: dict[str, Any]) -> Reply:
    task = next(message["content"] for message in request["messages"] if message["role"] == "user")
    done = sum(message["role"] == "tool" for message in request["messages"])
    call = (("locate", "send")[done % 2], {"parcel": f"{task}-{done // 2}"})
    return Reply("Both are sent.", delay=2) if done == 4 else Reply(calls=[call], delay=2)
