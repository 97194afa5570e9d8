"""The name under which a source's definitions and corrections are kept."""

from scoregraph.core.base.secrets import without_url_masks


def stable_name(source: str) -> str:
    """A database is the same source whether or not its URL was given with a password."""
    return without_url_masks(source)
