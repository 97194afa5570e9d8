"""The format of a suite file, and how a recorded run becomes one of its tasks."""

import json
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run

SHIPPED = Path(__file__).with_name("basics")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Call(_Strict):
    """Matches a call to `tool` that has at least these `arguments`."""

    tool: str
    arguments: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        return {"tool": given} if isinstance(given, str) else given


class TaskLimits(_Strict):
    steps: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None


class Task(_Strict):
    id: str = Field(pattern=r"^[\w.-]{1,80}$")
    input: str | dict[str, Any]
    agent: str | None = None
    tools: list[str] | None = None
    folder: str | None = None
    replies: list[str] = []
    status: Literal["succeeded", "failed", "waiting"] = "succeeded"
    contains: list[str] = []
    matches: str | None = None
    output: dict[str, Any] = {}
    required_calls: list[Call] = []
    forbidden_calls: list[Call] = []
    limits: TaskLimits = TaskLimits()
    judge: str | None = None

    @field_validator("contains", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            return re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None


class Suite(_Strict):
    agent: str = "react"
    tools: list[str] = []
    pass_rate: float = Field(default=1, ge=0, le=1)
    task: list[Task] = Field(min_length=1, max_length=10_000)


def read(name: str) -> tuple[Suite, Path]:
    """Return the suite, and the folder that its paths are relative to."""
    path = SHIPPED / "suite.toml" if name == SHIPPED.name else Path(name).absolute()
    try:
        suite = Suite.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"{name} can't be read: {error.strerror}. The shipped suite is `basics`."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML in UTF-8: {error}") from None
    except ValidationError as error:
        raise InputError(f"{name}: {describe(error)}") from None
    ((id, count),) = Counter(task.id for task in suite.task).most_common(1)
    if count > 1:
        raise InputError(f"{name} has {count} tasks with the id {id}.")
    return suite, path.parent


def task_from(run: Run, events: list[Event]) -> str:
    """Return the TOML of a task that expects what this run did."""
    if "agent" not in run.origin or run.status not in ("succeeded", "failed", "waiting"):
        raise InputError(
            "The run must have ended or be waiting, and its agent must be loadable by name."
        )
    output = run.output if isinstance(run.output, dict) else {}
    replies = _replies(events)
    made = [e.data for e in events if e.kind == "tool" and not e.data["error"]]
    # A model words its answer differently each time, so only its figures are expected again.
    figures = re.findall(r"\d+(?:[.,:-]\d+)*", str(output.get("answer") or ""))
    is_worded = "answer" in output or "text" in output
    task = {
        "id": re.sub(r"[^\w.-]", "-", run.run_id)[:80],
        "agent": run.origin["agent"],
        "input": run.input,
        "tools": [name.partition("\n")[0] for name in run.origin.get("tools", [])],
        "folder": run.origin.get("files"),
        "replies": [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies],
        "status": run.status,
        "contains": [] if "rows" in output else list(dict.fromkeys(figures))[:10],
        "output": {"rows": output["rows"]} if "rows" in output else {} if is_worded else output,
        "required_calls": [{"tool": call["tool"], "arguments": call["arguments"]} for call in made],
        "limits": {"steps": 2 * run.usage.steps or 1},
    }
    lines = tomli_w.dumps({"task": [_without_none({k: v for k, v in task.items() if v})]})
    return f"\n{lines}"


def _replies(events: list[Event]) -> list[Any]:
    """What people decided and answered during the run."""
    return [
        e.data["decision"] if e.kind == "approval" else e.data["answer"]
        for e in events
        if e.kind in ("approval", "answer")
    ]


def _without_none(value: Any) -> Any:
    """Drop the Nones, since TOML has no null. In a list, use an empty string instead."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return "" if value is None else value
