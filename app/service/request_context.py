"""What the routes share: the served agents, the caller's rights, and runs as callers see them."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query
from fastapi.requests import HTTPConnection
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from scoregraph.app import tool_loading
from scoregraph.app.service.keys import Caller, Role
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import runs
from scoregraph.core.db.bus import Bus
from scoregraph.core.db.database import Database
from scoregraph.core.db.files import Files
from scoregraph.core.db.runs import Outcome, Run
from scoregraph.core.runtime.recovery import check_resumable
from scoregraph.core.runtime.scope import NO_OBJECTS, Scope
from scoregraph.core.steps.chat import ChatState
from scoregraph.tools.data.store import Store
from scoregraph.tools.guard import approvals
from scoregraph.tools.guard.approvals import Approval

_MAX_DEPTH = 32
_FILE_FIELDS = ("chart", "html", "markdown")


@dataclass(frozen=True)
class Service:
    """The server's shared state. `agents` maps each served name to the agent and its origin."""

    database: Database
    settings: Settings
    bus: Bus
    agents: dict[str, tuple[Agent[Any], dict[str, Any]]]
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


def _check_depth(value: Any) -> Any:
    level = [value]
    for _ in range(_MAX_DEPTH):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [
            item for each in nested for item in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    return value


def _check_user(name: str) -> str:
    runs.check_names(user=name)  # as for the user of a key
    return name


MaxDepth = AfterValidator(_check_depth)
User = Annotated[str, AfterValidator(_check_user)]
Name = Annotated[str, Field(pattern=r"^[\w.:@ -]{1,100}$")]
Limit = Annotated[int, Query(ge=1, le=500)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RunView(Outcome):
    run_id: str
    agent: str
    thread: str
    parent: str | None
    user: str | None
    by: str | None = Field(description="The name of the key that started it.")
    on_behalf: bool = Field(description="Whether that key's holder wrote the input for the user.")
    ending: dict[str, str] | None = Field(description="Who ended it, and why.")
    replaces: str | None = Field(description="The run whose answer this one corrects.")
    input: dict[str, Any]
    created_at: datetime


@dataclass(frozen=True)
class RequestContext:
    """The service and the caller of one request."""

    service: Service
    caller: Caller

    @property
    def database(self) -> Database:
        return self.service.database

    @property
    def reach(self) -> dict[str, Any]:
        """The `tenant` and the `user` whose runs the caller may see. No user means all."""
        return {"tenant": self.caller.tenant, "user": self.caller.restricted_to}

    def require(self, *roles: Role, to: str = "This") -> None:
        """Raise 403 unless the key has one of these roles, or is an admin's."""
        if self.caller.role not in (allowed := (*roles, "admin")):
            raise HTTPException(403, f"{to} takes a key with the role {' or '.join(allowed)}.")

    async def run(self, run_id: str) -> Run:
        """Return the run, or raise 404, also if the caller may not see it."""
        try:
            run = await runs.get(self.database, run_id)
        except InputError:
            run = None
        if not (run and self.may_see(run)):
            raise HTTPException(404, "There is no such run.")
        return run

    def may_see(self, run: Run) -> bool:
        users = (None, run.user or "default")
        return run.tenant == self.caller.tenant and self.caller.restricted_to in users

    def user(self, named: str | None) -> str | None:
        """Return the user to act for, or raise 403 if the key may not."""
        if self.caller.user and named not in (None, self.caller.user):
            raise HTTPException(403, f"This key acts for {self.caller.user} alone.")
        if named not in (None, self.caller.user, "default") and self.caller.restricted_to:
            raise HTTPException(
                403, "Acting for a user takes their own key, or one made with --all-users."
            )
        return self.caller.user or named

    def owner(self, named: str | None) -> str | None:
        """Return the user whose personal data is meant. Only an admin may name another."""
        user = self.user(named)
        if user not in (self.caller.user, "default") and self.caller.role != "admin":
            raise HTTPException(403, "A user's data takes their own key, or an admin's.")
        return user

    def uploads(self, user: str | None = None) -> Files:
        return Files(self.database, self.caller.tenant, user=self.owner(user))

    @property
    def store(self) -> Store:
        """What this caller's tenant has taught the analyst."""
        return Store(self.database, self.caller.tenant)

    def reading_scope(self) -> Scope:
        """A scope in which, as in this caller's runs, a source can name only their uploads."""
        tenant, user, origin = self.caller.tenant, self.caller.user, {"role": self.caller.role}
        return Scope("", self.service.settings, tenant=tenant, user=user, origin=origin)

    def agent(self, name: str) -> tuple[Agent[Any], dict[str, Any]]:
        """Return a served agent, and the origin to store with its run."""
        if name not in self.service.agents:
            raise InputError(
                f"There is no such agent. Name one of {', '.join(self.service.agents)}."
            )
        agent, origin = self.service.agents[name]
        return agent, {
            **spec_of(agent).marks(origin),
            "role": self.caller.role,
            "by": self.caller.name,
        }

    async def enqueue(
        self, run_id: str, thread: str, agent: str, origin: Any, fields: Any, user: str | None
    ) -> Run:
        """Store a run with its job, or raise 429 or 409."""
        tenant, limit = self.caller.tenant, self.service.settings.service.queued_runs
        backlog = "SELECT 1 FROM scoregraph.runs WHERE tenant = %s AND status = 'queued'"
        if await self.database.fetch(f"{backlog} OFFSET %s LIMIT 1", (tenant, limit - 1)):
            raise HTTPException(429, f"{limit} runs are queued already.", {"retry-after": "10"})
        try:
            return await runs.create(
                self.database, run_id, thread, agent, origin, fields, tenant, user, queued=True
            )
        except InputError as error:
            raise HTTPException(409, str(error)) from None

    async def require_resumable(self, run: Run) -> Run:
        """Return the run, or raise if a worker could not load its agent, or the agent has changed.

        This is checked first, so that a run that can't be resumed here keeps its approval.
        """
        if not runs.is_driven_elsewhere(run) and run.status not in ("succeeded", "cancelled"):
            agent, _ = await in_thread(tool_loading.agent_and_tools, run, None, None)
            await check_resumable(spec_of(agent), run, self.service.settings, NO_OBJECTS)
        return run

    async def approval(self, approval_id: str) -> Approval:
        """Return the approval, or raise 404, also if the caller may not see its run."""
        try:
            approval = await approvals.get(self.database, approval_id)
            await self.run(approval.run_id)
        except (InputError, HTTPException):
            raise HTTPException(404, "There is no such approval.") from None
        return approval

    async def validate_input(
        self, agent: Agent[Any], given: str | dict[str, Any]
    ) -> dict[str, Any]:
        """Return the validated input. A caller may set only the agent's input fields."""
        names = set(given) if isinstance(given, dict) else set()
        if issubclass(agent.state, ChatState) and spec_of(agent).text_field not in names:
            names -= {"messages"}  # in place of the text; beside it, they could forge a history
        if unknown := sorted(names - set(spec_of(agent).input_fields)):
            allowed = ", ".join(spec_of(agent).input_fields)
            raise InputError(
                f"{unknown[0][:100]!r} can't be set. Agent {agent.name} takes: {allowed}."
            )
        return await spec_of(agent).prepare_input(given, self.service.settings)

    def view(self, run: Run) -> RunView:
        """Return the run as callers see it, with URLs in place of file paths."""
        marks = {name: run.origin.get(name) for name in ("replaces", "by")}
        view = RunView(**dict(run), **marks, on_behalf="on_behalf" in run.origin)
        view.thread = run.thread.removeprefix(runs.tenant_thread(run.tenant, ""))
        if "role" in run.origin and isinstance(output := run.output, dict):
            for name in _FILE_FIELDS:  # paths on the worker's disk; the database has copies
                if isinstance(path := output.get(name), str) and PurePath(path).is_absolute():
                    output[name] = f"/runs/{run.run_id}/files/{name}{PurePath(path).suffix}"
                    if isinstance(output.get("answer"), str):
                        output["answer"] = output["answer"].replace(path, output[name])
        return view


def _context_for(*roles: Role) -> Any:
    async def checked(connection: HTTPConnection) -> RequestContext:
        context = RequestContext(connection.app.state.service, connection.scope["caller"])
        context.require(*roles)
        return context

    return Depends(checked)


Reader = Annotated[RequestContext, _context_for("viewer", "runner", "approver")]
Runner = Annotated[RequestContext, _context_for("runner")]
Approver = Annotated[RequestContext, _context_for("approver")]
Answerer = Annotated[RequestContext, _context_for("runner", "approver")]
Admin = Annotated[RequestContext, _context_for()]
