"""Finds the context window of a user's own Ollama, which silently cuts a longer prompt.

The window depends on the machine's memory and the server's settings, and a request through the
OpenAI-compatible API can't change it.
"""

import dataclasses
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx

from scoregraph.core.models.endpoint import Endpoint, looks_like_ollama

_DEFAULT_WINDOW = 4096
_LIST_SECONDS = 5


def should_ask(endpoint: Endpoint) -> bool:
    """Whether to ask the server before the first prompt is built. Others are never asked."""
    return looks_like_ollama(endpoint.url, endpoint.id) and _may_cut(endpoint)


def is_revealed(fingerprint: Any, endpoint: Endpoint) -> bool:
    """Whether a reply's fingerprint shows an Ollama whose window is not yet known."""
    return fingerprint == "fp_ollama" and not endpoint.is_ollama and _may_cut(endpoint)


def measured(endpoint: Endpoint) -> Endpoint:
    """Return the endpoint with its real window, or as it is if it is no Ollama. This blocks."""
    headers = {"Authorization": f"Bearer {endpoint.key}", **endpoint.headers}
    root = endpoint.url.removesuffix("/v1")
    with (
        suppress(httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError),
        httpx.Client(base_url=root, headers=headers, timeout=_LIST_SECONDS) as http,
    ):
        if not (loaded := _loaded(http, endpoint.id)):
            # With no prompt, this only loads the model, as the first request would.
            load = http.post("/api/generate", json={"model": endpoint.id}, timeout=endpoint.timeout)
            loaded = _loaded(http, endpoint.id) if load.is_success else {}
        if loaded:
            window = int(loaded.get("context_length") or _assumed(endpoint))
            return _with_window(endpoint, window)
    return endpoint


def revealed(endpoint: Endpoint) -> Endpoint:
    """Like `measured`, for a server that is surely Ollama, even if a proxy hides its own API."""
    found = measured(endpoint)
    return found if found.is_ollama else _with_window(endpoint, _assumed(endpoint))


def _may_cut(endpoint: Endpoint) -> bool:
    """Our own server's window is known, and Ollama's cloud gives each model its largest."""
    is_cloud = endpoint.id.endswith("cloud") or urlsplit(endpoint.url).hostname == "ollama.com"
    return not (endpoint.local or is_cloud)


def _assumed(endpoint: Endpoint) -> int:
    return endpoint.options.context_tokens or _DEFAULT_WINDOW


def _loaded(http: httpx.Client, model: str) -> dict[str, Any]:
    names = (model.lower(), f"{model.lower()}:latest")
    listed = http.get("/api/ps").json()["models"]
    return next((entry for entry in listed if entry["name"].lower() in names), {})


def _with_window(endpoint: Endpoint, window: int) -> Endpoint:
    window = min(window, endpoint.options.context_tokens or window)
    profile = dataclasses.replace(endpoint.profile, context_tokens=window)
    return dataclasses.replace(endpoint, profile=profile, is_ollama=True)
