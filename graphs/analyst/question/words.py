"""The English that questions about data are made of."""

import re

from scoregraph.core.numerals import NUMERALS
from scoregraph.tools.data.profile import fold

_TOKEN = re.compile(
    r"\d+(?:,\d{3})*(?:\.\d+)?(?![^\W_])|[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+|[<>]=?|=|(?<!\w)-(?=\d)"
)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLER = word_set(
    """a about across all along also altogether am among an and any are as at be been being both but
    by calculate called can chart compute corresponding could data database dataset did
    display do does done draw during each either entries entry ever every exist file find for
    from get give given got graph had has have having he her here his how i if in information
    details everything into is it its just know let line lines list listed look made make many
    me much my named need of on ones only or our out over overall per pie bar scatter plot
    please provide record recorded records respective return row rows s same see she sheet
    should show so some t table tell than that the their them then there these they this those
    to together up us value values want was we well were what when where which who whom whose
    will with would you your figure figures far date today vs versus against compare compared
    comparison breakdown broken down split grouped"""
)
OPERATIONS = {
    "sum": word_set("total totals sum combined cumulative"),
    "avg": word_set("average avg mean"),
    "median": word_set("median"),
    "count": word_set("count"),
    "distinct": word_set("distinct different unique"),
    "sort": word_set(
        "sort sorted ordered rank ranked ranking ascending descending alphabetical alphabetically"
    ),
    "not": word_set(
        "not never no without except excluding exclude outside neither nor nobody none"
    ),
    "trend": word_set("trend trends"),
    "percent": word_set("percentage percent proportion fraction"),
    "difference": word_set("ratio growth difference"),
}
HIGH = word_set(
    """most max maximum highest largest biggest greatest top best oldest longest tallest heaviest
    latest newest priciest richest busiest peak last fastest quickest deepest widest strongest
    hottest warmest farthest furthest densest wealthiest"""
)
LOW = word_set(
    """least min minimum lowest smallest fewest bottom worst youngest shortest lightest earliest
    cheapest poorest first slowest shallowest narrowest weakest coldest nearest closest"""
)
# Each comparative, with its superlative.
MORE = {"more": "most", "less": "least", "better": "best", "worse": "worst"} | {
    word.removesuffix("st") + "r": word
    for word in HIGH | LOW
    if word.endswith("est") and word != "best"
}
FREQUENT = word_set("common commonly frequent frequently often popular times")
GRAINS = {
    "day": "day", "daily": "day", "week": "week", "weekly": "week", "month": "month",
    "monthly": "month", "quarter": "quarter", "quarterly": "quarter", "year": "year",
    "yearly": "year", "annually": "year",
}  # fmt: skip
NUMBERS = NUMERALS | {"once": 1, "twice": 2, "twenty": 20}
SCALES = {"thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
COMPARISONS = {
    "<=": "at most|up to|less than or equal to|<=",
    ">=": "at least|greater than or equal to|since|>=",
    ">": f"({'|'.join(w for w in MORE if MORE[w] in HIGH)})( \\w+){{0,2}} than"
    "|over|above|after|exceeds?|exceeding|>",
    "<": f"({'|'.join(w for w in MORE if MORE[w] in LOW)})( \\w+){{0,2}} than|under|below|before|<",
}
COMPARING = word_set(
    """more greater higher larger bigger later less fewer lower smaller earlier above below under
    after before since between exceed exceeds exceeding equal equals exactly order time high
    low recent recently shared instead once single individual result results next previous other
    directly immediately"""
)
# Nouns for a row of any table.
ROWS = word_set("order transaction purchase sale record row entry item person people one deal")
# Common verbs that carry no condition of their own.
VERBS = word_set(
    """appear appeared belong bought bring brought buy came change changed come contain earn earned
    generate generated go happen happened held hold include included involve involved live
    lived located make occur occurred offer paid pay place placed play played playing produce
    produced receive received sell sold spend spent take taken taught teach took use used went
    win won work worked working written wrote built come comes"""
)
PARTICIPLES = word_set("written made built sold taken held spoken won led run paid driven taught")
# Words that stand for a column, and the words to look for in its name, best first.
_SYNONYMS = {
    "sold sell selling sells bought buy seller units unit items pieces quantity volume": (
        "quantity qty units sold volume count sales revenue amount"
    ),
    "sales revenue turnover earned earn earning earnings income money takings": (
        "revenue sales turnover income earnings salary amount total"
    ),
    "spend spent spending expense expenses": "spend spent expense amount cost total",
    "salary paid pay wage earn earns earner": "salary wage pay income compensation amount",
    "price cost costs expensive cheap cheapest cheaper priciest costly": "price cost fee amount",
    "old older oldest young younger youngest aged age": "age birth born",
    "tall taller tallest": "height",
    "heavy heavier heaviest lighter lightest weigh weighs": "weight mass",
    "long longer longest shorter shortest": "length duration time minutes hours days height",
    "fast faster fastest quickest slow slower slowest": "speed velocity",
    "deep deeper deepest shallower shallowest": "depth",
    "wide wider widest narrower narrowest": "width",
    "rich richer richest wealthiest poorer poorest": "worth wealth income earnings salary",
    "hot hotter hottest warmest cold colder coldest": "temperature temp",
    "far farther farthest furthest nearest closest": "distance",
    "duration": "duration minutes hours seconds days length time",
    "phone telephone mobile": "phone cell mobile",
    "movie film song book episode album": "title",
    "people populous populated inhabitants residents": "population attendance",
    "rated rating": "rating score stars",
    "born": "birth",
    "hired joined": "hire join start",
    "customer client buyer": "customer client buyer",
    "product item article goods": "product item article",
    "region area territory": "region area territory zone",
    "shop store branch": "shop store branch",
    "category kind type": "category type kind class",
    "country nation nationality": "country nation nationality citizenship",
    "city town": "city town hometown location venue place",
    "salesperson rep seller salesman": "salesperson rep seller agent",
    "employee staff worker": "employee staff worker",
    "department": "dept",
    "number": "num no",
    "gender sex": "gender sex",
}


def tokens(text: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(text))


def folded(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(text)))


def stem(word: str) -> str:
    """Rough, as it only has to give two forms of one word the same result."""
    word = singular(word)
    for ending in ("ing", "ed", "ly"):
        if word.endswith(ending) and len(word) > len(ending) + 2:
            word = re.sub(r"([^aeiouls])\1$", r"\1", word.removesuffix(ending))
            break
    return word.removesuffix("e") if len(word) > 4 else word


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "uses")):
        return word[:-2]
    plural = len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if plural else word


def akin(one: str, other: str) -> bool:
    """Whether two stems are forms of one word, such as "direct" and "director"."""
    short, long = sorted((one, other), key=len)
    if long == f"{short[:-1]}ment" and short.endswith("ll"):
        return True
    endings = ("e", "r", "er", "or", "ion", "ation", "al", "ment", "ance", "ship", "ity")
    return short == long or (
        len(short) > 2 and long.startswith(short) and long[len(short) :] in endings
    )


def name_words(label: str) -> list[str]:
    """The words of a table's or column's name."""
    words = folded(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", label))
    return [{"num": "number", "dept": "department", "avg": "average"}.get(w, w) for w in words]


def synonyms(word: str) -> list[str]:
    return [
        stem(wanted)
        for asked, names in _SYNONYMS.items()
        if {word, singular(word)} & set(asked.split())
        for wanted in names.split()
    ]


def is_plain(word: str) -> bool:
    """Whether a word that is linked to nothing can be passed over."""
    return is_cue(word) or word in GRAINS or singular(word) in VERBS | FILLER | set(GRAINS)


def is_cue(word: str) -> bool:
    groups = (HIGH, LOW, FREQUENT, COMPARING, MORE, NUMBERS, SCALES, *OPERATIONS.values())
    return word in FILLER or word == "number" or any(word in group for group in groups)
