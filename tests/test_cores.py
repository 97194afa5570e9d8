"""The local model gets a thread for each core that is really free."""

import subprocess
import sys
import time

import psutil
import pytest

from scoregraph.core.local import cores


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000"},
        {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_a_containers_quota_is_a_limit(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert cores.limit(tmp_path) == 0.5


def test_a_container_without_a_quota_is_no_limit(tmp_path):
    unlimited = cores.limit(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cores.limit(tmp_path) == unlimited >= 1


@pytest.mark.parametrize(
    ("free", "most", "current", "threads"),
    [
        (2, 2, None, 2),
        (1, 2, 2, 1),
        (0, 2, 2, 1),
        (1.7, 2, 2, 2),  # a reload costs more than a small change gains
        (1.7, 2, 1, 1),
        (1.9, 2, 1, 2),
        (64, 1.5, None, 1),
    ],
)
def test_threads_follow_the_free_cores(free, most, current, threads):
    assert cores.threads_for(free, most, current) == threads


def test_a_core_that_another_program_keeps_busy_is_not_free():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            load = cores.Load()
            load.free(None)
            time.sleep(2.1)
            assert load.free(None) < psutil.cpu_count() - 0.5
        finally:
            busy.kill()
