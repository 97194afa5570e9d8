"""Finds the names of data files in a request."""

import re

SUFFIXES = "csv|tsv|xlsx?|ods|parquet|jsonl?|duckdb|sqlite3?|db"
_NAME = (
    rf"""["'`]([^"'`]{{1,500}}\.(?:{SUFFIXES}))["'`]"""
    rf"""|(?<![^\s,，、"'`(])([^\s,，、"'`(]+\.(?:{SUFFIXES}))(?![a-z\d_])"""
)
FILE_NAME = re.compile(_NAME, re.IGNORECASE)
_MENTION = re.compile(rf"(?:\b(?:in|from|using|of|on) )?(?:the file )?(?:{_NAME})[,:，：]?", re.I)


def named_files(text: str) -> list[str]:
    return list(dict.fromkeys(quoted or bare for quoted, bare in FILE_NAME.findall(text)))


def without_files(text: str) -> str:
    """Return the text without its files' names, and the words that only introduce them."""
    return " ".join(_MENTION.sub(" ", text).split()).replace(" ?", "?")
