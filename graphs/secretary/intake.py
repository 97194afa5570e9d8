"""The first steps: read a message, record an idea, and clarify it into a requirement."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from scoregraph import Context, InputError, ModelError
from scoregraph.graphs.secretary import commands
from scoregraph.graphs.secretary.following import follow
from scoregraph.graphs.secretary.state import Command, Priority, SecretaryState, Todo
from scoregraph.graphs.secretary.todos import Todos

Update = dict[str, Any]
_Line = Annotated[str, Field(min_length=3, json_schema_extra={"maxLength": 200})]


class Meaning(BaseModel):
    verb: Literal["idea", "clarify", "dispatch", "status", "report", "help"]
    todo: int | None = None
    details: str | None = None
    priority: Priority = "normal"


class Criteria(BaseModel):
    criteria: list[_Line] = Field(min_length=1, max_length=3)


class Requirement(BaseModel):
    requirement: str = Field(min_length=3)
    criteria: list[_Line] = Field(min_length=1, max_length=6)


@dataclass(frozen=True)
class IntakeSteps:
    auto_clarify: bool | None
    auto_dispatch: bool | None

    async def read(self, state: SecretaryState, context: Context) -> Update:
        command = commands.read(state.text) or await _interpret(state.text, context)
        update: Update = {"command": command}
        for name, given in asdict(self).items():
            update[name] = getattr(context.settings.secretary, name) if given is None else given
        if command.verb == "idea" and not command.text:
            raise InputError('Say what the idea is, such as "Write a welcome note".')
        if command.verb == "decide":
            await follow(Todos.of(context))
        if command.verb in ("clarify", "dispatch"):
            todo = update["todo"] = await Todos.of(context).get(command.target)
            if said := await _obstacle(todo, command, context):
                update |= {"command": Command(verb="status"), "said": [said], "todo": None}
        return update


async def _obstacle(todo: Todo, command: Command, context: Context) -> str | None:
    """Why the todo can't be clarified or dispatched now. If it can be dispatched, it is claimed."""
    if todo.status == "dropped":
        return f"Todo {todo.id} has been dropped."
    if todo.status not in ("idea", "clarified"):
        return f"Todo {todo.id} has been dispatched already."
    if command.verb != "dispatch":
        return None
    holder = (await Todos.of(context).claim(todo)).claimed_by
    is_own = holder == context.run_id
    return None if is_own else f"Todo {todo.id} is being dispatched already, by run {holder}."


async def record(state: SecretaryState, context: Context) -> Update:
    idea = state.command.text
    todo = await Todos.of(context).add(idea, state.command.priority or commands.priority_of(idea))
    return {"todo": todo, "said": [f"Todo {todo.id} is recorded, with {todo.priority} priority."]}


async def clarify(state: SecretaryState, context: Context) -> Update:
    """Write the todo's requirement and acceptance criteria.

    A small model drops details when it rewords, so with one the user's words are the requirement.
    """
    assert state.todo
    model, todo = context.strong_model, state.todo
    added = [state.command.text] * (state.command.verb == "clarify" and bool(state.command.text))
    details = list(dict.fromkeys([*todo.details, *added]))
    wish = " ".join([todo.idea, *(f"({detail})" for detail in details)])
    small = (await model.profile()).needs_guidance
    prompt = await model.prompt("secretary_clarify", wish=wish, small=small)
    drafted = await model.typed(prompt, Criteria if small else Requirement)
    assert isinstance(drafted, Criteria | Requirement)
    requirement = drafted.requirement if isinstance(drafted, Requirement) else wish
    criteria = list(dict.fromkeys(drafted.criteria))
    todo = await Todos.of(context).change(
        todo, status="clarified", details=details, requirement=requirement, criteria=criteria
    )
    lines = [f"Todo {todo.id}: {requirement}", "Accepted when:", *(f"  - {c}" for c in criteria)]
    return {"todo": todo, "said": [*state.said, *lines]}


async def _interpret(text: str, context: Context) -> Command:
    """Interpret text that is not a command. It is never taken as a decision."""
    model = context.model
    try:
        if (await model.profile()).needs_guidance:
            return commands.read_phrase(text) or Command(verb="idea", text=text.strip())
        todos = await Todos.of(context).listed()
        prompt = await model.prompt("secretary_read", ["todos"], text=text, todos=todos)
        meaning = await model.typed(prompt, Meaning)
    except ModelError:
        if command := commands.read_phrase(text):
            return command
        raise
    return Command(
        verb=meaning.verb,
        target=str(meaning.todo) if meaning.todo else None,
        text=text.strip() if meaning.verb == "idea" else meaning.details or "",
        priority=meaning.priority,
    )
