"""Puts a multiple-choice question about a customer's messages to the model."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoregraph import Choice, Context
from scoregraph.graphs.common.choices import choose


async def read(
    context: Context, said: Sequence[str], question: str, options: Mapping[Any, str]
) -> Choice:
    quoted = (f'"{" ".join(text.split())}"' for text in said)
    text = "\n".join(["A customer writes to an online shop:", *quoted, question])
    return await choose(context.model, text, options)


async def nearest(context: Context, text: str, names: list[str], most: int) -> list[str]:
    """Return the names or, if there are more than `most`, those that fit the text best."""
    if len(names) <= most:
        return names
    fits = await context.match(text, names)
    return [name for _, name in sorted(zip(fits, names, strict=True), reverse=True)[:most]]
