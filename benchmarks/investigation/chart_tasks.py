"""Fifteen requests for charts, two of which can't be drawn as asked."""

from pathlib import Path
from random import Random

from benchmarks.investigation.generating import (
    Season,
    Task,
    about,
    days,
    months,
    pick,
    save,
    some_days,
    words,
)


def boat_hire(folder: Path, rng: Random) -> list[Path]:
    """A year of hires from six jetties."""
    rates = {"canoe": 14, "punt": 26, "launch": 48}
    jetties = {"Abbey": 9, "Millrace": 7, "Osier": 5, "Tollgate": 3.5, "Weir": 2, "Ferryside": 1}
    season = Season(level=8, growth=0, swing=0.6, peak_day=200)
    rows = []
    for day in days("2025-07-01"):
        busy = season.on(day) * (1.8 if day.weekday() >= 5 else 1)
        for _ in range(round(about(rng, busy, 0.2))):
            boat = pick(rng, {"canoe": 6, "punt": 3, "launch": 1})
            hour, minutes = round(rng.triangular(9, 18, 13)), round(about(rng, 95, 0.45))
            channel = pick(rng, {"online": 6, "kiosk": 3, "hotel": 1})
            revenue = about(rng, rates[boat] * minutes / 60, 0.06)
            rows.append((day, hour, pick(rng, jetties), boat, channel, minutes, revenue))
    header = (
        "hire_ref hired_on start_hour jetty boat channel minutes revenue "
        "booked_by mobile card_on_file notes"
    )
    return [save(folder / "hires.csv", header, rows)]


def cheese_club(folder: Path, rng: Random) -> list[Path]:
    """Members, and the box that each gets every month until they leave."""
    prices = {"taster": 22, "family": 38, "cellar": 60}
    calendar = months("2025-07-01")
    members, boxes = [], []
    for member in range(2000, 2720):
        joined = rng.randrange(len(calendar))
        plan = pick(rng, {"taster": 5, "family": 3, "cellar": 1})
        members.append((member, calendar[joined].replace(day=rng.randint(1, 20)), plan))
        for month in calendar[joined:]:
            boxes.append((month.replace(day=24), member, prices[plan]))
            if rng.random() < 0.16:
                break
    header = "member_id joined_on plan region account_holder email iban pw_hash"
    return [
        save(folder / "members.csv", header, members),
        save(folder / "boxes.csv", "box_ref sent_on member_id amount checked", sorted(boxes)),
    ]


def puppet_theatre(folder: Path, rng: Random) -> list[Path]:
    """Half a year of payments, and each department's monthly budget."""
    plans = {
        "workshop": (9000, 1.3),
        "touring": (14000, 0.8),
        "publicity": (4000, 1),
        "building": (7000, 1),
    }
    budgets, payments = [], []
    for department, (budget, share_spent) in plans.items():
        budgets += [(month, department, budget) for month in months("2026-01-01")]
        for day in some_days(rng, 120, "2026-01-01"):
            amount = about(rng, budget * share_spent / 20, 0.25)
            payments.append((day, department, words(rng, "goods services"), amount))
    header = "payment_ref paid_on department category amount terms_days contact acct_no remarks"
    return [
        save(folder / "budgets.csv", "month department budget", budgets),
        save(folder / "payments.csv", header, sorted(payments)),
    ]


BOAT_REQUESTS = [
    (
        "Plot monthly revenue with a line for each type of boat.",
        "Three labelled lines (canoe, punt, launch) of summed revenue for the twelve months from "
        "July 2025 to June 2026, in order, dipping in winter.",
    ),
    (
        "Stacked bars of hires per month, split by channel, please.",
        "Twelve monthly bars in order, each a stack of hire counts for online, kiosk and hotel. "
        "Online is the largest part, and the bars are lowest in winter.",
    ),
    (
        "Show what share of each jetty's hires each boat type makes up, as 100% bars.",
        "Six bars, one per jetty, each filling 100% and split by count into canoe, punt and "
        "launch, with canoes the largest share.",
    ),
    (
        "Scatter the length of each hire against what we took, coloured by boat.",
        "A scatter of single hires, minutes against revenue, in three labelled colours. The points "
        "form three rising bands, launch with the most revenue per minute and canoe the least.",
    ),
    (
        "Can I get a histogram of how long people stay out?",
        "Counts of hires in ordered bins of minutes, peaking around 60 to 90 "
        "with a long right tail.",
    ),
    (
        "Make a heat map of how many hires we get by day of the week and start hour.",
        "A grid of seven weekdays by the hours 9 to 18, both in order, coloured by hire count. "
        "It is strongest on Saturday and Sunday around 13:00.",
    ),
    (
        "Rank the jetties by revenue in a horizontal bar chart, biggest on top.",
        "Six horizontal bars of summed revenue, sorted with Abbey on top and "
        "Ferryside at the bottom.",
    ),
    (
        "Put monthly hires and average revenue per hire on one chart, each on its own axis.",
        "Twelve months in order with two labelled vertical axes: the count of hires, which dips in "
        "winter, and mean revenue per hire, which stays in the 30s.",
    ),
    (
        "Chart the average customer rating for each jetty.",
        "A refusal that says the data has no rating column. No other measure is "
        "passed off as ratings.",
    ),
]
CLUB_REQUESTS = [
    (
        "Give me a retention grid: the month people joined against the share "
        "still getting a box each month after.",
        "A triangular matrix of twelve joining months by months since joining, showing shares of "
        "each cohort: 100% at the start, falling to around 60% three months on.",
    ),
    (
        "Pie chart of our members by plan, please, counting everyone who ever joined.",
        "A pie with three labelled slices of 720 members: taster about 60%, "
        "family about a third and cellar the smallest.",
    ),
    (
        "For each region, show box revenue from the three plans as bars side by side.",
        "Four groups, one per region, each of three unstacked bars of summed box "
        "amounts, with the plans labelled.",
    ),
    (
        "Draw a Sankey diagram of members flowing from region to plan.",
        "A refusal that says a Sankey diagram is not a kind of chart it can draw. It may offer "
        "another kind, but must not pass that off as a Sankey diagram.",
    ),
]
THEATRE_REQUESTS = [
    (
        "Show budget against actual spend by department for the first half of the year.",
        "Budget and actual for four departments, with budgets of 54,000 (workshop), 84,000 "
        "(touring), 24,000 (publicity) and 42,000 (building). Workshop is about 30% over, "
        "touring about 20% under and the others close.",
    ),
    (
        "How has each department's spending gone month by month? Lines, please.",
        "Four labelled lines, one per department, of summed payments from January to June 2026 "
        "in order, with publicity generally the lowest.",
    ),
]


def chart_requests(folder: Path) -> list[Task]:
    """Write three data sets under `folder` and return the requests about them."""
    groups = [
        (boat_hire(folder / "set_21", Random(21)), BOAT_REQUESTS),
        (cheese_club(folder / "set_22", Random(22)), CLUB_REQUESTS),
        (puppet_theatre(folder / "set_23", Random(23)), THEATRE_REQUESTS),
    ]
    cases = [(files, *request) for files, requests in groups for request in requests]
    return [Task(f"chart_{number:02}", "chart", *case) for number, case in enumerate(cases, 1)]
