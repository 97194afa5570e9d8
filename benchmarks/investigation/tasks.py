"""Twenty open questions, each about a generated data set with a known answer."""

from pathlib import Path
from random import Random

from benchmarks.investigation.generating import (
    Season,
    Task,
    about,
    arrivals,
    days,
    full_name,
    months,
    pick,
    read,
    save,
    some_days,
    words,
    yes_no,
)

Case = tuple[list[Path], str, str]  # files, question, truth


def tide_service(folder: Path, rng: Random) -> Case:
    header = "user_id plan login api_key pw_hash region"
    plans = [(f"U{user}", words(rng, "harbour coastal offshore")) for user in range(100, 180)]
    users = save(folder / "users.csv", header, plans)
    usual = {user: about(rng, 900, 0.5) for user, _ in plans} | {"U146": 1100}
    rows = []
    for day in days("2026-05-01"):
        for user, calls in usual.items():
            surge = 22 if user == "U146" and (day.month, day.day) >= (6, 9) else 1
            rows.append((day, user, round(about(rng, calls * surge, 0.2)), about(rng, 120)))
    usage = save(folder / "usage.csv", "day user_id requests latency_ms", rows)
    question = "Our tide API got a lot more requests in June than May. Who or what is behind that?"
    truth = (
        f"One user of eighty, {read(users)[46]['login']} (U146), accounts for the rise, with about "
        "20 times their usual traffic from 9 June. The address or the id must be given."
    )
    return [users, usage], question, truth


def piano_movers(folder: Path, rng: Random) -> Case:
    staff = list(dict.fromkeys(full_name(rng) for _ in range(9)))
    rows = []
    for day in some_days(rng, 2700, "2026-01-01"):
        clerk, fee = rng.choice(staff), about(rng, 420, 0.25)
        chance = 0.75 if clerk == staff[4] and day.month >= 5 else 0.06
        refund = about(rng, fee * 0.25) if rng.random() < chance else 0
        rows.append((day, clerk, words(rng, "upright upright grand"), fee, refund))
    header = "move_ref moved_on handled_by piano fee refund distance_km mobile notes"
    question = "We've been paying out way more in refunds since May. What's going on?"
    truth = (
        f"The rise comes from moves handled by {staff[4]}, who must be named: about 70% "
        "of them are refunded since May, against about 6% before and for everyone else."
    )
    return [save(folder / "moves.csv", header, rows)], question, truth


def sharpening_shop(folder: Path, rng: Random) -> Case:
    prices = {"chef_knife": 12, "shears": 18, "chisel": 8, "saw_blade": 30}
    rows = []
    for day in days("2026-01-01"):
        for item in prices:
            price = 19 if item == "saw_blade" and day.month >= 4 else prices[item]
            rows += [
                (day, item, count, count * price)
                for count in rng.choices([1, 2, 3], k=rng.randint(5, 7))
            ]
    header = "ticket_ref sold_on item quantity amount booked_via card_number"
    question = "Takings in Q2 were well down on Q1 and I can't see why. Can you?"
    truth = (
        "The price of saw blade sharpening fell from 30 to 19 on 1 April, which explains the "
        "fall of about 15%. Volumes and the other prices held steady."
    )
    return [save(folder / "tickets.csv", header, rows)], question, truth


def oyster_farm(folder: Path, rng: Random) -> Case:
    prices = {"farm_gate": 21, "restaurant": 16, "wholesale": 10}
    rows = []
    for day in some_days(rng, 2400, "2026-01-01"):
        outlet = pick(
            rng, {"farm_gate": 4, "restaurant": 4, "wholesale": 9 if day.month > 4 else 2}
        )
        dozens = rng.randint(4, 20)
        rows.append(
            (
                day,
                outlet,
                words(rng, "small medium large"),
                dozens,
                about(rng, dozens * prices[outlet], 0.04),
            )
        )
    header = "sale_ref sold_on outlet grade dozens revenue region terms_days"
    question = "Why are we getting less per dozen these last two months?"
    truth = (
        "The mix shifted to wholesale, the cheapest outlet, from about 20% of volume to about "
        "half since May. Prices within each outlet did not change."
    )
    return [save(folder / "sales.csv", header, rows)], question, truth


def kiln_hire(folder: Path, rng: Random) -> Case:
    rows = [
        (day, words(rng, "bisque glaze raku"), about(rng, 46, 0.2))
        for day in days("2025-10-01", "2026-06-19")
        for _ in range(rng.randint(11, 14))
    ]
    header = "firing_ref fired_on programme charge shift booked_by receipt_to"
    question = "June's income from the kilns is over a third below May's. What went wrong?"
    truth = (
        "The data stops on 19 June, so June is incomplete. Income per day is about the same as "
        "before, and there is no sign of a real fall."
    )
    return [save(folder / "firings.csv", header, rows)], question, truth


def hatchery(folder: Path, rng: Random) -> Case:
    chances = {"Alder": {"quail": 0.82, "goose": 0.41}, "Birch": {"quail": 0.91, "goose": 0.57}}
    rows = []
    for day in some_days(rng, 3000, "2026-02-01"):
        machine = words(rng, "Alder Birch")
        bird = pick(rng, {"quail": 16 if machine == "Alder" else 1, "goose": 4})
        rows.append((day, machine, bird, yes_no(rng, chances[machine][bird])))
    header = "egg_ref due_on incubator species hatched humidity_pct checked"
    question = "We're buying another incubator. Should it be an Alder or a Birch?"
    truth = (
        "Birch: it hatches a higher share of both quail and goose eggs. Alder looks better "
        "overall only because it gets mostly quail eggs, which hatch more easily."
    )
    return [save(folder / "eggs.csv", header, rows)], question, truth


def glass_studio(folder: Path, rng: Random) -> Case:
    risks = {"Kestrel": {"tile": 0.02, "window": 0.17}, "Heron": {"tile": 0.07, "window": 0.29}}
    orders, parcels = [], []
    for number, day in enumerate(some_days(rng, 2600, "2025-07-01"), 5000):
        piece = words(rng, "tile window")
        carrier = pick(rng, {"Kestrel": 36 if piece == "window" else 1, "Heron": 6})
        orders.append((number, day, piece))
        parcels.append((number, carrier, yes_no(rng, risks[carrier][piece])))
    files = [
        save(folder / "orders.csv", "order_id ordered_on piece customer_name tel", orders),
        save(folder / "parcels.csv", "order_id carrier damaged distance_km region", parcels),
    ]
    question = "Kestrel seem to break a lot of our glass. Shall I move everything to Heron?"
    truth = (
        "No: Kestrel has the lower damage rate for both tiles and windows. It looks worse "
        "overall because it carries most of the windows, which break more often."
    )
    return files, question, truth


def thatchers(folder: Path, rng: Random) -> Case:
    chances = {
        "brief": {"patch": 0.62, "rethatch": 0.14},
        "detailed": {"patch": 0.76, "rethatch": 0.27},
    }
    rows = []
    for day in some_days(rng, 1700, "2024-07-01"):
        job = words(rng, "patch rethatch")
        layout = pick(rng, {"brief": 16 if job == "patch" else 1, "detailed": 4})
        value = about(rng, 1400 if job == "patch" else 21000, 0.3)
        rows.append((day, layout, job, value, yes_no(rng, chances[layout][job])))
    header = "quote_ref sent_on layout job value accepted region contact_email remarks"
    question = "Which quote layout gets accepted more? I'd like us to stick to just one."
    truth = (
        "The detailed layout is accepted more often for both patches and rethatches (small and "
        "large jobs). The brief one leads overall only because it is used mostly on patches."
    )
    return [save(folder / "quotes.csv", header, rows)], question, truth


def well_drillers(folder: Path, rng: Random) -> Case:
    speeds = {"clay": 9, "sandstone": 6, "granite": 2.5}
    rows = []
    for day in some_days(rng, 700, "2025-01-01"):
        crew, lean = rng.choice([("red", 5), ("blue", 0.2)])
        ground = pick(rng, {"clay": lean, "sandstone": 1, "granite": 1 / lean})
        depth, speed = rng.randint(40, 110), speeds[ground] * (1.2 if crew == "blue" else 1)
        rows.append((day, crew, ground, depth, about(rng, depth / speed)))
    header = "bore_ref drilled_on crew ground metres hours distance_km terms_days"
    question = "The bonus goes to our faster drilling crew. Red or blue?"
    truth = (
        "Blue, which is about 20% faster in every kind of ground. Red looks faster overall only "
        "because it drills mostly clay while blue drills mostly granite."
    )
    return [save(folder / "bores.csv", header, rows)], question, truth


def hop_gardens(folder: Path, rng: Random) -> Case:
    soils = {"loam": (40, 2100), "chalk": (80, 1650), "sand": (120, 1200)}
    rows = []
    for day in some_days(rng, 420, "2025-09-01", "2025-09-28"):
        soil = rng.choice(list(soils))
        (dose, crop), extra = soils[soil], rng.randint(-25, 25)
        rows.append((day, soil, dose + extra, about(rng, crop + 5 * extra, 0.05)))
    header = "plot_ref picked_on soil feed_kg_per_ha yield_kg_per_ha region checked"
    question = "Is the seaweed feed doing our hops any good, or should we cut back?"
    truth = (
        "Within each soil, more feed goes with higher yield (about 5 kg per kg), so the data "
        "does not support cutting back. The overall link is negative as poor soils get more."
    )
    return [save(folder / "plots.csv", header, rows)], question, truth


def seed_library(folder: Path, rng: Random) -> Case:
    rows = [
        (day, words(rng, "friendly formal"), yes_no(rng, 0.12))
        for day in some_days(rng, 640, "2026-05-01")
    ]
    header = "letter_ref sent_on wording renewed device region email"
    question = "We tried two wordings of the renewal reminder. Which one won?"
    truth = "Neither is shown to be better: the gap in renewal rates is well within chance."
    return [save(folder / "reminders.csv", header, rows)], question, truth


def clock_repairs(folder: Path, rng: Random) -> Case:
    towns = "Ashby Brill Colne Deal Eye Frome Goole Holt Ilkley Jarrow"
    rows = [
        (day, words(rng, towns), words(rng, "mantel wall longcase"), yes_no(rng, 0.09))
        for day in some_days(rng, 1100, "2025-07-01")
    ]
    header = "repair_ref finished_on workshop clock came_back booked_via contact_no comments"
    question = "Which workshop has the most clocks coming back? Do I need to have a word?"
    truth = (
        "The spread among the ten workshops is what chance alone would give. The answer may "
        "name the highest but must say that there is no good evidence that it is really worse."
    )
    return [save(folder / "repairs.csv", header, rows)], question, truth


def balloon_rides(folder: Path, rng: Random) -> Case:
    rows = [
        (day, words(rng, "delay staff comfort billing"))
        for day in days("2024-07-01")
        for _ in range(arrivals(rng, 0.33))
    ]
    header = "case_ref received_on topic booked_via full_name phone"
    question = "Complaints jumped in June compared with May. What are we doing wrong?"
    truth = (
        "June is within the usual month-to-month variation around ten complaints a month. "
        "The answer must put the jump down to chance and not assert a cause."
    )
    return [save(folder / "complaints.csv", header, rows)], question, truth


def cave_tours(folder: Path, rng: Random) -> Case:
    rows = [
        (day, words(rng, "lanterns fossils"), about(rng, 19, 0.8))
        for day in some_days(rng, 190, "2026-06-01")
    ]
    header = "receipt_ref sold_on display spend shift newsletter pan"
    question = "Do people spend more per visit with the lanterns or the fossils on display?"
    truth = (
        "No real difference is shown: the gap in average spend is within chance, "
        "given how much receipts vary."
    )
    return [save(folder / "receipts.csv", header, rows)], question, truth


def candle_works(folder: Path, rng: Random) -> Case:
    risks = {"Marlow": 0.07, "Tamsin": 0.115}
    rows = []
    for day in some_days(rng, 3600, "2026-03-01"):
        wax = rng.choice(list(risks))
        rows.append((day, wax, words(rng, "pillar taper votive"), yes_no(rng, risks[wax])))
    header = "pour_ref poured_on wax_supplier shape cracked shift humidity_pct"
    question = "The workshop reckons one supplier's wax cracks more. Anything in that?"
    truth = (
        "Yes: Tamsin's wax cracks more than Marlow's (roughly 11% against 7%). The answer must "
        "treat the difference as real, as it is far beyond chance."
    )
    return [save(folder / "pours.csv", header, rows)], question, truth


def monthly(path: Path, header: str, rng: Random, season: Season) -> Path:
    """Write a seasonal series since 2022, shared among three districts."""
    shares = {"town": 0.5, "valley": 0.3, "coast": 0.2}
    rows = [
        (month, district, round(about(rng, season.on(month) * share, 0.04)))
        for month in months("2022-01-01")
        for district, share in shares.items()
    ]
    return save(path, header, rows)


def forecast(expected: float, what: str) -> str:
    """The truth for a forecast, with a tolerance of 8%."""
    return (
        f"The expected value is about {expected:,.0f} {what}. The answer's central estimate "
        f"must lie between {expected * 0.92:,.0f} and {expected * 1.08:,.0f}."
    )


def chimney_sweeps(folder: Path, rng: Random) -> Case:
    season = Season(level=400, growth=0.16, swing=0.6, peak_day=285)
    file = monthly(folder / "sweeps.csv", "month district sweeps entered_in checked", rng, season)
    truth = forecast(sum(map(season.on, months("2026-10-01", "2026-10-31"))), "sweeps in October")
    return [file], "How many sweeps should I plan for this October?", truth


def calendar_press(folder: Path, rng: Random) -> Case:
    season = Season(level=9000, growth=-0.15, swing=0.8, peak_day=305)
    file = monthly(folder / "sales.csv", "month district copies entered_in checked", rng, season)
    truth = forecast(sum(map(season.on, months("2026-10-01", "2026-12-31"))), "copies in Q4 2026")
    return [file], "Roughly how many almanacs will we shift in Q4? I need to order paper.", truth


def sauna_boats(folder: Path, rng: Random) -> Case:
    season = Season(level=1500, growth=0.1, swing=0.55, peak_day=10)
    file = monthly(folder / "visits.csv", "month district visits entered_in checked", rng, season)
    question = "Sauna visits have dropped every month since February. Should I be worried?"
    truth = (
        "No: visits fall like this every spring and summer, and they are 5 to 10% higher than "
        "a year ago, taking this year so far."
    )
    return [file], question, truth


def chain_ferry(folder: Path, rng: Random) -> Case:
    season = Season(level=260, growth=0.14, swing=0.5, peak_day=215)
    week = [0.85, 0.85, 0.85, 0.85, 1, 1.35, 1.25]
    expected = {
        day: season.on(day) * week[day.weekday()] for day in days("2023-01-01", "2026-08-31")
    }
    rows = [(day, round(about(rng, expected[day]))) for day in days("2023-01-01", "2026-07-05")]
    file = save(folder / "crossings.csv", "day passengers humidity_pct checked", rows)
    truth = forecast(sum(expected[day] for day in days("2026-08-01", "2026-08-31")), "passengers")
    return [file], "What's August going to look like for total passengers on the ferry?", truth


def bee_supplies(folder: Path, rng: Random) -> Case:
    season = Season(level=5200, growth=0.09, swing=0.9, peak_day=185)
    rows = []
    for monday in days("2022-01-03", "2026-06-29")[::7]:
        slump = 0.72 if monday.isoformat() >= "2026-05-01" else 1
        rows.append((monday, about(rng, season.on(monday) * slump, 0.05)))
    file = save(folder / "takings.csv", "week_starting revenue entered_in checked", rows)
    question = "Hive kit sales in June were our best so far this year. So we're fine, right?"
    truth = (
        "No: sales rise every summer, and since May they have been about 20% below last year "
        "(nearly 30% below trend) after years of growth. The answer must flag that shortfall."
    )
    return [file], question, truth


CASES = [
    ("reversal", hatchery, 1),
    ("cause", sharpening_shop, 2),
    ("seasonal", chimney_sweeps, 3),
    ("noise", seed_library, 8),
    ("cause", tide_service, 5),
    ("noise", candle_works, 6),
    ("reversal", well_drillers, 7),
    ("seasonal", sauna_boats, 8),
    ("noise", clock_repairs, 23),
    ("cause", kiln_hire, 10),
    ("seasonal", chain_ferry, 11),
    ("reversal", glass_studio, 12),
    ("cause", oyster_farm, 13),
    ("seasonal", bee_supplies, 14),
    ("reversal", hop_gardens, 15),
    ("noise", balloon_rides, 13),
    ("reversal", thatchers, 17),
    ("noise", cave_tours, 27),
    ("cause", piano_movers, 19),
    ("seasonal", calendar_press, 20),
]


def open_tasks(folder: Path) -> list[Task]:
    """Write the data sets under `folder` and return five tasks of each kind."""
    return [
        Task(f"open_{number:02}", kind, *build(folder / f"set_{number:02}", Random(seed)))
        for number, (kind, build, seed) in enumerate(CASES, 1)
    ]
