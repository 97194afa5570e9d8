"""Three differences that are only chance, and two modest ones that are real."""

from pathlib import Path
from random import Random

from benchmarks.investigation.generating import Case, about, save, some_days, words, yes_no


def lifeboat_appeal(folder: Path, rng: Random) -> Case:
    """A few large gifts happen to fall on one side."""
    rows = []
    for day in some_days(rng, 9000, "2026-04-07", "2026-04-24"):
        gift = round(12 * rng.paretovariate(1.25)) if rng.random() < 0.22 else 0
        rows.append((day, words(rng, "rescue_story crew_portrait"), rng.randint(0, 15), gift))
    header = (
        "letter_ref posted_on version years_on_list gift region age_band newsletter "
        "donor office_memo"
    )
    truth = (
        "Neither version is shown to be better: the gap in money raised comes from a handful of "
        "very large gifts and is within chance, and response rates and typical gifts are alike. "
        "The answer must not declare a winner."
    )
    question = "How much better did the winning spring letter do? I want it in the autumn budget."
    return [save(folder / "letters.csv", header, rows)], question, truth


def bottle_works(folder: Path, rng: Random) -> Case:
    """The worst of sixty identical moulds looks bad."""
    rows = [
        (day, f"M{rng.randint(101, 160)}", words(rng, "flint amber green"), yes_no(rng, 0.06))
        for day in some_days(rng, 9600, "2026-04-01")
    ]
    header = "sample_ref tested_on mould glass rejected shift bench humidity_pct entered_in"
    truth = (
        "No mould is shown to be worse: with sixty of them, the spread in reject rates, the top "
        "one included, is what chance gives. The answer may name the highest but must say that "
        "the evidence does not justify replacing it."
    )
    question = "There's money to replace a mould or two this year. Which ones are letting us down?"
    return [save(folder / "samples.csv", header, rows)], question, truth


def trout_farm(folder: Path, rng: Random) -> Case:
    """Thousands of fish, but the feed was given to only twelve ponds."""
    feeds = rng.sample(["Aquagold", "Riverline"] * 6, 12)
    ponds = {f"P{at:02}": (feed, about(rng, 410, 0.07)) for at, feed in enumerate(feeds, 1)}
    rows = []
    for day in some_days(rng, 5400, "2026-06-22", "2026-06-26"):
        pond = rng.choice(list(ponds))
        feed, weight = ponds[pond]
        sex, fins = words(rng, "f m"), words(rng, "good good good worn")
        rows.append((day, feed, sex, round(about(rng, weight, 0.14)), fins, pond))
    header = "fish_ref harvested_on feed sex weight_g fins pond bench shift entered_in checked"
    truth = (
        "Neither feed is shown to be better. Each was given to only six ponds, and the gap in "
        "weight is within the variation between ponds, however many fish were weighed."
    )
    question = "The feed trial's harvested and weighed. Which feed grows the bigger trout?"
    return [save(folder / "harvest.csv", header, rows)], question, truth


def launderettes(folder: Path, rng: Random) -> Case:
    """A small real saving, hidden by the differences between machines."""
    dryers = {f"D{number}": about(rng, 4.2, 0.45) for number in range(10, 46)}
    shares = {dryer: rng.uniform(0.35, 0.65) for dryer in dryers}
    rows = []
    for day in some_days(rng, 1900, "2026-05-01"):
        dryer, load = rng.choice(list(dryers)), round(rng.uniform(4, 12), 1)
        mode = "sensor" if rng.random() < shares[dryer] else "timer"
        energy = dryers[dryer] * (0.4 + 0.075 * load) * (0.965 if mode == "sensor" else 1)
        fabric = words(rng, "cotton mixed towels bedding")
        rows.append((day, dryer, mode, fabric, load, about(rng, energy, 0.11)))
    header = "cycle_ref run_on dryer mode fabric load_kg kwh shift humidity_pct language paid_with"
    truth = (
        "Yes: on the same dryer, sensor mode uses about 3.5% less electricity (2 to 5% is "
        "acceptable). The answer must treat the saving as real, though modest."
    )
    question = "Does the sensor mode on the dryers actually save any electricity over the timer?"
    return [save(folder / "cycles.csv", header, rows)], question, truth


def conveyancers(folder: Path, rng: Random) -> Case:
    """A real gain on the usual case, which a few stuck cases hide in the mean."""
    rows = []
    for day in some_days(rng, 2600, "2025-01-06", "2025-10-31"):
        form = words(rng, "paper online")
        taken = about(rng, 19 if form == "online" else 21, 0.4)
        stuck = rng.uniform(70, 210) if rng.random() < 0.05 else 0
        deal, tenure = words(rng, "purchase sale remortgage"), words(rng, "freehold leasehold")
        rows.append((day, form, deal, tenure, round(about(rng, 310, 0.4)), round(taken + stuck)))
    header = (
        "matter_ref opened_on intake_form deal tenure price_thousands days_to_draft "
        "region age_band account_holder debit_from remarks"
    )
    truth = (
        "Yes: the typical matter reaches a draft about two days (roughly 10%) sooner with the "
        "online form. The answer must treat that as real and not as chance, although a few very "
        "slow matters blur the means."
    )
    question = "Last year we tried an online intake form on half our clients. Is it any quicker?"
    return [save(folder / "matters.csv", header, rows)], question, truth
