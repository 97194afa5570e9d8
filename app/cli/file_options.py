"""The flags that say how to read a file, which `ask` and `inspect` share."""

from typing import Annotated, Any, Literal

import typer
from typer import Option

_BY_FILE = ("encoding", "delimiter", "decimal", "dates", "header_row", "sheet")


def _by_file(values: str, help: str) -> Any:
    return Option(metavar=f"[FILE:]{values}", help=help)


Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE...", help="Files, a folder, a pattern, or a database's URL."),
]
Encoding = Annotated[list[str] | None, _by_file("NAME", "For text that is not UTF-8.")]
Delimiter = Annotated[list[str] | None, _by_file("SIGN", "The separator between cells.")]
Decimal = Annotated[list[str] | None, _by_file("SIGN", "The decimal mark: a point or a comma.")]
Dates = Annotated[list[str] | None, _by_file("ORDER", "The order in a date: dmy, mdy or ymd.")]
HeaderRow = Annotated[list[str] | None, _by_file("ROW", "The header's row; 0 if there is none.")]
Sheet = Annotated[list[str] | None, _by_file("NAME", "Read only this sheet of a workbook.")]
Hidden = Annotated[
    bool | None, Option(help="Whether a workbook's hidden rows count.", show_default=False)
]
KeepRows = Annotated[
    list[str] | None, Option(metavar="ROWS", help="Read these rows as data: 7,9-12 or Sheet1:7.")
]
SkipRows = Annotated[list[str] | None, Option(metavar="ROWS", help="Leave these rows out.")]
Combine = Annotated[
    bool | None,
    Option(help="Whether sheets or files with the same columns are one table.", show_default=False),
]
Fill = Annotated[
    bool | None,
    Option(help="Whether a group's label holds for the empty cells below it.", show_default=False),
]
Negative = Annotated[
    Literal["CR", "DR"] | None, Option(help="Which of these marks makes an amount negative.")
]


def read_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Pick the file options that were given from a command's arguments."""
    from scoregraph.tools.data.profile import ReadOptions

    options = {name: arguments.get(name) for name in ReadOptions.model_fields}
    options["files"] = files = dict[str, dict[str, Any]]()
    for name in _BY_FILE:
        given, options[name] = options[name] or (), None
        for text in given:
            at = text.rfind(":", 0, -1)  # a colon may itself be the delimiter
            value = text[at + 1 :]
            value = "\t" if name == "delimiter" and value in ("\\t", "tab") else value
            value = int(value) if name == "header_row" and value.isdecimal() else value
            (files.setdefault(text[:at], {}) if at > 0 else options)[name] = value
    return {name: value for name, value in options.items() if value not in (None, (), [], {})}
