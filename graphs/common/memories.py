"""Recalls long-term memories before a task, and stores new ones after it."""

import zlib
from collections.abc import Sequence

from pydantic import BaseModel

from scoregraph import Context, Entry, ModelError, SetupError, prompts
from scoregraph.graphs.common import user_facts
from scoregraph.graphs.common.questions import is_question
from scoregraph.text import terms

_MAX_FACTS, _MAX_FOUND, _MAX_FOR_SMALL, _MAX_PICTURES = 6, 8, 3, 2
_TURNS_BETWEEN_CONSOLIDATIONS = 25


class Recalled(BaseModel):
    """A memory as it is shown to the model.

    `matches` is false for a fact that did not match the task, and is shown because few did.
    """

    kind: str
    text: str
    citation: str | None = None
    matches: bool = True
    id: str | None = None  # by which it is taken out of the state if it is forgotten

    @property
    def line(self) -> str:
        return f"[{self.citation}] {self.text}" if self.citation else self.text


async def has_memories(context: Context) -> bool:
    return context.is_stored and await context.memory.has_any(
        ["fact", "document", "message", "picture"]
    )


async def recall(
    context: Context, task: str, small_model: bool, in_prompt: Sequence[str] = ()
) -> list[Recalled]:
    """Return the memories to show with a task, leaving out texts that are `in_prompt` already."""
    memory = context.memory
    try:
        known = await memory.search(task, kinds=["fact"], limit=_MAX_FACTS, above=0.15)
        found = await memory.search(task, kinds=["document", "message"], limit=12, above=0.17)
        pictures = await memory.search(task, kinds=["picture"], limit=_MAX_PICTURES)
    except (ModelError, SetupError) as error:
        await context.note(f"Memory could not be searched. {error}")
        return []
    # A message's facts are stored separately, where a newer fact can supersede them.
    outdated = await memory.list(kinds=["fact"], status="superseded", limit=200)
    shown, outdated_runs = {*in_prompt, *(f.text for f in known)}, {f.run_id for f in outdated}
    found = [
        entry
        for entry in found
        if entry.text not in shown
        and not (entry.kind == "message" and entry.run_id and entry.run_id in outdated_runs)
    ]
    if small_model:
        found = [entry for entry in found if not _would_mislead(entry, outdated)][:_MAX_FOR_SMALL]
    found = found[:_MAX_FOUND] + pictures
    await memory.use([*known, *found])
    # "Book a table" shares no word with "I am vegetarian", so the newest facts are added.
    newest = await memory.list(kinds=["fact"], limit=_MAX_FACTS)
    others = [fact for fact in newest if fact.id not in {entry.id for entry in known}]
    recalled = [
        *(_as_recalled(fact, matches=False) for fact in others[: _MAX_FACTS - len(known)][::-1]),
        *(_as_recalled(entry) for entry in (*found, *sorted(known, key=lambda f: f.created_at))),
    ]
    await context.record(
        "recall", memories=[{"id": e.id, "kind": e.kind, "score": e.score} for e in known + found]
    )
    return recalled


async def remember(context: Context, message: str, reply: str | None) -> list[str]:
    """Store an exchange and the facts that it states. Return notes for the user."""
    if context.on_behalf:
        return []
    memory, lost = context.memory, "This was not remembered."
    try:
        await memory.add_exchange(message, reply, thread=context.thread)
        lost = "The message was remembered, but no fact was taken from it."
        await user_facts.learn(context, message)
        if zlib.crc32(context.run_id.encode()) % _TURNS_BETWEEN_CONSOLIDATIONS == 0:
            await memory.consolidate()
    except (ModelError, SetupError) as error:
        return [f"{lost} {error}"]
    return []


async def holds_answer(context: Context, task: str, recalled: Sequence[Recalled]) -> float:
    """The probability that memory answers a question, so that a small model needs no tool."""
    if not (recalled and is_question(task)):
        return 0
    options = ["Yes, a note has the answer", "No, the notes don't say"]
    question = prompts.text("in_memory", recalled=recalled, task=task)
    return (await context.strong_model.choose(question, options)).probabilities[options[0]]


async def reply(
    context: Context,
    task: str,
    recalled: Sequence[Recalled],
    notes: Sequence[str] = (),
    instructions: str = "",
) -> str:
    """Return a small model's answer from the recalled memories and `notes`, with no tool."""
    known = [*(memory.text for memory in recalled), *notes]
    model = context.strong_model
    prompt = await model.prompt(
        "from_memory", ["known"], known=known, task=task, instructions=instructions
    )
    brief = await model.chat(prompt, max_tokens=200)  # a small model rambles
    if not brief.text:
        raise ModelError("The model's reply was empty.")
    return brief.text + " …" * brief.cut_off


def sources(recalled: Sequence[Recalled], task: str, answer: str | None) -> list[str]:
    """Return the citations of the document passages that the answer draws on."""
    added = set(terms(answer or "")) - set(terms(task))
    shares = {r.citation: len(added & set(terms(r.text))) for r in recalled[::-1] if r.citation}
    most = max(shares.values(), default=0)
    return [citation for citation, share in shares.items() if share > most / 2][::-1]


def _would_mislead(entry: Entry, outdated: Sequence[Entry]) -> bool:
    """A small model answers an old question, and believes a message that repeats an old fact."""
    said, facts = set(terms(entry.text)), (set(terms(fact.text)) for fact in outdated)
    repeats = entry.kind == "message" and any(2 * len(fact & said) > len(fact) for fact in facts)
    return repeats or (entry.role == "user" and is_question(entry.text))


def _as_recalled(entry: Entry, matches: bool = True) -> Recalled:
    text = entry.excerpt or entry.text
    if entry.kind == "picture":
        added = f"The user added the picture {entry.citation} on {entry.created_at:%Y-%m-%d}"
        has_caption = text != entry.citation
        text = f"{added}, and said: {text}" if has_caption else f"{added}. It seems to fit this."
    elif entry.kind != "document":
        speaker = "You said" if entry.role == "assistant" else "The user said"
        text = f"{speaker} on {entry.created_at:%Y-%m-%d}: {text}"
    return Recalled(
        kind=entry.kind, text=text, citation=entry.citation, matches=matches, id=entry.id
    )
