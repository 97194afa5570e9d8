"""The publisher: format, review, improve, get a person's approval, and publish once."""

from collections.abc import Sequence

from scoregraph import Agent, Limits, Step, WiringError, after, not_run, when
from scoregraph.graphs.publisher.channels import Channel, Site, Webhook
from scoregraph.graphs.publisher.posting import PostingSteps, output, refuse, report_failure
from scoregraph.graphs.publisher.review import EditingSteps
from scoregraph.graphs.publisher.state import PublisherState

__all__ = ["Channel", "Site", "Webhook", "agent", "publisher"]


def has_faults(state: PublisherState) -> bool:
    """Whether the review found faults."""
    return bool(state.faults)


def has_passed(state: PublisherState) -> bool:
    """Whether the article passed its review."""
    return not state.faults


def a_channel_failed(state: PublisherState) -> bool:
    """Whether a channel did not publish the article."""
    return any(post.status == "not published" for post in state.posts)


def publisher(
    channels: Sequence[Channel] | None = None,
    *,
    banned: Sequence[str] | None = None,
    most_words: int | None = None,
    daily_cap: int | None = None,
    standard: str = "It is civil, makes sense, and holds no private data or unfinished notes.",
    name: str = "publisher",
) -> Agent[PublisherState]:
    """Build an agent that reviews an article, gets a person's approval, and publishes it once.

    Its input is Markdown whose first line is the title, the path of such a file, or the fields
    `text`, `title` and `channels`. `channels`, `banned`, `most_words` and `daily_cap` default to
    the `[publisher]` settings.

    Args:
        channels: Where articles are published.
        banned: Terms that an article must not contain.
        most_words: The maximum length of an article, in words.
        daily_cap: The maximum number of posts for each channel and tenant in 24 hours.
        standard: What the model's review judges an article by.
        name: The agent's name.

    Returns:
        An agent whose output has `answer`, `article`, `posts` and `notes`.

    Raises:
        WiringError: If `channels` is empty or repeats a name, `banned` is a string, or
            `most_words` or `daily_cap` is below 1.
    """
    if channels is not None and not 0 < len({c.name for c in channels}) == len(channels):
        raise WiringError("A publisher needs at least one channel, each with a unique name.")
    if isinstance(banned, str) or any(n is not None and n < 1 for n in (most_words, daily_cap)):
        raise WiringError("banned is a list of terms, and most_words and daily_cap are 1 or more.")
    editing = EditingSteps(channels, banned, most_words, standard)
    return Agent(
        name,
        PublisherState,
        start=["read"],
        steps=[
            Step(editing.read, then=["format"]),
            Step(editing.format, score=after("read", "improve"), then=["review"]),
            Step(editing.review, score=after("format"), then=["publish", "improve", "refuse"]),
            Step(editing.improve, score=when(has_faults) * not_run("improve"), then=["format"]),
            Step(refuse, score=0.5 * when(has_faults), then=[]),
            Step(
                PostingSteps(channels, daily_cap).publish,
                score=after("review") * when(has_passed),
                then=["report_failure"],
            ),
            Step(report_failure, score=when(a_channel_failed), then=[]),
        ],
        limits=Limits(steps=20),
        inputs=["title", "channels"],
        output=output,
    )


agent = publisher()
