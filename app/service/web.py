"""The FastAPI application."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template

from scoregraph.app.service import (
    agent_routes,
    analysis_routes,
    data_routes,
    definition_routes,
    display_routes,
    inbox_routes,
    memory_routes,
    run_routes,
    streams,
    todo_routes,
    tuning_routes,
)
from scoregraph.app.service.auth import AuthMiddleware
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


def build(service: Service, on_loopback: bool) -> AuthMiddleware:
    # The stock documentation pages load their scripts from elsewhere.
    app = FastAPI(title="Scoregraph", version=version("scoregraph"), docs_url=None, redoc_url=None)
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    app.add_exception_handler(ScoregraphError, _error_response)
    app.add_exception_handler(RequestValidationError, _validation_response)
    app.add_route("/docs", lambda _: HTMLResponse(page), include_in_schema=False)
    app.add_route("/", lambda _: FileResponse(_CONSOLE / "index.html"), include_in_schema=False)
    app.mount("/console", StaticFiles(directory=_CONSOLE))
    schema = app.openapi()  # it is rebuilt if a route is added after this
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}, {}]
    for name in ("Start", "NewSchedule"):
        agent = schema["components"]["schemas"][name]["properties"]["agent"]
        agent |= {"enum": [*service.agents], "examples": ["react"]}
    template = Path(__file__).with_name("api.html.j2").read_text("utf-8")
    page = Template(template, autoescape=True).render(api=schema)
    return AuthMiddleware(app, service.database, service.settings.service, on_loopback)


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    status = 422 if isinstance(error, InputError | WiringError) else 503
    return JSONResponse({"detail": storable(str(error))}, status)


async def _validation_response(request: Request, error: Any) -> JSONResponse:
    """Return a 422 that, unlike FastAPI's own, doesn't echo the input."""
    problems = (
        f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in error.errors()[:5]
    )
    return JSONResponse({"detail": storable("; ".join(problems))}, 422)
