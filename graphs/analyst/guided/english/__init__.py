"""The one door to the rules: a question and a catalogue in, a plan and its open phrases out.

The rules are frozen. A question that they misread is caught by a second reading, and gets no rule.
"""

from scoregraph.graphs.analyst.guided.english.literal import LISTS_ROWS
from scoregraph.graphs.analyst.guided.english.meanings import ROWS_OF, exact_meaning
from scoregraph.graphs.analyst.guided.english.periods import find_periods
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion, QuestionReader
from scoregraph.graphs.analyst.guided.english.reading import NONE, Gap, Reading
from scoregraph.graphs.analyst.guided.english.sentence import Item
from scoregraph.graphs.analyst.guided.english.vocabulary import FILLER, VERBS

__all__ = [
    "FILLER",
    "LISTS_ROWS",
    "NONE",
    "ROWS_OF",
    "VERBS",
    "Gap",
    "Item",
    "ParsedQuestion",
    "QuestionReader",
    "Reading",
    "exact_meaning",
    "find_periods",
]
