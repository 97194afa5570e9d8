"""What reaches a model, as its server sees it."""

import json
import uuid

import pytest

import scoregraph as sg
from scoregraph.core.models.endpoint import is_local
from scoregraph.testing import Reply, ScriptedModel
from tests.analysts import query, querying, told
from tests.helpers import calls, cli, picks, results, write

PEOPLE = [
    ["Ann O'Lee", "ann@example.com", "555 0101 22", "4111111111111111", "80012345", "Zq8x-vv91-LLp0", "Bluebird", 51234, "Tea", "rang from +47 900 00 123"],
    ["Bo Marsh", "bo@example.org", "555 0202 33", "5500005555555559", "80067890", "Kd3m-qq72-WWr5", "Redstart", 67891, "Mug", "see cy@example.net"],
]  # fmt: skip
HEADER = "Full Name,Contact,Mobile,Paid With,Account No,API Key,Codename,Salary,Item,Notes"
HIDDEN = [
    *(str(cell) for row in PEOPLE for cell in row[:8]),
    "900 00 123",
    "cy@example.net",
    "Marsh",
]
MARKED = ["codename", "Salary"]


@pytest.fixture(autouse=True)
def people(isolated):
    write("t.csv", "\n".join([HEADER, *(",".join(map(str, row)) for row in PEOPLE)]))


def leaked(model):
    sent = json.dumps(model.requests).lower()
    return [value for value in HIDDEN if value.lower() in sent]


async def test_private_values_reach_the_model_only_as_placeholders_however_they_are_selected():
    looks = query(
        "SELECT * FROM t",
        "SELECT upper(full_name) || '!' AS a, split_part(full_name, ' ', 2) AS b, MAX(salary) AS c FROM t GROUP BY ALL",
        "WITH c (x, y) AS (SELECT item, codename FROM t) SELECT y FROM c UNION ALL SELECT item FROM t",
        "SELECT (SELECT MIN(account_no) FROM t) AS x, item FROM t",
        "SELECT t FROM t",
        "SELECT CAST(salary AS TINYINT) FROM t",
        "SELECT COLUMNS('sal.*') FROM t",
        "SELECT CAST(split_part(full_name, ' ', 2) AS INT) FROM t WHERE item = 'Mug'",
        "SELECT item, COUNT(contact) AS people FROM t GROUP BY 1 ORDER BY 1",
    )
    values = calls(
        "column_values",
        {"table": "t", "column": "api_key"},
        "find_outliers",
        {"sql": "SELECT salary FROM t", "value": "salary"},
    )
    with ScriptedModel(looks, values, "Done.") as model:
        await sg.ask("t.csv", "What did bo@example.org or Bo Marsh buy?", private=MARKED)
    assert leaked(model) == []
    assert told(model.requests[1])[-1]["rows"] == [["Mug", 1], ["Tea", 1]]
    assert "is private" in told(model.requests[2])[1]


async def test_code_puts_the_values_back_in_queries_and_answers_and_a_follow_up_hides_them_again():
    def by_name(request):
        return query(
            f"SELECT item, salary FROM t WHERE full_name = '{told(request)[0]['rows'][0][0]}'"
        )

    thread, first = uuid.uuid4().hex, query("SELECT full_name FROM t ORDER BY 1")
    with ScriptedModel(
        first, by_name, "[name 1] earns [private 1].", query("SELECT * FROM t"), "Yes, [name 1]."
    ) as model:
        run = await sg.ask("t.csv", "Who is first?", private=MARKED, thread=thread)
        later = await sg.ask("t.csv", "Really?", thread=thread)
    assert (run.output["answer"], run.output["rows"]) == (
        "Ann O'Lee earns 51234.",
        [["Tea", 51234]],
    )
    assert later.output["answer"] == "Yes, Ann O'Lee." and leaked(model) == []
    shown = cli("explain", run.run_id, "--prompts")[0]
    assert 'tool: {"result":1,"row_count":2,"columns":["full_name"],"rows":[["[name 1]"]' in shown


async def test_one_setting_sends_the_schema_alone():
    sql = "SELECT item, SUM(salary) + 7 AS pay FROM t GROUP BY 1 ORDER BY 2 DESC"
    with ScriptedModel(query(sql), "[value 1] leads, with [value 2].") as model:
        settings = sg.Settings(analyst={"schema_only": True})
        output = (await sg.ask("t.csv", "Which leads?", settings=settings)).output
    assert output["answer"] == "Mug leads, with 67898."
    assert leaked(model) == [] and not any(
        w in json.dumps(model.requests) for w in ("Mug", "67898")
    )


async def test_a_small_model_at_a_loopback_address_gets_no_private_value_either():
    def reply(request):
        return (
            picks("none", "No")
            if request.get("logprobs")
            else "SELECT CAST(codename AS INT) FROM t"
        )

    with ScriptedModel(otherwise=reply) as model:
        settings = sg.Settings(models={"scripted": {"small": True}}, analyst={"private": MARKED})
        for question in (
            "How many purchasers are snazzy?",
            "Total salary per zork for ann@example.com",
        ):
            await sg.ask("t.csv", question, settings=settings)
        assert not is_local(settings, "scripted") and is_local(settings, "local")
    assert model.requests and leaked(model) == []


async def test_a_report_is_planned_with_no_private_value():
    plan = {"sections": [{"title": "All", "questions": ["List them"]}]}
    with ScriptedModel(plan, otherwise=querying("SELECT * FROM t")) as model:
        run = await sg.run("report", {"task": "Report", "sources": ["t.csv"], "private": MARKED})
    assert run.status == "succeeded" and leaked(model) == []


def test_a_misspelt_private_column_is_refused():
    with ScriptedModel():
        assert 'no column "salry"' in cli("ask", "t.csv", "List", "--private", "salry", code=2)[1]


async def test_peoples_names_are_known_by_their_role_and_their_form():
    write("t.csv", "Approved By,Customer,Product\nBo Marsh,Acme Ltd,Green Tea\n")
    with ScriptedModel(query("SELECT * FROM t"), "Done.") as model:
        await sg.ask("t.csv", "List")
    assert told(model.requests[1])[0]["rows"] == [["[name 1]", "Acme Ltd", "Green Tea"]]


async def test_long_codes_are_private_under_any_header_and_large_quantities_are_not():
    rows = (f"{20_000_003 + 3_456_789 * n},{int(1.17**n * 10**7) + 1}\n" for n in range(22))
    write("t.csv", "Debit From,Inhabitants\n" + "".join(rows))
    with ScriptedModel(query("SELECT * FROM t"), "Done.") as model:
        await sg.ask("t.csv", "List")
    assert told(model.requests[1])[0]["rows"][0] == ["[id 1]", 10_000_001]
    assert "20000003" not in json.dumps(model.requests)


async def test_a_column_is_not_private_for_its_name_alone():
    write(
        "t.csv",
        "Phone Service,Card,Account Balance,Tokens\nYes,Visa,12345678,900\nNo,Amex,23456789,80\n",
    )
    with ScriptedModel(query("SELECT * FROM t"), "Done.") as model:
        await sg.ask("t.csv", "List")
    assert told(model.requests[1])[0]["rows"][0] == ["Yes", "Visa", 12345678, 900]


async def test_a_redaction_plugin_covers_every_request_and_no_write_carries_a_mask():
    sent = []

    @sg.tool(risk="read")
    def look_up() -> str:
        """Find the address."""
        return "It is ann@example.com"

    @sg.tool(risk="write")
    def mail(to: str) -> None:
        """Send a mail."""
        sent.append(to)

    agent = sg.react([look_up, mail]).configured(plugins=["redaction"])
    with ScriptedModel(
        calls("look_up", {}), calls("mail", {"to": "[email 1]"}), Reply("Sent.")
    ) as model:
        await sg.run(agent, "Mail Ann")
    assert results(model.requests[1]) == ["It is [email 1]"]
    assert sent == ["ann@example.com"] and leaked(model) == []
