"""Links each figure in a text to the cell it comes from, and finds claims without a source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scoregraph.graphs.analyst.catalogue.words import word_set
from scoregraph.graphs.reflection import prose
from scoregraph.graphs.report.state import Finding

_FIGURE = re.compile(
    r"(?<![\d.,])(?:(?<![\w-])-)?\d+(?:,\d{3})*(?:\.\d+)?(?: ?(?:%|[kKMB]\b|[万亿]))?"
)
_NUMBER_WORDS = re.compile(
    r"(?i)\b(two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty"
    r"|fifty|dozen|hundred|thousand|million|billion|half|twice|double\w*|triple\w*|percent)s?\b"
)
_TREND_WORDS = re.compile(
    r"(?i)\b(increas|decreas|ros|ris|fell|fall|gr[eo]w|declin|drop|improv|stead|stab|consistent"
    r"|upward|downward|surg)\w*|增长|下降|上升"
)
_FUNCTION_WORDS = word_set(
    """and or but while whereas in on for at by from to with of as the was were is are came each
    respectively followed overall total during which over against compared"""
)
_CURRENCY = re.compile(r"[$€£¥]|\b(dollars?|euros?)\b")
_RANKS = {
    max: re.compile(r"(?i)\b(highest|most|top|best|largest|biggest|led|leads|peak\w*)\b|最高|最多"),
    min: re.compile(r"(?i)\b(lowest|least|worst|smallest|fewest|weakest)\b|最低|最少"),
}


@dataclass(frozen=True)
class Piece:
    """A piece of a sentence: plain text or, with a `source`, a figure."""

    text: str
    source: Finding | None = None


def show(cell: Any) -> str:
    if type(cell) is float:
        return f"{cell:,.2f}" if abs(cell) >= 1 else f"{cell:.3g}"
    return (
        "(empty)"
        if cell is None
        else f"{cell:,}"
        if type(cell) is int and cell > 9999
        else str(cell)
    )


def cite(sentence: str, findings: Sequence[Finding]) -> list[Piece] | str:
    """Return the sentence split into text and cited figures, or the reason to reject it."""
    masked = _without_names(sentence, findings)
    if (
        word := _NUMBER_WORDS.search(masked)
        or _TREND_WORDS.search(masked)
        or _CURRENCY.search(masked)
    ):
        return f'The results don\'t show "{word[0]}".'
    if not sentence.rstrip('"*').endswith((".", "。", "!", "！")):
        return "It is not a whole sentence."
    pieces, start = [], 0
    for figure in _FIGURE.finditer(masked):
        source = next((f for f in findings if _supports(f, figure, sentence, masked)), None)
        if not source:
            return f"The results don't have {figure[0]} for what it is said of."
        unit = re.match(r" ([a-z]+)", masked[figure.end() :])
        own = {word for column in source.columns for word in column.lower().split("_")}
        if unit and unit[1] not in own and unit[1] not in _FUNCTION_WORDS:
            return f'The results don\'t say that {figure[0]} counts "{unit[1]}".'
        pieces += [Piece(sentence[start : figure.start()]), Piece(figure[0], source)]
        start = figure.end()
    for finding in findings:
        if fault := _misranked(finding, sentence, masked):
            return fault
    return [*pieces, Piece(sentence[start:])] if pieces else "It has no figure from the results."


def faults(text: str, findings: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    """Yield each rejected sentence, with the reason."""
    for sentence in sentences(text):
        if isinstance(fault := cite(sentence, findings), str):
            yield sentence, fault


def sentences(text: str) -> list[str]:
    pieces = re.split(r"(?<=[.!?])\s+(?=[A-Z])|(?<=[。！？])|\n+", prose.LIST_MARK.sub("", text))
    return [piece.strip() for piece in pieces if piece.strip()]


def _without_names(sentence: str, findings: Sequence[Finding]) -> str:
    """Mask labels, column names and the question's dates, whose digits are not figures."""
    names = {str(row[0]) for f in findings for row in f.rows if len(row) > 1}
    names |= {cell for f in findings for row in f.rows for cell in row if isinstance(cell, str)}
    names |= {day for f in findings for day in re.findall(r"\d{4}-\d\d-\d\d", f.question)}
    names |= {column.replace("_", " ") for f in findings for column in f.columns}
    for name in sorted(filter(str.strip, names), key=len, reverse=True):
        pattern = prose.phrase_pattern(name).pattern
        sentence = re.sub(
            rf"(?i)(?<!\d[.,]){pattern}(?![.,]\d)", lambda m: "_" * len(m[0]), sentence
        )
    return sentence


def _labels(finding: Finding, sentence: str) -> list[tuple[int, list[Any]]]:
    """Return the position and the row for each row label that the sentence mentions."""
    rows = [row for row in finding.rows if len(row) > 1]
    found = [
        (m, row)
        for row in rows
        for m in prose.phrase_pattern(show(row[0]) if row[0] is None else str(row[0])).finditer(
            sentence
        )
    ]
    return sorted(
        ((m.start(), row) for m, row in found if not any(_inside(m, other) for other, _ in found)),
        key=lambda place: place[0],
    )


def _inside(one: re.Match[str], other: re.Match[str]) -> bool:
    return one.span() != other.span() and other.start() <= one.start() and one.end() <= other.end()


def _supports(finding: Finding, figure: re.Match[str], sentence: str, masked: str) -> bool:
    """Whether the finding holds the figure.

    If it has several rows, the figure must follow its row's label, or come just before it.
    """
    rows = finding.rows
    if len(rows) > 1 and len(rows[0]) > 1:
        labels = _labels(finding, sentence)
        first = _FIGURE.search(masked)
        named_first = labels and first and labels[0][0] < first.start()
        before = [row for place, row in labels if place < figure.start()][-1:]
        after = [row for place, row in labels if place > figure.start()][:1]
        names = [row[0] for row in (before if named_first else after)]
        rows = [row[1:] for row in rows if row[0] in names]
    text = figure[0].replace(",", "")
    if re.search("percent|share|rate", " ".join(finding.columns), re.IGNORECASE):
        text = text.rstrip(" %")
    if not re.fullmatch(r"-?[\d.]+", text):
        return False
    tolerance = 0.5 * 10 ** -len(text.partition(".")[2]) + 1e-9
    cells = [cell for row in rows for cell in row if type(cell) in (int, float)]
    return any(abs(cell - float(text)) <= min(tolerance, abs(cell) / 50) for cell in cells)


def _misranked(finding: Finding, sentence: str, masked: str) -> str | None:
    """Return a complaint if the sentence calls the wrong row the highest or the lowest."""
    labels = _labels(finding, sentence)
    figures = [row[-1] for row in finding.rows if type(row[-1]) in (int, float)]
    if not labels or len(figures) < 2:
        return None
    for extreme, words in _RANKS.items():
        for word in words.finditer(masked):
            _, row = min(labels, key=lambda label: abs(label[0] - word.start()))
            if row[-1] != extreme(figures) or finding.more_rows:
                return f'{row[0]} is not the "{word[0]}".'
    return None
