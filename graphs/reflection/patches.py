"""Asks a model for one missing piece of a text at a time. Code puts the piece in place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from scoregraph import Model
from scoregraph.graphs.reflection import prose
from scoregraph.prompts import Message

_MAX_SENTENCES = 10


class _Words(BaseModel):
    words: list[str] = Field(json_schema_extra={"minItems": 3, "maxItems": 5})


@dataclass
class Patcher:
    """Patches one text. Its prompts continue from the draft, which the server has cached."""

    model: Model
    task: str
    text: str
    options: dict[str, Any]

    async def lengthen(self, words: int) -> str:
        """Return the text with about `words` more words or, for 0 or fewer, a shorter version."""
        if words <= 0:
            return await self._ask("shorten")
        tokens = min(2 * words + 60, self.options["max_tokens"])
        more = await self._ask("lengthen", tokens, words=max(words, 30))
        existing = {piece.strip() for piece in prose.pieces(self.text)}
        new = [piece for piece in prose.pieces(more) if piece.strip() not in existing]
        if len(new) > 1 and not re.search(r"[.!?。！？][\W_]*$", new[-1]):
            new.pop()  # cut off
        return f"{self.text}\n\n{''.join(dict.fromkeys(new)).strip()}"

    async def work_in(self, phrase: str, wanted: int) -> str:
        """Return the text with sentences added, for `wanted` uses of `phrase` in all."""
        pattern = prose.phrase_pattern(phrase, whole=False)
        count = min(wanted - len(pattern.findall(self.text)), _MAX_SENTENCES)
        if count <= 0:
            return self.text
        more = await self._ask("work_in", 50 * count, count=count, phrase=phrase)
        sentences = [prose.LIST_MARK.sub("", piece).strip(' \n"') for piece in prose.pieces(more)]
        fitting = dict.fromkeys(filter(pattern.search, sentences))
        return f"{self.text} {' '.join(fitting)}".strip()

    async def replace(self, phrase: str, keep: int = 0, avoid: Sequence[str] = ()) -> str:
        """Return the text with a synonym in place of all but the first `keep` uses of `phrase`."""
        pattern = prose.phrase_pattern(phrase)
        example = next((piece for piece in prose.pieces(self.text) if pattern.search(piece)), "")
        prompt = await self.model.prompt("synonyms", phrase=phrase, example=example.strip()[:200])
        offered = (await self.model.typed(prompt, _Words, **self._options(60))).words
        excluded = [prose.phrase_pattern(other, whole=False) for other in (phrase, *avoid)]
        usable = [w for w in offered if w.strip() and not any(b.search(w) for b in excluded)]
        uses = iter(range(len(self.text)))

        def other(found: re.Match[str]) -> str:
            if next(uses) < keep or not usable:
                return found[0]
            return usable[0].capitalize() if found[0][0].isupper() else usable[0].lower()

        return pattern.sub(other, self.text)

    async def as_json(self) -> str:
        return (await self.model.chat([_user(self.task)], schema={"type": "object"})).text

    async def _ask(self, kind: str, tokens: int | None = None, **values: Any) -> str:
        prompt = await self.model.prompt(
            "patch", task=self.task, text=self.text, kind=kind, **values
        )
        return await write(self.model, prompt, self._options(tokens))

    def _options(self, tokens: int | None) -> dict[str, Any]:
        return {**self.options, "max_tokens": tokens or self.options["max_tokens"]}


async def write(model: Model, prompt: str | list[Message], options: dict[str, Any]) -> str:
    """Return the model's text. A `max_tokens` option is meant to cut a small model short."""
    if "max_tokens" not in options:
        return await model.text(prompt, **options)
    messages = [_user(prompt)] if isinstance(prompt, str) else prompt
    return (await model.chat(messages, **options)).text


def _user(text: str) -> Message:
    return {"role": "user", "content": text}
