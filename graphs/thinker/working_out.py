"""A small model works out the changes for a subgoal, and a second question checks their records."""

import re
from collections.abc import Mapping, Sequence

from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.common.internals import Tool
from scoregraph.graphs.thinker import arguments
from scoregraph.graphs.thinker.progress import Progress
from scoregraph.graphs.thinker.records import holds, records
from scoregraph.graphs.thinker.written_calls import Written, find_calls

_TOKENS, _MAX_CALLS, _MAX_RIVALS = 130, 8, 12
_OVERRULES = 0.95  # the probability that another record needs to overrule the model's own call
_SEVERAL = "Several of these"


async def work_out(progress: Progress, tools: Mapping[str, Tool]) -> list[Written]:
    """Return the calls to make. One on a record that the request doesn't mean is left out."""
    writes = {name: tool for name, tool in tools.items() if tool.risk != "read"}
    calls = await _reasoned(progress, writes, "") if writes else []
    meant = [await _other_record(progress, call, calls) for call in calls]
    if not any(meant):
        return calls
    doubted = [call.arguments for call, record in zip(calls, meant, strict=True) if record]
    hints = " and ".join(f'"{record}"' for record in dict.fromkeys(filter(None, meant)))
    calls = await _reasoned(progress, writes, f"It is about {hints}, and no other.")
    return [call for call in calls if call.arguments not in doubted]


async def _reasoned(progress: Progress, tools: Mapping[str, Tool], hint: str) -> list[Written]:
    model = progress.context.strong_model
    prompt = await model.prompt("thinker_work", task=progress.text(hint, tools.values()))
    text = (await model.continue_text(prompt, "Subject:", ["\n\n"], _TOKENS)).text
    await progress.context.note(" ".join(text.split()))
    first_way = re.split(r"(?<=\)),? or ", text.rpartition("Call:")[2])[0]
    calls = list(find_calls(first_way, tools))[:_MAX_CALLS]
    return [
        call
        if call.arguments is not None
        else call._replace(arguments=await arguments.fill(progress, tools[call.tool], call.text))
        for call in calls
    ]


async def _other_record(progress: Progress, call: Written, calls: Sequence[Written]) -> str | None:
    """Return the record that the request means, if an argument was taken from another one."""
    for name, value in (call.arguments or {}).items():
        is_name = isinstance(value, str) or name.lower().endswith("id")
        if not is_name or holds(progress.goal.text, value):
            continue
        if not (rivals := _rivals(progress, call.tool, name, value)):
            continue
        others = {str((c.arguments or {}).get(name)) for c in calls if c.tool == call.tool}
        options = {text: text for text in (*rivals, *[_SEVERAL] * (len(others) > 1))}
        question = (
            f"Request: {progress.goal.text}\nTo do: {progress.tools[call.tool].description}\n"
            f"Which {name.replace('_', ' ')} fits the request?"
        )
        choice = await choose(progress.context.strong_model, question, options)
        is_other = choice.best != _SEVERAL and not holds(choice.best, value)
        if is_other and choice.confidence >= _OVERRULES:
            return choice.best
    return None


def _rivals(progress: Progress, tool: str, name: str, value: object) -> list[str]:
    """Return the shortest list in which one record has the value, less those that have failed."""
    failed = [
        attempt.result.arguments[name]
        for attempt in progress.state.tried(progress.goal.id)
        if attempt.cause == "outdated"
        and attempt.result.tool == tool
        and isinstance(attempt.result.arguments, dict)
        and attempt.result.arguments.get(name, value) != value
    ]
    lists = (
        [text for text in dict.fromkeys(records(look)) if not any(holds(text, v) for v in failed)]
        for look in progress.looks.values()
        if not holds(str(look.arguments), value)
    )
    fitting = (
        found
        for found in lists
        if 1 < len(found) <= _MAX_RIVALS and sum(holds(text, value) for text in found) == 1
    )
    return min(fitting, key=len, default=[])
