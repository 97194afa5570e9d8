"""The publisher: format, review, improve, get a person's approval, and publish once."""

from collections.abc import Sequence

from scoregraph import Agent, Limits, Step, WiringError, after, when
from scoregraph.graphs.publisher.channels import Channel, Site, Webhook
from scoregraph.graphs.publisher.posting import Posting, output, refuse, report_failure
from scoregraph.graphs.publisher.review import Editing
from scoregraph.graphs.publisher.state import Publication

__all__ = ["Channel", "Site", "Webhook", "agent", "publisher"]


def has_faults(state: Publication) -> bool:
    return bool(state.faults)


def has_passed(state: Publication) -> bool:
    return not state.faults


def is_unimproved(state: Publication) -> bool:
    return state.trail.status("improve") == "pending"


def a_channel_failed(state: Publication) -> bool:
    return any(post.status == "not published" for post in state.posts)


def publisher(
    channels: Sequence[Channel] | None = None,
    *,
    banned: Sequence[str] | None = None,
    most_words: int | None = None,
    daily_cap: int | None = None,
    standard: str = "It is civil, makes sense, and holds no private data or unfinished notes.",
    name: str = "publisher",
) -> Agent[Publication]:
    """What is not given comes from the `[publisher]` settings. See docs/people.md."""
    if channels is not None and not 0 < len({c.name for c in channels}) == len(channels):
        raise WiringError("A publisher needs at least one channel, each with a name of its own.")
    if isinstance(banned, str) or any(n is not None and n < 1 for n in (most_words, daily_cap)):
        raise WiringError("banned is a list of terms, and most_words and daily_cap are 1 or more.")
    edit = Editing(channels, banned, most_words, standard)
    reviewed = after("review")
    return Agent(
        name,
        Publication,
        start=["read"],
        steps=[
            Step(edit.read, then=["format"]),
            Step(edit.format, score=after("read", "improve"), then=["review"]),
            Step(edit.review, score=after("format"), then=["publish", "improve", "refuse"]),
            Step(edit.improve, score=when(has_faults) * when(is_unimproved), then=["format"]),
            Step(refuse, score=0.5 * when(has_faults), then=[]),
            Step(
                Posting(channels, daily_cap).publish,
                score=reviewed * when(has_passed),
                then=["report_failure"],
            ),
            Step(report_failure, score=when(a_channel_failed), then=[]),
        ],
        limits=Limits(steps=20),
        inputs=["title", "channels"],
        output=output,
    )


agent = publisher()
