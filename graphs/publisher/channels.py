"""Publishing channels: a static site's folder, a signed webhook, and their base class."""

import base64
import hashlib
import hmac
import html
import json
import os
import re
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from filelock import FileLock
from markdown_it import MarkdownIt

from scoregraph import Context, InputError, ToolError
from scoregraph.graphs.publisher.state import Article

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>body{{max-width:42rem;margin:3rem auto;padding:0 1rem;font:1.1rem/1.6 system-ui}}</style>
<h1>{title}</h1>
{body}"""
_INDEX_MARK = "<!-- This list is rewritten with each article. -->\n"


class Channel(ABC):
    """A place where the publisher posts articles. Subclass it and implement `post`.

    Attributes:
        name: The channel's name, unique among a publisher's channels.
        idempotent: Whether posting twice with the same `key` makes only one post. If it does, a
            post whose outcome is unknown is repeated without asking a person.
    """

    name = "channel"
    idempotent = False

    def format(self, article: Article) -> str:
        """Format an article for this channel.

        Args:
            article: The article, with its `title`, `slug` and Markdown `body`.

        Returns:
            The exact content that a person approves, and that `post` then receives.
        """
        return f"{article.title}\n\n{article.body}"

    @abstractmethod
    def post(self, slug: str, content: str, key: str) -> Any:
        """Publish approved content. An override may be sync or async.

        Args:
            slug: The title in a form that suits a file name or URL.
            content: What `format` returned, with any edit by the approver.
            key: An idempotency key, the same for every attempt at this post.

        Returns:
            A detail for the run's output, such as the post's address, or None.

        Raises:
            ToolError: If nothing was posted. Any other error leaves the outcome unknown.
        """


class Site(Channel):
    """A channel that writes a static site: an HTML page for each article, and an index.

    Args:
        folder: The site's folder, which is created if needed. Your own `index.html` is kept.
    """

    name = "site"
    idempotent = True

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).absolute()

    def format(self, article: Article) -> str:
        """Return the article as an HTML page."""
        return _PAGE.format(title=html.escape(article.title), body=_MARKDOWN.render(article.body))

    def post(self, slug: str, content: str, key: str) -> str:
        """Write the page and return its path. Raise `ToolError` if another page has its name."""
        page = self._folder / f"{slug}.html"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / ".lock"):
                if slug == "index" or (page.exists() and page.read_bytes() != content.encode()):
                    raise ToolError(f"{page.name} is another page. Give the article another title.")
                _write_atomically(page, content)
                self._write_index()
        except OSError as error:
            if page.exists():
                raise
            raise ToolError(f"{self._folder} can't be written: {error.strerror}.") from None
        return str(page)

    def _write_index(self) -> None:
        index = self._folder / "index.html"
        if index.exists() and _INDEX_MARK.encode() not in index.read_bytes():
            return  # the user wrote this index
        links = []
        for page in sorted(self._folder.glob("*.html"), key=lambda page: -page.stat().st_mtime):
            with page.open(encoding="utf-8", errors="replace") as file:
                title = re.search(r"<title>([^<]*)</title>", file.read(4000))
            if title and page != index:
                links.append(f'<li><a href="{quote(page.name)}">{title[1]}</a></li>\n')
        _write_atomically(
            index,
            _PAGE.format(title="Articles", body=f"{_INDEX_MARK}<ul>\n{''.join(links)}</ul>\n"),
        )


class Webhook(Channel):
    """A channel that posts JSON, signed according to the Standard Webhooks specification.

    Args:
        url: The receiver's http or https URL.
        secret: The signing secret. One that starts with `whsec_` is decoded as base64.
        idempotent: Whether the receiver ignores a repeated `webhook-id`. If it doesn't, a person
            is asked whether the post arrived after a timeout, a 408, a 429 or a 5xx.

    Raises:
        InputError: If the URL or the secret is invalid.
    """

    name = "webhook"

    def __init__(self, url: str, secret: str, *, idempotent: bool = False) -> None:
        self._url, self.idempotent = url, idempotent
        try:
            encoded = secret.startswith("whsec_")
            self._secret = base64.b64decode(secret[6:]) if encoded else secret.encode()
        except ValueError:
            raise InputError("A webhook secret that starts with whsec_ must be base64.") from None
        if not (self._secret and re.match(r"https?://[^/\s]", url)):
            raise InputError("A webhook needs an http(s) URL, and a secret.")

    def format(self, article: Article) -> str:
        """Return JSON with the article's `title`, `slug` and `markdown`."""
        fields = {"title": article.title, "slug": article.slug, "markdown": article.body}
        return json.dumps(fields, ensure_ascii=False)

    async def post(self, slug: str, content: str, key: str) -> str:
        """Return the HTTP status. Raise `ToolError` if the post was surely not taken."""
        now = str(int(time.time()))
        signed = hmac.digest(self._secret, f"{key}.{now}.{content}".encode(), hashlib.sha256)
        headers = {
            "content-type": "application/json",
            "webhook-id": key,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }
        try:
            async with httpx.AsyncClient(timeout=30) as client:
                response = await client.post(self._url, content=content.encode(), headers=headers)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise ToolError("The webhook can't be reached.", retry=True) from None
        if 300 <= (status := response.status_code) < 500 and status not in (408, 429):
            raise ToolError(f"The webhook answered HTTP {status}.", retry=False)
        return f"HTTP {response.raise_for_status().status_code}"


def select(
    given: Sequence[Channel] | None, wanted: Sequence[str], context: Context
) -> list[Channel]:
    """Return the `wanted` channels, or all, from those `given` or else from the settings."""
    channels = _configured(context) if given is None else list(given)
    names = [channel.name for channel in channels]
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"There is no channel {unknown[0]}. There are: {', '.join(names)}.")
    return [channel for channel in channels if channel.name in (wanted or names)]


def _configured(context: Context) -> list[Channel]:
    settings = context.settings.publisher
    folder = settings.site or context.settings.home / "site"
    if context.tenant != "default":
        folder /= quote(context.tenant, safe="").replace(".", "%2E")
    if not settings.webhook_url:
        return [Site(folder)]
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    return [Site(folder), Webhook(settings.webhook_url, secret)]


def _write_atomically(path: Path, content: str) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}")
    partial.write_bytes(content.encode())
    partial.replace(path)
