"""LangGraph's server API, as a layer over the service's runs, queue, keys, roles and tenants."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request

from scoregraph.app.service.langgraph import assistant_routes, run_routes, thread_routes
from scoregraph.app.service.request_context import Service

ROUTERS = [assistant_routes.router, thread_routes.router, run_routes.router]


def build(service: Service) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    about = {"version": version("scoregraph"), "langgraph_py_version": version("langgraph")}

    @app.get("/ok")
    async def is_ok() -> dict[str, bool]:
        return {"ok": True}

    @app.get("/info")
    async def describe() -> dict[str, Any]:
        return {**about, "flags": {"assistants": False, "crons": False, "langsmith": False}}

    @app.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    async def refuse(path: str, request: Request) -> None:
        raise HTTPException(
            404,
            f"{request.method} /{path[:200]} is not supported. The manual's page for LangGraph "
            "users lists what is.",
        )

    return app
