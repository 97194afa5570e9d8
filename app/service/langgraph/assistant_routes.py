"""Assistants. Each served agent is one, and its name is its id."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, TypeAdapter

from scoregraph.app.service.langgraph.graphs import served
from scoregraph.app.service.request_context import Reader, RequestContext
from scoregraph.core.agent import spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.runtime.compiler import graph_of
from scoregraph.core.runtime.plain import GraphSpec
from scoregraph.core.runtime.streaming import as_plain
from scoregraph.core.steps.chat import ChatState

router = APIRouter(prefix="/assistants")
_STARTED = datetime.now(UTC).isoformat()
_METADATA = {"created_by": "system"}


class Search(BaseModel):
    graph_id: str | None = None
    name: str | None = None
    metadata: dict[str, Any] | None = None
    limit: int = Field(default=10, ge=1, le=1000)
    offset: int = Field(default=0, ge=0)


@router.post("/search")
async def search(body: Search, context: Reader, response: Response) -> Any:
    names, end = _matching(context, body), body.offset + body.limit
    response.headers["x-pagination-total"] = str(len(names))
    if end < len(names):
        response.headers["x-pagination-next"] = str(end)
    return [_view(name) for name in names[body.offset : end]]


@router.post("/count")
async def count(body: Search, context: Reader) -> int:
    return len(_matching(context, body))


@router.get("/{assistant_id}")
async def read(assistant_id: str, context: Reader) -> Any:
    return _view(served(context, assistant_id).name)


@router.get("/{assistant_id}/graph")
async def read_graph(assistant_id: str, context: Reader, xray: bool | int = False) -> Any:
    graph = graph_of(spec_of(served(context, assistant_id)))
    drawn = (await graph.aget_graph(xray=xray)).to_json()
    for node in drawn["nodes"]:
        if isinstance(node.get("data"), dict):
            node["data"].pop("id", None)  # a class's path
    return as_plain(drawn)


@router.get("/{assistant_id}/schemas")
async def read_schemas(assistant_id: str, context: Reader) -> Any:
    spec = spec_of(served(context, assistant_id))
    schemas = await in_thread(_schemas, graph_of(spec), spec.name)
    if not isinstance(spec, GraphSpec) and (whole := schemas["input_schema"]):
        is_chat = issubclass(spec.state, ChatState)  # then the messages stand for the text
        names = {*spec.input_fields} ^ ({"messages", spec.text_field} if is_chat else set())
        whole["properties"] = {k: v for k, v in whole["properties"].items() if k in names}
        whole["required"] = [name for name in whole.get("required", ()) if name in names]
    return schemas


@router.get("/{assistant_id}/subgraphs")
@router.get("/{assistant_id}/subgraphs/{namespace}")
async def read_subgraphs(
    assistant_id: str, context: Reader, namespace: str | None = None, recurse: bool = False
) -> Any:
    graph = graph_of(spec_of(served(context, assistant_id)))
    found = graph.get_subgraphs(namespace=namespace, recurse=recurse)
    return {name: await in_thread(_schemas, inner, assistant_id) for name, inner in found}


def _matching(context: RequestContext, body: Search) -> list[str]:
    return [
        name
        for name in reversed(context.service.agents)  # the user's own first
        if body.graph_id in (None, name) and (body.name or "").lower() in name.lower()
        if all(_METADATA.get(key) == value for key, value in (body.metadata or {}).items())
    ]


def _view(name: str) -> dict[str, Any]:
    names = {"assistant_id": name, "graph_id": name, "name": name, "description": None}
    times = {"created_at": _STARTED, "updated_at": _STARTED, "version": 1}
    return {**names, **times, "config": {}, "context": {}, "metadata": _METADATA}


def _schemas(graph: Any, name: str) -> dict[str, Any]:
    context = _or_none(lambda: graph.get_context_jsonschema())
    state = _or_none(lambda: TypeAdapter(graph.builder.state_schema).json_schema())
    output = _or_none(lambda: graph.get_output_jsonschema())
    return {
        "graph_id": name,
        "input_schema": _or_none(lambda: graph.get_input_jsonschema()),
        "output_schema": output,
        "state_schema": {**state, "title": f"{name}_state"} if state else output,
        "config_schema": context,
        "context_schema": context,
    }


def _or_none(schema: Callable[[], Any]) -> Any:
    try:
        return schema()
    except Exception:  # a state may hold any type, and then has no JSON schema
        return None
