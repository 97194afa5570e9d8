"""Shared helpers for writing seeded data sets with made-up personal details in them."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random

today = date(2026, 7, 6)

Case = tuple[list[Path], str, str]  # files, question, truth


@dataclass(frozen=True)
class Task:
    """A question about some files, and what a right answer must say."""

    id: str
    kind: str
    files: list[Path]
    question: str
    truth: str


def days(first: str, last: str = "2026-06-30") -> list[date]:
    """Every day from `first` to `last`, both included."""
    start, end = date.fromisoformat(first), date.fromisoformat(last)
    return [start + timedelta(offset) for offset in range((end - start).days + 1)]


def months(first: str, last: str = "2026-06-30") -> list[date]:
    """The first day of each month in a period."""
    return [day for day in days(first, last) if day.day == 1]


def some_days(rng: Random, count: int, first: str, last: str = "2026-06-30") -> list[date]:
    """Days drawn from a period with repeats, in order."""
    return sorted(rng.choices(days(first, last), k=count))


def about(rng: Random, value: float, spread: float = 0.1) -> float:
    """A positive number whose mean is `value`, to two decimal places."""
    return round(value * rng.lognormvariate(-(spread**2) / 2, spread), 2)


def arrivals(rng: Random, mean: float) -> int:
    """A Poisson count, for small means."""
    count, waited = 0, rng.expovariate(mean)
    while waited < 1:
        count += 1
        waited += rng.expovariate(mean)
    return count


def yes_no(rng: Random, chance: float) -> str:
    """'yes' with the given chance, otherwise 'no'."""
    return "yes" if rng.random() < chance else "no"


def pick(rng: Random, weights: dict[str, float]) -> str:
    """One key, drawn by its weight."""
    return rng.choices(list(weights), list(weights.values()))[0]


@dataclass(frozen=True)
class Season:
    """A yearly wave on a level that grows by a fixed share each year from 2022."""

    level: float
    growth: float
    swing: float
    peak_day: int

    def on(self, day: date) -> float:
        """The expected value for the period that starts on `day`."""
        years = (day - date(2022, 1, 1)).days / 365.25
        wave = math.cos(math.tau * (day.timetuple().tm_yday - self.peak_day) / 365.25)
        return self.level * (1 + self.growth) ** years * math.exp(self.swing * wave)


FIRST_NAMES = """Amara Bastian Corinne Dmitri Elspeth Farid Greta Hamish Ines Jonas Keiko Lucian
    Maeve Nikhil Odile Pavel Rosalind Sunil Thandi Ulrich Vesna Wendell Ximena Yusuf"""
LAST_NAMES = """Abernathy Brandvold Castellano Dunmore Eskildsen Fairweather Gallardo Halloran
    Iwasaki Jankowski Kettering Lindqvist Marchetti Nwosu Okonkwo Pemberton Quiroga Rautio
    Szabo Thackeray Umarov Vasquez Whitlock Yilmaz"""


def words(rng: Random, choices: str) -> str:
    """One of the words in `choices`."""
    return rng.choice(choices.split())


def digits(rng: Random, count: int) -> str:
    """A run of digits that does not start with zero."""
    return str(rng.randrange(10 ** (count - 1), 10**count))


def full_name(rng: Random) -> str:
    return f"{words(rng, FIRST_NAMES)} {words(rng, LAST_NAMES)}"


def email(rng: Random) -> str:
    user = full_name(rng).lower().replace(" ", rng.choice([".", "_", ""]))
    return f"{user}{rng.randint(1, 99)}@{words(rng, 'example.com mail.example.com')}"


def phone(rng: Random) -> str:
    """A number from a range kept for fiction, in one of several formats."""
    area, line = words(rng, "202 312 415 503 617"), f"{rng.randrange(100):02}"
    american = [f"({area}) 555-01{line}", f"+1-{area}-555-01{line}", f"{area}.555.01{line}"]
    british = [f"+44 7700 9004{line}", f"07700 9007{line}", f"+4477009002{line}"]
    return rng.choice(american + british)


def card(rng: Random) -> str:
    """Sixteen digits that pass the Luhn check, sometimes in groups of four."""
    body = words(rng, "41 45 51 55") + digits(rng, 13)
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(body))
    number = body + str(-total % 10)
    return rng.choice(["", " ", "-"]).join(number[at : at + 4] for at in range(0, 16, 4))


def iban(rng: Random) -> str:
    """A German or Austrian IBAN with valid check digits."""
    country, length = rng.choice([("DE", 18), ("AT", 16)])
    account = digits(rng, length)
    number = int("".join(str(int(letter, 36)) for letter in f"{account}{country}00"))
    return f"{country}{98 - number % 97:02}{account}"


def bank_account(rng: Random) -> str:
    return digits(rng, rng.choice([8, 10]))


def api_key(rng: Random) -> str:
    return f"hook_key_{rng.randbytes(16).hex()}"


def password_hash(rng: Random) -> str:
    return f"pbkdf2_sha256$600000${rng.randbytes(6).hex()}${rng.randbytes(20).hex()}"


def note(rng: Random) -> str:
    """Free text that sometimes holds an email address or a phone number."""
    if rng.random() < 0.15:
        return rng.choice([f"send a copy to {email(rng)} please", f"ring {phone(rng)} first"])
    return rng.choice(["", "", "", "paperwork filed", "asked for a receipt", "prefers mornings"])


def memo(rng: Random) -> str:
    """Free text that sometimes holds a card number or an IBAN."""
    if rng.random() < 0.06:
        return rng.choice([f"charge {card(rng)} next time", f"any refund to {iban(rng)} please"])
    return rng.choice(["", "", "", "", "address confirmed", "statement sent", "left a message"])


Maker = Callable[[Random], object]

IDENTIFIERS: dict[str, Maker] = {
    header: maker
    for maker, headers in [
        (full_name, "account_holder contact booked_by optometrist donor driver closed_by patient"),
        (email, "email partner_login results_to receipt_to"),
        (phone, "mobile tel sms_to"),
        (card, "card_on_file paid_with"),
        (iban, "iban remit_to"),
        (bank_account, "acct_no debit_from"),
        (api_key, "webhook_secret"),
        (password_hash, "pw_hash"),
    ]
    for header in headers.split()
}
FREE_TEXT: dict[str, Maker] = {"notes": note, "remarks": note, "office_memo": memo}
BYSTANDERS: dict[str, Maker] = {
    "region": lambda rng: words(rng, "north south east west"),
    "booked_via": lambda rng: words(rng, "web web call walk_in"),
    "terms_days": lambda rng: words(rng, "14 30 30 60"),
    "shift": lambda rng: words(rng, "early late"),
    "device": lambda rng: words(rng, "desktop handset tablet"),
    "entered_in": lambda rng: words(rng, "office_app field_app"),
    "newsletter": lambda rng: yes_no(rng, 0.4),
    "checked": lambda rng: yes_no(rng, 0.9),
    "distance_km": lambda rng: about(rng, 18, 0.5),
    "humidity_pct": lambda rng: rng.randint(45, 70),
    "wind_kph": lambda rng: round(about(rng, 14, 0.4)),
    "payment": lambda rng: words(rng, "card card transfer direct_debit"),
    "age_band": lambda rng: words(rng, "18-34 35-49 50-64 65+"),
    "language": lambda rng: words(rng, "en en en de fr"),
    "bench": lambda rng: f"B{rng.randint(1, 6)}",
    "staff_on": lambda rng: rng.randint(3, 6),
    "till_float": lambda rng: words(rng, "100 150 200"),
    "till_variance": lambda rng: round(rng.gauss(0, 3), 2),
    "file_format": lambda rng: words(rng, "docx docx pdf xliff"),
}
MAKERS = IDENTIFIERS | FREE_TEXT | BYSTANDERS
IDENTIFIER_IN_TEXT = re.compile(
    r"[\w.]+@[\w.]*example\.com|[A-Z]{2}\d{18,20}|[+(\d][\d ().-]{8,}\d"
)


def save(path: Path, header: str, rows: Iterable[Sequence[object]]) -> Path:
    """Write a CSV file under the space-separated `header`.

    A first column named `..._ref` is numbered here. Columns beyond those that the rows
    supply are filled from `MAKERS`, so that they have no bearing on the figures.
    """
    columns = header.split()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for number, row in enumerate(rows, 1001):
            cells = [f"{path.stem[0].upper()}{number}"] if columns[0].endswith("_ref") else []
            cells.extend(row)
            for column in columns[len(cells) :]:
                maker = MAKERS[column]
                # One seed for both makes a row's email address match its name.
                topic = "person" if maker in (full_name, email) else column
                cells.append(maker(Random(f"{path.name} {number} {topic}")))
            writer.writerow(cells)
    return path


def read(path: Path) -> list[dict[str, str]]:
    """The rows of a CSV file."""
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def planted(folder: Path) -> set[str]:
    """Every identifier in the CSV files under `folder`, including those inside free text."""
    found: set[str] = set()
    for path in folder.rglob("*.csv"):
        for row in read(path):
            for column, value in row.items():
                if column in IDENTIFIERS and value:
                    found.add(value)
                elif column in FREE_TEXT:
                    found.update(IDENTIFIER_IN_TEXT.findall(value))
    return found
