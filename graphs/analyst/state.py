"""The analyst's state."""

from typing import Self

from pydantic import Field, model_validator

from scoregraph import ChatState
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.investigate.state import InvestigationState


class AnalystState(GuidedState, InvestigationState, ChatState):
    """What each way keeps. In a chat, `sources` comes from the messages."""

    sources: list[str] = Field(default=[], max_length=100)
    small_model: bool = False
    marked: list[str] = []  # the columns that any turn of the thread has marked private
    named_rows: list[str] = []  # the rows that any turn kept or skipped, with their file's version

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        if not (self.sources or self.incoming):
            raise ValueError("sources must name at least one file")
        return self
