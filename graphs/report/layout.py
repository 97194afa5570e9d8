"""Writes a report as Markdown, and as one HTML page without scripts or external resources."""

import base64
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scoregraph import InputError
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import Evidence
from scoregraph.graphs.report.state import Finding, ReportState


def write(report: ReportState, folder: Path) -> tuple[Path, Path]:
    """Writes the Markdown file with its charts beside it, and the page."""
    for finding in report.findings:
        if finding.chart and finding.drawing:
            _save(folder / Path(finding.chart).name, finding.drawing)
    markdown = _render(report, folder / "report.md", lambda finding: Path(finding.chart or "").name)
    return markdown, _render(report, folder / "report.html", _embedded)


def write_alone(report: ReportState, folder: Path) -> Path:
    """Writes Markdown that holds its charts, as a download has no files beside it."""
    return _render(report, folder / "report.md", lambda finding: _Code(_embedded(finding)))


def drawing_of(finding: Finding) -> str:
    """The SVG of its chart. Runs of earlier formats have only the file."""
    path = Path(finding.chart or "")
    is_saved = path.suffix == ".svg" and path.is_file()
    return finding.drawing or (path.read_text("utf-8") if is_saved else "")


def _render(report: ReportState, path: Path, image: Callable[[Finding], str]) -> Path:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=path.suffix == ".html",
        finalize=_as_markdown if path.suffix == ".md" else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"cell": _cell, "paragraphs": _paragraphs, "image": image}
    templates.filters |= {"name": lambda path: Path(path).name, "code": _Code.of}
    _save(path, templates.get_template(f"{path.name}.j2").render(report=report))
    return path


def _save(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from None


def _paragraphs(finding: Finding) -> Iterator[list[tuple[str, int | None]]]:
    """Yields each paragraph as pieces of text. A figure comes with the number of its source."""
    for line in re.finditer(r"\S.*", finding.text):
        pieces, position = list[tuple[str, int | None]](), line.start()
        for figure in (f for f in finding.figures if line.start() <= f.start < line.end()):
            pieces += [
                (finding.text[position : figure.start], None),
                (figure.text, figure.queries[0]),
            ]
            position = figure.start + len(figure.text)
        yield [*pieces, (finding.text[position : line.end()], None)]


def _cell(value: Any, source: Evidence | None = None, column: int = 0) -> str:
    if type(value) in (int, float) and (not source or wording.is_figure(source, column)):
        return wording.number(value, source.unit(column) if source else "")
    return "" if value is None else str(value)


class _Code(str):
    @classmethod
    def of(cls, text: str) -> "_Code":
        return cls("\n".join(f"    {line}" for line in text.splitlines()))


def _as_markdown(value: object) -> str:
    if isinstance(value, _Code):
        return value
    text = re.sub(r"\s+", " ", str(value))
    return re.sub(r"[][\\`*<>|#&~$]|(?<!\w)_|_(?!\w)|:(?=//)", r"\\\g<0>", text)


def _embedded(finding: Finding) -> str:
    svg = drawing_of(finding)
    return svg and f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
