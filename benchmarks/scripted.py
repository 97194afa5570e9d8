"""A scripted analyst, for the benchmarks that measure our own code and not a model."""

from collections.abc import Callable
from typing import Any

from scoregraph.testing import Reply


def querying(sql: str) -> Callable[[dict[str, Any]], Reply | str]:
    """Runs the query, and then answers."""

    def reply(request: dict[str, Any]) -> Reply | str:
        has_result = request["messages"][-1]["role"] == "tool"
        return "Here it is." if has_result else Reply(calls=[("run_sql", {"sql": sql})])

    return reply
