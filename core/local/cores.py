"""Counts the cores that are really free for the local model.

Its threads wait for each other at every layer, so one that shares a core slows them all tenfold.
"""

import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
_FIRST_LOOK, _LEAST_WINDOW, _LONGEST_WINDOW = 0.25, 2.0, 120.0  # seconds


def limit(cgroup: Path = CGROUP) -> float:
    """The cores that this process may use: physical ones, within its affinity and its container."""
    limits = [float(psutil.cpu_count(logical=False) or 1), len(_allowed())]
    quotas = [["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]]
    for names in quotas:
        with suppress(OSError, ValueError):  # no such file, or the quota is "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            limits += [quota / period] * (quota > 0)
    return min(limits)


def threads_for(free: float, most: float, current: int | None) -> int:
    """How many threads to use. A change reloads the model, so a small one is not followed."""
    wanted = max(1, min(math.floor(free + 0.5), math.floor(most)))
    is_near = current and current <= most and current - 0.5 <= free < current + 0.8
    return current if current and is_near else wanted


@dataclass(frozen=True)
class _Reading:
    at: float
    idle: float  # the seconds that the allowed cores have been idle
    own: dict[int, float]  # the seconds that this process and the model's server have used


class Load:
    """Measures, from one call to the next, how many cores other programs leave free."""

    def __init__(self) -> None:
        self._last: _Reading | None = None

    def free(self, server: psutil.Process | None) -> float | None:
        """Returns None if too little time has passed to tell. It may block for a moment."""
        last = self._last
        if last and time.monotonic() - last.at < _LEAST_WINDOW:
            return None
        if not last or time.monotonic() - last.at > _LONGEST_WINDOW:
            last = _read(server)
            time.sleep(_FIRST_LOOK)
        self._last = now = _read(server)
        own = sum(seconds - last.own.get(pid, 0) for pid, seconds in now.own.items())
        return (now.idle - last.idle + own) / (now.at - last.at)


def _allowed() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _read(server: psutil.Process | None) -> _Reading:
    times, own = psutil.cpu_times(percpu=True), {}
    with suppress(psutil.Error):
        for process in [psutil.Process(), *([server, *server.children(True)] if server else ())]:
            own[process.pid] = sum(process.cpu_times()[:2])
    cores = [times[core] for core in _allowed() if core < len(times)]
    return _Reading(time.monotonic(), sum(c.idle + getattr(c, "iowait", 0) for c in cores), own)
