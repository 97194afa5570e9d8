"""Reads JSON and JSON Lines. Nested objects become columns, and lists stay as JSON text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.body import read_body
from scoregraph.tools.data.delimited import open_text, text_lines
from scoregraph.tools.data.grid import MAX_COLUMNS, Grid, Line, Sheet, cell_type
from scoregraph.tools.data.layout import find_tables
from scoregraph.tools.data.profile import ReadOptions, fold

_MAX_DOCUMENT_BYTES = 200_000_000
_MAX_DEPTH = 20


def read_lines(path: Path, options: ReadOptions) -> list[Grid]:
    if next(text_lines(path, options.encoding), "").lstrip().startswith("["):
        return read_document(path, options, or_lines=False)

    def records() -> Iterator[Any]:
        for number, line in enumerate(text_lines(path, options.encoding), 1):
            if line.strip():
                yield _parse(line, f"Line {number} of {path.name}")

    return _grids(Sheet(path.stem, (path.name,), options), records)


def read_document(path: Path, options: ReadOptions, or_lines: bool = True) -> list[Grid]:
    if path.stat().st_size > _MAX_DOCUMENT_BYTES:
        raise InputError(f"{path.name} is over 200 MB. Save it as JSON lines, CSV or Parquet.")
    with open_text(path, options.encoding) as file:
        text = file.read()
    try:
        document = _parse(text, path.name)
    except InputError as error:
        if or_lines and "Extra data" in str(error):
            return read_lines(path, options)
        raise
    tables = dict(_tables(document, "", path.name))
    grids = []
    for name, rows in (
        tables or {"": document if isinstance(document, list) else [document]}
    ).items():
        address = (path.name, name) if len(tables) > 1 else (path.name,)
        sheet = Sheet(name if len(tables) > 1 else path.stem, address, options, part="key")
        if rows and all(isinstance(row, list) for row in rows):
            lines = [(number, list(map(_text, row))) for number, row in enumerate(rows, 1)]
            grids += find_tables(sheet, lines)
        else:
            grids += _grids(sheet, rows.__iter__)
    return grids


def _tables(value: Any, name: str, source: str, depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Yields the lists of rows in a document, however they are wrapped or laid out."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{source} is nested more than {_MAX_DEPTH} deep.")
    if isinstance(value, list):
        inner = list(_tables(value[0], name, source, depth + 1)) if len(value) == 1 else []
        if not depth and any(len(rows) > 1 for _, rows in inner):
            yield from inner  # one response in a list
        elif value and (type(value[0]) is dict or (type(value[0]) is list and value[1:])):
            yield name, value
    elif isinstance(value, dict) and value:
        if rows := _named_columns(value) or _keyed_records(value) or _column_lists(value):
            yield name, rows
            return
        yield from _nested_tables(value, source, depth)


def _nested_tables(
    value: dict[str, Any], source: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    seen = set()
    for key, inner_value in value.items():
        if key == "schema" and "data" in value:
            continue
        for own, found in _tables(inner_value, key, source, depth + 1):
            yield (f"{key} {own}" if own in seen else own), found
            seen.add(own)


def _named_columns(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Reads rows that are lists beside a list of their columns, as in pandas' "split" layout."""
    lists = {key: each for key, each in value.items() if each and isinstance(each, list)}
    columns = next((lists[k] for k in ("columns", "headers", "header", "fields") if k in lists), [])
    names = [c.get("name", "") if isinstance(c, dict) else c for c in columns]
    names = [" ".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]
    for rows in (each for each in lists.values() if each is not columns):
        if len(set(names)) == len(names) > 0 and all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ):
            records = [dict(zip(names, row, strict=True)) for row in lists.get("data", rows)]
            index = lists.get("index", [])
            return _with_keys(index, records) if len(index) == len(records) else records
    return []


def _keyed_records(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Reads an object of objects: a record for each key or, as pandas writes, a column for each."""
    inner = list(value.values())
    if not all(each and isinstance(each, dict) for each in inner):
        return []
    keys = list(dict.fromkeys(key for each in inner for key in each))
    cells = [cell for each in inner[:100] for cell in each.values()]
    is_flat = not any(isinstance(cell, dict | list) for cell in cells)
    if _is_wrapper(inner, keys, cells, is_flat):
        return []
    is_grid = is_flat and all(len(each) == len(keys) for each in inner)
    if is_grid and not _are_row_keys(list(value)) and (_are_row_keys(keys) or _are_columns(inner)):
        return _with_keys(keys, [{name: value[name][key] for name in value} for key in keys])
    if list(value) == list(map(str, range(len(value)))):
        return inner
    return [{"key": key, **record} for key, record in value.items()]


def _is_wrapper(
    inner: list[dict[str, Any]], keys: list[str], cells: list[Any], is_flat: bool
) -> bool:
    """Whether the objects only hold the data, or stand beside it."""
    if len(inner) == 1 and not (is_flat and _are_row_keys(keys)):
        return True
    if len(inner) > 1 and len(keys) == sum(map(len, inner)):  # unrelated objects, as "meta" is
        return True
    return all(isinstance(c, list) and c and isinstance(c[0], dict) for c in cells)


def _are_columns(inner: list[dict[str, Any]]) -> bool:
    """Whether each object has one kind of value, and the kinds differ between them."""
    is_mixed = len({_kind(next(iter(each.values()))) for each in inner} - {None}) > 1
    is_even = all(len(set(map(_kind, each.values())) - {None}) < 2 for each in inner)
    return is_mixed and is_even


def _column_lists(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Reads an object with a list for each column."""
    lists = {key: each for key, each in value.items() if isinstance(each, list) and each}
    sizes = set(map(len, lists.values()))
    if len(sizes) != 1 or any(isinstance(each[0], dict | list) for each in lists.values()):
        return []
    if len(lists) < len(value) and (len(lists) < 2 or sizes == {1}):
        return []
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _with_keys(keys: list[Any], records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The records with their index as a first column, unless that only numbers them."""
    texts = list(map(str, keys))
    if all(re.fullmatch(r"\d{12,13}", text) for text in texts):
        return [{"date": key, **record} for key, record in zip(keys, records, strict=True)]
    if texts == list(map(str, range(len(texts)))):
        return records
    return [{"key": key, **record} for key, record in zip(keys, records, strict=True)]


def _are_row_keys(keys: list[str]) -> bool:
    """Whether these are the numbers or dates of rows. Years more often name columns."""
    are_years = all(re.fullmatch(r"(19|20)\d\d", key) for key in keys)
    return not are_years and all(key.isdigit() or cell_type(key[:10]) == "date" for key in keys)


def _kind(cell: Any) -> type | None:
    return None if cell is None else float if type(cell) is int else type(cell)


def _grids(sheet: Sheet, records: Callable[[], Iterable[Any]]) -> list[Grid]:
    source = sheet.source
    labels: dict[str, str] = {}
    for number, record in enumerate(records(), 1):
        if not isinstance(record, dict):
            raise InputError(f"Record {number} of {source} is not a JSON object.")
        for label, _ in _flatten(record, source):
            labels.setdefault(fold(label), label)
        if len(labels) > MAX_COLUMNS:
            raise InputError(f"{source} has over {MAX_COLUMNS} different keys.")

    def rows() -> Iterator[Line]:
        for number, record in enumerate(records(), 1):
            pairs = [(fold(label), text) for label, text in _flatten(record, source)]
            cells = dict(pairs)
            if len(cells) < len(pairs):
                raise InputError(f"Record {number} of {source} has two keys for the same column.")
            yield number, [cells.get(key, "") for key in labels]

    if not labels:
        return []
    grid = Grid(sheet.name, source, list(labels.values()), [], sheet=sheet)
    read_body(grid, sheet, sheet.marks, rows(), headers=None)
    return [grid]


def _flatten(
    record: dict[str, Any], source: str, path: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    if len(path) > _MAX_DEPTH:
        raise InputError(f"{source} is nested more than {_MAX_DEPTH} deep.")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, source, (*path, key))
        else:
            yield ".".join((*path, key.strip())), _text(value)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _parse(text: str, where: str) -> Any:
    def reject_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise ValueError("an object has the same key twice")
        return record

    try:
        return json.loads(text, object_pairs_hook=reject_duplicates)
    except RecursionError:
        raise InputError(f"{where} is nested more than {_MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from None
