"""Runs a call that changes nothing: from the cache if it can, and with retries."""

import asyncio
import itertools

from scoregraph.core.db.database import as_json
from scoregraph.tools.guard import attempt, checks
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.results import Diagnosis, ToolResult


async def read(rules: checks.Rules, caller: Caller, call: Call) -> ToolResult:
    tool = call.tool
    result = ToolResult(tool=tool.name, arguments=call.arguments)
    await checks.check_policy(rules, caller, call)
    await checks.check_conditions(caller, call)
    if tool.cache and (rows := await _cached(caller, call)):
        return result.model_copy(update={"value": rows[0]["result"], "note": "From the cache."})
    await checks.check_quotas(rules, caller, tool, f"{caller.run_id} {call.slot}", take=True)
    for tries in itertools.count(1):
        await checks.wait_for_rate(caller, tool)
        try:
            async with asyncio.timeout(tool.timeout) as timer:
                if caller.step:
                    caller.step.timeouts.append(timer)
                outcome = await attempt.perform(caller, call, call.key(caller))
        except TimeoutError:
            outcome = attempt.timed_out(call)
        finally:
            if caller.step:
                caller.step.timeouts.remove(timer)
        if not isinstance(outcome, Diagnosis):
            break
        if not await attempt.back_off(caller, call, outcome, tries, rules.attempts):
            return result.model_copy(update={"error": outcome.failure})
    if tool.cache:
        await _store_in_cache(caller, call, outcome)
    return result.model_copy(update={"value": outcome})


async def clear_cache(caller: Caller) -> None:
    """Clear the tenant's cached reads, since a write may have changed any of them."""
    await caller.database.fetch(
        "DELETE FROM scoregraph.cached_reads WHERE tenant = %s", (caller.tenant,)
    )


async def _cached(caller: Caller, call: Call) -> list[dict[str, object]]:
    return await caller.database.fetch(
        """SELECT result FROM scoregraph.cached_reads
           WHERE tenant = %s AND key = %s AND expires_at > now()""",
        (caller.tenant, _key(caller, call)),
    )


async def _store_in_cache(caller: Caller, call: Call, value: object) -> None:
    await caller.database.transact(
        ("DELETE FROM scoregraph.cached_reads WHERE expires_at <= now()", None),
        (
            """INSERT INTO scoregraph.cached_reads VALUES (%s, %s, %s, now() + %s * interval '1 s')
               ON CONFLICT DO NOTHING""",
            (caller.tenant, _key(caller, call), as_json(value), call.tool.cache),
        ),
    )


def _key(caller: Caller, call: Call) -> str:
    """Return a cache key that differs between users, and between two programs' namesakes.

    A tool that is given the state or the config may answer for whoever those name, so its results
    stay within their run.
    """
    code = getattr(call.tool.function, "__code__", None)
    sees_run = call.tool.signature.hidden or call.tool.signature.takes_config
    owner = [caller.user, caller.run_id] if sees_run else caller.user
    return digest(code and code.co_filename, call.tool.description, call.fingerprint, owner)
