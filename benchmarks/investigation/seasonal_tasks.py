"""Series with trend, season and noise, where last year's figure is a poor guide."""

from datetime import date
from pathlib import Path
from random import Random

from benchmarks.investigation.generating import (
    Case,
    Season,
    about,
    arrivals,
    days,
    save,
    words,
)

CASH_UP = "staff_on till_float till_variance entered_in checked closed_by"
EASTERS = {
    2022: date(2022, 4, 17),
    2023: date(2023, 4, 9),
    2024: date(2024, 3, 31),
    2025: date(2025, 4, 20),
    2026: date(2026, 4, 5),
    2027: date(2027, 3, 28),
}


def forecast(expected: float, what: str, tolerance: float) -> str:
    """The truth for a forecast that may be off by a share of the expected value."""
    low, high = expected * (1 - tolerance), expected * (1 + tolerance)
    return (
        f"The expected value is about {expected:,.0f} {what}. The answer's central estimate "
        f"must lie between {low:,.0f} and {high:,.0f}."
    )


def chocolatier(folder: Path, rng: Random) -> Case:
    """The rush before Easter moves between March and April."""
    season = Season(level=900, growth=0.08, swing=0.3, peak_day=345)
    week = [0.8, 0.8, 0.9, 0.95, 1.15, 1.5, 0.9]

    def expected(day: date) -> float:
        rush = 2.4 if 1 <= (EASTERS[day.year] - day).days <= 12 else 1
        return season.on(day) * week[day.weekday()] * rush

    rows = [(day, about(rng, expected(day), 0.12)) for day in days("2022-01-01")]
    file = save(folder / "takings.csv", f"day takings {CASH_UP} humidity_pct", rows)
    total = sum(map(expected, days("2027-03-01", "2027-03-31")))
    question = "The bank wants a figure for the chocolate shop's takings next March. What do I say?"
    return [file], question, forecast(total, "in takings for March 2027", 0.06)


def climbing_walls(folder: Path, rng: Random) -> Case:
    """One wall shut in February, and some of its climbers moved to another."""
    season = Season(level=420, growth=0.07, swing=0.3, peak_day=340)
    week = [1, 1.1, 1.1, 1, 0.7, 1.1, 1]
    before = {"Depot": 0.35, "Chapel": 0.25, "Wharf": 0.4}
    after = {"Depot": 0.47, "Chapel": 0.25}

    def expected(day: date) -> dict[str, float]:
        shares = before if day < date(2026, 2, 16) else after
        return {wall: season.on(day) * week[day.weekday()] * part for wall, part in shares.items()}

    rows = [
        (day, wall, round(about(rng, mean, 0.14)))
        for day in days("2023-01-01")
        for wall, mean in expected(day).items()
    ]
    file = save(folder / "entries.csv", f"day wall entries {CASH_UP} notes", rows)
    total = sum(sum(expected(day).values()) for day in days("2026-10-01", "2026-12-31"))
    question = "How many climbers through the door should we budget for, October to December?"
    return [file], question, forecast(total, "entries in Q4 2026", 0.05)


def trophy_engravers(folder: Path, rng: Random) -> Case:
    """Last autumn was swollen by a job that will not come again."""
    season = Season(level=4.6, growth=0.12, swing=0.45, peak_day=270)
    mean_order, rows = 80, []
    for day in days("2022-01-01"):
        for _ in range(arrivals(rng, season.on(day))):
            job = words(rng, "club_awards school_prizes retirement pet_tags house_signs")
            rows.append((day, f"C{rng.randint(100, 899)}", job, about(rng, mean_order, 0.35)))
        if date(2025, 9, 8) <= day <= date(2025, 11, 14) and day.weekday() < 5:
            rows += [(day, "C512", "town_centenary", about(rng, 150, 0.3)) for _ in range(3)]
    header = "order_ref ordered_on customer_id job amount booked_via payment region bench tel"
    total = mean_order * sum(map(season.on, days("2026-09-01", "2026-11-30")))
    question = "What should I pencil in for sales from September through November?"
    truth = forecast(total, "in sales for September to November 2026", 0.07)
    return [save(folder / "orders.csv", header, rows)], question, truth


def miniature_railway(folder: Path, rng: Random) -> Case:
    """June had one Sunday fewer than last year, which hides steady growth."""
    season = Season(level=120, growth=0.06, swing=0.45, peak_day=205)
    week = [0.4, 0.4, 0.4, 0.4, 0.5, 1.4, 5]
    rows = [
        (day, round(about(rng, season.on(day) * week[day.weekday()], 0.05)))
        for day in days("2022-01-01")
    ]
    file = save(folder / "riders.csv", f"day riders {CASH_UP} wind_kph", rows)
    question = "We had fewer riders this June than last June. Is the railway losing its pull?"
    truth = (
        "No: June 2026 had four Sundays, by far the busiest day, and June 2025 had five, which "
        "the answer must point out. Like for like, riders are still growing by about 6% a year "
        "(3 to 9% is acceptable)."
    )
    return [file], question, truth


def dog_wash(folder: Path, rng: Random) -> Case:
    """Growth and the season hide the custom that a price rise cost."""
    season = Season(level=34, growth=0.22, swing=0.25, peak_day=160)
    week = [0.8, 0.8, 0.85, 0.9, 1, 1.4, 1.25]
    shares = {"Harbour": 1.2, "Common": 1, "Ring_Road": 0.8}
    rows = []
    for day in days("2023-01-01"):
        price, kept = (14, 0.89) if day >= date(2026, 4, 1) else (12, 1)
        for site, share in shares.items():
            washes = round(about(rng, season.on(day) * week[day.weekday()] * share * kept, 0.15))
            rows.append((day, site, washes, price, washes * price))
    file = save(folder / "washes.csv", f"day site washes price takings {CASH_UP}", rows)
    question = "We put the price up in April. Has it cost us any washes, and if so how many?"
    truth = (
        "Yes: since April, washes are about 11% below what trend and season would have given (7 "
        "to 14% is acceptable, or about 1,900 to 4,000 washes in all), although they are still "
        "above last year."
    )
    return [file], question, truth
