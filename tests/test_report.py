import re
from pathlib import Path

import scoregraph as sg
from scoregraph.core.runtime.upgrading import fitted
from scoregraph.graphs.report import agent
from scoregraph.graphs.report.state import ReportState
from scoregraph.testing import Reply, ScriptedModel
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


def test_a_report_that_an_earlier_format_stored_keeps_its_findings():
    finding = {"number": 2, "question": "Total revenue in May 2025", "asked": True, "more_rows": 0}
    finding |= {"sql": "SELECT SUM(revenue) FROM t", "columns": ["revenue"], "rows": [[1250]]}
    sections = [{"title": "Summary", "findings": [finding], "compares": True, "text": None}]
    stored = {"task": "Report", "sections": sections, "texts": [], "removed": []}
    (kept,) = ReportState(**fitted(agent._spec, stored)).findings
    assert kept.text == "Total revenue in May 2025: the revenue is 1,250."
    assert [(figure.text, figure.queries) for figure in kept.figures] == [("1,250", [2])]
    assert kept.results[0].sql == finding["sql"]
