"""Keeps keys and passwords out of state, logs and errors.

Only the process's own configuration adds to the secrets that are masked everywhere. A password in
a URL in a run's text is masked in that URL alone, so no tenant's text can change another's.
"""

import functools
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote, unquote

MASK = "***secret***"  # unlike any ordinary text, so that a write which holds it can be refused
# Shorter values may be ordinary words ("none", "postgres"). Masking them would mangle other text.
_MIN_LENGTH = 12
_PASSWORD_NAMES = ("PASSWORD", "_PASSWD", "_PASS", "_PWD")
_SECRET_NAMES = ("_KEY", "APIKEY", "_TOKEN", "_SECRET")
_CREDENTIAL = re.compile(r"API|SECRET|ACCESS|AUTH|PRIVATE|LICEN[CS]E|SIGN|CRYPT|MASTER|_TOKEN$")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|\d{1,4}|[_./:, -])", re.ASCII)
_URL_NAMES = ("_URL", "_URI", "_DSN")
_MAX_HOLDERS = 1000
_MAX_PASSWORDS_EACH = 20

# A URL ends where the next one starts, so no character is read twice.
_URL = re.compile(r'(?<![\w+])([\w+]++)://(?:(?![\w+]{0,30}+://)[^\s"])*+')
_DATABASE = re.compile(r"sql|postgres|mariadb|mongodb|redis|amqp|oracle|clickhouse", re.IGNORECASE)
_USER = re.compile(r"[^/:?#\[]*+:(?!\d{1,5}[/?#,;')\]>\\])")  # a colon, but not that of a port
# A database's password that has a space, a quote or a "?" in it, up to the "@" before the host.
_UNESCAPED = re.compile(
    r"(?<![\w+])([\w+]{1,40})://[^\s/:?#\[@]{1,100}:(?!(?:\d{1,5}|port)(?![\w@]))"
    r"((?:(?!://)[^\n@]){1,200})(?=@[\w\[/])",
    re.IGNORECASE,
)
_QUERY = re.compile(r"\?\w++=")
_PATH = re.compile(r"[/?#]|@sha256:")
_PARAMETER = re.compile(r"(?<=[?&])password=([^&]*+)&?|(?<=;)password=([^;]*+);?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\$?\{[\w.-]+\}|<[\w.-]+>|\*+")  # as in a manual or a template


class Holder(NamedTuple):
    """The thread whose text held a password, and the only one that may use it."""

    tenant: str
    user: str | None
    thread: str


_known: tuple[str, ...] = ()  # the longest first, as one may contain another
_json_markers: tuple[bytes, ...] = ()
_short_passwords: set[str] = set()
_passwords: dict[Holder, dict[str, str]] = {}
_holder: ContextVar[Holder | None] = ContextVar("holder", default=None)
_lock = threading.Lock()


def register(secret: str) -> str:
    """Mask a configured secret wherever it appears from now on, and return it."""
    if len(secret) >= _MIN_LENGTH:
        _mask_everywhere(secret)
    return secret


def register_short(password: str) -> None:
    """As `register`, for a password. One that may be a plain word is masked only in errors."""
    if len(password) >= _MIN_LENGTH or (len(password) >= 8 and not _is_words(password)):
        _mask_everywhere(password)
    elif len(password) > 2 and password != "scoregraph":  # Compose's default is no secret
        _short_passwords.add(password)


def _mask_everywhere(secret: str) -> None:
    global _known, _json_markers
    if secret not in _known:
        # An error may show it as a Python literal, or as part of a URL.
        forms = {secret, repr(secret)[1:-1], quote(secret, safe="", errors="replace")}
        with _lock:
            _known = tuple(sorted({*_known, *forms}, key=len, reverse=True))
            _json_markers = tuple(
                json.dumps(form, ensure_ascii=False)[1:-1].encode(errors="replace")
                for form in _known
            )


@functools.lru_cache(100)
def register_password(url: str) -> None:
    """Register the password of a configured URL, if it has one."""
    register_short(split_password(url)[1] or "")


def register_environment() -> None:
    """Register the secrets in the environment, since a tool may echo its key in a result."""
    for name in os.environ:
        if (upper := name.upper()).endswith(_PASSWORD_NAMES):
            register_short(os.environ.get(name, ""))
        elif upper.endswith(_SECRET_NAMES):
            value = os.environ.get(name, "")
            if _CREDENTIAL.search(upper) or not _is_words(value):  # unlike SORT_KEY=customer_name
                register(value)
        elif upper.endswith(_URL_NAMES):
            register_password(os.environ.get(name, ""))


@functools.lru_cache(100)
def _is_words(value: str) -> bool:
    """Whether a value reads as a name, such as `customerName` or `reports/2030`."""
    parts = _WORDS.findall(value)
    changes = sum(
        a[0].isalnum() and a[0].isdigit() != b[0].isdigit()
        for a, b in pairwise(parts)
        if b[0].isalnum()
    )
    letters = [part for part in parts if part.isalpha()]
    is_long = all(len(word) < 15 for word in letters) and len("".join(letters)) > 2.5 * len(letters)
    return "".join(parts) == value and changes < 2 and is_long and not re.search(r"\d{5}", value)


def mask_error(message: str) -> str:
    """Mask an error's message, and in it also the passwords that are too short for `mask`."""
    message = mask(message).replace(MASK, "***")
    for password in sorted(_short_passwords, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(password)}(?![^\W_])", "***", message)
    return message


def mask(text: str) -> str:
    """Replace the passwords in URLs, and registered secrets, with `MASK`."""
    if "://" in text and ("@" in text or "assword=" in text):
        text = _URL.sub(_with_masked_password, _UNESCAPED.sub(_escaped, text))
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def may_contain_secret(as_json: bytes) -> bool:
    """Whether `mask` might change a string inside this JSON."""
    if b"://" in as_json and (b"@" in as_json or b"assword=" in as_json):
        return True
    return any(map(as_json.__contains__, _json_markers))


def split_password(url: str) -> tuple[str, str | None]:
    """Return a URL without its password, and the password."""
    url, password = _UNESCAPED.sub(_escaped, url), None
    if place := _place_of_password(url):
        password, url = url[place], url[: place.start - 1] + url[place.stop :]
    if found := _PARAMETER.search(url):
        password, url = found[1] or found[2], _PARAMETER.sub("", url).rstrip("?&")
    return url, unquote(password) if password and password != MASK else None


def without_url_masks(text: str) -> str:
    """Return masked text with no trace of its URLs' passwords, as older versions stored it."""
    return _URL.sub(lambda url: split_password(url[0])[0] if MASK in url[0] else url[0], text)


def _place_of_password(url: str) -> slice | None:
    """Where the password between a URL's user and its host is."""
    scheme, separator, _ = url.partition("://")
    if not (user := _USER.match(url, len(scheme + separator))):
        return None
    # People don't escape "/" or "#" in a database's password. In a web address they end it.
    end = (_QUERY if _DATABASE.search(scheme) else _PATH).search(url, user.end())
    at = url.rfind("@", user.end(), end.start() if end else None)
    return slice(user.end(), at) if at >= 0 else None


@contextmanager
def held_by(holder: Holder) -> Iterator[None]:
    """In this block, `mask` keeps the databases' passwords that it masks, for `holder` alone."""
    token = _holder.set(holder)
    try:
        yield
    finally:
        _holder.reset(token)


def password_for(url: str) -> str | None:
    """Return the password that this process masked in `url` in the current holder's text."""
    holder = _holder.get()
    return _passwords.get(holder, {}).get(without_url_masks(url)) if holder else None


def pass_on(parent: Holder, child: Holder) -> None:
    """Let a delegated or forked run open the databases that its parent's state names."""
    for url, password in dict(_passwords.get(parent, {})).items():
        _keep(child, url, password)


def _escaped(found: re.Match[str]) -> str:
    """Escape what would end a database's URL inside its password."""
    if not _DATABASE.search(found[1]):
        return found[0]
    password = re.sub(r'[\s"?]', lambda character: quote(character[0]), found[2])
    return found[0].removesuffix(found[2]) + password


def _with_masked_password(found: re.Match[str]) -> str:
    """A password leaves a mask behind, so that no write is sent with the URL silently changed."""
    url, password = split_password(text := found[0])
    if password and _DATABASE.search(found[1]) and (holder := _holder.get()):
        _keep(holder, url, password)
    if place := _place_of_password(text):
        text = text[: place.start] + _masked(text[place]) + text[place.stop :]
    return _PARAMETER.sub(_masked_parameter, text)


def _masked_parameter(found: re.Match[str]) -> str:
    start, end = found.span(1 if found[1] is not None else 2)
    text = found.string
    return text[found.start() : start] + _masked(text[start:end]) + text[end : found.end()]


def _masked(password: str) -> str:
    return MASK if password and not _PLACEHOLDER.fullmatch(password) else password


def _keep(holder: Holder, url: str, password: str) -> None:
    with _lock:
        own = _passwords[holder] = _passwords.pop(holder, {})
        own[url] = password
        if len(own) > _MAX_PASSWORDS_EACH:
            del own[next(iter(own))]
        if len(_passwords) > _MAX_HOLDERS:
            del _passwords[next(iter(_passwords))]
