"""Finds what a customer's text spells out: emails, orders' ids, and the catalogue's own words."""

import re
from collections.abc import Iterable, Sequence

from scoregraph.graphs.support.listening import EMAIL
from scoregraph.graphs.support.records import Item, Method

_EMAIL_LABEL = re.compile(r"(?i)(?:(?:my )?e-?mail(?:'s| is)?|(?:我的?)?邮箱是?)?[ :：]{0,3}\0")
_HOLDS_BACK = re.compile(
    r"(?i)\b(?:keep|kept|except|but|apart|besides|other|rest|stay|hold)\w*|\bnot the\b"
)
_WHOLE = re.compile(r"(?i)(?<!not )\b(?:everything|(?:whole|entire) order)\b")
_CLAUSE_END = re.compile(r"(?i)[.;!?,]| (?=but )")
_ORDER = re.compile(
    r"#[A-Za-z]{0,3}-?\d+|\b[A-Za-z]{1,2}\d{4,}\b|(?<=order )(?:(?:number|no\.?|id) )?\d{3,}\b",
    re.I | re.ASCII,
)
_LETTER = r"[^\W\u4e00-\u9fff]"  # Chinese has no spaces between its words
_PAYMENT_KINDS = {
    "gift card": "gift ?card|store credit|voucher",
    "paypal": "pay ?pal",
    "credit card": r"(?<!gift )(?<!visa )(?<!master )\bcard\b",
    "visa": r"\bvisa\b",
    "mastercard": "master ?card",
    "amex": r"\bamex\b",
    "cash or transfer": r"\bcash\b|bank transfer|cheque",
}
_BARE_VALUES = {"yes", "no", "none", "true", "false"}


def has_phrase(text: str, phrase: str) -> bool:
    return _find(text, phrase) is not None


def order_ids(text: str) -> list[str]:
    return list(dict.fromkeys(found.split()[-1] for found in _ORDER.findall(EMAIL.sub("", text))))


def products(text: str, names: Iterable[str]) -> dict[str, int]:
    """Return each product that the text names, with its position.

    A name's last word is enough, unless that word is part of another name that is given in full.
    """
    names = list(dict.fromkeys(names))
    full = {name: at for name in names if (at := _find(text, name)) is not None}
    taken = {word.lower() for name in full for word in name.split()}
    heads = {
        name: _find(text, name.split()[-1])
        for name in names
        if name.split()[-1].lower() not in taken
    }
    found = full | {name: at for name, at in heads.items() if at is not None}
    return dict(sorted(found.items(), key=lambda pair: pair[1]))


def options(text: str, variants: Sequence[Item]) -> dict[str, set[str]]:
    """Return the values that the text names, for each option of these variants."""
    pairs = {pair for item in variants for pair in item.options.items()}
    named: dict[str, set[str]] = {}
    for option, value in sorted(pairs, key=lambda pair: (-len(pair[1]), pair)):
        if value.lower() in _BARE_VALUES or value.isdigit() or len(value) == 1:
            forms = [f"{option} {value}", f"{value} {option}", f"{option}: {value}"]
            alone = value.isupper() and re.search(rf"\b(?:an?|in|to|for) {value}\b(?!-)", text)
        else:
            forms, alone = [value], None
        if alone or any(has_phrase(text, form) for form in forms):
            named.setdefault(option, set()).add(value)
            text = re.sub(_pattern(value), " ", text) if len(forms) == 1 else text  # "rose gold"
    return named


def payment_kinds(text: str, own: Iterable[Method]) -> dict[str, list[str]]:
    """Return each way to pay that the text names, with the ids of the customer's that fit it."""
    own = list(own)
    exact = [m for m in own if m.id in text or (m.last_four and has_phrase(text, m.last_four))]
    found = {m.label: [m.id] for m in exact}
    for name, form in _PAYMENT_KINDS.items():
        fitting = [
            m.id for m in own if name in (m.source.replace("_", " "), (m.brand or "").lower())
        ]
        if re.search(form, text, re.I) and not {m.id for m in exact} & set(fitting):
            found[name] = fitting
    return found


def may_hold_back(text: str) -> bool:
    """Whether the text has any word with which an item could be named as kept."""
    return bool(_HOLDS_BACK.search(text))


def means_everything(text: str, names: list[str]) -> bool:
    """Whether the text speaks of a whole order, and of no item or exception."""
    return bool(_WHOLE.search(text)) and not (products(text, names) or may_hold_back(text))


def clauses_naming(text: str, names: list[str]) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text) if products(clause, names)]


def clauses_about(text: str, name: str, names: list[str]) -> str:
    """Return the clauses that name one product, each with those that follow until another's."""
    kept, is_about = [], False
    for clause in _CLAUSE_END.split(text):
        if named := products(clause, names):
            is_about = name in named
        kept += [clause.strip()] * is_about
    return ", ".join(filter(None, kept))


def numbered(text: str, values: list[str]) -> str | None:
    """Return the value whose number, counted from 1, is all that the text holds."""
    found = re.fullmatch(r"(\d{1,2})[.)。]?", text)
    return values[int(found[1]) - 1] if found and 0 < int(found[1]) <= len(values) else None


def without_emails(text: str) -> str:
    """Return the text without its email addresses, and without the words that introduce them."""
    return _EMAIL_LABEL.sub("", EMAIL.sub("\0", text)).strip(" ,.:，。-")


def _find(text: str, phrase: str) -> int | None:
    found = re.search(_pattern(phrase), text)
    return found.start() if found else None


def _pattern(phrase: str) -> str:
    """Return a pattern for the phrase that ignores letter case, hyphens and plurals."""
    words = r"[\s-]?".join(map(re.escape, re.split(r"[\s-]+", phrase.strip())))
    stem = words.removesuffix("s") if len(phrase) > 3 else words
    return rf"(?i)(?<!{_LETTER}|'){stem}{'(?:e?s)?' * (len(phrase) > 2)}(?!{_LETTER})"
