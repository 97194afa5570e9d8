"""A model's choice among described options, with the probabilities under the options' keys."""

from collections.abc import Mapping
from typing import Any

from scoregraph import Choice, Model


async def choose(model: Model, question: str, options: Mapping[Any, str]) -> Choice:
    if len(options) == 1:
        return Choice(probabilities=dict.fromkeys(options, 1.0))
    choice = await model.choose(question, list(options.values()))
    by_key = {key: choice.probabilities[description] for key, description in options.items()}
    return Choice(probabilities=by_key, measured=choice.measured)
