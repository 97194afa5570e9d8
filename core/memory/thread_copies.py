"""Works out how a thread's rows and checkpoints change when copies of a memory are taken out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.db import batch, pieces
from scoregraph.core.db.database import Database, Row, Statement, as_json
from scoregraph.core.db.serializer import SERIALIZER
from scoregraph.core.memory.copies import Remover

# Each table's key, its column for the run, its JSON columns and its text columns.
_TABLES = {
    "runs": ("id", "id", ["input", "output", "waiting", "reply", "undone", "ending"], ["error"]),
    "writes": ("key", "run_id", ["arguments", "result"], []),
    "approvals": ("id", "run_id", ["arguments", "edited"], ["message", "reason"]),
    "journal": ("key", "run_id", ["data"], []),
    "signals": ("number", "run_id", ["value"], []),
    "events": ("key", "run_id", ["data"], []),
}
_CHECKPOINTS = """SELECT checkpoint_ns, checkpoint_id, checkpoint, metadata ->> 'run' AS run_id
                  FROM checkpoints WHERE thread_id = %s ORDER BY checkpoint_id"""
_BLOB_KEYS = {
    "checkpoint_blobs": ("checkpoint_ns", "channel", "version"),
    "checkpoint_writes": ("checkpoint_ns", "checkpoint_id", "task_id", "idx"),
}


@dataclass
class Changes:
    """`runs` have a copy. Those `in_use` have lost a value that they might use if they went on."""

    statements: list[Statement] = field(default_factory=list)
    runs: set[str] = field(default_factory=set)
    in_use: set[str] = field(default_factory=set)


class ThreadCopies:
    """`removers` has one for each run that may hold a copy. The `erased` runs lose everything."""

    def __init__(
        self, database: Database, thread: str, removers: dict[str, Remover], erased: set[str]
    ) -> None:
        self._database, self._thread = database, thread
        self._removers, self._erased, self._changes = removers, erased, Changes()
        self._packer = pieces.Packer(SERIALIZER, thread, set())
        self._pieces: dict[str, list[Any]] = {}

    async def changes(self, last_run: str, earlier_runs: set[str]) -> Changes:
        """`earlier_runs` are the thread's runs that are not erased, and came before one that is."""
        fetch, thread = self._database.fetch, (self._thread,)
        stored = await fetch("SELECT * FROM scoregraph.pieces WHERE thread = %s", thread)
        self._pieces = {row["hash"]: _loaded(row) for row in stored}
        kept = [run_id for run_id in self._removers if run_id not in self._erased]
        for table, (_, run_column, _, _) in _TABLES.items():
            select = f"SELECT * FROM scoregraph.{table} WHERE {run_column} = ANY(%s)"
            await in_thread(self._change_rows, table, await fetch(select, (kept,)))
        for row in await fetch("SELECT * FROM scoregraph.handovers WHERE thread = %s", thread):
            update = "UPDATE scoregraph.handovers SET summary = %s WHERE key = %s"
            self._change(last_run, row["summary"], update, str, row["key"])
        blobs = {
            table: await fetch(f"SELECT * FROM {table} WHERE thread_id = %s", thread)
            for table in _BLOB_KEYS
        }
        saved = await fetch(_CHECKPOINTS, thread)
        await in_thread(self._change_checkpoints, saved, blobs, last_run, earlier_runs)
        if self._changes.statements:
            new_pieces = batch.store_statement(batch.encoded(self._packer.rows()))
            self._changes.statements.insert(0, new_pieces)
            streamed = "DELETE FROM scoregraph.stream_parts WHERE run_id = ANY(%s)"
            self._changes.statements.append((streamed, (list(self._removers),)))
        return self._changes

    def _change_rows(self, table: str, rows: list[Row]) -> None:
        key, run_column, json_columns, text_columns = _TABLES[table]
        for row in rows:
            for column in json_columns + text_columns:
                value, stored = row[column], as_json if column in json_columns else str
                if column == "output" and row["has_pieces"]:
                    value, stored = pieces.unpack(value, self._pieces), self._packed_json
                update = f"UPDATE scoregraph.{table} SET {column} = %s WHERE {key} = %s"
                is_log = table == "events" or column in ("output", "error", "ending")
                self._change(row[run_column], value, update, stored, row[key], is_log=is_log)
            if table == "runs" and (fork := row["origin"].get("fork")):
                update = "UPDATE scoregraph.runs SET origin = %s WHERE id = %s"
                rest = as_json(row["origin"] | {"fork": None})
                self._change(row["id"], fork, update, lambda _, rest=rest: rest, row["id"])

    def _change_checkpoints(
        self, saved: list[Row], blobs: dict[str, list[Row]], last_run: str, earlier_runs: set[str]
    ) -> None:
        """An erased run's checkpoints go, unless the last is all that is left of earlier runs."""
        kept = [row for row in saved if row["run_id"] not in self._erased]
        outermost = [row for row in saved if not row["checkpoint_ns"]]
        if earlier_runs and all(row["checkpoint_ns"] for row in kept):
            kept += outermost[-1:]
        owners: dict[tuple[str, ...], str] = {}
        for row in kept:
            run_id, checkpoint = row["run_id"] or last_run, row["checkpoint"]
            owners[row["checkpoint_ns"], row["checkpoint_id"]] = run_id
            for channel, version in checkpoint["channel_versions"].items():
                owners.setdefault((row["checkpoint_ns"], channel, version), run_id)
            update = """UPDATE checkpoints
                        SET checkpoint = jsonb_set(checkpoint, '{channel_values}', %s)
                        WHERE (thread_id, checkpoint_ns, checkpoint_id) = (%s, %s, %s)"""
            values = pieces.unpack(checkpoint["channel_values"], self._pieces)
            place: tuple[Any, ...] = (self._thread, row["checkpoint_ns"], row["checkpoint_id"])
            self._change(run_id, values, update, self._packed_json, *place)
        gone = [
            r["checkpoint_id"]
            for r in saved
            if (r["checkpoint_ns"], r["checkpoint_id"]) not in owners
        ]
        if gone:
            delete = "DELETE FROM checkpoints WHERE thread_id = %s AND checkpoint_id = ANY(%s)"
            self._changes.statements.append((delete, (self._thread, gone)))
        for table, keys in _BLOB_KEYS.items():
            where = " AND ".join(f"{key} = %s" for key in ("thread_id", *keys))
            for row in blobs[table]:
                place = (self._thread, *(row[key] for key in keys))
                owner = owners.get(place[1:] if table == "checkpoint_blobs" else place[1:3])
                if not owner and gone:
                    self._changes.statements.append((f"DELETE FROM {table} WHERE {where}", place))
                elif owner in self._removers and row["blob"] is not None:
                    value = pieces.unpack(_loaded(row), self._pieces)
                    if (new := self._without_copies(owner, value)) != value:
                        update = f"UPDATE {table} SET type = %s, blob = %s WHERE {where}"
                        packed = self._packer.dumps(new).values()
                        self._changes.statements.append((update, (*packed, *place)))

    def _change(
        self,
        run_id: str,
        value: Any,
        update: str,
        stored: Callable[..., str],
        *key: Any,
        is_log: bool = False,
    ) -> None:
        if (
            run_id in self._removers
            and (new := self._without_copies(run_id, value, is_log)) != value
        ):
            self._changes.statements.append((update, (stored(new), *key)))

    def _without_copies(self, run_id: str, value: Any, is_log: bool = False) -> Any:
        remover = self._removers[run_id]
        remover.has_blanked = False
        if (new := remover.without_copies(value)) != value:
            self._changes.runs.add(run_id)
        if remover.has_blanked and not is_log:
            self._changes.in_use.add(run_id)
        return new

    def _packed_json(self, value: Any) -> str:
        return as_json(self._packer.pack(value))


def _loaded(row: Row) -> Any:
    return SERIALIZER.loads_typed((row["type"], row["blob"]))
