"""Figures that moved for a reason that the first breakdown does not show."""

from datetime import date
from pathlib import Path
from random import Random

from benchmarks.investigation.generating import (
    Case,
    about,
    arrivals,
    days,
    full_name,
    pick,
    read,
    save,
    some_days,
    words,
    yes_no,
)


def car_chargers(folder: Path, rng: Random) -> Case:
    """One model fails with one way of starting, and is commonest on one operator's sites."""
    chargers = []
    for number in range(100, 190):
        host = words(rng, "retail_park hotel council workplace")
        model = pick(rng, {"Arc": 9 if host == "retail_park" else 1, "Bolt": 2, "Coil": 2})
        chargers.append((f"CP{number}", host, model, rng.randint(2021, 2025)))
    rows = []
    for day in some_days(rng, 11000, "2026-02-01"):
        charger, _, model, _ = rng.choice(chargers)
        start = pick(rng, {"app": 5, "contactless": 3, "fob": 2.5})
        tariff = pick(rng, {"standard": 5, "member": 3, "summer": 4 if day.month >= 5 else 0})
        faulty = model == "Arc" and start == "fob" and day >= date(2026, 5, 4)
        car = words(rng, "hatchback saloon suv van")
        rows.append((day, charger, start, tariff, car, yes_no(rng, 0.66 if faulty else 0.93)))
    sites = "charger_id host model installed region terms_days contact tel"
    sessions = (
        "session_ref started_on charger_id started_with tariff vehicle completed "
        "shift language humidity_pct receipt_to"
    )
    files = [
        save(folder / "chargers.csv", sites, chargers),
        save(folder / "sessions.csv", sessions, rows),
    ]
    truth = (
        "Since early May, sessions started with a fob on Arc chargers fail about a third of the "
        "time, up from about 7%, while everything else is steady. The answer must name that "
        "combination: fobs alone, Arc alone, retail parks or the summer tariff is wrong."
    )
    return files, "More charging sessions seem to be failing lately. What's behind it?", truth


def opticians(folder: Path, rng: Random) -> Case:
    """One person's prescriptions go wrong just as their branches move to a new lab."""
    staff = rng.sample(sorted({full_name(rng) for _ in range(40)}), 14)
    towns = ["Alnwick", "Bakewell", "Cromer", "Dorking", "Ely", "Filey", "Goring"]
    rota = {town: [*staff[at::7], staff[(at + 1) % 7]] for at, town in enumerate(towns)}
    culprit = staff[3]
    exams, orders = [], []
    for exam, day in enumerate(some_days(rng, 5900, "2025-11-01"), 40000):
        town = rng.choice(towns)
        tester, late = rng.choice(rota[town]), day >= date(2026, 4, 1)
        moved = 0.8 if culprit in rota[town] else 0.1
        lab = "Lumen" if late and rng.random() < moved else words(rng, "Prism Focal")
        lens = pick(rng, {"single": 6, "varifocal": 3, "bifocal": 1})
        risk = (0.045 if lens == "single" else 0.08) + (0.2 if late and tester == culprit else 0)
        exams.append((exam, day, town, tester, rng.choice([20, 25, 30])))
        orders.append((exam, lab, lens, about(rng, 210, 0.35), yes_no(rng, risk)))
    exam_header = "exam_id seen_on branch optometrist slot_minutes age_band booked_via sms_to"
    order_header = "order_ref exam_id lab lens price remade payment newsletter checked"
    files = [
        save(folder / "exams.csv", exam_header, exams),
        save(folder / "orders.csv", order_header, orders),
    ]
    truth = (
        f"The rise comes from exams by {culprit}, who must be named: about a quarter are remade "
        "since April, against about 6% before and for others. Blaming the new Lumen lab or the "
        "branches is wrong, as their rates are normal without that optometrist."
    )
    return files, "We've been remaking more pairs of glasses since the spring. Why?", truth


def chess_school(folder: Path, rng: Random) -> Case:
    """One partner sends poor trials, spread thinly over many codes."""
    partners = [(f"P{number}", words(rng, "blog club coach streamer")) for number in range(10, 50)]
    header = "partner_id type partner_login remit_to webhook_secret region terms_days language"
    partner_file = save(folder / "partners.csv", header, partners)
    culprit = read(partner_file)[27]
    owners = [partner for partner, _ in partners for _ in range(rng.randint(3, 6))]
    owners += [culprit["partner_id"]] * 6
    rng.shuffle(owners)
    codes = {f"KNIGHT{number}": owner for number, owner in enumerate(owners, 100)}
    poor = [code for code, owner in codes.items() if owner == culprit["partner_id"]]
    rows = []
    for day in days("2026-01-01", "2026-06-15"):
        for _ in range(arrivals(rng, 52)):
            code = rng.choice(list(codes)) if rng.random() < 0.7 else ""
            page = pick(rng, {"home": 4, "puzzles": 3, "openings": 3})
            device = pick(rng, {"desktop": 5, "handset": 4, "tablet": 1})
            rows.append((day, code, page, device, yes_no(rng, 0.3)))
        for _ in range(arrivals(rng, 10) if day >= date(2026, 4, 13) else 0):
            page = pick(rng, {"home": 1, "puzzles": 8, "openings": 1})
            device = pick(rng, {"desktop": 1, "handset": 8, "tablet": 1})
            rows.append((day, rng.choice(poor), page, device, yes_no(rng, 0.01)))
    rng.shuffle(rows)
    rows.sort(key=lambda row: row[0])
    offers = [(*pair, rng.choice([5, 10, 15]), rng.choice([10, 20])) for pair in codes.items()]
    code_header = "code partner_id discount_pct commission_pct language region entered_in checked"
    trial_header = (
        "trial_ref started_on code landing_page device converted age_band language newsletter"
    )
    files = [
        save(folder / "trials.csv", trial_header, rows),
        save(folder / "codes.csv", code_header, offers),
        partner_file,
    ]
    question = "Fewer of our trials turn into paying members than in the winter. Who or what is it?"
    truth = (
        f"Since mid-April one partner, {culprit['partner_login']} ({culprit['partner_id']}), has "
        "sent a flood of trials over several codes that hardly convert, while the rest hold at "
        "about 30%. The address or the id must be given; handsets, the puzzles page or a list of "
        "codes alone is wrong."
    )
    return files, question, truth


def skip_hire(folder: Path, rng: Random) -> Case:
    """Loads with no weight are billed no tonnage, while a small offer draws the eye."""
    sizes = {"mini": (90, 1.1), "midi": (130, 2.2), "builders": (180, 3.8)}
    rows = []
    for day in some_days(rng, 7000, "2026-01-01"):
        size, tip = rng.choice(list(sizes)), words(rng, "Ketley Marsh Norcot Quarry")
        (hire, load), hour, late = sizes[size], rng.randint(7, 17), day >= date(2026, 4, 27)
        tonnes = about(rng, load, 0.3)
        lost = rng.random() < (0.85 if late and tip == "Norcot" and hour >= 12 else 0.015)
        offer = "SPRING" if late and rng.random() < 0.3 else ""
        billed = hire - (5 if offer else 0) + (0 if lost else 85 * tonnes)
        waste = words(rng, "mixed soil wood rubble")
        rows.append((day, hour, size, waste, tip, "" if lost else tonnes, offer, round(billed, 2)))
    header = (
        "job_ref tipped_on tipped_hour skip waste tip net_tonnes offer invoiced "
        "distance_km booked_via terms_days debit_from office_memo"
    )
    truth = (
        "Since late April many loads tipped at Norcot (in the afternoon) have no weight recorded, "
        "so they are invoiced without the tonnage charge. The answer must name both the missing "
        "weights and Norcot; the SPRING offer explains very little."
    )
    question = "Our average invoice per skip has slipped over the last couple of months. How come?"
    return [save(folder / "jobs.csv", header, rows)], question, truth


def vet_lab(folder: Path, rng: Random) -> Case:
    """One lab's records stop early, on top of a real loss of work."""
    tests = {"bloods": (38, 5), "culture": (52, 2), "parasites": (24, 2), "histology": (140, 2)}
    labs = ["Leeds", "Exeter", "Perth"]
    groups = ["Pawsons", "VetOne", "Meadow", "independent"]
    practices = [(f"V{200 + at}", groups[at % 4], labs[at % 3]) for at in range(60)]
    weights = {test: weight for test, (_, weight) in tests.items()}
    rows = []
    for day in days("2026-02-01"):
        for _ in range(arrivals(rng, 96 if day.weekday() < 5 else 20)):
            (practice, group, lab), test = rng.choice(practices), pick(rng, weights)
            unloaded = lab == "Exeter" and day > date(2026, 6, 17)
            gone = group == "Meadow" and test == "histology" and day.month == 6
            if not (unloaded or gone):
                species = words(rng, "dog dog cat horse")
                rows.append((day, practice, lab, test, species, about(rng, tests[test][0], 0.05)))
    sample_header = "sample_ref received_on practice_id lab test species fee shift bench checked"
    practice_header = "practice_id owner_group sends_to terms_days payment contact results_to tel"
    files = [
        save(folder / "samples.csv", sample_header, rows),
        save(folder / "practices.csv", practice_header, practices),
    ]
    truth = (
        "The answer must state two things. The Exeter lab has no records after 17 June, so part "
        "of the fall is probably missing data; and there is a real loss too, as the Meadow "
        "group's practices stopped sending histology in June."
    )
    return files, "June's fees came in well under our usual month. What happened?", truth
