"""The errors that Scoregraph raises. Each message names the cause and what to do next."""

from pydantic import ValidationError

from scoregraph.core.base.secrets import mask_error


class ScoregraphError(Exception):
    """The base class of Scoregraph's errors. Their messages are meant to be shown to users."""


class InputError(ScoregraphError):
    """A file, argument or setting can't be used as given."""


class WiringError(ScoregraphError):
    """A programmer's mistake in an agent's steps, scorers or tools."""


class ScoreError(WiringError):
    """A scorer raised, or returned something outside 0..1."""


class SetupError(ScoregraphError):
    """The database or a local server can't be installed, started or reached."""


class ModelError(ScoregraphError):
    """A model rejected the request, or never gave a reply in the requested form."""


class ModelUnavailable(ModelError):
    """Neither the model nor any of its fallbacks answered."""


class LimitReached(ScoregraphError):
    """The run reached one of its limits."""


class CodeChanged(InputError, SetupError):
    """A stored run no longer fits its agent. It can be resumed once the code fits again."""


class LostRun(ScoregraphError):
    """This process no longer owns the run: it was cancelled or taken over."""


def describe(error: BaseException) -> str:
    """Describe an error for a person or a prompt, without a traceback or the rejected values."""
    if isinstance(error, ValidationError):
        return "; ".join(
            f"{'.'.join(map(str, item['loc']))}: {item['msg']}".removeprefix(": ")
            for item in error.errors()
        )
    if isinstance(error, ScoregraphError):
        return mask_error(str(error))
    return mask_error(f"{type(error).__name__}: {error}".removesuffix(": "))
