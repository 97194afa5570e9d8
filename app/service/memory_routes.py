"""The routes that search and forget a user's memories, and add and show their pictures."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from starlette.requests import ClientDisconnect

from scoregraph.app.service.data_routes import BINARY
from scoregraph.app.service.request_context import Limit, Reader, RequestContext, Runner, User
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.memory.entry import Entry, Forgetting, Kind
from scoregraph.core.memory.image_files import MAX_BYTES
from scoregraph.core.memory.store import KINDS, Memory, forget_and_report

router = APIRouter()


@router.get("/memories")
async def list_memories(
    context: Reader,
    user: User | None = None,
    query: str | None = None,
    kind: Kind | None = None,
    limit: Limit = 50,
) -> list[Entry]:
    """List a user's memories: the newest, or the best matches for `query`."""
    memory, kinds = _memory_of(context, user), [kind] if kind else KINDS
    if query:
        return await memory.search(query, kinds=kinds, limit=limit)
    return await memory.list(kinds=kinds, limit=limit)


@router.put("/memories/pictures/{name}", status_code=201, openapi_extra={"requestBody": BINARY})
async def add_picture(
    name: Annotated[str, Path(max_length=255)],
    request: Request,
    context: Runner,
    caption: str | None = None,
    user: User | None = None,
) -> Entry:
    """Add the body to a user's memory as a picture. The service needs the `images` extra."""
    memory = _memory_of(context, user)
    return await memory.add_picture(name, caption=caption, content=await _picture_in(request))


@router.get(
    "/memories/{memory_id}/picture",
    response_class=Response,
    responses={
        200: {"content": {"image/jpeg": {"schema": {"type": "string", "format": "binary"}}}}
    },
)
async def get_picture(memory_id: str, context: Reader, user: User | None = None) -> Response:
    """Download the copy that is kept of a picture."""
    memory = _memory_of(context, user)
    try:
        return Response(await memory.read_picture(memory_id), media_type="image/jpeg")
    except InputError:
        raise HTTPException(404, "There is no such picture.") from None


@router.get("/memories/{memory_id}/forgetting")
async def preview_forgetting(
    memory_id: str, context: Runner, user: User | None = None
) -> Forgetting:
    """Say which memories and runs forgetting this one would delete, erase, edit and stop."""
    memory = _memory_of(context, user)
    try:
        return await memory.preview_forget(storable(memory_id))
    except InputError:
        raise HTTPException(404, "There is no such memory.") from None


@router.delete("/memories/{memory_id}", status_code=204)
async def forget_memory(memory_id: str, context: Runner, user: User | None = None) -> None:
    """Forget a memory, with the runs that it came from and its recalled copies."""
    memory = _memory_of(context, user)
    try:
        await forget_and_report(memory, [storable(memory_id)], None, False, context.caller.name)
    except InputError:
        raise HTTPException(404, "There is no such memory.") from None


async def _picture_in(request: Request) -> bytes:
    too_large = HTTPException(413, f"A picture has at most {MAX_BYTES // 10**6} MB.")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > MAX_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None
    return bytes(content)


def _memory_of(context: RequestContext, user: str | None) -> Memory:
    owner = {"tenant": context.caller.tenant, "user": context.owner(user) or "default"}
    return Memory(**owner, settings=context.service.settings)
