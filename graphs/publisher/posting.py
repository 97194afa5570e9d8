"""Posts each edition through the guard: approved, counted against the cap, and only once."""

import asyncio
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from scoregraph import Context, Guard, ScoregraphError, ToolError, ToolResult, query, tool
from scoregraph.graphs.publisher import channels
from scoregraph.graphs.publisher.channels import Channel
from scoregraph.graphs.publisher.state import Post, Publication

_REPEAT = "An article with this title or text has gone to this channel before."
_RIVALS = """SELECT FROM scoregraph.publications WHERE tenant = %(tenant)s AND channel = %(channel)s
             AND (title = %(title)s OR text = %(text)s) AND claim != %(claim)s"""


@dataclass(frozen=True)
class Posting:
    channels: Sequence[Channel] | None
    daily_cap: int | None

    async def publish(self, state: Publication, context: Context) -> dict[str, Any]:
        chosen = channels.chosen(self.channels, list(state.editions), context)
        tools = [_tool(channel, state, context) for channel in chosen]
        cap = self.daily_cap or context.settings.publisher.daily_cap
        guard = Guard(tools, daily_quota={each.name: cap for each in tools})
        results = await guard.call_all(
            [
                (t.name, {"content": state.editions[c.name]})
                for t, c in zip(tools, chosen, strict=True)
            ]
        )
        return {"posts": [_post(c.name, result) for c, result in zip(chosen, results, strict=True)]}


def refuse(state: Publication) -> None:
    raise ScoregraphError(f"The article did not pass its review. {' '.join(state.faults)}")


def report_failure(state: Publication) -> None:
    failed = [post for post in state.posts if post.status == "not published"]
    raise ScoregraphError(" ".join(f"Not on {post.channel}: {post.detail}" for post in failed))


def output(state: Publication) -> dict[str, Any]:
    lines = [f"{post.channel}: {post.status}. {post.detail}" for post in state.posts]
    return {
        "answer": "\n".join(lines) or None,
        "article": state.article,
        "posts": state.posts,
        "notes": state.notes,
    }


def _tool(channel: Channel, state: Publication, context: Context) -> Any:
    assert state.article
    slug = state.article.slug
    key = {
        "tenant": context.tenant,
        "channel": channel.name,
        "title": slug,
        "text": state.fingerprint,
    }

    async def repeats(idempotency_key: str) -> str | None:
        rivals = await query(f"SELECT EXISTS ({_RIVALS})", {**key, "claim": idempotency_key})
        return _REPEAT if rivals[0]["exists"] else None

    async def post(content: str, idempotency_key: str) -> Any:
        """The ledger knows a repeat of these very bytes. The claim knows any of the article."""
        claim = {**key, "claim": idempotency_key}
        fresh = await query(
            """INSERT INTO scoregraph.publications
               VALUES (%(tenant)s, %(channel)s, %(title)s, %(text)s, %(claim)s)
               ON CONFLICT DO NOTHING RETURNING 1""",
            claim,
        )
        if await repeats(idempotency_key):
            raise ToolError(_REPEAT)
        try:
            result = await asyncio.to_thread(channel.post, slug, content, idempotency_key)
            return await result if inspect.isawaitable(result) else result
        except ToolError:
            if fresh:  # otherwise an earlier attempt may have got through
                await query("DELETE FROM scoregraph.publications WHERE claim = %(claim)s", claim)
            raise

    return tool(
        post,
        risk="dangerous",
        name=f"publish_{channel.name}",
        effects=[f'"{state.article.title}" is published on {channel.name}.', *state.notes],
        probe=repeats,
        idempotent=channel.idempotent,
    )


def _post(channel: str, result: ToolResult) -> Post:
    if not result.error:
        return Post(channel=channel, status="published", detail=str(result.value or ""))
    repeat = result.error.message == _REPEAT
    status: Any = "already published" if repeat else "not published"
    return Post(channel=channel, status=status, detail=result.error.message)
