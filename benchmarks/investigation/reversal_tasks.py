"""Comparisons that turn round once like is compared with like."""

import math
from datetime import timedelta
from pathlib import Path
from random import Random

from benchmarks.investigation.generating import Case, about, pick, save, some_days, words, yes_no


def logistic(score: float) -> float:
    """The chance that goes with some log odds."""
    return 1 / (1 + math.exp(-score))


def grain_hauliers(folder: Path, rng: Random) -> Case:
    """The better fuel goes on heavier and hillier runs, and both must be held equal."""
    rows = []
    for day in some_days(rng, 4200, "2025-10-01"):
        tonnes, climb = rng.uniform(4, 28), rng.uniform(1, 15)
        treated = rng.random() < logistic(0.13 * (tonnes - 16) + 0.22 * (climb - 8))
        km = round(about(rng, 160, 0.4))
        per_100 = (17 + 0.62 * tonnes + 1.05 * climb) * (0.96 if treated else 1)
        fuel, litres = "premium" if treated else "regular", about(rng, per_100 * km / 100, 0.07)
        crop = words(rng, "wheat barley oats beans")
        rows.append((day, fuel, crop, km, litres, round(tonnes * 1000, -1), round(climb * km)))
    header = (
        "trip_ref driven_on diesel crop km litres payload_kg ascent_m "
        "wind_kph shift region driver mobile"
    )
    truth = (
        "Yes: with both payload and climbing held equal, premium uses about 4% less fuel per km "
        "(2 to 6% is acceptable). It looks thirstier overall because it goes on heavier and "
        "hillier trips."
    )
    question = "Do the lorries go any further on a litre of the premium diesel than the regular?"
    return [save(folder / "trips.csv", header, rows)], question, truth


def fruit_nursery(folder: Path, rng: Random) -> Case:
    """Of many things known about each bundle of wood, only its time in store misleads."""
    bundles, rows = [], []
    for bundle in range(300, 700):
        weeks, fruit = rng.randint(1, 14), words(rng, "apple pear plum cherry")
        grower = words(rng, "Ashdown Brook Copse Dene")
        bundles.append((bundle, fruit, grower, rng.randint(6, 12), weeks, rng.randint(3, 30)))
        for day in some_days(rng, 20, "2026-02-15", "2026-03-31"):
            stock, cut = words(rng, "dwarf semi vigorous"), words(rng, "whip cleft chip")
            film = rng.random() < logistic(0.36 * (weeks - 7.5) + 0.6 * (stock == "dwarf") - 0.2)
            score = 2.5 - 0.26 * weeks + 0.42 * film + 0.4 * (cut == "whip") - (fruit == "plum") / 2
            wrap = "film" if film else "wax"
            rows.append((day, bundle, stock, cut, wrap, yes_no(rng, logistic(score))))
    graft_header = (
        "graft_ref grafted_on bundle_id rootstock cut seal took bench shift humidity_pct checked"
    )
    bundle_header = (
        "bundle_id fruit grower diameter_mm weeks_stored parent_age distance_km terms_days remit_to"
    )
    files = [
        save(folder / "grafts.csv", graft_header, sorted(rows)),
        save(folder / "bundles.csv", bundle_header, bundles),
    ]
    truth = (
        "Film: for wood stored equally long, its grafts take more often, by roughly 8 points. Wax "
        "leads overall only because film is mostly used on wood that was stored longer."
    )
    return files, "I only want to stock one seal for next year's grafting. Wax or film?", truth


def translators(folder: Path, rng: Random) -> Case:
    """Holding subject or urgency equal is not enough; holding both is."""
    subjects = {"marketing": 0, "manuals": 0, "legal": 1, "medical": 1}
    rows = []
    for day in some_days(rng, 9000, "2025-01-01"):
        subject, rush = rng.choice(list(subjects)), rng.random() < 0.45
        burden = subjects[subject] + rush
        agency = "Verbatim" if rng.random() < (0.14, 0.5, 0.86)[burden] else "Polyglot"
        risk = (0.07, 0.2, 0.44)[burden] * (0.76 if agency == "Verbatim" else 1)
        service, length = "48_hour" if rush else "standard", round(about(rng, 2600, 0.7))
        target = words(rng, "es it pl nl sv")
        rows.append((day, agency, target, subject, length, service, yes_no(rng, risk)))
    header = (
        "job_ref delivered_on agency target subject word_count service sent_back "
        "file_format region terms_days contact email"
    )
    truth = (
        "Keep Verbatim: for the same subject and service level together, about a quarter fewer of "
        "its jobs are sent back. It looks worse overall because it gets more of the legal and "
        "medical work and more of the 48-hour work."
    )
    question = "We're going down to one translation agency. Going by quality, which do we keep?"
    return [save(folder / "jobs.csv", header, rows)], question, truth


def floor_layers(folder: Path, rng: Random) -> Case:
    """The better resin is saved for cold and hot days, so mean temperatures match."""
    rows = []
    for day in some_days(rng, 5200, "2024-07-01"):
        wave = math.cos(math.tau * (day.timetuple().tm_yday - 200) / 365.25)
        slab = 17 + 6 * wave + rng.gauss(0, 4)
        strain = min(abs(slab - 17), 13)
        resin = "Duraflo" if rng.random() < logistic(0.5 * (strain - 5)) else "Setwell"
        risk = logistic(-3.3 + 0.33 * strain - 0.6 * (resin == "Duraflo"))
        site = pick(rng, {"garage": 5, "warehouse": 2, "kitchen": 2, "showroom": 1})
        area, coats = round(about(rng, 70, 0.6)), rng.randint(2, 3)
        rows.append((day, resin, site, area, coats, round(slab, 1), yes_no(rng, risk)))
    header = (
        "floor_ref laid_on resin site area_m2 coats slab_temp_c called_back "
        "humidity_pct region distance_km account_holder notes"
    )
    truth = (
        "No: at the same slab temperature Duraflo has fewer call-backs than Setwell. It looks "
        "worse overall because it is used mostly on very cold or very warm slabs, where both "
        "resins fail more."
    )
    question = "I'm sick of call-backs on the Duraflo floors. Would we do better with Setwell?"
    return [save(folder / "floors.csv", header, rows)], question, truth


def foot_clinic(folder: Path, rng: Random) -> Case:
    """Calls go to those who booked long ago, which only two dates together reveal."""
    rows = []
    for day in some_days(rng, 7500, "2025-09-01"):
        wait = rng.randint(1, 70)
        called = rng.random() < logistic(0.06 * (wait - 38))
        visit = pick(rng, {"routine": 5, "nail": 2, "insoles": 2, "assessment": 1})
        risk = logistic(-3.4 + 0.045 * wait - 0.45 * called + 0.3 * (visit == "routine"))
        reminder, hour = "call" if called else "text", rng.randint(8, 17)
        rows.append((day - timedelta(wait), day, hour, visit, reminder, yes_no(rng, 1 - risk)))
    header = (
        "appointment_ref booked_on due_on hour visit reminder attended "
        "age_band booked_via distance_km payment patient sms_to"
    )
    truth = (
        "Calls work better: for the same wait between booking and appointment, they cut no-shows "
        "by roughly 5 points against texts. They look worse overall because they go mostly to "
        "people who booked far ahead, who miss more."
    )
    question = "Reception spend hours on reminder calls. Do they work any better than the texts?"
    return [save(folder / "appointments.csv", header, rows)], question, truth
