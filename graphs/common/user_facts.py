"""A model decides which of a user's sentences are worth keeping, and which facts they replace.

A fact is the user's own sentence, so no model can make one up.
"""

import asyncio

from scoregraph import Context, prompts
from scoregraph.text import sentences

_MAX_SENTENCES, _MAX_LENGTH = 12, 300
_COMPARED = 3  # older facts, for each new one
_SURE, _BEYOND_DOUBT = 0.7, 0.99
# In each list, the first option is the one whose probability counts.
_KINDS = [
    "Mentions a lasting fact",
    "A passing event or mood",
    "A request that mentions no fact",
    "Small talk",
]
_HOLDS = ["Yes, nothing says that it has changed", "No, it has changed"]
_RELATES = [
    "They are about different things, or can both be true",
    "The new one contradicts the old one: that has changed",
]


async def learn(context: Context, message: str) -> None:
    """Store the message's lasting facts. Raises ModelError if no model can judge them."""
    said = [s for s in dict.fromkeys(sentences(message[:5000])) if len(s) <= _MAX_LENGTH]
    added: set[str] = set()
    kept = await asyncio.gather(*(_is_lasting(context, s) for s in said[:_MAX_SENTENCES]))
    for sentence in (s for s, is_kept in zip(said, kept, strict=False) if is_kept):
        outdated = await _outdated(context, sentence, added)
        added.add((await context.memory.add(sentence, replaces=outdated, infer=False)).id)


async def _is_lasting(context: Context, sentence: str) -> bool:
    question = prompts.text("worth_keeping", sentence=sentence)
    return (await context.model.choose(question, _KINDS)).probabilities[_KINDS[0]] >= _SURE


async def _outdated(context: Context, new: str, same_message: set[str]) -> list[str]:
    """Compare it with the closest facts, and the newest if few are close."""
    memory = context.memory
    found = await memory.search(new, kinds=["fact"], limit=2 * _COMPARED)
    found += await memory.list(kinds=["fact"], limit=2 * _COMPARED)
    older = {e.id: e for e in found if e.id not in same_message and e.text != new}

    odds = {id: await _has_changed(context, older[id].text, new) for id in list(older)[:_COMPARED]}
    # A small model blames a change on every fact that is near it, so only the likeliest goes,
    # and any that is beyond doubt.
    least = min(max(odds.values(), default=0), _BEYOND_DOUBT)
    return [id for id, probability in odds.items() if probability > 0.5 and probability >= least]


async def _has_changed(context: Context, old: str, new: str) -> float:
    """Asked in one way, a model replaces too much, and in the other too little. Take the mean."""

    async def ask(options: list[str], again: bool) -> float:
        question = prompts.text("outdated", old=old, new=new, again=again)
        return 1 - (await context.strong_model.choose(question, options)).probabilities[options[0]]

    first = await ask(_HOLDS, again=False)
    return first if first < 0.5 else (first + await ask(_RELATES, again=True)) / 2
