"""Resolves a model's name to the server that hosts it and to its capabilities."""

import os
import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx

from scoregraph.core.base.batching import BATCH_SIZE
from scoregraph.core.base.config import ModelSettings, Settings
from scoregraph.core.base.errors import InputError, ModelError, ModelUnavailable
from scoregraph.core.base.secrets import register, register_password, split_password
from scoregraph.core.local.catalog import MODELS
from scoregraph.core.local.ollama import LocalModels
from scoregraph.core.models.profile import Facts, Profile, ask_server, local_profile, profile_of

_OPENAI = "https://api.openai.com/v1"
_OLLAMA_PORT = 11434
_SECRET_NAME = re.compile("key|token|secret|auth|password|cookie|sig|code", re.IGNORECASE)
_NO_KEY = "unused"  # the client library insists on one


@dataclass(frozen=True)
class Endpoint:
    name: str
    id: str
    url: str
    key: str = field(repr=False)
    local: bool
    profile: Profile
    timeout: float
    concurrency: int
    options: ModelSettings
    query: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    provider: str = "openai"  # as OpenTelemetry names it, which goes by the API
    home: Path | None = None  # of the private server, if the model is local
    is_ollama: bool = False  # whether it is a user's own Ollama, which has reported its window

    @property
    def address(self) -> str:
        """The URL without its password or query, safe to show."""
        return split_password(self.url)[0]

    @property
    def about(self) -> dict[str, Any]:
        """What a span says of the model."""
        host = urlsplit(self.address).hostname
        return {"name": self.name, "model": self.id, "provider": self.provider, "host": host}

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for endpoints whose requests, in this process, may share a client or a batch."""
        return os.getpid(), repr(self), self.key, *self.query.items(), *self.headers.items()

    @cached_property
    def request_options(self) -> Any:
        """The query and headers of each request, as the `openai` package takes them."""
        from openai import Omit

        options: dict[str, Any] = {"params": self.query} if self.query else {}
        if self.headers:
            # A server that takes its key in another header may refuse a made-up bearer token.
            has_key = self.key != _NO_KEY or "authorization" in map(str.lower, self.headers)
            options["headers"] = (
                self.headers if has_key else {"Authorization": Omit(), **self.headers}
            )
            options["follow_redirects"] = False  # or another host could get them
        return options


def chain(settings: Settings, strong: bool, name: str | None) -> list[str | None]:
    """Return the model's name followed by its fallbacks. None stands for the default model."""
    first = name or (settings.strong_model if strong else None) or settings.model
    return list(dict.fromkeys([first, *settings.fallback_models]))


def is_local(settings: Settings, name: str | None) -> bool:
    """Whether the name refers to a model on our private server. This starts nothing."""
    if not name and settings.base_url:
        return False
    options = settings.models.get(name or "local", ModelSettings())
    return (options.id or name or "local") in MODELS and not options.base_url


def known_profile(settings: Settings, name: str | None) -> Profile | None:
    """Return the profile of a local model, without installing or starting it. Else None."""
    if not is_local(settings, name):
        return None
    options = settings.models.get(name or "local", ModelSettings())
    return local_profile(MODELS[options.id or name or "local"], options)


def looks_like_ollama(url: str, model_id: str) -> bool:
    parts = urlsplit(url)
    is_tagged = parts.scheme == "http" and ":" in model_id
    return parts.port == _OLLAMA_PORT or "ollama" in (parts.hostname or "") or is_tagged


def locate(settings: Settings, name: str | None, is_chat: bool = False) -> Endpoint:
    """Return a model's endpoint. This blocks: it installs and starts a local model if needed."""
    name = name or (_only_model(settings) if settings.base_url else "local")
    options = settings.models.get(name, ModelSettings())
    model_id = options.id or name
    url = options.base_url or settings.base_url
    if profile := known_profile(settings, name):
        url, key = LocalModels(settings.home).start(model_id), ""
        model_id = MODELS[model_id].tag
    else:
        key = _required_key(settings, options, name, url)
    local, (url, query), headers = bool(profile), _split(url or _OPENAI), _headers(options)
    if not profile:
        facts, is_ollama = Facts(), looks_like_ollama(url, model_id)
        # A hosted service or a gateway doesn't say how large its models are, so it isn't asked.
        if is_chat and (is_ollama or url.startswith("http:")) and not (query or headers):
            facts = ask_server(url, key, model_id, is_ollama)
        profile = profile_of(model_id, options, facts)
    return Endpoint(
        name=name,
        id=model_id,
        url=url,
        key=key or _NO_KEY,
        local=local,
        profile=profile,
        timeout=options.timeout or (600 if profile.needs_guidance else 120),
        concurrency=options.concurrency or (BATCH_SIZE if local else 100),
        options=options,
        home=settings.home if local else None,
        query=query,
        headers=headers,
    )


def _required_key(settings: Settings, options: ModelSettings, name: str, url: str | None) -> str:
    """Return the API key, which only a model with a server of its own can do without."""
    key = _key(settings, options)
    if not url and not key:
        raise ModelError(
            f"Model {name} has no server. Set OPENAI_API_KEY, or OPENAI_BASE_URL, or use the "
            "local model by setting SCOREGRAPH_MODEL=local."
        )
    return key


def certificate_problem(error: BaseException) -> str | None:
    """If TLS is why a connection failed, say so, as the end of a sentence about the server."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = str(getattr(cause, "verify_message", None) or cause).rstrip(".")
        return (
            f"has a TLS certificate that can't be verified: {reason}. If a private authority "
            "signed it, set SSL_CERT_FILE to that authority's certificate."
        )
    if cause:
        return "failed the TLS handshake. Check whether its URL should start with http://."
    return None


def _key(settings: Settings, options: ModelSettings) -> str:
    if options.api_key_env:
        key = _variable(options.api_key_env, "key")
    elif settings.api_key and options.base_url in (None, settings.base_url):
        key = settings.api_key.get_secret_value()
    else:  # one service's key is never sent to another
        return ""
    key = register(key.strip())
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key contains invalid characters. Copy it again.")
    return key


def _headers(options: ModelSettings) -> dict[str, str]:
    given = {name: value.get_secret_value() for name, value in options.headers.items()}
    given |= {name: _variable(variable, "header") for name, variable in options.headers_env.items()}
    headers = {name: value.strip() for name, value in given.items()}
    for name, value in headers.items():
        if not (
            re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()
        ):
            raise InputError("A model's header has invalid characters in its name or its value.")
        # Masking a value such as an application's name would mangle every text that has it.
        if name in options.headers_env or _SECRET_NAME.search(name):
            register(value.removeprefix("Bearer "))
    return headers


def _variable(name: str, what: str) -> str:
    if not (value := os.environ.get(name)):
        raise InputError(f"A model's {what} should be in {name}, which is not set.")
    return value


def _split(url: str) -> tuple[str, dict[str, str]]:
    """Check a base URL, and return it without its query, and the query."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            "A model's base URL must look like https://host/v1 or http://host:port/v1."
        )
    register_password(url)
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    for name in filter(_SECRET_NAME.search, query):
        register(query[name])
    # Azure's portal shows the URL of the operation, and not the base.
    path = re.sub("/(chat/completions|embeddings)$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc}{path}", query


def _only_model(settings: Settings) -> str:
    key = _key(settings, ModelSettings())
    url, query = _split(settings.base_url or "")
    try:
        response = httpx.get(
            f"{url}/models",
            params=query,
            headers={"Authorization": f"Bearer {key}"} if key else {},
        )
        names = [str(model["id"]) for model in response.json()["data"]]
    except httpx.TransportError as error:
        problem = certificate_problem(error) or "can't be reached."
        raise ModelUnavailable(f"The server at OPENAI_BASE_URL {problem}") from None
    except (ValueError, KeyError, TypeError):
        names = []
    if len(names) == 1:
        return names[0]
    listed = f" It has: {', '.join(names[:10])}." if names else ""
    raise InputError(f"Set SCOREGRAPH_MODEL to a model of the server at OPENAI_BASE_URL.{listed}")
