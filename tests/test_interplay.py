"""Starts, approvals, answers, signals, forks, cancels, kills, forgetting and deploys, mixed."""

import pytest

from benchmarks.interplay import explore, search
from benchmarks.interplay.faults import put_back
from benchmarks.interplay.machine import Runs


@pytest.mark.parametrize("seed", [0, 1])
def test_the_outside_sees_no_violation(seed):
    before = Runs.performed.total()
    explore(seed)
    assert Runs.performed.total() > before + 100


def test_a_fault_that_is_put_back_is_found():
    with put_back("Equal items make one write"):
        _, (violation,) = search(1000, stop_at_first=True)
    assert "is lost" in violation
