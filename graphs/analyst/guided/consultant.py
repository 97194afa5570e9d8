"""The models that help the rules, behind placeholders for whatever they may not see."""

import re
from dataclasses import dataclass
from typing import Any

from scoregraph import Context, Model, in_thread
from scoregraph.graphs.analyst.catalogue import open_catalogue
from scoregraph.graphs.analyst.catalogue.algebra import Field, Lookup, find
from scoregraph.graphs.analyst.catalogue.privacy import Privacy, privacy_for
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.words import name_words
from scoregraph.text import Placeholders

ACCEPT_SIMILARITY = 0.45  # from here on, a text is taken to mean the same as a phrase
_MAX_CANDIDATES = 400


@dataclass(frozen=True)
class Consultant:
    model: Model
    privacy: Privacy
    context: Context

    def may_see(self, part: object) -> bool:
        """Whether the values of every field in `part` may be shown."""
        fields = [*find(part, Field), *(look.of for look in find(part, Lookup))]
        return not any(self.privacy.kind_of(f.table.name, f.column.name) for f in fields)

    def examples(self, field: Field) -> list[Any]:
        """Two of the field's values. A long one is left out: cut short, it could not be hidden."""
        shown = field.column.examples if self.may_see(field) else []
        return [
            value
            for value in shown
            if not any(self.privacy.find(str(value))) and len(str(value)) < 60
        ][:2]

    async def similarities(self, phrase: str, texts: dict[str, str]) -> dict[str, float]:
        """Scores each text's likeness to the phrase in meaning or spelling: 0 to 1, best first."""
        normalized = {key: " ".join(name_words(self._hidden(text))) for key, text in texts.items()}
        normalized = dict(list(normalized.items())[:_MAX_CANDIDATES])
        scores = await self.context.match(self._hidden(phrase), list(normalized.values()))
        # A code such as TX or PT has no useful embedding, so look for its letters in the phrase.
        codes = [
            1 < len(t) < 4 and re.match(".*".join(map(re.escape, t)), phrase.lower())
            for t in normalized.values()
        ]
        found = {
            k: max(fit, ACCEPT_SIMILARITY * bool(code))
            for k, fit, code in zip(normalized, scores, codes, strict=True)
        }
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    def _hidden(self, text: str) -> str:
        return Placeholders().hide(text, self.privacy.find)


async def consult(state: QuestionState, context: Context) -> Consultant:
    dataset = (await in_thread(open_catalogue, state)).dataset
    privacy = await in_thread(privacy_for, context.model, dataset, state, context)
    return Consultant(context.model.hiding(privacy.find), privacy, context)
