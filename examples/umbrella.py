"""A conditional write, which needs the date and then the weather.

scoregraph run react --tools examples/umbrella.py \
    "Will it rain in Shanghai next Monday? If so, remind me to take an umbrella"
"""

from datetime import date
from pathlib import Path

from scoregraph import tool

REMINDERS = Path("reminders.txt")


def is_saved(idempotency_key: str) -> str | None:
    saved = REMINDERS.exists() and idempotency_key in REMINDERS.read_text("utf-8")
    return "The reminder is saved." if saved else None


@tool(risk="write", reconcile=is_saved)
def remind(text: str, day: date, idempotency_key: str) -> str:
    """Set a reminder for a day."""
    with REMINDERS.open("a", encoding="utf-8") as file:
        print(day, " ".join(text.split()), f"[{idempotency_key}]", file=file)
    return "The reminder is saved."
