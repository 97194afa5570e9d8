import argparse
import importlib
import json
import sys
from pathlib import Path

from scoregraph import ScoregraphError

NAMES = [
    "analyst",
    "analyst_gold",
    "analyst_scale",
    "analyst_strong",
    "batching",
    "busy",
    "canary",
    "charts",
    "checkpoints",
    "crash",
    "facts",
    "frames",
    "interplay",
    "investigation",
    "langgraph_streams",
    "load",
    "memory",
    "memory_scale",
    "overhead",
    "pictures",
    "reflection",
    "same_rows",
    "support",
    "thinker",
    "tool_selection",
    "tuning",
    "wide_database",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--data", type=Path, help="the data set's folder or file")
    parser.add_argument("--limit", type=int, help="a smaller run; see docs/benchmarks.md")
    parser.add_argument("--no-baseline", action="store_true", help="to save time")
    parser.add_argument("--against", type=Path, help="a checkout to be the analyst's baseline")
    given = parser.parse_args()
    if given.limit is not None and given.limit < 1:
        parser.error("--limit must be at least 1")
    if given.no_baseline and given.name not in ("analyst", "support", "thinker"):
        parser.error("--no-baseline is for analyst, support and thinker")
    options = {"baseline": False} if given.no_baseline else {}
    if given.against and given.name != "analyst":
        parser.error("--against is for analyst")
    options |= {"against": given.against.absolute()} if given.against else {}
    try:
        module = importlib.import_module(f"benchmarks.{given.name}")
        figures = module.run(given.data, given.limit, **options)
    except ScoregraphError as error:
        sys.exit(f"Error: {error}")
    print(json.dumps({"name": given.name, **figures}))


if __name__ == "__main__":
    main()
