"""The phrases that say what to do with the data: count, average, rank, compare and so on."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from scoregraph.graphs.analyst.catalogue.words import word_set

_HIGH = """highest largest biggest greatest best maximum max peak oldest longest tallest heaviest
    latest newest priciest richest busiest fastest quickest deepest widest strongest hottest warmest
    farthest furthest wealthiest leading last most"""
_LOW = """lowest smallest fewest worst minimum min youngest shortest lightest earliest cheapest
    poorest slowest weakest coldest nearest closest quietest first least"""
_MORE = "more|greater|higher|larger|bigger|longer|older|heavier|taller|later|faster|better"
_LESS = "less|fewer|lower|smaller|shorter|younger|lighter|earlier|cheaper|slower|worse"
_UNIT = "(?:second|minute|hour|day|week|month|quarter|year)"
_OFTEN = "(?:common|commonly|frequent|frequently|often|popular|times|used)"
_ADVERBS = {"hourly": "hour", "daily": "day", "annual": "year", "annually": "year"}
_SHORT_STEPS = {"yoy": "year", "mom": "month", "qoq": "quarter", "wow": "week"}

# A cue's kind, its value, and its words. If two match the same words, the first wins.
_CUES: list[tuple[str, Any, str]] = [
    ("count", "many", "how many|how often|how many times"),
    (
        "count",
        None,
        "(total )?(numbers?|no|counts?|num|#) of( times)?|(total |head )?count|headcount|volume",
    ),
    ("function", "sum", "(in |grand )?totals?|sum( of)?|combined|summed|add(ed)? up|how much"),
    ("function", "avg", "(on )?average|avg|mean|averaged|averaging|typical|typically"),
    ("function", "median", "median"),
    ("function", "stddev", "standard deviation|std dev|stddev"),
    ("function", "percentile", "((st|nd|rd|th) )?percentile"),
    ("corr", None, "correlation( coefficient)?|correlated?|correlates|pearson( correlation)?"),
    (
        "running",
        None,
        "running (total|sum)|cumulative(ly)?( total| sum)?|accumulated|year to date|ytd",
    ),
    ("extreme", True, f"{'|'.join(_HIGH.split())}|most ({_OFTEN}|recent|recently)|number (one|1)"),
    ("extreme", False, f"{'|'.join(_LOW.split())}|least {_OFTEN}|rarest"),
    ("top", True, "top"),
    ("top", False, "bottom"),
    ("distinct", None, "distinct|different|unique|(different )?(kinds|types) of"),
    ("key", None, "(order|ordered|arranged?)( the results?| them)? by"),
    ("sort", None, "sort|sorted|rank|ranked|ranking"),
    ("direction", True, "desc(ending)?( order)?|decreasing order|reversed?( \\w+ order)?"),
    ("direction", True, "(high|large|big|old|most|new|late|best|long|slow)\\w* (to \\w+|first)"),
    ("direction", True, f"z (to )?a|(newest|latest|most recent) ({_UNIT}|date) first"),
    ("direction", False, f"a (to )?z|(oldest|earliest) ({_UNIT}|date) first"),
    ("direction", False, "(shortest|cheapest|fastest|quickest|worst) (to \\w+|first)"),
    ("direction", False, "asc(ending)?( order)?|increasing order|alphabetical(ly)?( order)?"),
    ("direction", False, "(low|small|young|least|earl|few)\\w* (to \\w+|first)|chronologically"),
    ("compare", "<=", "on or before"),
    ("compare", ">=", "on or after"),
    ("compare", "<=", f"at most|up to|no ({_MORE}) than|less than or equal to|<="),
    ("compare", ">=", "at least|no (less|fewer) than|(greater|more) than or equal to|>="),
    ("compare", ">", f"{_MORE}|above|over|after|exceed(s|ed|ing)?|beats?|>"),
    ("compare", "<", f"{_LESS}|below|under|before|<"),
    ("compare", "=", "equals?( to)?|exactly|="),
    ("compare", "between", "between"),
    ("bound", ">=", f"(or|and) ({_MORE}|above|over|up|after)|plus"),
    ("bound", "<=", f"(or|and) ({_LESS}|below|under|before)"),
    ("not", None, "not|no|never|without|non|none|neither|nobody|!=|<>|\\w+n t|zero"),
    ("not", None, "exclud\\w+|excl|except|other than|outside|apart from|skip\\w*|ignor\\w+"),
    ("not", None, "(leave|leaving|left) out|not (counting|including)|besides|omit\\w*"),
    (
        "include",
        "before",
        "including|inclusive of|incl|counting|net of|regardless of|irrespective of|whatever",
    ),
    ("include", "before", "(also )?include (those|any|ones)|even (if|when|those|with)"),
    ("include", "rest", "(based on|by|using) (doing )?(an? )?(left |inner |outer )?join(ing)?"),
    ("include", "after", "included|inclusive|too|(count|counts) (too|as well)|or not"),
    ("empty", None, "blank|empty|missing|null|unfilled"),
    ("share", None, "percent(age)?s?( terms| share| contribution)?|%|pct|proportions?|fractions?"),
    (
        "share",
        None,
        "shares?|mix|portion|how much of|(percent(age)?|%|share) of (the )?(grand )?total",
    ),
    ("rate", None, "rates?"),
    ("ratio", None, "ratios?"),
    ("operator", "/", "divided by|relative to|for every|for each one"),
    ("operator", "-", "minus"),
    ("operator", "*", "times|multiplied by"),
    ("change", "growth", "growth( rates?)?|grow|grew|grown|growing"),
    (
        "change",
        "change",
        "change[ds]?|increased?|rise|rose|risen|added|gain(ed)?|up or down|"
        "move[ds]?|jump(ed)?|spiked?|vary|varied",
    ),
    (
        "change",
        "fall",
        "cut|reduced?|reduction|decreased?|declined?|drop(ped)?|fell|fallen|fall|shr[aiu]nk|dip(ped)?",
    ),
    ("change", "cagr", "cagr|compound(ed)? (annual|yearly) growth( rate)?"),
    ("step", None, f"{_UNIT} (over|on|to) {_UNIT}|yoy|mom|qoq|wow|yo y|mo m|qo q"),
    ("earlier", None, f"(same {_UNIT} (of |in )?)?(the )?(previous|prior|preceding) {_UNIT}"),
    ("earlier", None, f"(same {_UNIT} )?((a|one|the) {_UNIT} (earlier|before|ago))"),
    ("earlier", None, f"same {_UNIT} last year"),
    ("difference", None, "difference|gap"),
    ("versus", None, "vs|versus|against|compared? (to|with)|compare|comparing|comparison"),
    ("each", None, "each|every|for (each|every|different)|(distribution|histogram) (of|by|across)"),
    ("per", None, "per"),
    ("by", None, "by"),
    ("grain", "weekday", "days? of (the )?week"),
    ("grain", None, f"(calendar )?{_UNIT}s?|hours? of (the )?day|mins?|hrs?"),
    ("every", None, f"over the {_UNIT}s"),
    ("every", None, f"{_UNIT} by {_UNIT}|hourly|daily|weekly|monthly|quarterly|yearly|annual(ly)?"),
    ("trend", None, "trends?|trended|over time"),
    ("net", None, "net|gross"),
    ("filler", None, "to date|all time|alongside|anywhere|yet|(is|are) enough"),
    ("filler", None, "round(ed)?( \\w+){0,2} to \\w+ (decimals?|decimal places?|dp)"),
    ("filler", None, "(of|in|with) any (status|kind|type|size)|all statuses"),
    ("filler", None, "weeks? (run|start|begin)\\w* (on |from )?monday( to sunday)?|monday start"),
    ("same", None, "same"),
    ("both", None, "both|shared|in common"),
    ("why", None, "why|what (drove|caused|explains|is behind)"),
]
_PATTERNS = [(kind, value, re.compile(f"(?:{words})")) for kind, value, words in _CUES]
_MAX_CUE_WORDS = 7
# Kinds of cue whose word is often a column's name as well.
COLUMN_LIKE_CUES = word_set("net function count share rate ratio sort change difference operator")


def starting_at(words: Sequence[str], start: int) -> Iterator[tuple[int, str, Any]]:
    """Yields the end, kind and value of each cue that begins at `start`."""
    for end in range(min(len(words), start + _MAX_CUE_WORDS), start, -1):
        text = " ".join(words[start:end])
        for kind, value, pattern in _PATTERNS:
            if pattern.fullmatch(text):
                timed = kind in ("grain", "every", "step", "earlier") and not value
                yield end, kind, _unit(text) if timed else value
                break


def _unit(text: str) -> str:
    short = {"min": "minute", "mins": "minute", "hr": "hour", "hrs": "hour", "hour of day": "hour"}
    named = (short | _ADVERBS | _SHORT_STEPS).get(text) or _SHORT_STEPS.get(text.replace(" ", ""))
    return named or re.findall(_UNIT, text)[0 if " of " in text and "same" not in text else -1]
