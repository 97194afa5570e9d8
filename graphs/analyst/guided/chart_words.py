"""Finds the chart that a question asks for."""

import re

from scoregraph.tools.data.charts import ChartKind

ROW_CHARTS = ("histogram", "scatter")  # they show each row, and add nothing up
_SUFFIX = r"(?: (?:chart|graph|plot))"
_KINDS: dict[ChartKind, str] = {
    "stacked": rf"stacked(?: (?:bars?|columns?){_SUFFIX}?|{_SUFFIX})|堆[积叠]柱?状?图",
    "grouped": rf"(?:grouped|clustered|side.by.side) (?:bars?|columns?){_SUFFIX}?",
    "pie": rf"pie{_SUFFIX}|(?<=as a )pie|饼图",
    "scatter": rf"scatter ?(?:plot)?{_SUFFIX}?|散点图",
    "histogram": "histogram|直方图",
    "heatmap": "heat ?map|热力图",
    "line": rf"line{_SUFFIX}|折线图",
    "bar": rf"(?:bar|column){_SUFFIX}|柱状图|条形图",
}
_PHRASE = re.compile(
    rf"(?i)(?:\b(?:as|in|with) )?(?:\ban? )?(?<![a-z])"
    rf"(?:{'|'.join(_KINDS.values())})(?![a-z])(?: of\b)?"
)


def requested_kind(question: str) -> ChartKind | None:
    found = (k for k, words in _KINDS.items() if re.search(rf"(?i)(?<![a-z])(?:{words})", question))
    return next(found, None)


def asks_for_chart(question: str) -> bool:
    return bool(re.search(r"(?i)\b(plot|chart|graph|draw)\b|图", question))


def without_chart(question: str) -> str:
    """The question about the data alone."""
    return " ".join(_PHRASE.sub(" ", question).split()) or question
