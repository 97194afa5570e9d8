"""Dispatches a todo as a child run, monitors it, and passes the user's decisions on to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import scoregraph as sg
from scoregraph import Context, Guard, InputError, ToolError, tool
from scoregraph.graphs.secretary import commands
from scoregraph.graphs.secretary.executors import Executor
from scoregraph.graphs.secretary.following import as_decided, drop, follow, wait_key
from scoregraph.graphs.secretary.state import OPTIONS, Decision, ExecutorStats, SecretaryState, Todo
from scoregraph.graphs.secretary.todos import Todos, made_already

Update = dict[str, Any]


@dataclass(frozen=True)
class DispatchSteps:
    executors: Sequence[Executor]

    async def survey(self, state: SecretaryState, context: Context) -> Update:
        """Measure each candidate executor's fit and load, for the strategy's scorers."""
        assert state.todo
        wanted = state.command.text if state.command.verb == "dispatch" else ""
        team = [self._executor_named(wanted)] if wanted else self.executors
        skills = [(e.name, skill) for e in team for skill in e.capabilities]
        fits = await context.match(state.todo.idea, [skill for _, skill in skills])
        names = [executor.name for executor in team]
        loads = {r["executor"]: r["load"] for r in await Todos.of(context).workloads()}
        by_last_use = [name for name in loads if name in names]
        standings = {
            name: ExecutorStats(
                fit=max(fit for (owner, _), fit in zip(skills, fits, strict=True) if owner == name),
                load=loads.get(name, 0),
                rested=by_last_use.index(name) if name in loads else None,
            )
            for name in names
        }
        return {"standings": standings}

    async def dispatch(self, state: SecretaryState, context: Context) -> Update:
        assert state.todo
        todos, known = Todos.of(context), state.todo

        @tool(
            risk="write" if state.auto_dispatch else "dangerous",
            idempotent=True,
            failures={InputError: ""},
        )
        async def dispatch(todo: int, executor: str, requirement: str) -> str:
            """Have this executor work on the todo."""
            if todo != known.id:
                raise ToolError(f"This dispatch is for todo {known.id}.")
            child = "todo-" + hashlib.sha256(context.run_id.encode()).hexdigest()[:12]
            now = await todos.change(
                known,
                status="dispatched",
                child=child,
                dispatched_by=context.run_id,
                executor=self._executor_named(executor).name,
                requirement=requirement,
            )
            if now.child != child:
                raise ToolError(f"Todo {todo} was changed by someone else meanwhile.")
            return child

        given = {"todo": known.id, "executor": state.executor, "requirement": known.requirement}
        result = await Guard([dispatch]).call("dispatch", given)
        todo = await todos.get(known.id)
        said = f"Todo {todo.id} went to {todo.executor}, as run {todo.child}."
        if result.error:
            said = f"Todo {todo.id} was not dispatched. {result.error.message}"
        return {"todo": todo, "said": [*state.said, said]}

    async def execute(self, state: SecretaryState, context: Context) -> None:
        todo = state.todo
        assert todo and todo.executor and todo.child and todo.requirement
        brief = todo.requirement
        # A small model would copy the criteria into its work.
        if not (await context.strong_model.profile()).needs_guidance:
            brief += "\n\nIt is accepted when:\n" + "\n".join(f"- {c}" for c in todo.criteria)
        try:
            await sg.delegate(self._executor_named(todo.executor).agent, brief, run_id=todo.child)
        except InputError as error:  # it never started
            todo = await Todos.of(context).change(todo, status="failed", result=str(error))
            await Todos.of(context).ask(todo, {"end": ("failure", f"It could not start. {error}")})

    async def decide(self, state: SecretaryState, context: Context) -> Update:
        todos, text = Todos.of(context), state.command.text
        option, more = commands.option_of(text)
        if option == "drop" and (state.command.target or "").isdecimal():
            todo = await drop(todos, await todos.get(state.command.target))
            return {"todo": todo, "said": [f"Todo {todo.id} is dropped."]}
        decision = await _find_decision(todos, state, option)
        if decision.kind == "question":
            option = more = text
        if not text or (decision.kind != "question" and option not in OPTIONS[decision.kind]):
            raise InputError(f"For d{decision.number}, say {' or '.join(OPTIONS[decision.kind])}.")
        if decision.kind in ("approval", "unknown_outcome") and not context.may_approve:
            raise InputError("Deciding this takes the role of an approver.")
        await todos.close(decision, option)
        if decision.kind in ("acceptance", "failure"):
            todo = await todos.conclude(decision, option, more)
        else:
            todo = await todos.get(decision.todo)
            await self._forward_decision(decision, todo, option, more, context)
        return {"todo": todo, "said": [f"Decision d{decision.number} on todo {todo.id}: {option}."]}

    async def monitor(self, state: SecretaryState, context: Context) -> Update:
        await follow(todos := Todos.of(context))
        return {
            "todos": await todos.listed(),
            "decisions": await todos.decisions(),
            "decided": await todos.decided(),
            "todo": state.todo and await todos.get(state.todo.id),
        }

    async def _forward_decision(
        self, decision: Decision, todo: Todo, option: str, more: str, context: Context
    ) -> None:
        """Pass a decision to the child run. Raises InputError if the child doesn't take it."""
        given = self._executor_named(todo.executor or "").agent
        found: Any = {"agent": None if isinstance(given, str) else given}
        child = await sg.get_run(decision.child)
        is_waiting = child.status == "waiting" and decision.wait in map(wait_key, child.waiting)
        try:
            if decision.kind != "question":
                outcome = {"outcome": option} if option in ("happened", "again") else {}
                act: Any = sg.reject if option == "reject" else sg.approve
                await act(decision.wait, reason=more or None, by=context.user, **outcome, **found)
            elif is_waiting:
                asked = next(wait for wait in child.waiting if wait_key(wait) == decision.wait)
                await sg.resume(child.run_id, answer=more, question=asked["id"], **found)
            else:
                raise InputError(f"Todo {todo.id} no longer waits for that answer.")
        except InputError as error:
            made = as_decided(decision, await sg.explain(child.run_id))
            # This run passed it on before a crash, if it had recorded the choice that the log has.
            is_own = decision.choice and made and made.choice in (option, "answer")
            if not is_own:
                reopened = decision.model_copy(update={"choice": None, "person": None})
                await Todos.of(context).close_as(made or reopened)
            if is_own or is_waiting:
                await sg.resume(child.run_id, **found)
            if not is_own:
                raise (made_already(made) if made else error) from None

    def _executor_named(self, name: str) -> Executor:
        for executor in self.executors:
            if executor.name.lower() == name.lower():
                return executor
        known = ", ".join(executor.name for executor in self.executors)
        raise InputError(f"There is no executor {name}. There are: {known}.")


async def _find_decision(todos: Todos, state: SecretaryState, option: str) -> Decision:
    """Return the decision that the command refers to.

    A todo's number is accepted only where a repeated command could not decide something unseen.
    """
    target = state.command.target
    if not target or not (named := await todos.decisions(target)):
        raise InputError(f"There is no decision {target or 'named'}.")
    live = [d for d in named if d.choice is None or d.decided_by == state.trail.run_id]
    meant = [d for d in named if option in OPTIONS[d.kind]]
    if not live or (meant and not any(d in live for d in meant)):
        raise made_already((meant or named)[-1])
    if [d.kind for d in named].count(live[0].kind) > 1 or len(live) > 1:
        asked = " ".join(f"d{d.number}: {d.question}" for d in live)
        raise InputError(f"Todo {target} has had several decisions, so name this one. {asked}")
    return live[0]
