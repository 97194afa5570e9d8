"""The report agent's steps."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

from scoregraph import (
    Context,
    InputError,
    LimitReached,
    LostRun,
    ScoregraphError,
    SetupError,
    in_thread,
    prompts,
)
from scoregraph.graphs.analyst import agent as analyst
from scoregraph.graphs.analyst.catalogue import Catalogue, definitions, file_doubts, open_catalogue
from scoregraph.graphs.analyst.catalogue.privacy import check_marked, privacy_for
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.relevance import measure_for
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.graphs.analyst.investigate.briefing import schema_lines
from scoregraph.graphs.analyst.present import figures
from scoregraph.graphs.report import layout, numbers, planning, request
from scoregraph.graphs.report.periods import Timeline
from scoregraph.graphs.report.state import Finding, ReportState, Section
from scoregraph.tools.data.store import Store

Update = dict[str, Any]


async def open_data(report: ReportState, context: Context) -> Update:
    """Finds the report's files, and checks that they can be read."""
    report.sources = await in_thread(
        planning.sources_of, report.task, report.sources, context.folder
    )
    _, catalogue = await _opened(report, context)
    check_marked(report.private, catalogue.view.profile)
    return {
        "sources": report.sources,
        "refusal": planning.refusal(catalogue.view),
        "small_model": (await context.strong_model.profile()).needs_guidance,
    }


def refuse(report: ReportState) -> None:
    """Fails the run with what must be settled about the file."""
    raise InputError(report.refusal.message if report.refusal else "")


async def _opened(report: ReportState, context: Context) -> tuple[QuestionState, Catalogue]:
    """Opens the data as the analyst will, with the choices and definitions saved for it."""
    asked = QuestionState(question=report.task, trail=report.trail, **report.data)
    store = Store.of(context)
    await file_doubts.apply_saved(store, asked)
    profile = (await in_thread(open_catalogue, asked)).view.profile
    asked = asked.model_copy(update=await definitions.load(store, asked, profile))
    await in_thread(measure_for, asked)
    return asked, await in_thread(open_catalogue, asked)


async def plan(report: ReportState, context: Context) -> Update:
    """Plans the sections by rules."""
    workspace = await in_thread(open_workspace, (await _opened(report, context))[0])
    found, alone = await in_thread(planning.outline, report.task, report.today, workspace)
    return await _planned(found, alone, report, context)


async def outline(report: ReportState, context: Context) -> Update:
    """Has the model plan the sections."""
    (asked, catalogue), model = await _opened(report, context), context.strong_model
    privacy = await in_thread(privacy_for, model, catalogue.dataset, asked, context)
    timeline = await in_thread(Timeline, catalogue)
    field = timeline.field
    hides_dates = bool(field and privacy.kind_of(field.table.name, field.column.name))
    periods = [] if hides_dates else await in_thread(planning.periods, timeline, report.today)
    prompt = await model.prompt(
        "report_plan",
        ["schema", "definitions"],
        task=report.task,
        today=report.today,
        periods=periods,
        schema=await in_thread(
            schema_lines, catalogue, privacy, report.task, await model.budget() // 2
        ),
        definitions=[
            *asked.rules,
            *(f"{t}: {meaning}" for t, meaning in catalogue.definitions.items()),
        ],
    )
    found = await model.hiding(privacy.find).typed(prompt, planning.Outline)
    known = [report.task, f"{found.first_day} {found.last_day} {report.today}"]
    parts: list[planning.Outline | planning.Part] = [found, *found.sections]
    for part in parts:
        if figures.check(part.title, [], known).unsupported:
            part.title = ""
    found.unapplied = [words for words in found.unapplied if words.lower() in report.task.lower()]
    # The report may be about another of the dates than the first.
    has_one_date = sum(field.kind == "date" for field in catalogue.view.fields.values()) == 1
    alone = await in_thread(planning.check_period, found.span, timeline, []) if has_one_date else ""
    if alone and hides_dates:
        alone = "There is no data for the period before, so nothing is compared with it."
    for section in found.sections if alone else ():
        section.questions = [f"{question} ({alone})" for question in section.questions]
    return await _planned(found, alone, report, context)


async def _planned(
    found: planning.Outline, alone: str, report: ReportState, context: Context
) -> Update:
    """`alone` says why the period is compared with no earlier one, if it is not."""
    counter = itertools.count(1)
    sections = [
        Section(
            title=part.title or f"Part {place}",
            findings=[Finding(number=next(counter), question=q) for q in part.questions],
        )
        for place, part in enumerate(found.sections, 1)
    ]
    title, period = found.title or "Report", found.span.name if found.span else ""
    out = Path(report.out or context.settings.home / "reports" / context.file_name)
    return {
        "title": title if period.lower() in title.lower() else f"{title}: {period}",
        "period": period[:1].upper() + period[1:],
        "notices": [*request.notice(found.unapplied), *filter(None, [alone])],
        "sections": sections,
        "out": await in_thread(_make_folder, out),
    }


async def research(item: tuple[int, Finding, dict[str, Any]], context: Context) -> Finding:
    """Asks the analyst one question. If that fails, the report says so and continues."""
    place, finding, given = item
    await context.note(finding.question, item=place)
    return await _answered(finding, {"question": finding.question, **given})


async def _answered(finding: Finding, given: dict[str, Any]) -> Finding:
    finding.asked = True
    try:
        found = await analyst.within(given)
    except (LimitReached, LostRun, SetupError):
        raise
    except ScoregraphError as error:
        finding.error = str(error)
        return finding
    if not (found.main or found.figures):
        finding.error = found.answer
        return finding
    cited = {found.main, *(number for figure in found.figures for number in figure.queries)}
    shift = (found.answer or "").index(found.text)
    finding.text, finding.chart, finding.doubts = found.text, found.chart, found.doubts
    finding.drawing = await in_thread(layout.drawing_of, finding)
    finding.figures = [f.model_copy(update={"start": f.start - shift}) for f in found.figures]
    finding.results = [result.shortened() for result in found.results if result.number in cited]
    for result in finding.results:
        result.method = result.method or found.method * (result.number == found.main)
    finding.turn = found.history[-1].model_copy(update={"results": []})
    finding.notes = [note for note in found.notes if not note.startswith("No chart")]
    finding.was_reworded = bool(found.sent_back and not found.draft)
    return finding


def collect(report: ReportState) -> Update:
    """Puts the answers in their sections, and numbers their results through the whole report."""
    answers = {finding.number: finding for finding in report.answers}
    for section in report.sections:
        section.findings = [answers.get(finding.number, finding) for finding in section.findings]
    if not any(finding.results for finding in report.findings):
        raise ScoregraphError(f"No question could be answered. {report.findings[0].error}")
    if not any(result.has_rows for finding in report.findings for result in finding.results):
        raise ScoregraphError(f"Nothing to report. {report.findings[0].text}")
    counter = itertools.count(1)
    for finding in report.findings:
        renumbered = {result.number: next(counter) for result in finding.results}
        for result in finding.results:
            result.number = renumbered[result.number]
        for figure in finding.figures:
            figure.queries = [renumbered[number] for number in figure.queries]
    return {"sections": report.sections, "answers": []}


async def write(report: ReportState) -> Update:
    """Has the analyst write the summary, as a follow-up to all the sections."""
    if report.small_model:  # a run that an earlier format stored at this step
        return {}
    history = [f.turn.model_copy(update={"results": f.results}) for f in report.findings if f.turn]
    question = prompts.text(
        "report_summary", task=report.task[:1000], notices=" ".join(report.notices)[:500]
    )
    given = {"question": question, "history": history, **report.data}
    summary = await _answered(Finding(number=0, question="What changed, and why?"), given)
    summary.chart, summary.drawing = None, ""
    return {"sections": [Section(title="Summary", findings=[summary]), *report.sections]}


def check_citations(report: ReportState) -> Update:
    """Carries each doubt over to any text that quotes the doubted result, as the summary does."""
    doubts = {result.number: f.doubts for f in report.findings for result in f.results}
    for finding in report.findings:
        inherited = (doubt for result in finding.results for doubt in doubts[result.number])
        finding.doubts = list(dict.fromkeys([*finding.doubts, *inherited]))
    return {"sections": report.sections}


async def lay_out(report: ReportState, context: Context) -> Update:
    folder = Path(await in_thread(_make_folder, Path(report.out or "")))
    await in_thread(_unify_numbers, report, (await _opened(report, context))[1])
    markdown, html = await in_thread(layout.write, report, folder)
    await context.keep_file("html", html)
    with tempfile.TemporaryDirectory(prefix="scoregraph-") as other:
        download = await in_thread(layout.write_alone, report, Path(other))
        await context.keep_file("markdown", download)
    return {"markdown": str(markdown), "html": str(html), "sections": report.sections}


def _unify_numbers(report: ReportState, catalogue: Catalogue) -> None:
    for finding in report.findings:
        finding.results = [numbers.with_decimals(result, catalogue) for result in finding.results]
        numbers.rewrite(finding)


def output(report: ReportState) -> Update:
    failed = [f"Not answered: {f.question} ({f.error})" for f in report.findings if f.error]
    unsure = [f"Uncertain: {f.question}" for f in report.findings if f.doubts]
    summary = "".join(f"{finding.text}\n" for finding in report.findings[:1] if finding.text)
    return {
        "answer": report.html and f"{report.title}\n{summary}  {report.html}\n  {report.markdown}",
        "title": report.title,
        "period": report.period.rstrip("."),
        "choices": file_doubts.as_choices([report.refusal] if report.refusal else []),
        "markdown": report.markdown,
        "html": report.html,
        "removed": [
            f"The model's text for: {f.question}" for f in report.findings if f.was_reworded
        ],
        "notes": [*report.notices, *failed, *unsure],
    }


def _make_folder(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder.absolute())
