"""Resolves "last month", "Q1 2025" and their kin to dates, in English and Chinese."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta
from pydantic import BaseModel

from scoregraph.core.errors import InputError
from scoregraph.graphs.analyst.question import chinese
from scoregraph.graphs.analyst.question.words import NUMBERS
from scoregraph.tools.data.dates import MONTHS

Span = tuple[date, date]

_DAY = timedelta(days=1)
_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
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
_MONTH = f"({'|'.join(MONTHS)}|{'|'.join(m[:3] for m in MONTHS)}|sept)\\b\\.?"
_YEAR = r"((?:19|20)\d\d)"
_OF_YEAR = r"(?:,? (?:of |in )?((?:19|20)\d\d|last year|this year))?"
_ZH_YEAR = r"(?:(\d{4})\s?年|([去今前])年)?的?"
_N = f"({chinese.NUMERAL})"
_BEFORE = re.compile(
    r"\b(?:(since|after|before|until|through|from|between|in|during|for|on|of|over|within) )?"
    r"(?:the )?"
    r"(?:(?:month|year) (?:of )?)?$",
    re.IGNORECASE,
)
_AFTER = re.compile(r"\s?(以来|以后|之后|以前|之前)")
_OPEN = {"以来": "since", "以后": "after", "之后": "after", "以前": "before", "之前": "before"}


class Period(BaseModel):
    """From `first` to `last`, both included. An open end is None."""

    first: date | None
    last: date | None
    unit: str
    phrase: str


def find_periods(text: str, today: date, latest: date | None) -> tuple[list[Period], str]:
    """The periods that `text` names, and the text without them.

    A month or quarter without a year is the last one up to `latest`, the data's last date.
    """
    found: list[tuple[int, int, Span, str]] = []
    for pattern, resolve in _Rules(today, latest or today).all():
        for match in re.finditer(pattern, text, re.IGNORECASE | re.ASCII):
            if not any(match.start() < end and start < match.end() for start, end, *_ in found):
                try:
                    if resolved := resolve(*(g and g.lower() for g in match.groups())):
                        found.append((*match.span(), *resolved))
                except (ValueError, OverflowError):
                    raise InputError(f'"{match[0]}" is not a date in the calendar.') from None
    found.sort()
    periods, rest, position = [], [], 0
    while found:
        start, end, (first, last), unit = found.pop(0)
        lead = _BEFORE.search(text, position, start)
        word, start = ((lead[1] or "").lower(), lead.start()) if lead else ("", start)
        joint = text[end : found[0][0]].strip().lower() if found else ""
        ranged = joint in ("to", "through", "until", "-", "–", "到", "至")
        if ranged or (joint == "and" and word == "between"):
            _, end, (later, last), _ = found.pop(0)
            if not re.search(r"\d{4}", text[start:end].partition(joint)[0]):
                first = _latest_before(first, later)
            word, unit = "", "range"
        if trail := _AFTER.match(text, end):
            word, end = _OPEN[trail[1]], trail.end()
        ends: dict[str, tuple[date | None, date | None]] = {
            "since": (first, None),
            "after": (last + _DAY, None),
            "before": (None, first - _DAY),
            "until": (None, last),
            "through": (None, last),
        }
        since, until = ends.get(word, (first, last))
        periods.append(Period(first=since, last=until, unit=unit, phrase=text[start:end].strip()))
        rest.append(text[position:start])
        position = end
    return periods, " ".join([*rest, text[position:]]).strip()


def _latest_before(day: date, limit: date) -> date:
    moved = day + relativedelta(year=limit.year)
    return moved if moved <= limit else moved - relativedelta(years=1)


def _whole(unit: str, day: date, shift: int = 0) -> tuple[Span, str]:
    """The calendar `unit` that holds `day`, moved by `shift` of them. Weeks start on Monday."""
    start = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "quarter": date(day.year, day.month - (day.month - 1) % 3, 1),
        "year": date(day.year, 1, 1),
    }[unit] + _LENGTHS[unit] * shift
    return (start, start + _LENGTHS[unit] - _DAY), unit


class _Rules:
    def __init__(self, today: date, latest: date) -> None:
        self._today, self._latest = today, latest

    def all(self) -> Iterator[tuple[str, Callable[..., tuple[Span, str] | None]]]:
        """The more specific come first."""
        today, dated = self._today, self._dated
        day = r"(\d{1,2})(?:st|nd|rd|th)?"
        yield rf"\b{_YEAR}[-/](\d\d?)[-/](\d\d?)\b", lambda y, m, d: dated("day", y, m, d)
        yield rf"\b(\d\d?)([/.])(\d\d?)[/.]{_YEAR}\b", self._numeric
        yield rf"\b{_YEAR}-(\d\d)\b", lambda y, m: dated("month", y, m) if int(m) <= 12 else None
        yield rf"\b{_MONTH} {day}\b{_OF_YEAR}", lambda m, d, y: dated("day", y, m, d)
        yield rf"(?<!top )\b{day} (?:of )?{_MONTH}{_OF_YEAR}", lambda d, m, y: dated("day", y, m, d)
        yield (
            rf"(?!^may |may (?:i|we|be|have)\b)\b{_MONTH}{_OF_YEAR}",
            lambda m, y: dated("month", y, m),
        )
        yield rf"\b{_YEAR}[ -]?q([1-4])\b", self._quarter
        yield rf"\bq([1-4])\b{_OF_YEAR}", lambda q, y: self._quarter(y, q)
        yield rf"\b({'|'.join(_ORDINALS)}) quarter{_OF_YEAR}", lambda q, y: self._quarter(y, q)
        yield rf"\b(first|second) half{_OF_YEAR}", lambda h, y: self._half(y, h == "first")
        yield rf"\b(?:the )?{_UNIT} before (?:last|yesterday)\b", lambda u: _whole(u, today, -2)
        yield rf"\b(?:last|past|previous) {_COUNT} {_UNIT}s?\b", self._recent
        yield rf"\bpast {_UNIT}\b", lambda u: self._rolling(1, u)
        yield rf"\b{_COUNT} {_UNIT}s? ago\b", lambda n, u: _whole(u, today, -_count(n))
        yield r"\b(?:(year|month|quarter)[ -]to[ -]date|ytd)\b", self._to_date
        yield (
            rf"\b(last|previous|prior|this|current|next) {_UNIT}(?:'s|\b)",
            lambda s, u: _whole(u, today, _SHIFTS[s]),
        )
        yield r"\b(yesterday|today)(?:'s|\b)", lambda d: _whole("day", today, -(d == "yesterday"))
        yield (
            rf"(?:最近|过去|近){_N}个?(天|周|星期|月|季度|年)",
            lambda n, u: self._recent(n, _UNITS[u]),
        )
        yield (
            r"(上上|上|本|这|下)一?个?(月|周|星期|季度)",
            lambda s, u: _whole(_UNITS[u], today, _SHIFTS[s]),
        )
        yield rf"{_ZH_YEAR}{_N}月{_N}[日号]", lambda y, s, m, d: dated("day", y or s, m, d)
        yield rf"{_ZH_YEAR}(?<![每哪按各]){_N}月份?", lambda y, s, m: dated("month", y or s, m)
        yield (
            rf"{_ZH_YEAR}(?<![每哪])第?([一二三四1-4])季度",
            lambda y, s, q: self._quarter(y or s, q),
        )
        yield rf"{_ZH_YEAR}([上下])半年", lambda y, s, h: self._half(y or s, h == "上")
        yield r"([前去今明昨])(年|天)", lambda s, u: _whole(_UNITS[u], today, _SHIFTS[s])
        yield r"(\d{4})\s?年", lambda y: dated("year", y, "1")
        yield (
            rf"(?<![#$€£=<>.,-])(?<!than )(?<!over )(?<!above )(?<!below )(?<!under )(?<!least )"
            rf"(?<!most )(?<!id )(?<!order )\b{_YEAR}\b(?![.,]\d|[\u3400-\u9fff])",
            lambda y: dated("year", y, "1"),
        )

    def _dated(self, unit: str, year: str | None, month: str, day: str = "1") -> tuple[Span, str]:
        names = [name[:3] for name in MONTHS]
        number = names.index(month[:3]) + 1 if month[:3] in names else _count(month)
        if year is None:
            start = _latest_before(date(2000, number, _count(day)), self._latest)
        else:
            shift = None if year.isdigit() else _SHIFTS[year.split()[0]]
            start = date(
                int(year) if shift is None else self._today.year + shift, number, _count(day)
            )
        return _whole(unit, start)

    def _numeric(self, one: str, mark: str, two: str, year: str) -> tuple[Span, str]:
        if mark == "/" and int(one) != int(two) and max(int(one), int(two)) <= 12:
            raise InputError(
                f"{one}/{two}/{year} in the question could have its day or its month first. "
                "Write it as year-month-day."
            )
        month, day = (one, two) if int(two) > 12 else (two, one)
        return self._dated("day", year, month, day)

    def _quarter(self, year: str | None, quarter: str) -> tuple[Span, str]:
        return self._dated(
            "quarter", year, str(3 * (_ORDINALS.get(quarter) or _count(quarter)) - 2)
        )

    def _half(self, year: str | None, first: bool) -> tuple[Span, str]:
        (start, _), _ = self._dated("month", year, "1" if first else "7")
        return (start, start + relativedelta(months=6) - _DAY), "range"

    def _recent(self, count: str, unit: str) -> tuple[Span, str]:
        """Days run up to today. Longer units are whole ones, as "last month" is."""
        if unit == "day":
            return self._rolling(_count(count), unit)
        (first, _), _ = _whole(unit, self._today, -_count(count))
        return (first, _whole(unit, self._today, -1)[0][1]), "range"

    def _rolling(self, count: int, unit: str) -> tuple[Span, str]:
        return (self._today - _LENGTHS[unit] * count + _DAY, self._today), "range"

    def _to_date(self, unit: str | None) -> tuple[Span, str]:
        return (_whole(unit or "year", self._today)[0][0], self._today), "range"


def _count(text: str) -> int:
    return NUMBERS[text] if text in NUMBERS else chinese.number(text)
