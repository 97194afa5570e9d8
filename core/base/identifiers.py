"""Finds email addresses, phone, card and account numbers, and secrets in a text."""

import ipaddress
import re
from collections.abc import Callable, Iterator

from scoregraph.core.base.placeholders import substitute

_LETTER = "A-Za-z0-9À-ÖØ-öø-ɏ"  # Latin only, as Chinese text has no space before an address
_EMAIL = re.compile(
    rf"(?<![{_LETTER}._%+-])[{_LETTER}._%+-][{_LETTER}._%+'-]{{0,63}}"
    rf"@(?:[{_LETTER}-]+\.)+[A-Za-z]{{2,}}"
)
# An identifier is no part of a longer number or code. A comma ends it, as between CSV's cells.
_START, _END = r"(?<![0-9A-Za-z/_-])(?<!\d\.)", r"(?![0-9A-Za-z]|[.-]\d)"
_ESCAPED_SPACE = re.compile(r"\\[nrt]")  # as in a tool's result that is given as JSON
_CARD = re.compile(rf"{_START}[2-6]\d{{3}}(?:[ \xa0-]?\d){{9,15}}{_END}")
_IBAN = re.compile(rf"{_START}[A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{2,7}}(?: ?[A-Z0-9]{{1,3}})?{_END}")
_ID = re.compile(rf"{_START}(?:\d{{3}}-\d\d-\d{{4}}|\d{{6}}(?:19|20)\d{{9}}[\dXx]){_END}")
_IP_ADDRESS = re.compile(
    rf"{_START}(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}"
    rf"|(?<!:)(?i:[0-9a-f]{{4}}(?:::?[0-9a-f]{{1,4}}){{2,7}})(?!:)){_END}"
)
# Match only phone number formats: a bare run of digits may be an amount or an order.
_PHONE = re.compile(
    rf"{_START}(?:\+\d(?:[ ().-]{{0,2}}\d){{7,14}}|(?:1[ .-])?\(?\d{{3}}(?:\) ?"
    rf"|[ .-])\d{{3}}[ .-]\d{{4}}"
    rf"|0\d{{1,4}}[ /]\d{{3,4}} ?\d{{3,5}}|1[3-9]\d{{9}}){_END}"
)
# Keys and tokens in the forms that their issuers publish, and hashed passwords.
_SECRET = re.compile(
    r"(?<![\w-])(?:(?:[spr]k|ghp|gho|ghs|github_pat|glpat|xox[abprs]|whsec|hf)[_-]"
    r"(?=[\w-]{0,200}\d)[\w-]{12,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\$(?:2[aby]|argon2\w{1,2})\$[\w$./+=,]{20,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*",
    re.ASCII,
)


def find_identifiers(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and the text of each identifier. No two of them overlap."""
    text = _ESCAPED_SPACE.sub("\n", text)
    for kind, pattern, is_valid in _KINDS:
        if found := list(filter(is_valid, pattern.findall(text))):
            yield from ((kind, each) for each in found)
            text = substitute(text, dict.fromkeys(found, "\0"))


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _is_ip_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False


_KINDS: list[tuple[str, re.Pattern[str], Callable[[str], bool]]] = [
    ("secret", _SECRET, bool),
    ("email", _EMAIL, bool),
    ("account", _IBAN, bool),
    ("id", _ID, bool),
    ("card", _CARD, _passes_luhn),
    ("ip", _IP_ADDRESS, _is_ip_address),
    ("phone", _PHONE, bool),
]
