"""The local model's speed while another program keeps a core busy, beside Ollama's own threads."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import plain
from benchmarks.table import print_table
from scoregraph.core.local.ollama import LocalModels

_PROMPT = "Write a long story about a lighthouse."


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    speeds = {
        (is_busy, is_ours): _tokens_a_second(is_busy, is_ours, limit or 30)
        for is_busy in (False, True)
        for is_ours in (False, True)
    }
    print_table(
        ["Tokens a second", "Ollama's threads", "Ours"],
        [
            [title, f"{speeds[is_busy, False]:.1f}", f"{speeds[is_busy, True]:.1f}"]
            for is_busy, title in ((False, "Idle"), (True, "One core busy"))
        ],
    )
    return {"ours": speeds[True, True], "baseline": speeds[True, False], "unit": "tokens a second"}


def _tokens_a_second(is_busy: bool, is_ours: bool, tokens: int) -> float:
    with ExitStack() as stack:
        if is_busy:
            other = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(other)
            stack.callback(other.kill)
        if not is_ours:
            stack.enter_context(
                mock.patch.object(LocalModels, "with_free_threads", lambda _, tag: tag)
            )
        for _ in range(2):  # so that the load is noticed, and the model is loaded
            time.sleep(2)
            plain.complete(_PROMPT, max_tokens=1)
        began = time.perf_counter()
        plain.complete(_PROMPT, max_tokens=tokens)
        return tokens / (time.perf_counter() - began)
