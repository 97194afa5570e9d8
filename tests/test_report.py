import re
from datetime import date, timedelta
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.core.runtime.runner import last_values
from scoregraph.core.runtime.upgrading import fitted
from scoregraph.graphs.analyst.catalogue.privacy import Privacy
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.graphs.analyst.investigate import briefing
from scoregraph.graphs.analyst.present.state import Evidence, Turn
from scoregraph.graphs.report import agent, layout, planning
from scoregraph.graphs.report.state import ReportState
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.text import Placeholders
from tests.analysts import query
from tests.helpers import cli_json, small_model, start, until, write


async def test_it_opens_with_what_changed_each_figure_links_to_its_query_and_text_stays_text():
    hostile = "<script>x</script>[a](b)"
    days = [f"2025-02-{day}" for day in range(24, 29)] + [f"2025-03-0{day}" for day in range(1, 10)]
    rows = [f"{day},Elm,10\n{day},{hostile},{5 if day < '2025-03-03' else 2}" for day in days]
    write("t.csv", "\n".join(["day,shop,revenue", *rows]))
    with ScriptedModel():
        task = "Write the weekly sales report from t.csv"
        run = await sg.run("report", task, settings=small_model())
    page, markdown = (Path(run.output[kind]).read_text() for kind in ("html", "markdown"))
    body = page[page.index("<main>") : page.index("<h2>Sources")]
    assert (
        re.sub("<[^>]*>", "", body)
        .split("Summary")[1]
        .strip()
        .startswith(
            "The total revenue fell by 21 (20.0%), from 105 in the week of 24 February 2025 to 84 in "
            "the week of 3 March 2025. By shop, &lt;script&gt;"
        )
    )
    links = re.findall(r'<a href="#(source-\d)" title[^>]*>([^<]*)', body)
    assert {"21", "20.0%", "105", "84", "70"} <= {figure for _, figure in links}
    assert all(f'id="{source}"' in page for source, _ in links)
    assert not re.search(
        r"\d", re.sub(r"<a .*?</a>|<[^>]*>|\d+ [A-Z]\w+( 2025)?|&#?\w+;", "", body)
    )
    assert "<script" not in page and "http" not in body and 'src="data:image/svg' in body
    assert r"\<script\>x\</script\>\[a\](b)" in markdown and "[105](#source-" in markdown


def test_a_strong_model_writes_checked_sections_and_a_summary_even_if_it_is_killed():
    write("t.csv", "shop,units\nElm,30\nAsh,12\n")
    questions = ["Units by shop", "Total margin", "Average units"]
    plan = {"title": "Up 77%", "sections": [{"title": q, "questions": [q]} for q in questions]}
    slow = [Reply("too late", delay=30)]

    def reply(request):
        messages = request["messages"]
        asked, has_result = messages[1]["content"], len(messages) > 2
        if "Write its summary" in messages[-1]["content"]:
            return "Elm sold 30, against an average of 21."
        if "margin" in asked:
            return slow.pop() if slow else Reply("broken", status=400)
        if "Average" in asked:
            return "It is 999." if has_result else query("SELECT AVG(units) FROM t")
        return "Elm sold 30." if has_result else query("SELECT shop, units FROM t")

    with ScriptedModel(plan, otherwise=reply) as model:
        process = start("run", "report", "Report on t.csv", "--run-id", "killed-report")
        until(lambda: not slow)
        process.kill()
        process.wait()
        output = cli_json("resume", "killed-report")["output"]
    assert sum("Outline" in str(request.get("response_format")) for request in model.requests) == 1
    markdown = Path(output["markdown"]).read_text()
    assert (
        "## Summary\n\nElm sold [30](#source-1), against an average of [21](#source-2)." in markdown
    )
    assert "> Not answered: Total margin" in markdown and "The average units is [21]" in markdown
    assert (
        "999" not in markdown and "77%" not in markdown and "Average units" in output["removed"][0]
    )


def sales(first, last, days=5):
    """Two shops that are open on the first `days` of each week."""
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    every = (first + timedelta(n) for n in range((last - first).days + 1))
    rows = [f"{d},North,10.5,0.5\n{d},South,20,0" for d in every if d.weekday() < days]
    write("t.csv", "\n".join(["day,region,revenue,refund", *rows]))


def planned(task, today):
    state = QuestionState(question=task, sources=["t.csv"])
    return planning.outline(task, date.fromisoformat(today), open_workspace(state))


@pytest.mark.parametrize(
    ("kind", "first", "last", "days", "today", "period", "compares"),
    [
        ("Monthly", "10-26", "10-30", 5, "11-02", "October 2026", False),
        ("Monthly", "09-01", "10-30", 5, "10-30", "October 2026", True),
        ("Monthly", "09-01", "10-30", 7, "11-02", "October 2026", True),
        ("Monthly", "09-01", "10-30", 7, "10-30", "September 2026", False),
        ("Monthly", "08-01", "10-14", 5, "11-02", "September 2026", True),
        ("Monthly", "08-01", "12-31", 5, "10-14", "September 2026", True),
        ("Monthly", "10-01", "10-14", 5, "11-02", "1 to 14 October 2026", False),
        ("Weekly", "10-01", "10-30", 5, "10-31", "the week of 26 October 2026", True),
        ("Weekly", "10-01", "10-28", 5, "11-02", "the week of 19 October 2026", True),
        ("Daily", "10-01", "10-26", 5, "10-26", "23 October 2026", True),
    ],
)
def test_the_period_is_the_last_whole_one(kind, first, last, days, today, period, compares):
    sales(f"2026-{first}", f"2026-{last}", days)
    outline, alone = planned(f"{kind} report", f"2026-{today}")
    assert (outline.span.name, not alone) == (period, compares)
    assert ("against" in str(outline.sections)) == compares


@pytest.mark.parametrize(
    ("words", "title", "question", "unapplied"),
    [
        ("on refunds excluding South", None, "total refund change excluding South in", []),
        ("for North on net revenue", "for North", "revenue change for North in", ["net revenue"]),
        ("not for Narnia but North", "", "revenue change in", ["not for Narnia but North"]),
    ],
)
def test_words_are_applied_or_named_as_not_applied(words, title, question, unapplied):
    sales("2026-09-01", "2026-10-30")
    outline, _ = planned(f"Write the monthly report {words} from t.csv", "2026-11-02")
    assert outline.title == f"Monthly report {words if title is None else title}".strip()
    assert question in outline.sections[0].questions[0] and outline.unapplied == unapplied


async def test_a_condition_and_a_definition_hold_throughout_and_a_download_has_its_charts():
    sales("2026-10-26", "2026-10-30")
    write("terms.txt", "net revenue: revenue - refund")
    task = "The monthly report for North on net revenue, from t.csv"
    with ScriptedModel():
        given = {"task": task, "today": "2026-11-02", "glossary": "terms.txt"}
        run = await sg.run("report", given, settings=small_model())
    assert run.output["title"] == "Monthly report for North on net revenue: October 2026"
    markdown = Path(run.output["markdown"]).read_text()
    assert re.findall(r"\[([^]]*)\]\(#source", markdown) == ["50.00", *["10.00"] * 5]
    assert "no data before 26 October 2026" in markdown and "rose" not in markdown
    state = ReportState(**await last_values(run, sg.Settings()))
    Path(state.findings[-1].chart).unlink()
    assert "](data:image/svg+xml;base64," in layout.write_alone(state, Path()).read_text()


@pytest.mark.parametrize("is_small", [True, False])
async def test_an_empty_report_fails(is_small):
    sales("2026-10-26", "2026-10-30")
    plan = {"first_day": "2026-09-01", "last_day": "2026-09-30"}
    with ScriptedModel(otherwise=plan | {"sections": [{"title": "a", "questions": ["b"]}]}):
        settings = small_model() if is_small else None
        run = await sg.run("report", "Report for September 2026 from t.csv", settings=settings)
    assert run.status == "failed"
    assert "no rows in September 2026. The data is from 26 to 30 October 2026" in run.error


async def test_the_planner_is_told_the_rules_and_no_private_date():
    sales("2026-10-26", "2026-10-30")
    write("team.yaml", "rules: [Our year starts in April]")
    plan = {"first_day": "2026-10-01", "last_day": "2026-10-31"}
    plan |= {"sections": [{"title": "Revenue", "questions": ["Total revenue"]}]}
    given = {"task": "Report on t.csv", "glossary": "team.yaml", "private": ["day"]}
    with ScriptedModel(plan, query("SELECT SUM(revenue) FROM t"), otherwise="152.50.") as model:
        run = await sg.run("report", given)
    assert "starts in April" in str(model.requests[0])
    assert not re.search("26 (to|October)|10-26", str(model.requests))
    assert "\n\n\n" not in Path(run.output["markdown"]).read_text()


def test_a_summary_that_is_short_of_room_still_sees_every_section():
    results = [Evidence(columns=["note"], rows=[["word " * 50]] * 3, row_count=3)]
    turns = [Turn(question=f"Part {n}", said=f"Finding {n}.", results=results) for n in range(8)]
    shown = str(briefing._history(turns, Privacy(None), Placeholders(), 800))
    assert all(turn.said in shown for turn in turns) and 0 < shown.count("I had called") < 8


async def test_ambiguous_dates_give_a_choice():
    write("t.csv", "day,revenue\n03/04/2026,1\n05/04/2026,7")
    with ScriptedModel():
        run = await sg.run("report", "Monthly report from t.csv")
    ways = [way["options"] for way in run.output["choices"]["options"]]
    assert (run.status, ways) == ("failed", [{"dates": "dmy"}, {"dates": "mdy"}])


def test_a_report_that_an_earlier_format_stored_keeps_its_findings():
    finding = {"number": 2, "question": "Total revenue in May 2025", "asked": True, "more_rows": 0}
    finding |= {"sql": "SELECT SUM(revenue) FROM t", "columns": ["revenue"], "rows": [[1250]]}
    sections = [{"title": "Summary", "findings": [finding], "compares": True, "text": None}]
    stored = {"task": "Report", "sections": sections, "texts": [], "removed": []}
    (kept,) = ReportState(**fitted(agent._spec, stored)).findings
    assert kept.text == "Total revenue in May 2025: the revenue is 1,250."
    assert [(figure.text, figure.queries) for figure in kept.figures] == [("1,250", [2])]
    assert kept.results[0].sql == finding["sql"]
