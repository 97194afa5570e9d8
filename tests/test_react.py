import asyncio
import json
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.common import history
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.builtin.calculator import calculator
from scoregraph.tools.builtin.dates import resolve
from tests.helpers import ROOT, SALES, calls, free_port, lines, results, web_server

NO_TOOLS = Reply("this model does not support tools", status=400)


def open_meteo(path, query, _):
    if path == "/v1/search":
        place = {"name": "Shanghai", "latitude": 31.2, "longitude": 121.5, "country": "China"}
        return 200, {"results": [place]} if query["name"] in ("Shanghai", "上海") else {}
    values = dict(zip(query["daily"].split(","), [63, 4.0, 9.5, 12.4, 90], strict=True))
    return 200, {"daily": {"time": [query["start_date"]], **{k: [v] for k, v in values.items()}}}


@pytest.fixture
def forecasts(monkeypatch):
    with web_server(open_meteo) as (url, received):
        monkeypatch.setenv("SCOREGRAPH_OPEN_METEO_URL", url)
        yield received


async def test_the_umbrella_example_chains_date_weather_and_a_write(forecasts):
    monday = str(resolve("next Monday", date.today()))
    with ScriptedModel(
        calls("find_date", {"phrase": "next Monday"}),
        lambda r: calls("weather", {"city": "Shanghai", "day": json.loads(results(r)[0])["date"]}),
        calls("remind", {"text": "Take an umbrella", "day": monday}),
        "Yes; I set a reminder.",
    ) as model:
        run = await sg.run("react", "Will it rain?", tools=[ROOT / "examples" / "umbrella.py"])
    assert run.output["answer"] == "Yes; I set a reminder."
    assert (
        forecasts[1][1]["end_date"] == monday and '"sky": "rain"' in results(model.requests[2])[1]
    )
    assert lines("reminders.txt")[0].startswith(f"{monday} Take an umbrella")


async def test_reads_of_one_turn_run_at_the_same_time():
    barrier = asyncio.Barrier(3)

    @sg.tool(risk="read", timeout=5)
    async def meet(n: int):
        await barrier.wait()
        return n

    with ScriptedModel(
        calls("meet", {"n": 1}, "meet", {"n": 2}, "meet", {"n": 3}), "Met."
    ) as model:
        await sg.run(sg.react([meet]), "Go")
    assert results(model.requests[1]) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("period", "turns", "reason"),
    [(1, 3, "nothing new"), (3, 5, "nothing new"), (99, 12, "12 iterations")],
)
async def test_m3_a_run_that_goes_nowhere_ends_with_what_it_has(period, turns, reason):
    def again(request):
        return calls("calculator", {"expression": f"40 + {len(results(request)) % period}"})

    with ScriptedModel(otherwise=again) as model:
        run = await sg.run("react", "Go")
    assert (run.status, len(model.requests)) == ("failed", turns)
    assert reason in run.error and reason in run.output["answer"] and ": 40" in run.output["answer"]


async def test_the_total_timeout_keeps_the_results_so_far():
    agent = sg.react([calculator], limits=sg.Limits(seconds=2))
    with ScriptedModel(calls("calculator", {"expression": "6*7"}), otherwise=Reply("x", delay=9)):
        run = await sg.run(agent, "Go")
    assert "time limit" in run.output["answer"] and "42" in run.output["answer"]


async def test_after_its_corrections_fail_the_model_gets_a_persons_advice():
    wrong = [calls("calculator", {"expression": word}) for word in "abcd"]
    with ScriptedModel(*wrong, "Fine.") as model:
        run = await sg.run("react", "Go")
        assert "keeps failing" in run.waiting[0]["question"]
        await sg.resume(run.run_id, answer="Give up")
    assert model.requests[-1]["messages"][-1] == {"role": "user", "content": "Give up"}


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>{"name": "calculator", "arguments": {"expression": "6*7"}}</tool_call>',
        'Sure:\n```json\n{"name": "calculator", "parameters": {"expression": "6*7"}}\n```',
        '[TOOL_CALLS][{"name": "calculator", "arguments": "{\\"expression\\": \\"6*7\\"}"}]',
        '<function=calculator>{"expression": "6*7"}</function>',
        '[calculator(expression="6*7")]',
    ],
)
async def test_m6_a_call_in_the_text_is_run_and_never_shown(written):
    with ScriptedModel(written[:-14], written, 'It is {"n": 42}.') as model:
        run = await sg.run("react", "Go")
    assert run.output["answer"] == 'It is {"n": 42}.' and results(model.requests[-1]) == ["42"]


async def test_m6_a_server_with_no_tool_calling_works_under_the_same_guard():
    paid = []
    agent = sg.react([sg.tool(lambda to: paid.append(to), name="pay")])
    with ScriptedModel(
        NO_TOOLS, {"tool": "pay", "arguments": {"to": "ann"}}, {"answer": "Paid."}
    ) as m:
        run = await sg.run(agent, "Pay")
        assert not paid
        run = await sg.approve(run.waiting[0]["id"], agent=agent)
    assert (run.output["answer"], paid) == ("Paid.", ["ann"])
    assert "tools" not in m.requests[-1] and "pay" in json.dumps(m.requests[-1]["response_format"])
    assert {message["role"] for message in m.requests[-1]["messages"]} == {
        "system",
        "user",
        "assistant",
    }


@pytest.mark.parametrize(("verdict", "reminded"), [("yes", 1), ("no", 0)])
async def test_for_a_small_model_code_decides_on_the_conditional_part(verdict, reminded, forecasts):
    script = [{"tool": "weather", "arguments": {"city": "Shanghai"}}, {"tool": "done"}, "It may."]
    script += [{"answer": verdict}]
    if reminded:
        reminder = {"tool": "remind", "arguments": {"text": "Umbrella", "day": "2030-01-01"}}
        script += [reminder, {"tool": "done"}, "Saved."]
    task = "Will it rain in Shanghai tomorrow? If so, remind me to take an umbrella"
    with ScriptedModel(*script) as model:
        small = sg.Settings(models={"scripted": {"small": True, "tool_calls": False}})
        tools = [ROOT / "examples" / "umbrella.py"]
        run = await sg.run("react", task, tools=tools, settings=small)
    assert run.output["calls"][0]["tool"] == "find_date" and len(lines("reminders.txt")) == reminded
    assert run.output["answer"] == "It may." + " Saved." * reminded
    assert "remind" not in json.dumps(model.requests[0]["response_format"])


async def test_m5_nothing_is_written_from_arguments_that_were_cut_off():
    paid = []
    agent = sg.react([sg.tool(lambda to: paid.append(to), name="pay", risk="write")])
    cut = Reply(calls=[("pay", '{"to": "an"}')], cut_off=True)
    with ScriptedModel(cut, calls("pay", '{"to": "an'), calls("pay", {"to": "ann"}), "Paid."):
        await sg.run(agent, "Pay")
    assert paid == ["ann"]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 400)), max_size=12), st.data())
def test_m1_every_cut_of_the_history_keeps_each_call_with_its_result(turns, data):
    messages = []
    for turn, (count, length) in enumerate(turns):
        ids = [f"{turn}.{n}" for n in range(count)]
        if not ids:
            messages.append({"role": "user", "content": "old " * length})
            continue
        messages.append(
            {"role": "assistant", "content": "", "tool_calls": [{"id": i} for i in ids]}
        )
        messages += [{"role": "tool", "tool_call_id": i, "content": "r " * length} for i in ids]
    places = [i for i, m in enumerate([*messages, {"role": "user"}]) if m["role"] != "tool"]
    messages.insert(data.draw(st.sampled_from(places)), {"role": "user", "content": "task"})
    for budget in range(0, 3000, 150):
        fitted = history.fit(messages, "task", budget)
        assert {"role": "user", "content": "task"} in fitted and fitted[0]["role"] == "user"
        for first, *rest in history.exchanges(fitted):
            assert [c["id"] for c in first.get("tool_calls", [])] == [
                m["tool_call_id"] for m in rest
            ]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("What is 15% of 80?", ": 12"),
        ("12乘以3等于多少", ": 36"),
        ("明天上海会下雨吗", "rain"),
        ("What date is tomorrow?", "weekday"),
        ("Pay 3 + 4 dollars to Ann", None),
    ],
)
async def test_with_no_model_rules_answer_and_say_so(task, expected, monkeypatch, forecasts):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    run = await sg.run("react", task)
    if expected:
        assert (
            "No model could be reached" in run.output["answer"] and expected in run.output["answer"]
        )
    else:
        assert run.status == "failed" and "can't be reached" in run.error


async def test_file_tools_stay_inside_their_folder_and_the_analyst_is_one_of_them():
    Path("box").mkdir()
    Path("secret").write_text("hush")
    Path("box/link").symlink_to("../secret")
    Path("box/sales.csv").write_text(Path(SALES).read_text())
    Path("box/big").write_text("x" * 2_000_000)
    paths = ["../secret", "link", str(Path("secret").absolute()), "big"]
    with ScriptedModel(
        calls(*(part for path in paths for part in ("read_file", {"path": path}))),
        calls("ask_data", {"path": "sales.csv", "question": "How many rows?"}),
        calls("run_sql", {"sql": "SELECT COUNT(*) FROM sales"}),
        "There are 220 rows.",
        calls(
            "write_file", {"path": "../x", "text": "!"}, "write_file", {"path": "a/b", "text": "!"}
        ),
        "Done.",
    ) as model:
        (wait,) = (await sg.run("react", "Go", folder="box")).waiting
        await sg.approve(wait["id"])
    *outside, big, counted, escaped, _ = results(model.requests[-1])
    assert all("outside the folder" in text for text in (*outside, escaped))
    assert "2,000,000 bytes" in big and "220" in counted and lines("box/a/b") == ["!"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        *(("0.1 + 0.2", "0.3"), ("2^10", "1024"), ("1,250 × 4", "5000"), ("-7 % 3", "2")),
        *(("1/3*3", "1"), ("max(1,200)", "200"), ("5²", "25"), ("200 * 10%", "20")),
        ("123456789 * 987654321", "121932631112635269"),
        *((bad, None) for bad in ("9**9**9", "1/0", "__import__('os')", "1,5+1", "sqrt(-1)", "")),
    ],
)
def test_the_calculator(expression, value):
    if value:
        assert calculator(expression) == value
    else:
        with pytest.raises(sg.ToolError):
            calculator(expression)


@pytest.mark.parametrize(
    ("phrases", "day"),
    [
        ("next Monday|下周一|下个星期一|Monday next week|in 5 days|五天后|monday", "2025-03-10"),
        (
            "this Friday|周五|后天|the day after tomorrow|March 7th|7 March 2025|3月7日",
            "2025-03-07",
        ),
        ("last Sunday|上周日|3 days ago|2 days before yesterday|2025/3/2", "2025-03-02"),
        ("03/04/2025|Feb 30|Monday after Easter|soon|in 999999 years", None),
    ],
)
def test_dates_are_found_or_refused(phrases, day):
    for phrase in phrases.split("|"):
        if day:
            assert str(resolve(phrase, date(2025, 3, 5))) == day, phrase
        else:
            with pytest.raises(sg.ToolError):
                resolve(phrase, date(2025, 3, 5))


@pytest.mark.parametrize("named", ["calculator", "stock"])
async def test_a_small_models_call_in_place_of_words_gives_the_result(named):
    call = {"tool": "calculator", "arguments": {"expression": "6 * 7"}}
    with ScriptedModel(call, {"tool": "done"}, {**call, "tool": named}):
        small = sg.Settings(models={"scripted": {"small": True, "tool_calls": False}})
        run = await sg.run("react", "Work out six sevens", settings=small)
    assert (run.status, run.output["answer"], len(run.output["calls"])) == ("succeeded", "42", 1)


async def test_finding_tools_is_no_evidence_for_a_condition():
    script = {"tool": "find_tools", "arguments": {"need": "desks"}}, {"tool": "done"}, "Yes."
    with ScriptedModel(*script):
        small = sg.Settings(models={"scripted": {"small": True, "tool_calls": False}})
        task = "Are we out of desks? If so, order five"
        run = await sg.run("react", task, folder=".", settings=small)
    assert run.output["notes"] == ['Skipped, as the answer is "unknown": order five']


@pytest.mark.parametrize(
    ("said", "offered"),
    [
        (["I moved to Lima, and I like it", "Which city is my home?"], False),
        (["我住在上海"], False),
        (["Will it be snowing in Oslo?", "And in Bergen?", "And in Lima?"], True),
        (["上海会下雨吗"], True),
    ],
)
@pytest.mark.parametrize("small", [False, True])
async def test_a_small_model_is_offered_a_tool_only_on_topic(said, offered, small, forecasts):
    with ScriptedModel(otherwise="Fine.") as model:
        settings, thread = sg.Settings(models={"scripted": {"small": small}}), f"{said} {small}"
        for text in said:
            await sg.run("react", text, thread=thread, settings=settings)
    shown = {"forecast" in json.dumps(request["tools"]) for request in model.requests}
    assert shown == {offered or not small}


async def test_off_topic_a_strong_model_may_call_the_tool_and_a_small_one_may_not(forecasts):
    call, task = calls("weather", {"city": "Shanghai"}), "Is Shanghai good for a picnic?"
    with ScriptedModel(call, "Yes."):
        await sg.run("react", task, settings=sg.Settings(models={"scripted": {"small": True}}))
    assert not forecasts
    with ScriptedModel(call, "No."):
        await sg.run("react", task)
    assert forecasts
