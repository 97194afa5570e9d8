"""Numbers what the team has taught for the model, and reports which of it an answer followed."""

from collections.abc import Sequence

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.entries import Entry, mentions
from scoregraph.graphs.analyst.catalogue.layouts import has_name
from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.analyst.investigate.state import InvestigationState
from scoregraph.graphs.analyst.present import caveats, wording


def nearest_first(state: InvestigationState) -> list[Entry]:
    """The saved queries that can run: the one that the last turn followed, and then by words."""
    asked, last = set(map(stem, folded(state.question))), _last_correction(state)
    return sorted(
        (saved for saved in state.saved_queries if saved.meaning),
        key=lambda saved: (saved.term != last, -len(asked & set(map(stem, folded(saved.term))))),
    )


def numbered(state: InvestigationState, catalogue: Catalogue) -> dict[int, Entry]:
    """All that the model is told to follow. A prompt that is too long loses the last of a kind."""
    asked = set(map(stem, folded(state.question)))
    terms = sorted(catalogue.definitions, key=lambda t: not asked & set(map(stem, folded(t))))
    entries = [
        *(Entry(kind="rule", meaning=rule) for rule in state.rules),
        *(Entry(kind="definition", term=t, meaning=catalogue.definitions[t]) for t in terms),
        *(Entry(kind="query", term=e.question, meaning=e.sql) for e in state.examples),
    ]
    return dict(enumerate(entries, 1))


def lines(state: InvestigationState, catalogue: Catalogue, of_queries: bool) -> list[str]:
    forms = {"rule": "{0}. {2}", "definition": "{0}. {1}: {2}", "query": "{0}. {1}\n  {2}"}
    homes = state.homes if len(catalogue.view.profile.tables) > 1 else {}
    places = {
        term: f" (on {', '.join(tables)})" for term, tables in homes.items() if 0 < len(tables) < 4
    }
    return [
        forms[entry.kind].format(number, entry.term, entry.meaning) + places.get(entry.term, "")
        for number, entry in numbered(state, catalogue).items()
        if (entry.kind == "query") == of_queries
    ]


def account(
    state: InvestigationState, catalogue: Catalogue, queries: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Returns sentences on what the answer's queries followed and didn't, and reasons for doubt."""
    if not queries:
        return [], []
    followed, sentences, doubts = _followed(state, catalogue), [], []
    columns = {c.name: c.label for table in catalogue.view.profile.tables for c in table.columns}
    for entry in followed:
        # The model's word is not enough: its queries must read the columns that the meaning names.
        unread = [
            label
            for name, label in columns.items()
            if entry.kind == "definition"
            and has_name(entry.meaning, label)
            and not (has_name(entry.term, label) or any(has_name(sql, name) for sql in queries))
        ]
        if unread:
            doubts.append(
                f'your definition of "{entry.term}" names {unread[0]}, which no query read'
            )
        elif entry.kind == "definition":
            sentences.append(caveats.by_definition(entry.term, entry.meaning))
        elif entry.kind == "query":
            sentences.append(caveats.by_correction(entry.term))
    if rules := [f'"{entry.meaning.rstrip(".")}"' for entry in followed if entry.kind == "rule"]:
        noun = "rules" if rules[1:] else "rule"
        sentences.append(f"It follows your {noun} {wording.listed(rules)}.")
    for entry in () if any(e.fits for e in state.examples) else numbered(state, catalogue).values():
        if entry in followed:
            continue
        if entry.kind == "definition" and mentions(state.question, entry.term):
            sentences.append(
                f'The model did not say that it used your definition of "{entry.term}".'
            )
        elif entry.kind == "query" and entry.term in (_last_correction(state), state.question):
            sentences.append(wording.sentence(caveats.not_by_correction(entry.term)))
    doubts += [
        caveats.not_by_correction(saved.term) + ", as the data lacks what it reads"
        for saved in state.saved_queries
        if not saved.meaning and folded(saved.term) == folded(state.question)
    ]
    return sentences, doubts


def correction_followed(state: InvestigationState, catalogue: Catalogue) -> str:
    return next((e.term for e in _followed(state, catalogue) if e.kind == "query"), "")


def _followed(state: InvestigationState, catalogue: Catalogue) -> list[Entry]:
    entries = numbered(state, catalogue)
    if any(example.fits for example in state.examples):
        return [entry for entry in entries.values() if entry.kind == "query"]
    named = (state.draft and state.draft.followed) or []
    return [entry for number, entry in entries.items() if number in named]


def _last_correction(state: InvestigationState) -> str:
    return state.history[-1].correction if state.history else ""
