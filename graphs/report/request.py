"""Reads what a report is asked to cover, by the rules that read a question."""

import itertools
import re
from dataclasses import dataclass, field
from datetime import date

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.guided.english import Item, QuestionReader, find_periods
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.common.file_names import without_files
from scoregraph.graphs.report.periods import Span, Timeline

FREQUENCIES = {
    "day": "daily|日报",
    "week": "weekly|周报",
    "month": "monthly|月报",
    "quarter": "quarterly|季报",
    "year": "yearly|annual|年报",
}
FOLDER = re.compile(r"(?i)(?:\b(?:from|in|using) )?(?<!\S)([^\s:,]+/)(?![^\s,.])")
_ORDER = re.compile(
    r"(?i)^请?(帮我)?(写|生成|做)(一份|一个)?|^\W*(please |can you )*"
    r"((write|make|create|prepare|draft|give|send)( me| us)? )?((the|an?|our) )?"
)
_ABOUT_THE_REPORT = re.compile(
    rf"(?i)(?<![a-z])({'|'.join(FREQUENCIES.values())}|reports?|summary|overview|review|update"
    r"|performance|business|management|please|covering|focus(ed|ing)?|报告)(?![a-z])"
)
_UNKNOWN = ("word", "net")  # with no definition, "net" names nothing
_DANGLING = re.compile(r"(?i)(^|\s+)((for|on|of|in|and|by|about|with|the|our)\b\s*|[,.:;]\s*)*$")


@dataclass
class Request:
    """`figures` and `condition` are words for questions. `unapplied` are those of no use."""

    title: str = ""
    span: Span | None = None
    figures: list[str] = field(default_factory=list)
    groups: list[a.Field] = field(default_factory=list)
    condition: str = ""
    filters: list[a.Filter] = field(default_factory=list)
    unapplied: list[str] = field(default_factory=list)


def read(task: str, today: date, reader: QuestionReader, timeline: Timeline) -> Request:
    """Sorts the task's words into its period, figures, groups and condition. Blocking."""
    found = Request()
    said = _take_period(_ORDER.sub("", without_files(FOLDER.sub("", task))), today, timeline, found)
    text = " ".join(reader.in_english(_ABOUT_THE_REPORT.sub(" ", said)).split())
    items = reader.link(text)
    around = zip([None, *items], items, [*items[1:], None], strict=False)
    roles = {item: _role(before, item, after, found) for before, item, after in around}
    unused, conditions = ([i for i in items if roles[i] == role] for role in ("none", "condition"))
    words = " ".join(" ".join([*item.lead, item.text]) for item in conditions)
    # Without one of its words, a negation could come to mean its opposite.
    is_plain = not any(item.kind in ("not", "versus") for item in conditions)
    if conditions and not ((is_plain or not unused) and _take_condition(words, reader, found)):
        names = [item for item in conditions if item.kind in ("value", "filter") and is_plain]
        is_taken = names and _take_condition(" and ".join(n.text for n in names), reader, found)
        unused += [item for item in conditions if not (is_taken and item in names)]
    for is_unused, run in itertools.groupby(items, unused.__contains__):
        if is_unused and (phrase := list(run)):
            found.unapplied.append(text[phrase[0].start : phrase[-1].end])
    if found.unapplied:  # the title names only what the report does cover
        kind = re.search(f"(?i){'|'.join(FREQUENCIES.values())}", said) if found.span else None
        about = " on " * bool(found.figures) + wording.listed(found.figures)
        said = f"{kind[0] if kind else ''} report{about} {found.condition}"
    title = _DANGLING.sub("", " ".join(re.split(r"[.:\n] ", said)[0].split()))
    title = title.rstrip(" ,.;")[:100] or "Report"
    found.title = title[0].upper() + title[1:]
    return found


def _take_period(text: str, today: date, timeline: Timeline, found: Request) -> str:
    """Sets the span, and returns the text without it."""
    dates, rest, position = timeline.dates, "", 0
    periods = find_periods(text, today, dates.last if dates else None)
    for start, end, period in periods:
        lead, position = text[position:start], end
        span = dates and Span(period.first or dates.first, period.last or dates.last, period.unit)
        if span and not found.span:
            found.span = span
        elif found.span and span == found.span.back(1):  # it is compared with that anyway
            lead = ""
        else:
            found.unapplied.append(text[start:end])
        rest += lead
    unit = next((u for u, words in FREQUENCIES.items() if re.search(words, text, re.I)), None)
    if unit and not periods:
        found.span = timeline.last_whole(unit, today)
        found.unapplied += [] if dates else re.findall(FREQUENCIES[unit], text, re.I)[:1]
    return rest + text[position:]


def _role(before: Item | None, item: Item, after: Item | None, found: Request) -> str:
    """Takes the item if it is a figure or a group. Returns "taken", "condition" or "none"."""
    following = after.kind if after and not set(after.lead) - {"is", "are", "of"} else ""
    is_qualified = before is not None and before.kind in _UNKNOWN and not (item.lead or item.term)
    if item.kind in _UNKNOWN or (is_qualified and _is_noun(item)):
        return "none"  # "adjusted revenue" is not revenue
    if following in ("compare", "bound", "number", "empty", "like", "value") and _is_noun(item):
        return "condition"
    if before and before.kind == "count" and item.kind == "noun":
        found.figures.append(f"number of {item.text}")
    elif item.is_quantity and (item.term or not item.table):
        found.figures.append(_figure(item, before))
    elif item.kind == "noun":
        found.groups += [] if item.table or (before and before.kind == "value") else item.fields[:1]
    elif not (
        after and _is_noun(after) and item.kind in ("by", "per", "each", "function", "count")
    ):
        return "condition"
    return "taken"


def _is_noun(item: Item) -> bool:
    return item.kind in ("noun", "measure")


def _figure(item: Item, before: Item | None) -> str:
    name = item.text if item.term or item.kind == "measure" else item.fields[0].label
    if before and before.kind == "function":
        return f"{before.word.removeprefix('on ')} {name}"
    if item.kind == "measure":
        return name
    return f"{'average' if item.fields[0].role == 'level' else 'total'} {name}"


def _take_condition(words: str, reader: QuestionReader, found: Request) -> bool:
    """Takes the words as the report's condition, if a question with them has only that."""
    words = words if re.match(r"(?i)(for|in|where|with|except|exclud)", words) else f"for {words}"
    parsed = reader.read(f"Number of rows {words}")
    plan, reading = parsed.plan, parsed.reading
    if not (reading.is_settled and plan.filters) or plan.dimensions or plan.top or plan.having:
        return False
    found.condition, found.filters = words, plan.filters
    return True


def notice(unapplied: list[str]) -> list[str]:
    quoted = wording.listed([f'"{phrase}"' for phrase in dict.fromkeys(unapplied)])
    return [
        f"This report takes no account of {quoted}, which could not be applied to the data."
    ] * bool(unapplied)
