"""Asks a small model for what the rules can't do: translate a question, or resolve a phrase."""

from collections.abc import Iterator
from dataclasses import dataclass

from scoregraph import Choice
from scoregraph.graphs.analyst.catalogue import chinese
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import folded, stems
from scoregraph.graphs.analyst.guided.consultant import ACCEPT_SIMILARITY, Consultant
from scoregraph.graphs.analyst.guided.english import FILLER, NONE, ROWS_OF, VERBS, Gap, Reading

_MAX_OPTIONS, _MAX_VALUES = 6, 60
_OFFER_SIMILARITY = 0.3  # what a candidate needs to be offered
_CLEAR_PROBABILITY = 0.75  # a choice with a lower probability is a close call
_STATUS_WORDS = stems("status state outcome result stage")
_ADDRESS_WORDS = stems("address city zip postal postcode")
_NOT_ONLY_ENGLISH = {"a", "an", "in", "me", "so", "was", "am", "on", "as", "s", "d", "m"}


def is_foreign(question: str, reading: Reading) -> bool:
    """Whether the question needs translating before the rules can read it."""
    if chinese.is_chinese(question):
        return bool(reading.missing) or bool(reading.unknown or reading.unplaced)
    words = folded(question)
    unknown = sum(len(folded(phrase)) for phrase in reading.unknown)
    english = set(words) & (FILLER | VERBS) - _NOT_ONLY_ENGLISH
    return unknown > 2 and unknown > 0.4 * len(words) and len(english) < 2


async def translate(question: str, helper: Consultant) -> str:
    """Returns the model's English translation of the question."""
    prompt = await helper.model.prompt("analyst_translate", question=question)
    reply = await helper.model.continue_text(prompt, 'English: "', ['"', "\n"], max_tokens=100)
    return reply.text.partition("\n")[0].removeprefix("English:").strip(' "')


async def choose(gap: Gap, question: str, view: View, helper: Consultant) -> Gap:
    """Asks the model what the gap's phrase means, and returns the gap with that choice."""
    offered = {option: option for option in gap.options[:_MAX_OPTIONS]}
    scores: dict[str, float] = {}
    if not gap.is_tie:
        offered, scores = await _shortlist(gap, view, helper)
    if len(offered) < 2:
        return gap.model_copy(update={"choice": Choice(probabilities={NONE: 1})})
    prompt = f'Question about a table: {question}\nWhich stands for "{gap.phrase}"?'
    found = await helper.model.choose(prompt, list(offered))
    found.probabilities = {offered[shown]: p for shown, p in found.probabilities.items()}
    gap = gap.model_copy(update={"choice": found})
    if gap.is_tie or scores.get(found.best, 0) >= ACCEPT_SIMILARITY:
        gap.meaning, gap.is_clear = found.best, found.confidence >= _CLEAR_PROBABILITY
        return gap
    # A small model always picks something from a list. If similarity doesn't back it, ask again.
    likeliest = [o for o in found.ranked if o != NONE and found.probabilities[o] > 0.1]
    for meaning in (
        likeliest[: 1 + gap.is_needed] if found.probabilities[NONE] < _CLEAR_PROBABILITY else ()
    ):
        shown = next(text for text, other in offered.items() if other == meaning)
        prompt = f'Question about a table: {question}\nDoes "{gap.phrase}" here mean {shown}?'
        yes = (await helper.model.choose(prompt, ["yes", "no"])).probabilities["yes"]
        # A wrong filter changes the answer silently, so it needs more confidence than a column.
        if yes > (0.65 if gap.is_needed else 0.85) and found.probabilities[meaning] + yes > 1.2:
            # Asked for a figure that the table lacks, a small model confirms any other figure.
            is_safe = gap.is_needed and gap.slot != "number"
            is_backed = is_safe or scores.get(meaning, 0) >= _OFFER_SIMILARITY
            gap.meaning = meaning
            gap.is_clear = (
                is_backed and min(found.probabilities[meaning], yes) >= _CLEAR_PROBABILITY
            )
            break
    return gap


async def _shortlist(
    gap: Gap, view: View, helper: Consultant
) -> tuple[dict[str, str], dict[str, float]]:
    """The meanings to offer, by how they are shown, and each meaning's similarity to the phrase."""
    candidates = {c.meaning: c for c in _candidates(gap, view, helper)}
    scores = await helper.similarities(gap.phrase, {m: c.text for m, c in candidates.items()})
    scores |= dict.fromkeys(set(gap.options) & set(scores), 0.5)  # partial name matches
    near = [c for meaning, c in candidates.items() if scores.get(meaning, 0) >= _OFFER_SIMILARITY]
    is_found = max(scores.values(), default=0) > ACCEPT_SIMILARITY and not gap.is_needed
    likely = near if is_found else [c for c in candidates.values() if c.prior or c in near]
    likely.sort(key=lambda c: -c.prior - scores.get(c.meaning, 0))
    offered = {c.shown: c.meaning for c in likely[:_MAX_OPTIONS]} | {NONE: NONE}
    return offered, scores


@dataclass(frozen=True)
class _Candidate:
    """A possible meaning, matched by `text`. With a `prior`, it is offered even if dissimilar."""

    meaning: str
    shown: str
    text: str
    prior: float = 0


def _candidates(gap: Gap, view: View, helper: Consultant) -> Iterator[_Candidate]:
    """Yields the tables, columns and values that suit the phrase's slot in the sentence."""
    slot, several = "label" if gap.slot == "person" else gap.slot, len(view.profile.tables) > 1
    if slot not in ("number", "name", "flag"):
        yield from _table_candidates(gap, view, helper)
    for field in view.fields.values():
        column, title = field.column, view.title(field)
        name = (
            title if [f.label for f in view.fields.values()].count(field.label) > 1 else field.label
        )
        # In a database, a key is offered only for entities that have no table of their own.
        has_table = several and field.role == "key" and (column.unique or view.parent_of(field))
        if not column.distinct or has_table or field.name in gap.taken:
            continue
        if slot in ("label", "thing", "any") and field.role == "text" and field.yes is None:
            examples = ", ".join(str(value)[:20] for value in helper.examples(field))
            if not (several and field in view.labels_of(field.table.name)):
                yield _Candidate(
                    title, f"{name} ({examples})", f"{name} {examples}", 0.05 * (slot != "any")
                )
        elif (prior := _column_prior(field, slot, gap.is_needed, several)) is not None:
            yield _Candidate(title, name, name, prior)
        yield from _value_candidates(field, name, slot, view, helper)


def _column_prior(field: Field, slot: str, is_needed: bool, several: bool) -> float | None:
    """How well a number, key or date suits the slot. None if it doesn't."""
    column = field.column
    if slot in ("number", "thing", "any") and field.is_measure and field.yes is None:
        return 0.05 * is_needed
    if (
        (slot == "label" or (slot == "thing" and several and field.role == "key"))
        and (field.role == "key" or column.distinct <= 12)
        and not column.unique
        and field.role != "amount"
    ):
        return 0.01
    if field.role == "date" and (slot in ("any", "state") or (slot == "thing" and column.empty)):
        return 0
    return None


def _value_candidates(
    field: Field, name: str, slot: str, view: View, helper: Consultant
) -> Iterator[_Candidate]:
    column, is_flag = field.column, field.yes is not None
    few = field.role == "text" and column.distinct <= _MAX_VALUES
    if slot != "name" and "stat" in field.words and _is_place(field, view):
        return  # a state of an address is no status, and its code resembles any word
    for value in (
        view.values(field)
        if (few or is_flag) and helper.may_see(field) and slot not in ("number", "label")
        else ()
    ):
        if not is_flag or value == field.yes or (slot != "name" and len(str(value)) < 6):
            yield _value_candidate(field, value, name, slot, view)


def _value_candidate(field: Field, value: object, name: str, slot: str, view: View) -> _Candidate:
    title, is_flag = view.title(field), field.yes is not None
    is_state = is_flag or bool(_STATUS_WORDS & set(field.words) and field.column.distinct <= 6)
    text = "not " * (value != field.yes) + name if is_flag else str(value)[:80]
    prior = 0.1 * (is_state and slot in ("state", "flag")) + 0.01 * (slot == "name" and not is_flag)
    shown = f"{name} is {('no', 'yes')[value == field.yes] if is_flag else value}"
    prior -= 0.05 * (prior > 0.05 and is_flag and value != field.yes)
    return _Candidate(f'{title} is "{value}"', shown, text, prior)


def _table_candidates(gap: Gap, view: View, helper: Consultant) -> Iterator[_Candidate]:
    several = len(view.profile.tables) > 1
    for table in view.profile.tables:
        is_main = gap.slot == "thing" and table.name == view.main_table()
        if (several and view.table_words[table.name]) or is_main:
            shown, text = f"{ROWS_OF}{table.name}", table.name
            if several:
                names = [v for f in view.labels_of(table.name)[-1:] for v in helper.examples(f)]
                examples = ", ".join(str(name)[:20] for name in names)
                shown = text = f"{table.name} ({examples})" if examples else table.name
            yield _Candidate(f"{ROWS_OF}{table.name}", shown, text, is_main or 0.01 * gap.is_needed)


def _is_place(field: Field, view: View) -> bool:
    """Whether a column of states stands in an address, and has names or codes of places."""
    has_address = any(_ADDRESS_WORDS & set(f.words) for f in view.of_table(field.table.name))
    return has_address and (
        field.column.distinct > 6 or all(len(str(v)) < 4 for v in field.column.examples)
    )
