"""Has a small model fill in a chosen tool's arguments, and checks that it invented none."""

import json
import re
from typing import Any

from scoregraph import ModelError
from scoregraph.graphs.common.internals import Tool, json_text, outline, terms
from scoregraph.graphs.thinker.progress import Progress

_TOKENS = 300
_NAME_WORDS = 3  # a longer text is prose, which the model may word as it likes


async def fill(progress: Progress, tool: Tool, thought: str, **sampling: Any) -> dict[str, Any]:
    schema = tool.signature.schema
    if not schema["properties"]:
        return {}
    step = f"Next step: {thought}\n" if thought else ""
    call = outline(tool).partition("): ")[0]
    question = (
        f"{step}Give the arguments of {call}) as JSON on one line. Copy names and ids exactly."
    )
    prompt = [{"role": "user", "content": progress.text(question, [tool] if thought else None)}]
    reply = await progress.context.strong_model.chat(
        prompt, schema=schema, max_tokens=_TOKENS, **sampling
    )
    try:
        given = None if reply.cut_off else json.loads(json_text(reply))
    except ValueError:
        given = None
    if not isinstance(given, dict):
        raise ModelError(f"The model gave no whole arguments for {tool.name}.")
    return given


def invented(progress: Progress, tool: Tool, given: dict[str, Any]) -> str | None:
    """Return the name of a required argument whose value nobody has mentioned, or None.

    A number may have been worked out from one that a tool gave.
    """
    seen = (r for attempt in progress.state.attempts for r in (attempt.result, *attempt.evidence))
    results = " ".join(result.text for result in seen)
    said = [
        progress.goal.text,
        progress.instructions,
        *progress.background,
        results,
        tool.description,
    ]
    text, schema = " ".join(said), tool.signature.schema
    words = {*terms(text), *re.findall(r"\d+", text)}
    for name in schema.get("required", ()):
        value, kind = given.get(name), schema["properties"].get(name, {})
        if isinstance(value, bool | list | dict | None) or {"enum", "$ref", "format"} & set(kind):
            continue
        if re.fullmatch(r"-?[\d.]+", str(value)) and re.search(r"\d", results):
            continue
        own = terms(str(value).removesuffix(".0"))
        if 0 < len(own) <= _NAME_WORDS and not words & set(own):
            return str(name)
    return None
