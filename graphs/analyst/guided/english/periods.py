"""Resolves expressions such as "last month" and "Q1 2025" to dates, in English and Chinese."""

import re
from collections.abc import Callable, Iterator
from datetime import date

from dateutil.relativedelta import relativedelta

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import chinese
from scoregraph.graphs.analyst.catalogue.periods import (
    DAY,
    LENGTHS,
    MONTH,
    YEAR,
    Period,
    Span,
    calendar_span,
)
from scoregraph.graphs.analyst.guided.english.vocabulary import NUMBERS
from scoregraph.tools.data.dates import MONTHS

PeriodMatch = tuple[int, int, Period]

_UNITS = {
    "天": "day",
    "日": "day",
    "周": "week",
    "星期": "week",
    "月": "month",
    "季度": "quarter",
    "年": "year",
}
_SHIFTS = {"last": -1, "previous": -1, "prior": -1, "this": 0, "current": 0, "next": 1}
_SHIFTS |= {
    "上上": -2,
    "上": -1,
    "本": 0,
    "这": 0,
    "下": 1,
    "前": -2,
    "去": -1,
    "昨": -1,
    "今": 0,
    "明": 1,
}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4}
_UNIT = "(day|week|month|quarter|year)"
_COUNT = rf"(\d{{1,4}}|{'|'.join(NUMBERS)})"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day,? (?:the )?)?"
_WHOLE = "(?:(?:full|whole|complete|calendar) ){0,2}"
_OF_YEAR = r"(?:,? (?:of |in )?((?:19|20)\d\d|last year|this year)\b)?"
_ZH_YEAR = r"(?:(\d{4})\s?年|([去今前])年)?的?"
_N = f"({chinese.NUMERAL})"
_BEFORE = re.compile(
    r"\b(?:(since|starting|after|before|until|through|from|between|in|during|for|on|of|over|within)"
    r"(?:(?<=starting) (?:in|from))? )?"
    r"(?:the )?"
    r"(?:(?<!each )(?<!every )(?<!per )(?<!by )(?<!which )(?<!what )"
    r"(?:month|(?:fiscal |calendar )?year|fy) ?(?:of )?)?$",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r"\s?(以来|以后|之后|以前|之前|or earlier"
    r"|(?:or|and) later|onwards?|forwards?|on(?= ?(?:[,.?!]|$)))",
    re.IGNORECASE,
)
_OPEN = {"以来": "since", "以后": "after", "之后": "after", "以前": "before", "之前": "before"}
_OPEN |= {"or earlier": "until", "starting": "since"}
# "More than 3 months ago" is before the day that was 3 months ago.
_AGE_BOUNDS = {"more than": "before", "over": "before", "at least": "until", "less than": "after"}
_AGES = f"({'|'.join(_AGE_BOUNDS)}) "
_RANGES = ("to", "through", "thru", "until", "-", "–", "到", "至")


def find_periods(text: str, today: date, latest: date | None) -> list[PeriodMatch]:
    """Returns (start, end, period) for each period that `text` names.

    A month or quarter without a year is in the year that another period names, or else is the last
    one up to `latest`, the data's last date. Raises InputError for an invalid or ambiguous date.
    """
    years = re.findall(rf"(?<!\d){YEAR}(?!\d)", text)
    latest = date(int(years[-1]), 12, 31) if years else latest or today
    found: list[PeriodMatch] = []
    for pattern, resolve in _Rules(today, latest).all():
        for match in re.finditer(pattern, text, re.IGNORECASE | re.ASCII):
            if not any(match.start() < end and start < match.end() for start, end, _ in found):
                try:
                    resolved = resolve(*(g and g.lower() for g in match.groups()))
                except (ValueError, OverflowError):
                    raise InputError(f'"{match[0]}" is not a date in the calendar.') from None
                if resolved:
                    (first, last), unit = resolved
                    period = Period(first=first, last=last, unit=unit, phrase=match[0])
                    found.append((*match.span(), period))
    return list(_with_ranges(text, sorted(found, key=lambda place: place[0])))


def _with_ranges(text: str, found: list[PeriodMatch]) -> Iterator[PeriodMatch]:
    """Extends the periods over adjacent words that make ranges or open ends, such as "since"."""
    position = 0
    while found:
        start, end, period = found.pop(0)
        lead = _BEFORE.search(text, position, start)
        word, start = ((lead[1] or "").lower(), lead.start()) if lead else ("", start)
        connective = text[end : found[0][0]].strip().lower().removesuffix(" the") if found else ""
        if connective in _RANGES or (connective == "and" and word == "between"):
            _, end, later = found.pop(0)
            if str(period.first) > str(later.first) and not re.search(YEAR, period.phrase):
                period = period.earlier("year")
            ends = {"last": later.last, "unit": "range", "ends": [period, later]}
            word, period = "", period.model_copy(update=ends)
        if bound := re.match(_AGES, period.phrase.lower()):
            word = _AGE_BOUNDS[bound[1]]
        if trail := _AFTER.match(text, end):
            word, end = _OPEN.get(trail[1].lower(), "since"), trail.end()
        assert period.first and period.last
        period.first, period.last = {
            "since": (period.first, None),
            "after": (period.last + DAY, None),
            "before": (None, period.first - DAY),
            "until": (None, period.last),
            "through": (None if period.unit == "day" else period.first, period.last),
        }.get(_OPEN.get(word, word), (period.first, period.last))
        period.phrase, position = text[start:end].strip(), end
        yield start, end, period


def _latest_before(day: date, limit: date) -> date:
    moved = day + relativedelta(year=limit.year)
    return moved if moved <= limit else moved - relativedelta(years=1)


class _Rules:
    def __init__(self, today: date, latest: date) -> None:
        self._today, self._latest = today, latest

    def all(self) -> Iterator[tuple[str, Callable[..., tuple[Span, str] | None]]]:
        """Yields each pattern with its resolver, the more specific first."""
        today, dated = self._today, self._dated
        day = r"(\d{1,2})(?:st|nd|rd|th)?"
        yield rf"\b{YEAR}[-/](\d\d?)[-/](\d\d?)\b", lambda y, m, d: dated("day", y, m, d)
        yield rf"\b(\d\d?)([/.])(\d\d?)[/.]{YEAR}\b", self._numeric
        before_year = r"(?<=\d{4}-)|(?<=fy)|(?<=over )(?=\d{4} (?:and|to) \d{4})|\b(?=\d{4}-\d{4})"
        yield rf"(?:{before_year}){YEAR}\b", lambda y: dated("year", y, "1")
        yield rf"\b{YEAR}-(\d\d)\b", lambda y, m: dated("month", y, m) if int(m) <= 12 else None
        yield rf"\b{MONTH} {day} ?[-–] ?{day}\b{_OF_YEAR}", self._days
        yield rf"\b{day} ?[-–] ?{day} {MONTH}{_OF_YEAR}", lambda a, b, m, y: self._days(m, a, b, y)
        yield rf"\b{_WEEKDAY}{MONTH} {day}\b{_OF_YEAR}", lambda m, d, y: dated("day", y, m, d)
        yield (
            rf"(?<!top )\b{_WEEKDAY}{day} (?:of )?{MONTH}{_OF_YEAR}",
            lambda d, m, y: dated("day", y, m, d),
        )
        yield (
            rf"(?!^may |may (?:i|we|be|have)\b)\b{MONTH}{_OF_YEAR}",
            lambda m, y: dated("month", y, m),
        )
        yield rf"\b{YEAR}[ -]?q([1-4])\b", self._quarter
        yield rf"\bq([1-4])\b{_OF_YEAR}", lambda q, y: self._quarter(y, q)
        yield rf"\b({'|'.join(_ORDINALS)}) quarter{_OF_YEAR}", lambda q, y: self._quarter(y, q)
        yield rf"\bh([12])\b{_OF_YEAR}", lambda h, y: self._half(y, h == "1")
        yield rf"\b(?:last|final) quarter of {YEAR}", lambda y: self._quarter(y, "4")
        yield rf"\b(first|second) half{_OF_YEAR}", lambda h, y: self._half(y, h == "first")
        yield (
            rf"\b(?:the )?{_UNIT} before (?:last|yesterday)\b",
            lambda u: calendar_span(u, today, -2),
        )
        yield (
            rf"\b(?:last|previous) {_COUNT} {_WHOLE}{_UNIT}s?\b",
            self._recent,
        )
        yield rf"\bpast {_COUNT} {_UNIT}s?\b", lambda n, u: self._rolling(_parse_count(n), u)
        yield rf"\b(?:next|coming) {_COUNT} {_UNIT}s?\b", self._upcoming
        yield rf"\bpast {_UNIT}\b", lambda u: self._rolling(1, u)
        yield (
            rf"\b{_AGES}{_COUNT} {_UNIT}s? ago\b",
            lambda _, n, u: calendar_span("day", today - LENGTHS[u] * _parse_count(n)),
        )
        yield (
            rf"\b{_COUNT} {_UNIT}s? ago\b",
            lambda n, u: calendar_span(u, today, -_parse_count(n)),
        )
        yield r"\b(?:(year|month|quarter)[ -]to[ -]date|ytd)\b", self._to_date
        yield (
            rf"\b(last|previous|prior|this|current|next) (?:full |calendar )?{_UNIT}(?:'s|\b)",
            lambda s, u: calendar_span(u, today, _SHIFTS[s]),
        )
        yield (
            r"\b(yesterday|today)(?:'s|\b)",
            lambda d: calendar_span("day", today, -(d == "yesterday")),
        )
        yield (
            rf"(?:最近|过去|近){_N}个?(天|周|星期|月|季度|年)",
            lambda n, u: self._recent(n, _UNITS[u]),
        )
        yield (
            r"(上上|上|本|这|下)一?个?(月|周|星期|季度)",
            lambda s, u: calendar_span(_UNITS[u], today, _SHIFTS[s]),
        )
        yield rf"{_ZH_YEAR}{_N}月{_N}[日号]", lambda y, s, m, d: dated("day", y or s, m, d)
        yield rf"{_ZH_YEAR}(?<![每哪按各]){_N}月份?", lambda y, s, m: dated("month", y or s, m)
        yield (
            rf"{_ZH_YEAR}(?<![每哪])第?([一二三四1-4])季度",
            lambda y, s, q: self._quarter(y or s, q),
        )
        yield rf"{_ZH_YEAR}([上下])半年", lambda y, s, h: self._half(y or s, h == "上")
        yield r"([前去今明昨])(年|天)", lambda s, u: calendar_span(_UNITS[u], today, _SHIFTS[s])
        yield r"(\d{4})\s?年", lambda y: dated("year", y, "1")
        yield (
            rf"(?<![#$€£=<>.,-])(?<!than )(?<!over )(?<!above )(?<!below )(?<!under )(?<!least )"
            rf"(?<!most )(?<!id )(?<!order )\b{YEAR}\b(?![.,]\d|[\u3400-\u9fff])",
            lambda y: dated("year", y, "1"),
        )

    def _dated(self, unit: str, year: str | None, month: str, day: str = "1") -> tuple[Span, str]:
        names = [name[:3] for name in MONTHS]
        number = names.index(month[:3]) + 1 if month[:3] in names else _parse_count(month)
        if year is None:
            start = _latest_before(date(2000, number, _parse_count(day)), self._latest)
        else:
            shift = None if year.isdigit() else _SHIFTS[year.split()[0]]
            start = date(
                int(year) if shift is None else self._today.year + shift, number, _parse_count(day)
            )
        return calendar_span(unit, start)

    def _days(self, month: str, first: str, last: str, year: str | None) -> tuple[Span, str]:
        (start, _), _ = self._dated("day", year, month, first)
        return (start, start.replace(day=int(last))), "range"

    def _numeric(self, one: str, separator: str, two: str, year: str) -> tuple[Span, str]:
        if separator == "/" and int(one) != int(two) and max(int(one), int(two)) <= 12:
            raise InputError(
                f"{one}/{two}/{year} in the question could have its day or its month first. "
                "Write it as year-month-day."
            )
        month, day = (one, two) if int(two) > 12 else (two, one)
        return self._dated("day", year, month, day)

    def _quarter(self, year: str | None, quarter: str) -> tuple[Span, str]:
        return self._dated(
            "quarter", year, str(3 * (_ORDINALS.get(quarter) or _parse_count(quarter)) - 2)
        )

    def _half(self, year: str | None, first: bool) -> tuple[Span, str]:
        (start, _), _ = self._dated("month", year, "1" if first else "7")
        return (start, start + relativedelta(months=6) - DAY), "range"

    def _recent(self, count: str, unit: str) -> tuple[Span, str]:
        """Resolves "last N units". Days run up to today; longer units are whole calendar ones."""
        if unit == "day":
            return self._rolling(_parse_count(count), unit)
        (first, _), _ = calendar_span(unit, self._today, -_parse_count(count))
        return (first, calendar_span(unit, self._today, -1)[0][1]), "range"

    def _rolling(self, count: int, unit: str) -> tuple[Span, str]:
        return (self._today - LENGTHS[unit] * count + DAY, self._today), "range"

    def _upcoming(self, count: str, unit: str) -> tuple[Span, str]:
        return (self._today, self._today + LENGTHS[unit] * _parse_count(count)), "range"

    def _to_date(self, unit: str | None) -> tuple[Span, str]:
        return (calendar_span(unit or "year", self._today)[0][0], self._today), "range"


def _parse_count(text: str) -> int:
    return NUMBERS[text] if text in NUMBERS else chinese.number(text)
