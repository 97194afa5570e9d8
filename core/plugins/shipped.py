"""The shipped plugins, which the entry points `logging` and `redaction` name."""

import logging
from collections.abc import Iterable
from typing import Any

from scoregraph.core.base.identifiers import find_identifiers
from scoregraph.core.base.placeholders import redacted
from scoregraph.core.db.runs import Run
from scoregraph.core.plugins.base import Plugin


class Logging(Plugin):
    """Logs a line when a run starts and when it ends, without any of the run's content."""

    order = 90

    def __init__(self) -> None:
        self._log = logging.getLogger("scoregraph.runs")
        self._log.setLevel(self._log.level or logging.INFO)
        if not self._log.hasHandlers():
            self._log.addHandler(logging.StreamHandler())

    def before(self, agent: str, input: dict[str, Any]) -> None:
        self._log.info("%s starts, given %s.", agent, ", ".join(input) or "nothing")

    def after(self, run: Run) -> None:
        usage, line = run.usage, "Run %s of %s %s: %d steps, %d tokens, %.1f s."
        self._log.info(
            line, run.run_id, run.agent, run.status, usage.steps, usage.tokens, usage.seconds
        )


class Redaction(Plugin):
    """Keeps personal data out of a run's stored input, its output, and every request to a model."""

    order = 10

    def before(self, agent: str, input: dict[str, Any]) -> Any:
        return redacted(input, self.private)

    def private(self, text: str) -> Iterable[tuple[str, str]]:
        return find_identifiers(text)

    def transform(self, agent: str, output: Any) -> Any:
        return redacted(output, self.private)
