"""What a model can do: from its settings, else from what its server reports, else from its name."""

import re
from contextlib import suppress
from dataclasses import dataclass

import httpx

from scoregraph.core.base.config import ModelSettings
from scoregraph.core.local.catalog import CONTEXT_TOKENS, LocalModel

_SMALL_PARAMETERS = 4.5e9  # models that are sold as 4B have up to 4.4 billion
# A smaller number of millions is a context window, as in `sonnet-1m`.
_SIZE = re.compile(r"(?<![a-z\d.])(?:e?(\d+(?:\.\d+)?)b|([5-9]\d|\d{3})m)(?![a-z])", re.IGNORECASE)
_ASK_SECONDS = 3
_UNREADABLE = (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Profile:
    """What a model can do, as `Model.profile()` returns it.

    Attributes:
        needs_guidance: Whether it needs short prompts, one question at a time, and help from rules.
            If not, it can plan, use tools and judge by itself.
        tool_calls: Whether it has native tool calling.
        logprobs: Whether its server gives the probabilities of tokens.
        prefill: Whether it can continue a reply that the prompt begins.
        context_tokens: The most tokens that a prompt and its reply may take together.
    """

    needs_guidance: bool
    tool_calls: bool
    logprobs: bool
    prefill: bool
    context_tokens: int

    @property
    def reply_tokens(self) -> int:
        """The default token limit of a reply."""
        return min(1024 if self.needs_guidance else 4096, self.context_tokens // 4)


@dataclass(frozen=True)
class Facts:
    """What a model's server or its LangChain class says about it. None is unknown."""

    parameters: float | None = None
    tool_calls: bool | None = None
    window: int | None = None


def local_profile(model: LocalModel, options: ModelSettings) -> Profile:
    window = options.context_tokens or CONTEXT_TOKENS
    return Profile(options.small is not False, False, True, model.supports_prefill, window)


def profile_of(model_id: str, options: ModelSettings, facts: Facts) -> Profile:
    """A model of which nothing is known is taken to be able. `Dialect` learns what it refuses."""
    if (small := options.small) is None:
        size = facts.parameters or _size_in(model_id)
        small = size is not None and size <= _SMALL_PARAMETERS
    usual = 4096 if small else 32768
    return Profile(
        needs_guidance=small,
        tool_calls=(facts.tool_calls if options.tool_calls is None else options.tool_calls)
        is not False,
        logprobs=True,
        prefill=False,
        context_tokens=options.context_tokens or min(usual, facts.window or usual),
    )


def ask_server(url: str, key: str, model_id: str, is_ollama: bool) -> Facts:
    """Return what Ollama, llama.cpp, vLLM or a server like them reports. This blocks."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with suppress(*_UNREADABLE), httpx.Client(timeout=_ASK_SECONDS, headers=headers) as http:
        if not is_ollama:
            listed = http.get(f"{url}/models").json()["data"]
            # llama.cpp serves its one model under any name.
            entry = listed[0] if len(listed) == 1 else {m["id"]: m for m in listed}[model_id]
            if entry.get("owned_by") != "library":  # that is Ollama, on a port of its own
                size, window = (entry.get("meta") or {}).get("n_params"), entry.get("max_model_len")
                return Facts(size and float(size), window=window and int(window))
        shown = http.post(f"{url.removesuffix('/v1')}/api/show", json={"model": model_id}).json()
        size, able = shown["model_info"].get("general.parameter_count"), shown.get("capabilities")
        return Facts(size and float(size), "tools" in able if able else None)
    return Facts()


def _size_in(model_id: str) -> float | None:
    if size := _SIZE.search(model_id):
        return float(size[1]) * 1e9 if size[1] else float(size[2]) * 1e6
    return 1.7e9 if "smol" in model_id.lower() else None
