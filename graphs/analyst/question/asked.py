"""From a question as it was typed to a Reading: its language, its dates, and what it follows."""

from datetime import date

from scoregraph.graphs.analyst.question import chinese, followups, likeness
from scoregraph.graphs.analyst.question.linking import Linker
from scoregraph.graphs.analyst.question.periods import Period, find_periods
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.sentence import date_field
from scoregraph.graphs.analyst.question.understanding import understand
from scoregraph.graphs.analyst.state import Inquiry
from scoregraph.graphs.analyst.workspace import Workspace


def read_question(state: Inquiry, workspace: Workspace) -> Reading:
    view, cells = workspace.view, workspace.dataset.values
    periods, text = _split(state, workspace)
    reading = understand(text, periods, view, cells)
    if state.history and followups.is_follow_up(state.question, reading):
        last = state.history[-1]
        earlier = understand(last.alone, last.periods, view, cells)
        merged = followups.merge(earlier, reading, view)
        reading = understand(merged, periods or last.periods, view, cells)
    reading.language = "zh" if chinese.is_chinese(state.question) else "en"
    return reading


def _split(state: Inquiry, workspace: Workspace) -> tuple[list[Period], str]:
    """The question's periods, and the rest of it in English."""
    view, cells, question = workspace.view, workspace.dataset.values, state.question
    own = _own_words(workspace) if chinese.is_chinese(question) else set()
    whole = chinese.gloss(question, own)
    linker = Linker(whole, view, cells)
    tables = [mention.table for mention in linker.mentions if mention.table]
    tables += [view[name].table.name for mention in linker.mentions for name in mention.fields]
    dated = date_field(Reading(words=[], mentions=linker.mentions, tables=tables), view)
    has_dates = dated is not None and dated.kind == "date"
    # "April" may be a person, "2024 budget" a column, and "March" a value in a column of months.
    names = [
        value.text for value in linker.values if not (has_dates and _only_dates(value.text, state))
    ]
    names += [
        linker.source(m.start, m.end)
        for m in linker.mentions
        if m.end - m.start > 1 or (not has_dates and m.exact and linker.words[m.start].isdigit())
    ]
    hidden = {name: chr(0xE000 + index) for index, name in enumerate(names)}
    for name, mark in hidden.items():
        question = question.replace(name, mark)
    periods, rest = find_periods(
        question, state.today, _latest(dated.column.high if has_dates and dated else None)
    )
    if not has_dates and all(
        any(c.isdigit() for c in p.phrase) and p.unit in ("year", "range") for p in periods
    ):
        return [], likeness.distributed(
            whole, view
        )  # with no dates to filter, a year is a number like any other
    for name, mark in hidden.items():
        rest = rest.replace(mark, name)
    return periods, likeness.distributed(chinese.gloss(rest, own), view)


def _only_dates(text: str, state: Inquiry) -> bool:
    periods, rest = find_periods(f"in {text}", state.today, None)
    return bool(periods) and not rest and f"in {text}".lower() in state.question.lower()


def _latest(high: object) -> date | None:
    try:
        return date.fromisoformat(str(high)[:10])
    except ValueError:
        return None


def _own_words(workspace: Workspace) -> set[str]:
    view = workspace.view
    labels = [field.column.label for field in view.fields.values()]
    values = [v for seen in workspace.dataset.values.values() for v in seen if isinstance(v, str)]
    return {word.lower() for word in (*labels, *view.table_words, *view.glossary, *values)}
