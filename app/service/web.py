"""The FastAPI application."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from scoregraph.app.service import (
    agent_routes,
    analysis_routes,
    data_routes,
    definition_routes,
    display_routes,
    inbox_routes,
    langgraph,
    memory_routes,
    run_routes,
    streams,
    todo_routes,
    tuning_routes,
)
from scoregraph.app.service.auth import AuthMiddleware, is_shared
from scoregraph.app.service.request_context import Service
from scoregraph.core.base.errors import InputError, ScoregraphError, WiringError
from scoregraph.core.base.storable import storable

_CONSOLE = Path(__file__).with_name("console")
ROUTERS = [
    module.router
    for module in (
        *(run_routes, streams, inbox_routes, analysis_routes, definition_routes),
        display_routes,
        *(data_routes, agent_routes, todo_routes, memory_routes, tuning_routes),
    )
]


def build(service: Service, on_loopback: bool, origins: Sequence[str] = ()) -> ASGIApp:
    """Return the application. Pages from the `origins` may call LangGraph's API, and no other."""
    app = _handling_errors(_own_api(service))
    checked = AuthMiddleware(app, service.database, service.settings.service, on_loopback, origins)
    shown = ["content-location", "location", "x-pagination-total", "x-pagination-next"]
    shared = CORSMiddleware(checked, origins, ["*"], ["*"], expose_headers=shown)

    async def with_cors(scope: Scope, receive: Receive, send: Send) -> None:
        await (shared if is_shared(scope) else checked)(scope, receive, send)

    return with_cors if origins else checked


def _handling_errors(app: FastAPI) -> FastAPI:
    app.add_exception_handler(ScoregraphError, _error_response)
    app.add_exception_handler(RequestValidationError, _validation_response)
    return app


def _own_api(service: Service) -> FastAPI:
    # The stock documentation pages load their scripts from elsewhere.
    app = FastAPI(title="Scoregraph", version=version("scoregraph"), docs_url=None, redoc_url=None)
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    app.add_route("/docs", lambda _: HTMLResponse(page), include_in_schema=False)
    app.add_route("/", lambda _: FileResponse(_CONSOLE / "index.html"), include_in_schema=False)
    app.mount("/langgraph", _handling_errors(langgraph.build(service)))
    app.mount("/console", StaticFiles(directory=_CONSOLE))
    schema = app.openapi()  # it is rebuilt if a route is added after this
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}, {}]
    for name in ("Start", "NewSchedule"):
        agent = schema["components"]["schemas"][name]["properties"]["agent"]
        agent |= {"enum": [*service.agents], "examples": ["react"]}
    template = Path(__file__).with_name("api.html.j2").read_text("utf-8")
    page = Template(template, autoescape=True).render(api=schema)
    return app


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    status = 422 if isinstance(error, InputError | WiringError) else 503
    return JSONResponse({"detail": storable(str(error))}, status)


async def _validation_response(request: Request, error: Any) -> JSONResponse:
    """Return a 422 that, unlike FastAPI's own, doesn't echo the input."""
    problems = (
        f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in error.errors()[:5]
    )
    return JSONResponse({"detail": storable("; ".join(problems))}, 422)
