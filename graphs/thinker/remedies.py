"""A small model picks what to do about a failed write, among actions that code lists.

It tells causes apart badly when they are put in general terms, but does recognise a useful tool.
"""

from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.thinker.options import usable_tools
from scoregraph.graphs.thinker.progress import Progress, call_text
from scoregraph.graphs.thinker.state import Attempt, Cause

_AGAIN, _OTHER_VALUE = "?again", "?value"
_SURE = 0.6
_NEEDS: dict[Cause, str] = {
    "broken": "The tool or the service behind it is out of order",
    "blocked": "Something about this record has to be settled first",
}


async def diagnose(progress: Progress, attempt: Attempt, known: Cause | None) -> None:
    """Set the attempt's cause, and the tool that may help.

    `known` is the cause that its form has shown, or "no_way" if only another tool can help.
    """
    failed, tried = attempt.result, progress.state.tried(progress.goal.id)
    earlier = [a for a in tried if a is not attempt and a.result.tool == failed.tool and a.cause]
    spent = {failed.tool, *(a.remedy for a in earlier)}
    is_remedy = any(a.remedy == failed.tool for a in tried)  # one is enough: no chain of guesses
    options: dict[str, str] = {}
    if not known and not any(a.result.arguments == failed.arguments for a in earlier):
        options[_AGAIN] = "Make the same call again, as it was a passing glitch"
    if not known and failed.arguments:
        options[_OTHER_VALUE] = "Make the call with another value"
    given = set(failed.arguments) if isinstance(failed.arguments, dict) else set()
    for name, tool in usable_tools(progress.state, progress.goal, progress.tools).items():
        can_stand_in = given <= set(tool.signature.schema["properties"])
        if (
            tool.risk != "read"
            and name not in spent
            and not is_remedy
            and (can_stand_in or known != "broken")
        ):
            options[name] = tool.description + f" ({name})"
    if not options:
        attempt.cause = "broken"
        return
    model, about = progress.context.strong_model, progress.all_tools[failed.tool].description
    call = call_text(failed.tool, failed.arguments)
    question = f'The call {call} ({about}) failed: "{attempt.reason}"\nWhat is best to do?'
    choice = await choose(model, question, options)
    # A guess at another tool could do harm, so a close call goes to a remedy that can't.
    harmless = [option for option in choice.ranked if option in (_AGAIN, _OTHER_VALUE)]
    best = choice.best if choice.confidence >= _SURE else next(iter(harmless), None)
    if not best:
        attempt.cause = "broken"
        return
    if best in (_AGAIN, _OTHER_VALUE):
        attempt.cause = "temporary" if best == _AGAIN else "outdated"
        return
    if known not in _NEEDS:
        question = f'The call {call} failed: "{attempt.reason}"\nWhat is the cause?'
        known = "broken" if (await choose(model, question, _NEEDS)).best == "broken" else "blocked"
    attempt.remedy, attempt.cause = best, known
