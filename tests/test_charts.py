"""Charts show what was asked for, or say why not."""

import re
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from scoregraph.tools.data import chart_checks, charts
from scoregraph.tools.data.profile import Result
from tests.analysts import query, told
from tests.helpers import calls, small_model, web_server, write

ROWS = [
    [m, shop, 3 * n, 5 * n]
    for n, (m, shop) in enumerate(
        [(m, s) for m in ("2026-01", "2026-02", "2026-03") for s in ("<b>$1 & $2", "Elm")], 1
    )
]
RESULT = Result(columns=["month", "shop", "budget", "actual"], rows=ROWS)
X, Y = {"field": "month", "type": "temporal"}, {"field": "budget", "type": "quantitative"}
LINES = {"mark": "line", "encoding": {"x": X, "y": Y, "color": {"field": "shop"}}}


@pytest.fixture(autouse=True)
def data(isolated):
    write(
        "t.csv",
        "day,shop,budget,actual\n" + "".join(f"{m}-01,{s},{b},{a}\n" for m, s, b, a in ROWS),
    )


def marks(kind, path="c.svg"):
    """What Vega says of each mark of that kind."""
    return re.findall(
        rf'aria-label="([^"]*)" role="graphics-symbol" aria-roledescription="{kind}',
        Path(path).read_text(),
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": {"values": [{"budget": 9}]}}, "not allowed"),
        ({"mark": "image"}, "not allowed"),
        ({"transform": [{"calculate": "999", "as": "budget"}]}, "expression"),
        ({"transform": [{"filter": "datum.budget > 1"}]}, "expression"),
        ({"transform": [{"sample": 2}]}, "may transform"),
        ({"mark": "sankey"}, "not valid Vega-Lite"),
        ({"encoding": {"x": X, "y": Y, "colour": {"field": "shop"}}}, "colour"),
        ({"encoding": {"x": X, "y": {**Y, "field": "cost"}}}, 'no column "cost"'),
        ({"encoding": {"x": X, "y": {**Y, "field": "shop"}}}, "does not hold numbers"),
        ({"encoding": {"x": X, "y": Y}}, "drawn as one"),
        ({"width": 10**6}, "pixels"),
    ],
)
def test_a4_a_specification_that_would_run_code_or_mislead_is_refused(change, cause):
    with pytest.raises(chart_checks.ChartError, match=cause):
        chart_checks.check_form(LINES | change)
        charts.with_rows(LINES | change, RESULT)


def test_a_month_stays_itself_in_any_time_zone_and_a_dot_in_a_name_is_no_path(monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    spec = {"mark": "point", "encoding": {"x": X, "y": {**Y, "field": "No. sold"}}}
    result = Result(columns=["month", "No. sold"], rows=[["2026-03", 7]])
    charts.draw(charts.with_rows(spec, result), Path("c.svg"))
    assert marks("point") == ["month: Mar 01, 2026; No. sold: 7"]


async def test_the_models_chart_gets_its_rows_from_code_and_fetches_nothing():
    sql = "SELECT strftime(day, '%Y-%m') AS month, shop, budget FROM t"
    with web_server(lambda *_: (200, [])) as (url, received):
        fetching = calls(
            "run_sql", {"sql": sql}, "draw_chart", {"spec": LINES | {"data": {"url": url}}}
        )
        boasting = calls(
            "draw_chart", {"spec": LINES | {"title": "Up 987%"}}, "answer", {"text": "Up."}
        )
        drawing = calls("draw_chart", {"spec": LINES}, "answer", {"text": "Both rose."})
        with ScriptedModel(fetching, boasting, drawing) as model:
            output = (await sg.ask("t.csv", "Plot the budgets", chart="c.svg")).output
    assert not received and "987%" in told(model.requests[2])[0]
    assert (output["answer"], len(marks("line mark"))) == ("Both rose.", 2)
    assert "&lt;b&gt;$1 &amp; $2" in Path(output["chart"]).read_text()


async def test_a_chart_that_cannot_be_drawn_as_asked_says_so():
    sql = "SELECT shop, SUM(budget) FROM t GROUP BY 1"
    with ScriptedModel(query(sql), calls("draw_chart", {"spec": {"mark": "sankey"}}), "Here."):
        strong = (await sg.ask("t.csv", "A Sankey diagram of budgets")).output
    with ScriptedModel():
        small = (
            await sg.ask("t.csv", "Heat map of total budget by shop", settings=small_model())
        ).output
    assert strong["chart"] is small["chart"] is None
    assert "No chart was drawn. It is not valid" in strong["notes"][-1]
    assert "needs two columns of groups" in small["notes"][-1]


@pytest.mark.parametrize(
    ("question", "mark", "count", "shows"),
    [
        ("Total budget by month and shop", "line mark", 2, "shop: Elm"),
        ("Total budget and actual by shop", "bar", 4, "actual"),
        ("Stacked bar chart of total budget by month and shop", "bar", 6, "shop: Elm"),
        ("Scatter plot of budget and actual by shop", "circle", 6, "shop: Elm"),
        ("Histogram of budget", "bar", 6, "rows: 1"),
        ("Heat map of total budget by month and shop", "rect mark", 6, "shop: Elm"),
        ("Total budget by shop as a pie chart", "arc mark", 2, "shop: Elm"),
    ],
)
async def test_with_a_small_model_code_picks_the_chart(question, mark, count, shows):
    with ScriptedModel():
        await sg.ask("t.csv", question, chart="c.svg", settings=small_model())
    assert len(marks(mark)) == count and shows in " ".join(marks(mark))


async def test_a_png_is_drawn_by_default():
    with ScriptedModel():
        output = (await sg.ask("t.csv", "Total budget by shop", settings=small_model())).output
    assert Path(output["chart"]).read_bytes().startswith(b"\x89PNG")
