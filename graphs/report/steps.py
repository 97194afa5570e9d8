"""The report agent's steps."""

import itertools
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from scoregraph import Context, ModelError, ScoregraphError
from scoregraph.graphs.analyst import agent as analyst
from scoregraph.graphs.analyst.catalogue import file_doubts
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.graphs.analyst.state import QuestionState
from scoregraph.graphs.analyst.steps import output as analyst_output
from scoregraph.graphs.common.internals import (
    LimitReached,
    LostRun,
    SetupError,
    in_thread,
    runtime_of,
)
from scoregraph.graphs.reflection import reflection
from scoregraph.graphs.report import citations, layout, planning, text
from scoregraph.graphs.report.state import Finding, ReportState, Section
from scoregraph.prompts import render

Update = dict[str, Any]
_MAX_ROWS = 50


async def plan(report: ReportState, context: Context) -> Update:
    folder = runtime_of(context).folder
    report.sources = await in_thread(planning.sources_of, report.task, report.sources, folder)
    asked = QuestionState(question=report.task, trail=report.trail, **report.data)
    view = (await in_thread(open_workspace, asked)).view
    if (database := runtime_of(context).database) and file_doubts.has_choices(view.profile):
        saved = await file_doubts.recall(database, context.tenant, report.sources, report.options)
        asked.options = report.options.updated(saved)
        view = (await in_thread(open_workspace, asked)).view
    planning.require_clear_dates(view)
    span = planning.span_of(report.task, report.today, view)
    outline, by_rules = planning.outline(report.task, span, view), True
    if not await (model := context.strong_model).is_small():
        columns = [f"{f.table.name}.{f.column.name}: {f.kind}" for f in view.fields.values()]
        prompt = await model.prompt(
            "report_plan",
            ["columns"],
            task=report.task,
            span=span,
            columns=columns,
            example=outline.model_dump(),
        )
        try:
            outline, by_rules = await model.typed(prompt, planning.Outline), False
        except ModelError as error:
            await context.note(f"The sections are planned by rules. {error}")
    numbers = itertools.count(1)
    sections = [
        Section(
            title=part.title,
            findings=[Finding(number=next(numbers), question=q) for q in part.questions],
        )
        for part in outline.sections
    ]
    sections[0].compares = by_rules and span is not None
    out = Path(report.out or context.settings.home / "reports" / runtime_of(context).file_name)
    return {
        "sources": report.sources,
        "title": planning.title_of(report.task),
        "period": str(span or ""),
        "sections": sections,
        "out": await in_thread(_make_folder, out),
    }


async def research(item: tuple[Finding, dict[str, Any]]) -> Finding:
    """Ask the analyst one question. If that fails, the report says so and continues."""
    finding, given = item
    finding.asked = True
    try:
        found = await analyst.within({"question": finding.question, **given})
    except (LimitReached, LostRun, SetupError):
        raise
    except ScoregraphError as error:
        finding.error = str(error)
        return finding
    output = to_jsonable_python(analyst_output(found))
    answer, _, finding.method = (found.answer or "").partition("\n")
    finding.sql, finding.columns, finding.chart = output["sql"], output["columns"], output["chart"]
    finding.rows, finding.more_rows = output["rows"][:_MAX_ROWS], len(output["rows"][_MAX_ROWS:])
    finding.doubts = found.doubts
    finding.notes = [note for note in found.notes if not note.startswith("No chart")]
    finding.error = None if finding.sql else answer
    return finding


def collect(report: ReportState) -> Update:
    """Put the answers in their sections."""
    answers = {finding.number: finding for finding in report.answers}
    for section in report.sections:
        section.findings = [answers.get(finding.number, finding) for finding in section.findings]
    return {"sections": report.sections, "answers": []}


async def write(item: tuple[str, Section], context: Context) -> str:
    """Write one section, with the citation check as critic. If the model fails, code does."""
    title, section = item
    if findings := text.findings_for_model(section):

        def sourced(draft: str) -> str:
            return " ".join(f'"{s}" {why}' for s, why in citations.faults(draft, findings))

        (task,) = render("report_section", task=title, facts=map(text.for_prompt, findings))
        rounds = 1 if await context.model.is_small() else 2  # a small model repeats its mistake
        try:
            return (await reflection([sourced], rounds=rounds).within(task["content"])).text or ""
        except ModelError as error:
            await context.note(f"Section {section.title} is worded by code. {error}")
    return ""


def check_citations(report: ReportState) -> Update:
    """Remove the sentences that still fail the citation check."""
    if not any(finding.sql for finding in report.findings):
        raise ScoregraphError(f"No question could be answered. {report.findings[0].error}")
    for (_, section), written in zip(report.unwritten, report.texts, strict=True):
        section.text = written
    removed = []
    for section in report.sections:
        faults = dict(citations.faults(section.text or "", text.findings_for_model(section)))
        kept = [s for s in citations.sentences(section.text or "") if s not in faults]
        section.text = "\n".join(dict.fromkeys(kept))
        removed += [f"{sentence} ({why})" for sentence, why in faults.items()]
    return {"sections": report.sections, "texts": [], "removed": removed}


async def lay_out(report: ReportState, context: Context) -> Update:
    folder = Path(await in_thread(_make_folder, Path(report.out or "")))
    markdown, html = await in_thread(layout.write, report, folder)
    await runtime_of(context).keep_file("markdown", markdown)
    await runtime_of(context).keep_file("html", html)
    return {"markdown": str(markdown), "html": str(html)}


def output(report: ReportState) -> Update:
    failed = [f"Not answered: {f.question}. {f.error}" for f in report.findings if f.error]
    unsure = [f"Uncertain: {f.question}" for f in report.findings if f.doubts]
    return {
        "answer": report.html and f"{report.title}\n  {report.html}\n  {report.markdown}",
        "markdown": report.markdown,
        "html": report.html,
        "removed": report.removed,
        "notes": [*failed, *unsure],
    }


def _make_folder(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder.absolute())
