"""Text helpers for an agent's own steps. None of them calls a model."""

from scoregraph.core.base.sentences import sentences
from scoregraph.core.memory.terms import terms
from scoregraph.tools.shorten import shorten

__all__ = ["sentences", "shorten", "terms"]
