"""Text helpers for an agent's own steps. None of them calls a model."""

from scoregraph.core.base.errors import describe
from scoregraph.core.base.identifiers import find_identifiers
from scoregraph.core.base.numerals import NUMERALS
from scoregraph.core.base.placeholders import PLACEHOLDER, Placeholders
from scoregraph.core.base.sentences import sentences
from scoregraph.core.base.terminal import safe
from scoregraph.core.memory.terms import terms
from scoregraph.tools.shorten import shorten

__all__ = [
    "NUMERALS",
    "PLACEHOLDER",
    "Placeholders",
    "describe",
    "find_identifiers",
    "safe",
    "sentences",
    "shorten",
    "terms",
]
