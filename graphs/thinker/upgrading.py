"""Converts a state of format 2, in which the thinker chose one call at a time."""

from typing import Any

from scoregraph.graphs.thinker.state import ThinkerState

_SAME_EDGE = (None, "understand", "clarify", "act", "finish", "learn", "give_up")


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    new = {name: value for name, value in old.items() if name in ThinkerState.model_fields}

    def as_call(option: dict[str, Any]) -> dict[str, Any]:
        arguments = option["arguments"] or {}
        return {**option, "arguments": arguments, "subgoal": old["current"]}

    waiting = [*filter(None, [old.get("chosen")]), *old.get("planned", ())]
    new["queue"] = list(map(as_call, waiting))
    new["options"] = [{**option, "calls": [as_call(option)]} for option in old.get("options", ())]
    if result := old.get("result"):
        new["results"] = [result]
        new["queue"].insert(0, as_call({**result, "risk": "write"}))
    new["attempts"] = [
        {**attempt, "failure": attempt["reason"] if attempt["verdict"] == "failed" else None}
        for attempt in old.get("attempts", ())
    ]
    if (setback := old.get("setback")) and setback["cause"] != "forbidden":
        new["setback"] = {**setback, "cause": "no_way"}
    refused = {a["subgoal"] for a in old.get("attempts", ()) if a["cause"] == "forbidden"}
    new["subgoals"] = [{**g, "abandoned": g["id"] in refused} for g in old.get("subgoals", ())]
    if "trail" in old and old["trail"]["last"] not in _SAME_EDGE:
        new["trail"] = {**old["trail"], "last": "reflect"}  # from which any work can follow
    return new | {"looked": [], "repeats": 0}
