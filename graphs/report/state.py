"""The report agent's state."""

from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, model_validator

from scoregraph import State
from scoregraph.graphs.analyst.present import figures, wording
from scoregraph.graphs.analyst.present.state import Evidence, Figure, Turn
from scoregraph.tools.data.profile import Doubt, ReadOptions


class Finding(BaseModel):
    """One question, and the analyst's checked answer with the results that it cites."""

    number: int
    question: str
    asked: bool = False
    text: str = ""
    figures: list[Figure] = []
    results: list[Evidence] = []
    turn: Turn | None = None  # as the writer of the summary is shown it
    chart: str | None = None
    drawing: str = ""  # the chart's SVG, as the run may go on where that file is not
    doubts: list[str] = []
    notes: list[str] = []
    error: str | None = None
    was_reworded: bool = False  # whether the model's text failed the check, so that code wrote it

    @model_validator(mode="before")
    @classmethod
    def _from_one_query(cls, stored: Any) -> Any:
        """Formats 1 and 2 stored one query with its rows, and no text."""
        if not (isinstance(stored, dict) and stored.get("sql")):
            return stored
        result = Evidence(**stored, row_count=len(stored["rows"]) + stored.get("more_rows", 0))
        text = f"{stored['question']}: {wording.describe(result)}."
        found = figures.check(text, [result], [stored["question"]]).figures
        return {**stored, "text": text, "figures": found, "results": [result]}


class Section(BaseModel):
    title: str
    findings: list[Finding]


class ReportState(State):
    task: str = Field(min_length=1, max_length=2000)
    sources: list[str] = Field(default=[], max_length=100)
    options: ReadOptions = ReadOptions()
    glossary: str | None = None
    private: list[str] = []
    today: date = Field(default_factory=date.today)
    out: str | None = None

    small_model: bool = True
    title: str = ""
    period: str = ""
    notices: list[str] = []  # what the report does not cover
    refusal: Doubt | None = None
    sections: list[Section] = []
    answers: list[Finding] = []  # to the open questions
    markdown: str | None = None
    html: str | None = None

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def data(self) -> dict[str, Any]:
        """The analyst's input, but for the question."""
        return self.model_dump(include={"sources", "options", "glossary", "private", "today"})

    @property
    def open_questions(self) -> list[tuple[int, Finding, dict[str, Any]]]:
        """Each finding that has not been asked for, with its place and the analyst's input."""
        return [
            (n, f, {**self.data, "chart_path": str(Path(self.out or "", f"chart-{f.number}.svg"))})
            for n, f in enumerate(finding for finding in self.findings if not finding.asked)
        ]

    @property
    def cited(self) -> list[tuple[Finding, Evidence]]:
        """Each result once, in the order of its number, with the last finding that cites it."""
        found = {result.number: (f, result) for f in self.findings for result in f.results}
        return [found[number] for number in sorted(found)]

    @property
    def data_notes(self) -> list[str]:
        return list(dict.fromkeys(note for finding in self.findings for note in finding.notes))
