"""Reads an article, formats it, finds its faults, and repairs them."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from pydantic import BaseModel, Field

from scoregraph import Context, InputError, checks, reflection
from scoregraph.graphs.publisher import channels
from scoregraph.graphs.publisher.channels import Channel
from scoregraph.graphs.publisher.state import Article, PublisherState

Update = dict[str, Any]
_MAX_TITLE = 200
_SMALL_MODEL_CHARACTERS = 2000


class Judgement(BaseModel):
    fit: bool
    reason: str = Field(json_schema_extra={"maxLength": 200})


class _AnyLinkParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True


@dataclass(frozen=True)
class EditingSteps:
    channels: Sequence[Channel] | None
    banned: Sequence[str] | None
    most_words: int | None
    standard: str

    async def read(self, state: PublisherState, context: Context) -> Update:
        text = state.text.strip()
        if re.fullmatch(r"[^\n]{1,300}\.(?:md|markdown|txt)", text, re.IGNORECASE):
            text = await context.read_text(text)
        if state.title:
            text = f"{state.title}\n{text}"
        article = _parse_article(text)
        words = re.findall(r"\w+", article.body.casefold()) or [article.body]
        return {
            "article": article,
            "fingerprint": hashlib.sha256(" ".join(words).encode()).hexdigest()[:32],
        }

    def format(self, state: PublisherState, context: Context) -> Update:
        assert state.article
        chosen = channels.select(self.channels, state.channels, context)
        return {"editions": {channel.name: channel.format(state.article) for channel in chosen}}

    async def review(self, state: PublisherState, context: Context) -> Update:
        assert state.article
        text, model = _as_markdown(state.article), context.strong_model
        faults, notes = self._faults(text, context), state.notes
        if not faults:
            small = (await model.profile()).needs_guidance
            shown = text[:_SMALL_MODEL_CHARACTERS] if small else text
            prompt = await model.prompt("publisher_review", standard=self.standard, text=shown)
            judgement = await model.typed(prompt, Judgement)
            if not judgement.fit:  # a small model objects too often to justify a rewrite
                (notes if small else faults).append(f"The model objects: {judgement.reason}")
        await context.note(" ".join(faults) or "The review found no fault.")
        return {"faults": faults, "notes": notes}

    async def improve(self, state: PublisherState, context: Context) -> Update:
        assert state.article

        def review(text: str) -> str:
            return " ".join(self._faults(text, context))

        # The checks are listed too, so that reflection can repair their faults by code.
        critics: list[Any] = [*self._checks(context), review]
        if not (await context.strong_model.profile()).needs_guidance:
            critics.append(self.standard)
        task = "Correct this article, and change no more than its faults call for. Keep its title."
        repaired = await reflection(critics).within(
            {"task": task, "draft": _as_markdown(state.article)}
        )
        text = (repaired.text or "").strip()
        article = _parse_article(
            text if text.startswith("# ") else f"{state.article.title}\n{text}"
        )
        return {
            "article": article,
            "notes": [*state.notes, f"It was changed. {' '.join(state.faults)}"],
        }

    def _faults(self, text: str, context: Context) -> list[str]:
        critiques = [check(_visible_text(text)) for check in self._checks(context)]
        return [*(c.comment for c in critiques if c.fails), *filter(None, [check_links(text)])]

    def _checks(self, context: Context) -> list[Any]:
        settings = context.settings.publisher
        banned = settings.banned if self.banned is None else self.banned
        length = checks.length(at_most=self.most_words or settings.most_words)
        return [length, *([checks.forbidden(*banned)] if banned else [])]


def check_links(text: str) -> str | None:
    """Return a complaint about malformed links, or None. No link is fetched."""
    inline = [child for token in _AnyLinkParser().parse(text) for child in token.children or []]
    targets = [str(t.attrs[name]) for t in inline for name in ("href", "src") if name in t.attrs]
    if bad := [target for target in targets if not _is_valid_link(target)]:
        return f"Remove the links to {', '.join(repr(target[:100]) for target in bad[:5])}."
    return None


def _is_valid_link(target: str) -> bool:
    try:
        parts = urlsplit(target)
    except ValueError:
        return False
    if parts.scheme in ("http", "https"):
        return "." in (parts.hostname or "") and not parts.username
    return parts.scheme == "mailto" or (bool(target) and not parts.scheme and not parts.netloc)


def _visible_text(text: str) -> str:
    """Return the text as a reader sees it, so no markup or invisible character hides a term."""
    tokens = _AnyLinkParser().parse(unicodedata.normalize("NFKC", text))
    blocks = (
        "".join(" " if "break" in c.type else c.content for c in token.children)
        if token.children
        else token.content
        for token in tokens
    )
    return "".join(s for s in "\n".join(blocks) if unicodedata.category(s) != "Cf")


def _parse_article(text: str) -> Article:
    first, _, body = text.replace("\r\n", "\n").strip().partition("\n")
    title = first.strip("# \t")
    body = re.sub(r"\A=+\n", "", body).strip()
    slug = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", title).casefold()))
    if not (slug and body) or len(title) > _MAX_TITLE:
        raise InputError(
            f"An article is a title of up to {_MAX_TITLE} characters on its first line, and "
            "then its text. Give that, or the path of a .md file."
        )
    return Article(title=title, body=body, slug=slug[:80])


def _as_markdown(article: Article) -> str:
    return f"# {article.title}\n\n{article.body}"
