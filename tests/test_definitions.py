"""What a team teaches the analyst: applied whole, kept with the columns, and kept in a file."""

import json
import uuid
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.analyst.catalogue.definition_files import parse_entries, write_entries
from scoregraph.graphs.analyst.catalogue.entries import Entry
from scoregraph.testing import Reply, ScriptedModel
from tests.analysts import ends, query
from tests.helpers import cli, small_model, write

ROWS = """
    Order ID,Day,Region,Product,Status,Revenue,Refund,Discount Rate
    1,2025-01-05,North,Pen,Paid,100,10,0.1
    2,2025-01-09,North,Ink,Open,200,0,0.2
    3,2025-02-02,West,Ink,Paid,400,40,0.1
    4,2025-02-07,North,Pad,Paid,800,0,0.3
    5,2025-02-08,West,Pen,Open,1600,5,0.1
"""
SALES = "sales means revenue where status is Paid"


class Team:
    """A tenant of its own, with a small model that may not be called."""

    def __init__(self):
        self.tenant, self.is_small = uuid.uuid4().hex, True

    @property
    def own(self):
        return {"tenant": self.tenant, "settings": small_model() if self.is_small else None}

    async def ask(self, question, sources="jan.csv", **more):
        run = await sg.ask(sources, question, today=date(2025, 3, 1), **self.own, **more)
        assert run.status == "succeeded", run.error
        self.last = run.run_id
        return run.output

    async def define(self, text, sources="jan.csv"):
        return await sg.define(sources, text, **self.own)

    async def correct(self, text):
        return (await sg.correct(self.last, text, settings=self.own["settings"])).output

    async def load(self, name, text, *sources):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return await sg.import_definitions(name, sources, **self.own)


@pytest.fixture
def team():
    write("jan.csv", ROWS)
    with ScriptedModel():
        yield Team()


@pytest.mark.parametrize(
    ("text", "reading", "question", "rows"),
    [
        (SALES, "the total revenue where status is Paid", "Total sales by region", [["North", 900], ["West", 400]]),
        (SALES, None, "Average sales in the North", [[450]]),
        (SALES, None, "Which product has the highest sales?", [["Pad", 800]]),
        ("net means revenue less 20%", "revenue times 0.8", "Total net", [[2480]]),
        ("gross = revenue plus refund plus 10 percent", "(revenue plus refund) times 1.1", "Total gross in January", [[341]]),
        ("net means revenue minus refund where status is Paid", None, "Total net", [[1250]]),
        ("net means revenue less 50% where status is Paid", None, "Total net", [[650]]),
        ("kept means revenue where product not like 'P%'", None, "Total kept", [[600]]),
        ("large means revenue over 500", "rows where revenue is above 500", "Total refund of large orders", [[5]]),
        ("large means revenue above average", None, "Total refund of large orders", [[5]]),
        ("lost means revenue where status = 'Void'", 'the total revenue where status is Void (no row has "Void")', "Total lost", [[0]]),
        ("settled: COUNT(*) WHERE status = 'Paid'", None, "settled by region", [["North", 2], ["West", 1]]),
    ],
)  # fmt: skip
async def test_a_definition_is_applied_whole_and_named(team, text, reading, question, rows):
    saved = await team.define(text)
    assert saved["reading"] == (reading or saved["reading"]) and saved["reading"]
    output = await team.ask(question)
    assert output["rows"] == [pytest.approx(row) for row in rows]
    assert output["definitions"] == [
        f'By your definition, "{saved["term"]}" means {saved["meaning"]}.'
    ]
    assert output["definitions"][0] in output["answer"] and not output["uncertain"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sales means revenue after tax", "tax"),
        ("sales means revenue where status is Shipped", "Shipped"),
        ("sales means revenue that was returned", "returned"),
        ("sales means revenue by region", "region"),
        ("sales means revenue and refund", "re"),
        ("sales means the top 3 revenue", "3"),
        ("sales means revenue after refund", "after"),
        ("sales means -revenue", "-"),
        ("sales means sum(distinct revenue)", "distinct"),
        ("sales means revenue where day <= 2025-02-02", "<="),
        ("sales means region + revenue", "+"),
        ("cut means discount rate less 5%", "%"),
        ("leave out the test accounts", "only a strong model"),
    ],
)
async def test_one_that_cannot_be_applied_whole_is_refused(team, text, cause):
    with pytest.raises(sg.InputError, match="not saved") as refusal:
        await team.define(text)
    assert cause in str(refusal.value).partition("The columns")[0]
    assert await sg.definitions(**team.own) == []


async def test_a_glossary_that_is_applied_in_part_marks_the_answer(team):
    with ScriptedModel(otherwise="SELECT SUM(revenue) FROM jan"):
        output = await team.ask("Total sales", glossary=write("terms", "sales: revenue less fees"))
    assert output["uncertain"] and "definition" in output["doubts"][0] and not output["definitions"]


async def test_a_glossary_keeps_a_numbered_term_and_its_indented_condition(team):
    terms = write("terms.md", "1. sales: revenue\xa0less 50%\n   where status = 'Paid'\n2. x: y")
    assert (await team.ask("Total sales", glossary=terms))["rows"] == [[650]]


@pytest.mark.parametrize("text", ["definitions: [sales: a, sales: b]", "sale: a\nsales: b"])
async def test_a_file_with_a_term_twice_is_refused(team, text):
    with pytest.raises(sg.InputError, match='"sales" repeats "sale'):
        await team.load("terms.yaml", text)


async def test_leaving_out_a_value_keeps_the_blanks_and_a_sign_is_never_skipped(team):
    write("blank.csv", ROWS.replace("Pad,Paid", "Pad,"))
    assert (await team.ask("Total revenue excluding Open", "blank.csv"))["rows"] == [[1300]]
    with ScriptedModel(otherwise="SELECT SUM(revenue - refund) FROM jan"):
        assert (await team.ask("Total revenue - refund"))["uncertain"]


async def test_a_table_that_the_plan_never_reads_marks_the_answer(team):
    write("stalls.csv", "Region,Owner\nNorth,Ann\nNorth,Bo")
    with ScriptedModel(otherwise=Reply("no model", status=400)):
        output = await team.ask("Total revenue by product with a stall", ["jan.csv", "stalls.csv"])
    assert output["uncertain"] and "stall" in output["doubts"][0]


async def test_a_definition_is_read_with_the_choices_that_were_saved_for_the_file(team):
    write("days.csv", "Day,Revenue\n03/04/2024,1\n05/04/2024,7\n01/04/2025,20")
    await team.ask("Total revenue", "days.csv", options={"dates": "dmy"})
    saved = await team.define("spring means revenue in April", "days.csv")
    assert saved["reading"] == "the total revenue in April 2025"


async def test_definitions_follow_the_columns_and_not_the_file(team):
    await team.ask("Total revenue")
    assert 'Saved: "sales" is read as the total revenue where' in str(await team.correct(SALES))
    write("feb (1).csv", ROWS.replace("Refund", "Returned").replace("800", "1"))
    write("targets.csv", "Region,Revenue,Owner,Quarter,Plan\nNorth,5,Ann,Q1,A\nWest,7,Bo,Q1,B\n")
    assert (await team.ask("Total sales", "feb (1).csv"))["rows"] == [[501]]
    output = await team.ask("Total sales", ["targets.csv", "jan.csv"])
    assert output["rows"] == [[1300]], output["answer"]
    write("other.csv", "Ticket,Status,Agent,Queue,Sales\n1,Paid,a,x,3\n2,Open,b,y,4\n")
    output = await team.ask("Total sales", "other.csv")
    assert (output["rows"], output["definitions"], output["doubts"]) == ([[7]], [], [])
    await team.define("sales means revenue", "feb (1).csv")
    assert [saved["meaning"] for saved in await sg.definitions(**team.own)] == ["revenue"]


async def test_a_corrected_query_holds_or_the_answer_says_that_it_was_not_used(team):
    await team.ask("Top 2 products by revenue", thread=(thread := uuid.uuid4().hex))
    right = """SELECT product, SUM(revenue - refund) AS net FROM jan WHERE status = 'Paid'
        AND order_id < 2 + 9 GROUP BY product ORDER BY net DESC LIMIT 2"""
    assert (await team.correct(right))["rows"] == [["Pad", 800], ["Ink", 360]]
    write("feb.csv", ROWS)
    for question in ("Top 3 products by revenue", "Which 3 products have the highest revenue?"):
        output = await team.ask(question, "feb.csv")
        assert output["rows"] == [["Pad", 800], ["Ink", 360], ["Pen", 90]], question
        assert 'saved for "Top 2 products by revenue"' in output["answer"]
    with ScriptedModel("Top 2 regions by revenue"):
        output = await team.ask("and regions?", thread=thread)
    assert (output["rows"], output["doubts"]) == ([["North", 890], ["West", 360]], [])
    output = await team.ask("Total revenue by status", thread=thread)
    assert output["uncertain"] and "was not used" in output["doubts"][0]
    output = await team.ask("Total revenue")
    assert (output["rows"], output["uncertain"]) == ([[3100]], False)
    assert "was not used" in output["answer"]
    assert "saved" not in (await team.ask("Total refund"))["answer"]


async def test_a_strong_model_takes_rules_in_prose_and_the_answer_names_those_it_used(team):
    team.is_small = False
    for text in ("Leave out orders that are open", "our year starts in April", SALES):
        await team.define(text)
    paid = query("SELECT SUM(revenue) AS sales FROM jan WHERE status = 'Paid'")
    with ScriptedModel(paid, ends("They are 1,300.", followed=[1, 2, 3])) as model:
        output = await team.ask("What are our sales?")
    told = model.requests[0]["messages"][0]["content"]
    assert "1. our year starts in April\n2. Leave out orders that are open\n3. sales:" in told
    assert output["definitions"] == [
        'By your definition, "sales" means revenue where status is Paid.',
        'It follows your rules "our year starts in April" and "Leave out orders that are open".',
    ]
    with ScriptedModel(query("SELECT SUM(revenue) FROM jan"), ends("3,100.", followed=[3])):
        output = await team.ask("What are our sales?")
    assert "names Status, which no query read" in output["doubts"][0] and not output["definitions"]
    with ScriptedModel(paid, Reply("They are 1,300.")):
        assert "did not say that it used" in (await team.ask("What are our sales?"))["answer"]
    team.is_small = True
    assert "only a strong model can follow" in (await team.ask("Total revenue"))["doubts"][0]


async def test_all_that_was_taught_goes_through_a_file_to_another_team(team):
    await team.define(SALES)
    await team.ask("Total refund in the North")
    await team.correct("SELECT SUM(refund) + 1 AS r FROM jan WHERE region = 'North'")
    cli("definitions", "add", "jan.csv", "Product", "--private", "--tenant", team.tenant)
    cli("definitions", "export", "terms.yaml", "--tenant", team.tenant)
    other = Team()
    for more in ({"glossary": "terms.yaml"}, {}):
        assert (await other.ask("Total sales", **more))["rows"] == [[1300]]
        assert (await other.ask("Total refund in the West", **more))["rows"] == [[46]]
        out, _ = cli("definitions", "import", "terms.yaml", "--tenant", other.tenant)
    assert "Loaded 3." in out
    assert await sg.export_definitions(**other.own) == Path("terms.yaml").read_text()
    other.is_small = False
    with ScriptedModel("Hello.") as model:
        await other.ask("Hello")
    assert "North" in str(model.requests) and "Pad" not in str(model.requests)


@pytest.mark.parametrize(
    "text",
    [
        "sales: revenue where status is Paid",
        "\ufeff# Ours\r\n\r\nDefinitions:\r\n  - sales: revenue where status is Paid\r\nRules:\r\n",
        "---\ndefinitions:\n    'Sales': >\n      revenue where\n      status is Paid\n",
        "sales: revenue where status is Paid\nno: status is Open".encode("utf-16"),
    ],
)
async def test_a_file_as_people_type_it_reads_like_a_clean_one(team, text):
    await team.load("terms.yml", text, "jan.csv")
    assert (await team.ask("Total sales"))["rows"] == [[1300]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("net: revenue\nsales: revenue after tax", "Nothing was loaded.*tax"),
        ("net: revenue\nNet: refund", 'Line 2 repeats "Net"'),
        ("definitions:\n\tnet: revenue", "line 2"),
        ("definitions: {net: revenue}\nrule: none", "rule: Extra"),
        ("a: &x [1]\nb: *x", "alias"),
        ("net means revenue", "term: meaning"),
        ("[" * 5000, "nested too deeply"),
        ("# nothing", "no definitions"),
        ("net: café".encode("cp1252"), "not UTF-8"),
        ('{"metadata": {"dbt_schema_version": ""}}', "not a manifest"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_file_names_its_cause_and_loads_nothing(team, text, cause):
    with pytest.raises(sg.InputError, match=cause):
        await team.load("terms.yaml", text, "jan.csv")
    assert await sg.definitions(**team.own) == []


words = st.text(min_size=1, max_size=30).filter(lambda t: t == t.strip() and t.isprintable())


@given(words, words)
def test_any_text_comes_back_from_the_file_as_it_was(term, meaning):
    entries = [
        Entry(kind="definition", term=term, meaning=meaning, layout={"t": [term]}),
        Entry(kind="rule", meaning=meaning, layout={"t": [term]}),
    ]
    assert parse_entries(write_entries(entries).encode(), "f").entries == entries


def manifest():
    def metric(name, measure, condition=None, type="simple"):
        where = condition and {"where_filters": [{"where_sql_template": condition}]}
        given = {"measure": {"name": measure, "filter": None}}
        return {"name": name, "label": None, "type": type, "type_params": given, "filter": where}

    orders = {"resource_type": "model", "name": "fct_orders", "alias": "orders"}
    orders |= {"description": "One row an order", "columns": {"ref": {"description": "Who paid"}}}
    given = {"model": "{{ get_where_subquery(ref('fct_orders')) }}", "to": "ref('people')"}
    test = {"name": "relationships", "kwargs": {**given, "column_name": "ref", "field": "code"}}
    model = {
        "name": "orders",
        "node_relation": {"alias": "orders"},
        "entities": [{"name": "sale", "type": "primary", "expr": "id"}],
        "dimensions": [{"name": "state", "expr": "status"}],
        "measures": [{"name": "amount", "agg": "sum"}, {"name": "n", "agg": "sum", "expr": "1"}],
    }
    paid = "{{ Dimension('sale__state') }} = 'Paid'"
    return {
        "metadata": {"dbt_schema_version": "v12"},
        "nodes": {
            "o": orders,
            "p": {"resource_type": "seed", "name": "people"},
            "t": {
                "resource_type": "test",
                "test_metadata": test,
                "depends_on": {"nodes": ["p", "o"]},
            },
        },
        "semantic_models": {"s": model},
        "metrics": {
            "a": metric("net_takings", "amount", paid),
            "b": metric("closings", "n", paid),
            "c": metric("recent", "n", "{{ TimeDimension('metric_time', 'day') }} > '2025-01-01'"),
            "d": metric("basket", "n", type="ratio"),
        },
    }


async def test_a_dbt_manifest_gives_descriptions_links_and_simple_metrics(team):
    files = [
        write("orders.csv", "id,ref,status,amount\n1,7,Paid,10\n2,8,Open,20\n3,7,Paid,40\n"),
        write("people.csv", "code,town\n7,Oslo\n8,Bern\n"),
    ]
    found = await team.load("manifest.json", json.dumps(manifest()), *files)
    assert [reason.split('"')[1] for reason in found["skipped"]] == ["recent", "basket"]
    assert (await team.ask("net takings by town", files))["rows"][0] == ["Oslo", 50]
    assert (await team.ask("closings by town", files))["rows"][0] == ["Oslo", 2]
    assert "Who paid" in (await team.ask("What does ref mean?", files))["answer"]
    team.is_small = False
    with ScriptedModel("Hello.") as model:
        await team.ask("Hello", files)
    for told in ("One row an order", "Who paid", "orders.ref = people.code"):
        assert told in str(model.requests[0])
