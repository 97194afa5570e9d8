"""A run's audit log, as `scoregraph explain` shows it."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from scoregraph.app.display import compact, line, outcome_of
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run

if TYPE_CHECKING:
    from scoregraph.app.history import Replay


def show_explanation(run: Run, events: list[Event], prompts: bool) -> None:
    usage = run.usage
    line(f"Run {run.run_id} of {run.agent}: {run.status}", "bold")
    if run.parent:
        line(f"Started by: scoregraph explain {run.parent}")
    line(f"Input: {compact(run.input)}")
    if not events and run.status == "succeeded":
        line("Its audit log has been pruned.", "yellow")
    for event in events:
        indent = "" if event.agent in (run.agent, "guard") else "    "
        for text, style in _event_lines(event, prompts):
            line(indent + text, style)
    line()
    if run.error:
        line(f"Error: {run.error}", "red")
    line(f"{usage.steps} steps, {usage.seconds:.1f} s, {usage.tokens} tokens, cost {usage.cost:g}")


def show_replays(replays: "list[Replay]") -> None:
    for each in replays:
        if each.now and each.then:
            line(
                f"Run {each.run_id} would first differ at step {(each.step or 0) + 1}.",
                "bold yellow",
            )
            for when, data in (("Then", each.then), ("Now", each.now)):
                event = Event(run_id=each.run_id, kind="decision", agent="", data=data)
                for text, style in _event_lines(event, False):
                    line(text.replace("\n", f"{when}: "), style)
        else:
            line(
                f"Run {each.run_id}: "
                f"{each.problem or f'all {each.decisions} decisions are the same.'}"
            )
    if len(replays) != 1:
        line(
            f"{sum(each.step is not None for each in replays)} of {len(replays)} runs would differ."
        )


def _event_lines(event: Event, prompts: bool) -> Iterator[tuple[str, str | None]]:
    data = event.data
    match event.kind:
        case "decision":
            yield from _decision_lines(data)
        case "step" if data["status"] == "running":
            yield (
                f"  Step {data['number']}, {event.step}, started at "
                f"{event.at.astimezone():%H:%M:%S}",
                "dim",
            )
        case "step":
            changed = f", set {', '.join(data['changed'])}" if data["changed"] else ""
            error = f": {data['error']}" if data["error"] else ""
            yield (
                f"  {event.step}: {data['status']} in {data['seconds']:.2f} s{changed}{error}",
                None,
            )
        case "model":
            yield from _model_lines(data, prompts)
        case "call":
            yield f"  call {data['tool']} {compact(data['arguments'])}", "magenta"
        case "tool":
            text = outcome_of(data)
            yield (
                f"    {data['tool']}, {data['seconds']:.2f} s: {text if prompts else text[:300]}",
                None,
            )
        case "approval":
            more = "".join(f"; {k}: {compact(data[k])}" for k in ("edited", "reason") if data[k])
            when = f"{event.at.astimezone():%Y-%m-%d %H:%M:%S}"
            yield f"  {data['id']}: {data['decision']}, by {data['by']} at {when}{more}", "magenta"
        case "timer":
            if set(data) <= {"slot", "until", "seconds"}:
                until = datetime.fromisoformat(data["until"]).astimezone()
                yield f"  timer set for {until:%Y-%m-%d %H:%M:%S}", "magenta"
            elif data.get("expired"):
                yield "  the question expired with no answer", "magenta"
        case "undo":
            outcome = "undone" if data["undone"] else f"not undone. {data['reason']}"
            yield f"  {data['tool']} {compact(data['arguments'])}: {outcome}", "magenta"
        case "branches":
            yield f"  {len(data['finished'])} branches finished, and won't run again", "dim"
        case "child":
            yield f"  child run of {data['of']}: scoregraph explain {data['run']}", "magenta"
        case _:
            yield from _reasoning_lines(event, prompts)


def _reasoning_lines(event: Event, prompts: bool) -> Iterator[tuple[str, str | None]]:
    """Yield the lines for a plan, a draft or a recall, and the data of any other event."""
    data = event.data
    match event.kind:
        case "plan":
            for goal in data["subgoals"]:
                indent = "  " * goal["id"].count(".")
                yield f"    {indent}{goal['id']} [{goal['status']}] {goal['text']}", "blue"
        case "draft":
            verdict = f"Round {data['round']}, {data['by']}: {data['score']:.2f}."
            yield f"  {verdict} {data['comments']}", "yellow"
        case "replan":
            why = f"{data['subgoal']} is {data['cause'].replace('no_way', 'stuck')}"
            yield f"  Subgoal {why}: {data['reason']} {data['change']}", "yellow"
        case "recall":
            for memory in data["memories"]:
                row = f"{memory['kind']} {memory['id']}  {memory['score']['value']:.2f}"
                yield (
                    f"  recalled {row}  {_format_score(memory['score']) if prompts else ''}",
                    "blue",
                )
        case _:
            facts = "; ".join(
                f"{k} {compact(v)}" if len(data) > 1 else compact(v)
                for k, v in data.items()
                if v not in (None, "") and k not in ("slot", "execution", "question")
            )
            yield f"  {event.kind}: {facts if prompts else facts[:400]}", "yellow"


def _model_lines(data: dict[str, Any], prompts: bool) -> Iterator[tuple[str, str | None]]:
    spent = data.get("error") or f"{data['input_tokens']} + {data['output_tokens']} tokens"
    yield f"  model {data['model']}, {data['seconds']:.1f} s: {spent}", None
    for message in data["prompt"] if prompts else ():
        yield f"    {message['role']}: {message.get('content')}", "dim"
        if calls := message.get("tool_calls"):
            yield f"      {compact([call.get('function') for call in calls])}", "dim"
    if reply := data.get("reply"):
        text = " ".join(compact(reply["content"] or reply.get("tool_calls")).split())
        yield f"    reply: {text if prompts else text[:300]}", "cyan"


def _decision_lines(data: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    where = f"After {data['after']}" if data["after"] else "At the start"
    picked = data.get("parallel") or [data["chosen"] or "the end"]
    yield f"\n{where}: {' and '.join(picked)} (picker: {data['picker']})", "bold"
    width = max((len(c["step"]) for c in data["candidates"]), default=0)
    for candidate in data["candidates"]:
        chosen, score = candidate["step"] in picked, candidate["score"]
        barred = " [can't be picked: it has failed]" if candidate["barred"] else ""
        parts = _format_score(score)
        row = f"{candidate['step']:<{width}}  {score['value']:.2f}  {parts}{barred}"
        yield f"  {'→' if chosen else ' '} {row}", "green" if chosen else "dim"
    if used := data.get("tunables"):
        source = f"version {data['version']}" if "version" in data else "the defaults"
        values = ", ".join(f"{name} {value:g}" for name, value in used.items())
        yield f"  Tunables, from {source}: {values}", "dim"


def _format_score(score: dict[str, Any]) -> str:
    if not score["parts"]:
        return str(score["name"])
    parts = [
        _format_score(part)
        if part["name"].startswith("fixed(")
        else f"{_format_score(part)}={part['value']:.2g}"
        for part in score["parts"]
    ]
    return f"{score['name']}[{', '.join(parts)}]"
