"""Reconstructs the results of tool calls for a run that ended while making them."""

from collections.abc import Sequence

from scoregraph.core.db.database import connect
from scoregraph.core.runtime.scope import resolve_settings
from scoregraph.tools.guard import ledger
from scoregraph.tools.guard.executor import Proposal
from scoregraph.tools.guard.writes import result_of
from scoregraph.tools.outputs import unpack
from scoregraph.tools.results import ToolFailure, ToolResult
from scoregraph.tools.shorten import shorten


async def outcomes(run_id: str, proposals: Sequence[Proposal], most: int) -> list[ToolResult]:
    """Return each call's result from the audit log or the ledger, or else a `not_run` failure."""
    database = await connect(resolve_settings(None))
    logged = await database.fetch(
        "SELECT data FROM scoregraph.events WHERE run_id = %s AND kind = 'tool' ORDER BY id",
        (run_id,),
    )
    known = {row["data"]["call"]: ToolResult(**row["data"]) for row in logged}
    for entry in await ledger.of_runs(database, [run_id]):
        if entry.call_id not in known:
            result = known[entry.call_id] = result_of(entry)
            result.value = unpack(result.value).value
        known[entry.call_id].value = shorten(known[entry.call_id].value, most)
    not_run = ToolFailure(kind="not_run", message="The run ended before this call.", retry=True)
    return [
        known.get(call_id) or ToolResult(tool=name, arguments=arguments, error=not_run)
        for call_id, name, arguments in proposals
    ]
