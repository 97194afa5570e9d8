import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.text import find_identifiers
from tests.helpers import ROOT, calls, cli, cli_json, everything_stored, write


class Note(sg.State):
    text: str
    way: str | None = None


def going(way, score):
    return sg.Step(lambda note: {"way": way}, name=way, score=score, then=[])


ECHO = sg.Agent("echo", Note, [going("left", 0.5), going("right", 0)])


async def test_hooks_go_in_their_order_also_for_an_entry_point(monkeypatch):
    write("marks.py", """
        import scoregraph as sg
        ended = []

        class Mark(sg.Plugin):
            def __init__(self, sign="e", order=50):
                self.sign, self.order = sign, order
            def before(self, agent, input):
                return {"text": input["text"] + self.sign}
            async def transform(self, agent, output):
                return {"text": output["text"] + self.sign.upper()}
            def after(self, run):
                ended.append(self.sign)
                raise OSError("This harms no other.")
        """)  # fmt: skip
    Path("marks-1.dist-info").mkdir()
    write("marks-1.dist-info/METADATA", "Name: marks\nVersion: 1")
    write("marks-1.dist-info/entry_points.txt", "[scoregraph.plugins]\nmark = marks:Mark")
    monkeypatch.syspath_prepend(Path.cwd())
    import marks

    agent = ECHO.configured(plugins=[marks.Mark("z", 99), marks.Mark("f"), marks.Mark("a", 1)])
    run = await sg.run(agent, ">", settings=sg.Settings(plugins=["mark"]))
    assert (run.status, run.output, marks.ended) == ("succeeded", {"text": ">aefzAEFZ"}, [*"aefz"])


async def test_redaction_keeps_personal_data_from_the_model_and_the_database(database_url):
    private = [
        "zoe.q@example.org",
        "+44 20 7946 0958",
        "4111 1111 1111 1111",
        "078-05-1120",
        "13812345678",
        "DE89 3704 0044 0532 0130 00",
    ]
    plain = "Order 1234567890123 of 2026-03-04 cost 1,250.75"
    with ScriptedModel("Call (415) 555-0199.") as model:
        run = await sg.run(
            sg.react().configured(plugins=["redaction"]), f"{'，'.join(private)}. {plain}"
        )
    seen = json.dumps(model.requests) + everything_stored(database_url)
    assert ([text for text in private if text in seen], plain in seen) == ([], True)
    assert run.output["answer"] == "Call [phone]."


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("7,Ann,415-555-0199,4111111111111111,5", ["4111111111111111", "415-555-0199"]),
        (json.dumps("To:\nann@example.com\n415-555-0199"), ["ann@example.com", "415-555-0199"]),
        ("to = 'o'neil@example.com'", ["o'neil@example.com"]),
        ("写给müller@bücher.de", ["müller@bücher.de"]),
        ("From 2001:db8::8a2e:7334, on 415 555 0199", ["2001:db8::8a2e:7334", "415 555 0199"]),
        ("At 2026:10:12:08:30 or 10:12:30", []),
        ("0.4111111111111111 of 1,234,567,890.50", []),
    ],
)
def test_an_identifier_is_found_whole_whatever_is_around_it(text, found):
    assert [value for _, value in find_identifiers(text)] == found


async def test_redaction_covers_an_output_s_keys_and_keeps_them_apart():
    totals = {"ann@example.com": 5, "bo@example.com": 7}
    agent = sg.Agent(
        "totals", sg.State, [sg.Step(lambda _: None, name="add")], output=lambda _: totals
    )
    run = await sg.run(agent.configured(plugins=["redaction"]), {})
    assert run.output == {"[email 1]": 5, "[email 2]": 7}


async def test_redaction_covers_streamed_text_and_the_log():
    @sg.tool(risk="read")
    def look_up() -> str:
        """Find the address."""
        return "ann@example.com"

    agent = sg.react([look_up]).configured(plugins=["redaction"])
    with ScriptedModel(calls("look_up", {}), "Write to [email 1] today."):
        events = [event async for event in sg.stream(agent, "Ann's address?")]
    streamed = "".join(event.data["text"] for event in events if event.kind == "token")
    assert streamed == events[-1].data["output"]["answer"] == "Write to [email] today."
    assert "ann@" not in str([events, await sg.explain(events[-1].run_id)])


async def test_a_failed_transform_lets_no_output_through():
    class Broken(sg.Plugin):
        def transform(self, agent, output):
            raise KeyError("x")

    run = await sg.run(ECHO.configured(plugins=[Broken()]), "secret")
    assert (run.status, run.output) == ("failed", None)
    assert "Plugin Broken failed in transform" in run.error


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ("def score(state:", "can't be used"),
        ("def scor(state): return 0", "defines no function score"),
        ("def score(state): return 7", "it returned 7"),
        ("def score(state):\n    while True: pass", "time"),
        ("def score(state): return len('x' * 10**9) * 0", "memory"),
        ("def score(state): return len(open('way.monty').read()) * 0", "score failed"),
    ],
)
async def test_a_script_is_reloaded_and_a_broken_edit_keeps_the_last_good_one(
    broken, cause, caplog
):
    write("way.monty", "def score(state): return 0")
    agent = ECHO.configured(scorers={"right": sg.script_scorer("way.monty")})
    ways = []
    for source in (
        "def score(state): return 0",
        "def score(state): return state['text'] == 'go'",
        broken,
    ):
        write("way.monty", source)
        ways.append((await sg.run(agent, "go")).output["way"])
    assert ways == ["left", "right", "right"]
    assert cause in caplog.text
    assert "last good version stays in use" in caplog.text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('kind = "reakt"', "key kind: reakt is not known. Did you mean react?"),
        ('kind = "react"\npromt = "x"', "key promt: promt is not known. Did you mean prompt?"),
        ('kind = "react"\n[limits]\nsteps = "many"', "key limits.steps"),
        ('kind = "react"\ntools = ["no.py"]', "key tools: "),
        ('kind = "react"\nplugins = ["nope"]', "key plugins: There is no plugin nope"),
        ('kind = "support"\nprompt = "x"', "key prompt: "),
        ('kind = "thinker"\n[options]\nvotes = 0', "key options.votes"),
        ('kind = "react"\n[scorers]\nstop = "no.monty"', "key scorers.stop"),
        ("kind = react", "not valid TOML"),
    ],
)
async def test_a_mistake_in_an_agent_file_is_reported_with_its_key(text, said):
    with pytest.raises(sg.InputError) as raised:
        await sg.run(str(write("agent.toml", text)), "Hello")
    assert said in str(raised.value)


def test_the_examples(capsys):
    with ScriptedModel(calls("calculator", {"expression": "6*7"}), "It is 42.", "Hello.") as model:
        out, err = cli("run", ROOT / "examples" / "agent.toml", "Six times seven?")
        runpy.run_path(str(ROOT / "examples" / "plugged.py"), run_name="__main__")
    assert ("IT IS 42." in out, "of sums succeeded" in err) == (True, True)
    assert "Answer in one sentence." in model.requests[0]["messages"][0]["content"]
    assert capsys.readouterr().out == "It took 15 tokens.\nHello. Have a good day.\n"


def test_the_starter_project_passes_its_own_test_and_is_never_overwritten():
    cli("init", "new")
    tested = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd="new", capture_output=True)
    assert b"1 passed" in tested.stdout, tested.stdout
    assert "would be overwritten" in cli("init", "new", code=2)[1]


def test_doctor_tries_each_part_and_says_how_to_fix_it(monkeypatch):
    with ScriptedModel("Hello", "Hello", Reply("no such model", status=404)):
        assert cli("doctor")[0].count("\nok ") == 8
        monkeypatch.setenv("SCOREGRAPH_STRONG_MODEL", "absent")
        monkeypatch.setenv("SCOREGRAPH_PLUGINS", '["nope"]')
        monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", "postgresql:///db?host=/nowhere")
        report = cli_json("doctor", code=1)
    assert [c["check"] for c in report["checks"] if c["ok"]] == [
        "settings",
        "model scripted",
        "embeddings",
    ]
    assert all(check["mend"] for check in report["checks"] if not check["ok"])
