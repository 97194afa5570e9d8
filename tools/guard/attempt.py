"""One attempt at a call, and the backoff before the next."""

import asyncio
import re
import uuid
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt
from pydantic_core import to_jsonable_python

from scoregraph.core.base.backoff import wait_before_retry
from scoregraph.core.base.errors import LimitReached, LostRun, SetupError
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.branches import run_branches
from scoregraph.core.runtime.execution import Execution
from scoregraph.tools.agent_tool import AgentCall
from scoregraph.tools.contract import call_with
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.results import Diagnosis, ToolError, diagnose
from scoregraph.tools.shorten import length

_MAX_RESULT_CHARACTERS = 20_000_000
_TOO_LONG = f"Its result has over {_MAX_RESULT_CHARACTERS:,} characters, and is not kept."
_NEEDS_GRAPH = "outside of a runnable context|^'__pregel_"


async def perform(caller: Caller, call: Call, key: str) -> Any:
    """Call the tool, and return its result as plain JSON, or a Diagnosis if it raised."""
    try:
        if isinstance(call.tool.function, AgentCall):
            return await _in_own_task(caller, call, key)
        try:
            return await _outside_graph(caller, call, key)
        except (RuntimeError, KeyError) as error:  # the latter inside a LangChain tool
            if call.tool.risk != "read" or not re.search(_NEEDS_GRAPH, str(error)):
                raise
        return await _in_own_task(caller, call, key)  # it uses `interrupt()` or the like
    except (LostRun, SetupError, LimitReached, GraphInterrupt):
        raise
    except (Exception, SystemExit) as error:
        return diagnose(error, call.tool.failures)


async def _outside_graph(caller: Caller, call: Call, key: str) -> Any:
    """What the tool itself calls is part of this one attempt, and is never replayed or resumed."""
    outer = var_child_runnable_config.set(None)
    try:
        return await _call(caller, call, key, f"{call.slot}/{uuid.uuid4().hex[:8]}")
    finally:
        var_child_runnable_config.reset(outer)


async def _in_own_task(caller: Caller, call: Call, key: str) -> Any:
    """As a graph task, the tool can pause the run, and gets the answers to its own questions."""

    async def work(name: str) -> Any:
        return await _call(caller, call, key, call.slot)

    return (await run_branches(call.slot, ["call"], work, 1))["call"]


async def _call(caller: Caller, call: Call, key: str, execution_key: str) -> Any:
    with Execution(caller.execution.journal, execution_key, caller.execution).activate():
        result = plain_result(await call_with(call.tool, call.tool.function, call.sent, key))
    if result is _TOO_LONG and call.tool.risk == "read":
        raise ToolError(_TOO_LONG, hint="Ask for less at a time.", retry=False)
    return result


def plain_result(value: Any) -> Any:
    """Convert a result to JSON. Never raises: a completed write must not be reported as failed."""
    try:
        plain = to_jsonable_python(value, fallback=_plain, bytes_mode="base64")
        plain = storable(plain)
        return plain if length(plain) <= _MAX_RESULT_CHARACTERS else _TOO_LONG
    except Exception:
        return f"A {type(value).__name__} that can't be shown."


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays become Python's, and anything else becomes text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def timed_out(call: Call) -> Diagnosis:
    return diagnose(TimeoutError(f"No result in {call.tool.timeout:g} s."), {})


async def back_off(
    caller: Caller, call: Call, diagnosis: Diagnosis, tries: int, max_attempts: int
) -> bool:
    """Wait before the next attempt. Returns False at once if there should be none."""
    wait = wait_before_retry(tries, diagnosis.retry_after)
    if not diagnosis.failure.retry or tries >= max_attempts or wait is None:
        return False
    error = f"{call.tool.name}: {diagnosis.failure.message}"
    await caller.record("retry", call=call.id, tool=call.tool.name, attempt=tries, error=error)
    await asyncio.sleep(wait)
    return True
