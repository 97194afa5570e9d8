"""`scoregraph memory`."""

from __future__ import annotations

import base64
import json
import os.path
import re
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from scoregraph.app.cli.common import Json, Tenant, User, at_terminal, reporting_errors

if TYPE_CHECKING:
    from scoregraph.core.memory.entry import Entry, Forgetting
    from scoregraph.core.memory.store import Memory

app = typer.Typer(help="What agents remember about a user.", no_args_is_help=True)

T = TypeVar("T")
Kind = Annotated[
    Literal["message", "fact", "document", "episode", "lesson", "picture"] | None,
    typer.Option(help="Only this kind."),
]
Limit = Annotated[int, typer.Option(min=1)]


@app.command()
def add(
    text: Annotated[
        str, typer.Argument(help="A fact, a .txt, .md or .pdf file, a picture, or a folder.")
    ],
    caption: Annotated[str | None, typer.Option(help="What to say about a picture.")] = None,
    topic: Annotated[str | None, typer.Option(help="It supersedes facts of this topic.")] = None,
    encoding: Annotated[str | None, typer.Option(help="For a text file; UTF-8 by default.")] = None,
    user: User = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Remember a fact, a document or a picture."""
    from scoregraph import InputError
    from scoregraph.app.display import line

    async def work(memory: Memory) -> list[Entry]:
        added, files = [], _files(text)
        if caption is not None and not any(map(_is_picture, files)):
            raise InputError("--caption goes with a picture, as in `memory add photo.jpg`.")
        if topic and files:
            raise InputError("--topic goes with a fact, and not with a file.")
        for file in files:
            if _is_picture(file):
                added.append(await memory.add_picture(file, caption=caption))
                what = f"picture {added[-1].id}"
            else:
                added += (passages := await memory.add_document(file, encoding=encoding))
                what = f"{len(passages)} {'passage' if len(passages) == 1 else 'passages'}"
            if not as_json:
                line(f"Added {file}: {what}.")
        if not files:
            added = [await memory.add(text, topic=topic)]
            replaced = await memory.list(kinds=["fact"], status="superseded")
            if not as_json:
                _show(added + [old for old in replaced if old.replaced_by == added[0].id], False)
        return added

    entries = _with_memory(work, tenant, user)
    if as_json:
        _show(entries, as_json)


@app.command()
def search(
    query: str,
    kind: Kind = None,
    limit: Limit = 10,
    user: User = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """Find memories, the best first."""
    options: dict[str, Any] = {"kinds": [kind]} if kind else {}
    _show(_with_memory(lambda m: m.search(query, limit=limit, **options), tenant, user), as_json)


@app.command("list")
def list_memories(
    kind: Kind = None,
    status: Literal["active", "superseded", "merged", "archived"] = "active",
    limit: Limit = 50,
    user: User = None,
    tenant: Tenant = "default",
    as_json: Json = False,
) -> None:
    """List memories, the newest first."""
    options: dict[str, Any] = {"status": status, **({"kinds": [kind]} if kind else {})}
    _show(_with_memory(lambda m: m.list(limit=limit, **options), tenant, user), as_json)


@app.command()
def export(user: User = None, tenant: Tenant = "default") -> None:
    """Print all that is stored about the user, as JSON lines."""

    async def work(memory: Memory) -> None:
        for entry in reversed(await memory.list(status=None)):
            fields = entry.model_dump(mode="json", exclude={"score", "excerpt"})
            if entry.kind == "picture":
                fields["jpeg"] = base64.b64encode(await memory.read_picture(entry.id)).decode()
            print(json.dumps(fields))
        for name, record in (await memory.tool_records()).items():
            print(json.dumps({"kind": "tool", "tool": name, **record.model_dump()}))

    _with_memory(work, tenant, user)


@app.command()
def forget(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    source: Annotated[str | None, typer.Option(help="A file's path, or a thread.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All of this user's memories.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    user: User = None,
    tenant: Tenant = "default",
) -> None:
    """Delete memories permanently, with the runs that they came from and their recalled copies."""
    from scoregraph.app.display import err, line
    from scoregraph.core.memory.store import forget_and_report
    from scoregraph.core.runtime.scope import acting_user

    chosen = ids or ()
    plan = _with_memory(
        lambda memory: memory.preview_forget(*chosen, source=source, everything=everything),
        *(tenant, user),
    )
    for sentence in _described(plan, ("Will delete", "Will erase", "Will remove", "Will cancel")):
        line(sentence) if dry_run else line(sentence, "dim", err)
    if dry_run:
        return
    if plan.stopped and at_terminal():
        typer.confirm("Go on?", abort=True, err=True)
    done = _with_memory(
        lambda memory: forget_and_report(memory, chosen, source, everything, acting_user(None)),
        *(tenant, user),
    )
    for sentence in _described(done, ("Deleted", "Erased", "Removed", "Cancelled")):
        line(sentence)
    for write in done.not_undone:
        what = write["tool"] or "its writes"
        line(f"Run {write['run_id']} did not undo {what}. {write['reason']}", "yellow")


def _described(forgetting: Forgetting, verbs: tuple[str, str, str, str]) -> Iterator[str]:
    def named(ids: list[str], most: int) -> str:
        more = f" and {len(ids) - most} more" if len(ids) > most else ""
        return f"{'run' if len(ids) == 1 else 'runs'} {', '.join(ids[:most])}{more}"

    count, (delete, erase, remove, cancel) = len(forgetting.memories), verbs
    yield f"{delete} {count} {'memory' if count == 1 else 'memories'}."
    if forgetting.erased:
        yield f"{erase} the words of {named(forgetting.erased, 5)}."
    if forgetting.edited:
        yield f"{remove} the copies in {named(forgetting.edited, 5)}."
    if forgetting.stopped:
        yield f"{cancel} {named(forgetting.stopped, 100)}."


@app.command()
def consolidate(user: User = None, tenant: Tenant = "default") -> None:
    """Merge duplicates, and archive what has faded."""
    counts = _with_memory(lambda memory: memory.consolidate(), tenant, user)
    print("Merged {merged}, and archived {archived}.".format(**counts))


@app.command()
def restore(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    user: User = None,
    tenant: Tenant = "default",
) -> None:
    """Bring back what was archived, merged or superseded."""
    _show(_with_memory(lambda memory: memory.restore(*ids), tenant, user), False)


def _with_memory(
    work: Callable[[Memory], Coroutine[Any, Any, T]], tenant: str, user: str | None
) -> T:
    from scoregraph import Memory, blocking

    with reporting_errors():
        return blocking(work(Memory(tenant=tenant, user="default" if user is None else user)))


def _files(text: str) -> list[Path]:
    """Return the files that `text` names, or [] for a fact. A mistyped path is not a fact."""
    if os.path.isdir(text):  # noqa: PTH112 - Path's own raises on a long text
        return _files_in(Path(text))
    is_path = re.fullmatch(r"[^\s@]+\.[A-Za-z]{2,8}", text) and "://" not in text
    return [Path(text)] if is_path or os.path.isfile(text) else []  # noqa: PTH113


def _files_in(folder: Path) -> list[Path]:
    """Return a folder's documents and, with the `images` extra, its pictures."""
    from scoregraph import InputError
    from scoregraph.app import display
    from scoregraph.core.local import torch_models
    from scoregraph.core.memory import documents, image_files

    paths = sorted(filter(Path.is_file, folder.rglob("*")))
    shown = [p for p in paths if not any(part[0] == "." for part in p.relative_to(folder).parts)]
    texts = [path for path in shown if path.suffix.lower() in documents.SUFFIXES]
    pictures = [path for path in shown if path.suffix.lower() in image_files.SUFFIXES]
    if not (texts or pictures):
        raise InputError(f"{folder} holds no {', '.join(documents.SUFFIXES)} file, and no picture.")
    if texts and pictures and not torch_models.are_installed():
        note = f"Its pictures are left out, as they need the `images` extra. {torch_models.INSTALL}"
        display.line(note, "dim", display.err)
        return texts
    return texts + pictures


def _is_picture(file: Path) -> bool:
    from scoregraph.core.memory.image_files import SUFFIXES

    # These can't be read, but the error should say which pictures can.
    return file.suffix.lower() in (*SUFFIXES, ".heic", ".heif", ".avif", ".svg")


def _show(entries: list[Entry], as_json: bool) -> None:
    from scoregraph.app.display import line

    if as_json:
        print(json.dumps([entry.model_dump(mode="json") for entry in entries]))
        return
    if not entries:
        line("No memories.")
    for entry in entries:
        score = f"  {entry.score['value']:.2f}" if entry.score else ""
        about = entry.citation or entry.role or (entry.status != "active" and entry.status) or ""
        line(
            f"{entry.id}{score}  {entry.created_at.astimezone():%Y-%m-%d}  {entry.kind}  {about}",
            "dim",
        )
        if entry.text != entry.citation:
            line(f"  {' '.join((entry.excerpt or entry.text).split())[:700]}")
