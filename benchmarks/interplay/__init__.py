"""Mixes thousands of operations on runs, and counts the violations that the outside sees."""

import itertools
import os
from collections import Counter
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from benchmarks import scratch
from benchmarks.interplay.faults import FAULTS, put_back
from benchmarks.interplay.machine import Runs, Violation
from benchmarks.interplay.world import SETTINGS
from benchmarks.table import print_table

_OPERATIONS = 10_000
_OPERATIONS_A_FAULT = 3000


def explore(number, examples=10):
    """Run the state machine from a seed. Raises Violation."""
    options = settings(
        max_examples=examples,
        stateful_step_count=20,
        phases=[Phase.generate],
        derandomize=False,
        deadline=None,
        database=None,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    with patch.dict(os.environ, SETTINGS):
        run_state_machine_as_test(seed(number)(lambda: Runs()), settings=options)


def search(operations, stop_at_first):
    """Return the operations that were performed, by kind, and the violations."""
    Runs.performed, violations = Counter(), []
    numbers = itertools.count()
    while Runs.performed.total() < operations and not (violations and stop_at_first):
        try:
            explore(number := next(numbers))
        except* Violation as found:
            violations.append(f"{found.exceptions[0]} (seed {number})")
    return Runs.performed, violations


def run(data, limit):
    rows = []
    with scratch.database() as url, patch.dict(os.environ, SCOREGRAPH_DATABASE_URL=url):
        performed, violations = search(limit or _OPERATIONS, stop_at_first=False)
        rows.append(["None", performed.total(), len(violations), "; ".join(violations)])
        for name in FAULTS:
            with put_back(name):
                tried, found = search(_OPERATIONS_A_FAULT, stop_at_first=True)
            rows.append([name, tried.total(), len(found), "".join(found)])
    print_table(["Fault put back", "Operations", "Violations", "What the outside saw"], rows)
    return {
        "ours": len(violations),
        "baseline": sum(row[2] for row in rows[1:]),
        "unit": "violations; the baseline has one for each fault that was put back and found",
        "faults": len(FAULTS),
        "operations": dict(performed),
    }
