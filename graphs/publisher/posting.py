"""Posts to each channel through the guard: approved, within the daily cap, and only once."""

import asyncio
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from scoregraph import Context, Guard, ScoregraphError, ToolError, ToolResult, query, tool
from scoregraph.graphs.publisher import channels
from scoregraph.graphs.publisher.channels import Channel
from scoregraph.graphs.publisher.state import Post, PublisherState

_DUPLICATE = "An article with this title or text has gone to this channel before."
_OTHER_CLAIMS = """SELECT FROM scoregraph.publications
    WHERE tenant = %(tenant)s AND channel = %(channel)s
      AND (title = %(title)s OR text = %(text)s) AND claim != %(claim)s"""


@dataclass(frozen=True)
class PostingSteps:
    channels: Sequence[Channel] | None
    daily_cap: int | None

    async def publish(self, state: PublisherState, context: Context) -> dict[str, Any]:
        chosen = channels.select(self.channels, list(state.editions), context)
        tools = [_publish_tool(channel, state, context) for channel in chosen]
        cap = self.daily_cap or context.settings.publisher.daily_cap
        guard = Guard(tools, daily_quota={each.name: cap for each in tools})
        names = [channel.name for channel in chosen]
        contents = [{"content": state.editions[name]} for name in names]
        results = await guard.call_all(list(zip([t.name for t in tools], contents, strict=True)))
        return {"posts": list(map(_as_post, names, results))}


def refuse(state: PublisherState) -> None:
    raise ScoregraphError(f"The article did not pass its review. {' '.join(state.faults)}")


def report_failure(state: PublisherState) -> None:
    failed = [post for post in state.posts if post.status == "not published"]
    raise ScoregraphError(" ".join(f"Not on {post.channel}: {post.detail}" for post in failed))


def output(state: PublisherState) -> dict[str, Any]:
    lines = [f"{post.channel}: {post.status}. {post.detail}" for post in state.posts]
    return {
        "answer": "\n".join(lines) or None,
        "article": state.article,
        "posts": state.posts,
        "notes": state.notes,
    }


def _publish_tool(channel: Channel, state: PublisherState, context: Context) -> Any:
    """Return the tool that posts the article to one channel."""
    assert state.article
    slug = state.article.slug
    key = {
        "tenant": context.tenant,
        "channel": channel.name,
        "title": slug,
        "text": state.fingerprint,
    }

    async def check_duplicate(idempotency_key: str) -> str | None:
        others = await query(f"SELECT EXISTS ({_OTHER_CLAIMS})", {**key, "claim": idempotency_key})
        return _DUPLICATE if others[0]["exists"] else None

    async def post(content: str, idempotency_key: str) -> Any:
        """The ledger knows a repeat of these very bytes. The claim knows any of the article."""
        claim = {**key, "claim": idempotency_key}
        newly_claimed = await query(
            """INSERT INTO scoregraph.publications
               VALUES (%(tenant)s, %(channel)s, %(title)s, %(text)s, %(claim)s)
               ON CONFLICT DO NOTHING RETURNING 1""",
            claim,
        )
        if await check_duplicate(idempotency_key):
            raise ToolError(_DUPLICATE)
        try:
            result = await asyncio.to_thread(channel.post, slug, content, idempotency_key)
            return await result if inspect.isawaitable(result) else result
        except ToolError:
            if newly_claimed:  # otherwise an earlier attempt may have got through
                await query("DELETE FROM scoregraph.publications WHERE claim = %(claim)s", claim)
            raise

    return tool(
        post,
        risk="dangerous",
        name=f"publish_{channel.name}",
        effects=[f'"{state.article.title}" is published on {channel.name}.', *state.notes],
        probe=check_duplicate,
        idempotent=channel.idempotent,
    )


def _as_post(channel: str, result: ToolResult) -> Post:
    if not result.error:
        return Post(channel=channel, status="published", detail=str(result.value or ""))
    duplicate = result.error.message == _DUPLICATE
    status: Any = "already published" if duplicate else "not published"
    return Post(channel=channel, status=status, detail=result.error.message)
