"""Reads lengths of time, such as 27:00 or 1h 30m, as numbers, and writes them back."""

import re

from scoregraph.tools.data.profile import Column, literal

SECONDS = {"hours": 3600, "minutes": 60, "seconds": 1}

_CLOCK = r"(-?)(?:(\d{1,4}) days?,? )?(\d{1,5}):([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))?"
_SPELT = r"(?:(\d{1,5}) ?h(?:rs?|ours?)? ?)?(?:(\d{1,5}) ?m(?:ins?)? ?)?(?:(\d{1,5}) ?s(?:ecs?)?)?"
_NAMED_UNITS = {
    "hours": r"hours?|hrs?|h+:mm(:ss)?|h|stunden|heures|horas|小时|工时",
    "minutes": r"minutes?|mins?|m+:ss|minuten|minutos|分钟",
    "seconds": r"seconds?|secs?|sekunden|秒",
}
_TIME_OF_DAY = (
    r"start(ed)?|end(ed)?|begin|from|to|until|at|in|out|arriv\w*|depart\w*|open\w*|clos\w*|clock"
    r"|kick\w*|day|local|utc|gmt|slot|uhrzeit"
)
_LENGTH = r"duration|length|elapsed|spent|worked|taken|total|dauer"
_NOT_TIME = r"scores?|results?|ratio|odds|scale|verse|ref\w*|id|code"


def read_duration(cell: str) -> float | None:
    """The cell's value in the unit of its first part, or None if it is not a length of time."""
    if found := re.fullmatch(_CLOCK, cell):
        sign, *parts = found.groups()
        days, first, second, third = (float(part or 0) for part in parts)
        return (-1 if sign else 1) * (24 * days + first + second / 60 + third / 3600)
    if (found := re.fullmatch(_SPELT, cell)) and found.lastindex:
        hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return hours + minutes / 60 + seconds / 3600
    return None


def is_time_of_day(label: str, cells: list[str], beside_dates: bool) -> bool:
    """Whether a column with these cells tells when something happened, and not how long it took."""
    if not all(re.fullmatch(r"([01]?\d|2[0-3]):\d\d(:\d\d)?", cell) for cell in cells):
        return False
    if any(_says(label, words) for words in (_LENGTH, *_NAMED_UNITS.values())):
        return False
    return _says(label, _TIME_OF_DAY) or (beside_dates and label.lower() in ("time", "时间"))


def is_other_than_time(label: str) -> bool:
    """Whether the label says that 25:21 is a score or the like."""
    return _says(label, _NOT_TIME)


def duration_sql(cell: str, column: Column, cells: list[str]) -> str:
    """Makes `column` one of numbers, and returns the SQL for them. `cells` show every format."""
    first = _describe(column, cells)

    def part(pattern: str, group: int) -> str:
        text = f"regexp_extract({cell}, {literal(f'^{pattern}$')}, {group})"
        return f"coalesce(TRY_CAST({text} AS DOUBLE), 0)"

    whole = f"({part(_CLOCK, 3)} * 3600 + {part(_CLOCK, 4)} * 60 + {part(_CLOCK, 5)})"
    divisor = f"CASE WHEN {cell} LIKE '%:%:%' THEN 1 ELSE {60 if first == 'minutes' else 1} END"
    sign = f"CASE WHEN {cell} LIKE '-%' THEN -1 ELSE 1 END"
    return (
        f"round(CASE WHEN regexp_full_match({cell}, {literal(_CLOCK)}) "
        f"THEN {sign} * ({part(_CLOCK, 2)} * 86400 + {whole} / {divisor}) "
        f"WHEN regexp_full_match({cell}, {literal(_SPELT)}) "
        f"THEN {part(_SPELT, 1)} * 3600 + {part(_SPELT, 2)} * 60 + {part(_SPELT, 3)} "
        f"END / {SECONDS[column.unit or 'hours']}, 12)"
    )


def _describe(column: Column, cells: list[str]) -> str | None:
    """Sets the column's unit, format and notes. Returns the unit of the 1 in 1:30, if known."""
    clocks = [found for each in cells if (found := re.fullmatch(_CLOCK, each))]
    short, long = [c for c in clocks if not c[5]], [c for c in clocks if c[5]]
    named = next((unit for unit, words in _NAMED_UNITS.items() if _says(column.label, words)), None)
    first = _first_unit(column, named, short, long)
    spelt = len(clocks) < len(cells)
    column.kind, column.unit = "number", named or ("hours" if long or spelt else first)
    if not spelt and named != "seconds" and not (long and named == "minutes"):
        column.clock = _clock_format(long or short)
    column.notes.append(
        f"{column.label} was read as lengths of time, "
        + (f"in {column.unit}." if column.unit else "so 1:30 counts as 1.5.")
    )
    return first


def _first_unit(
    column: Column, named: str | None, short: list[re.Match[str]], long: list[re.Match[str]]
) -> str | None:
    # 27:30 may be hours or minutes. Its number is 27.5 either way, so it can do without a unit.
    first = "minutes" if named == "seconds" else named
    if not first and (long or any("." in clock[4] for clock in short)):
        first = "minutes"
        if short and long:
            how = f"In {column.label}, {short[0][0]} was read as minutes and seconds."
            column.notes.append(how)
            column.doubt = how if any(int(clock[3]) >= 10 for clock in long) else None
    return first


def _clock_format(clocks: list[re.Match[str]]) -> str:
    model = min(clocks, key=lambda clock: len(clock[3]))
    pattern = re.sub(r"\d", "0", model[0][model.start(3) :])
    return pattern if model[3][0] == "0" else "0" + pattern.lstrip("0")


def as_clock(value: float, zero: str) -> str:
    """Writes a length of time in the format of `zero`, such as 0:00 or 00:00:00.0."""
    first, *rest = zero.split(":")
    decimals = len(rest[-1].partition(".")[2])
    left, last = divmod(round(abs(value) * 60 ** len(rest), decimals), 60)
    parts = [int(left)] if len(rest) == 1 else list(divmod(int(left), 60))
    text = [f"{parts[0]:0{len(first)}}", *(f"{part:02}" for part in parts[1:])]
    return "-" * (value < 0) + ":".join([*text, f"{last:0{len(rest[-1])}.{decimals}f}"])


def _says(label: str, words: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label).lower()
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))
