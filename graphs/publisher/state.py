"""The publisher's state."""

from typing import Literal

from pydantic import BaseModel, Field

from scoregraph import State


class Article(BaseModel):
    """`body` is Markdown. `slug` is its title, as fit for a file name or a URL."""

    title: str
    body: str
    slug: str


class Post(BaseModel):
    channel: str
    status: Literal["published", "already published", "not published"]
    detail: str


class Publication(State):
    text: str = Field(min_length=1, max_length=100_000)
    title: str | None = Field(default=None, max_length=200)  # or else the text's first line
    channels: list[str] = []  # by default, all

    article: Article | None = None
    fingerprint: str = ""  # of the text as it was given, which improving doesn't change
    editions: dict[str, str] = {}
    faults: list[str] = []
    notes: list[str] = []
    posts: list[Post] = []
