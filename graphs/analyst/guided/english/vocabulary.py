"""The English words that the rules know: stop words, numbers and synonyms."""

import functools

from scoregraph.graphs.analyst.catalogue.words import singular, stem, stems, word_set
from scoregraph.text import NUMERALS

AUXILIARIES = word_set(
    "am is are was were be been being has have had having do does did done can could will would"
)
# Verbs that join a question's parts, and carry no condition of their own.
VERBS = AUXILIARIES | word_set(
    """achieve appear arrive associated attend belong book bought bring brought built buy call came
    carry collect come conduct contain create deliver earn employ exist fall feature generate get
    given go goes going got handle happen held hold include involve issue keep live locate log made
    make manage move name occur offer operate own paid pay pick place play post process produce put
    raise ran reach receive record register report ring run see sell send sent serve ship shipped
    sit sold speak spend spent spoken stand start take taken taught teach took use used using
    visited went win won work write written wrote"""
)
FILLER = word_set(
    """a about absolute across actually all alone along already also altogether among an and any
    anyone anything approximately around as associated at average back bar based basis break
    breakdown broken but calculate chart column compute correspond corresponding curious d data
    database dataset dd details display down draw during each either end entire entries entry ever
    everyone everything exactly far figure figures file find for format formatted from give given
    good graph group grouped he hello help her here hey hi him his how i if in info information into
    it its itself just know let like list listed ll look looking m many me mm much my need of off on
    once one ones only or order ordered our ours out over overall own people person pie please plot
    provide pull quick rather re really related respective respectively result results return
    roughly row rows s same scatter she sheet should show so some somebody someone split table
    tables tell terms than thanks that the their them then there these they this those through
    throughout to together up us value values ve view w want we well what whats when whenever where
    whether which while who whole whom whose wise with within wondering you your yyyy"""
)
NUMBERS = NUMERALS | {"once": 1, "twice": 2, "fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}
SCALES = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
# Nouns for a row of any table.
ROWS = word_set("order transaction purchase sale record row entry item person people deal line")
# Words for a column, and the words to look for in its name, best first.
_SYNONYMS = {
    "sold sell selling seller bought unit item piece quantity volume": (
        "quantity qty units sold volume sales"
    ),
    "sale revenue turnover earned earn earning income money taking business": (
        "revenue sales turnover amount total value income earnings salary"
    ),
    "spend spent spending spender expense expenditure": (
        "spend spent expense amount total value revenue sales cost"
    ),
    "salary paid pay wage earn earner compensation": "salary wage pay compensation income amount",
    "price cost expensive cheap cheapest cheaper priciest costly": "price cost fee spend amount",
    "bill billing billed charged fee": "charge fee amount",
    "worth value": "value amount total revenue",
    "profit profitable": "profit income",
    "old older oldest young younger youngest aged": "age birth born",
    "tall taller tallest shorter shortest": "height",
    "heavy heavier heaviest lighter lightest weigh weighed kilo kilogram": "weight mass kg",
    "long longer longest shorter shortest lasted lasting duration runtime": (
        "duration length minutes hours days nights time distance"
    ),
    "time": "duration length minutes hours",
    "fast faster fastest quickest slow slower slowest": "speed",
    "rich richer richest wealthiest poorest": "worth wealth income",
    "hot hotter hottest warmest cold colder coldest": "temperature",
    "far farther farthest furthest nearest closest mile km kilometre kilometer": "distance km",
    "phone telephone mobile": "phone cell mobile",
    "populous populated inhabitant resident": "population",
    "rated rating score": "rating score stars",
    "born": "birth",
    "left": "leave",
    "hired joined": "hire join start",
    "customer client buyer shopper": "customer client buyer account",
    "order transaction purchase": "order transaction purchase sales",
    "product item article goods": "product item article description",
    "movie film": "film movie",
    "region area territory": "region area territory zone",
    "shop store branch": "shop store branch",
    "category kind type genre": "category type kind class genre",
    "country nation nationality": "country nation nationality citizenship",
    "city town": "city town",
    "salesperson salespeople rep seller salesman": "salesperson rep seller agent",
    "employee staff worker": "employee staff worker",
    "manager boss supervisor": "manager supervisor boss",
    "supplier vendor": "supplier vendor",
    "leave leaving depart departing departure origin": "origin source departure",
    "arrive arriving arrival land landing destination": "destination dest arrival",
    "gender sex": "gender sex",
}


@functools.lru_cache(4096)
def synonyms(word: str) -> tuple[str, ...]:
    """The stems to look for in column names when a question has `word`, best first."""
    asked = {word, singular(word)}
    meant = (names for words, names in _SYNONYMS.items() if asked & set(words.split()))
    return tuple(stem(name) for names in meant for name in names.split())


def is_verb(word: str) -> bool:
    if word.endswith("ings") and word.removesuffix("s") not in VERBS:
        return False  # "takings" and "holdings" share a verb's stem, but are nouns
    return stem(word) in _VERB_STEMS or word in ("billed", "charged", "scored", "accounted")


def is_stop_word(word: str) -> bool:
    """Whether the word can be ignored if it is linked to nothing."""
    return word in FILLER or is_verb(word) or stem(word) in _REQUESTS


_REQUESTS = stems("show list look give display provide want find")
_VERB_STEMS = frozenset(map(stem, VERBS))
