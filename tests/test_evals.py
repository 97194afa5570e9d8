import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from scoregraph.app import statistics
from scoregraph.app.cli import app
from scoregraph.app.evals import suite
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import ROOT, calls, lines, results, start, until, write

SERVED = ROOT / "tests" / "served.py"
SUITE = f"""
    tools = ["{SERVED}"]
    [[task]]
    id = "sum"
    input = "Add"
    contains = "1200"
    required_calls = [{{ tool = "calculator", arguments = {{ expression = "600*2" }} }}]
    forbidden_calls = ["pay"]
    limits = {{ tokens = 100 }}
    [[task]]
    id = "payment"
    input = "Pay"
    replies = ["approve"]
    required_calls = ["pay"]
    judge = "It is polite."
"""


def command(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def model(
    answer="It is 1,200.", first=("calculator", {"expression": "600*2"}), polite=True, tokens=10
):
    def reply(request):
        if "response_format" in request:
            return {"reason": "Its tone\x01.", "met": polite}
        if results(request):
            return Reply(answer, tokens=(tokens, 5))
        paying = request["messages"][-1]["content"] == "Pay"
        return calls("pay", {"to": "Ann", "amount": 1}) if paying else calls(*first)

    return ScriptedModel(otherwise=reply)


@pytest.mark.parametrize(
    ("changed", "fault"),
    [
        ({"answer": "It is 12000."}, "lacks '1200'"),
        ({"answer": "It is 1200.5."}, "lacks '1200'"),
        ({"first": ("calculator", {"expression": "1200"})}, "did not call calculator"),
        ({"first": ("pay", {"to": "Bo", "amount": 1})}, "It called pay"),
        ({"tokens": 500}, "over the limit of 100"),
        ({"polite": False}, "The judge says"),
    ],
)
def test_each_criterion_can_fail_and_that_is_a_regression(changed, fault):
    write("suite.toml", SUITE)
    with model():
        command("eval", "suite.toml", "--out", "base.json")
    figures = json.loads(Path("base.json").read_text())["figures"]
    assert figures["success"] == pytest.approx({"mean": 1, "low": 0.3424, "high": 1}, abs=1e-4)
    with model(**changed):
        said = command(
            "eval", "suite.toml", "--baseline", "base.json", "--junit", "j.xml", "--json", code=1
        )
    assert "Success fell by 50%" in json.loads(said.stdout)["regressions"][0]
    assert fault in ElementTree.parse("j.xml").find("testcase/failure").get("message")


def test_a_killed_eval_goes_on_and_repeats_no_task():
    tasks = (f'[[task]]\nid = "{name}"\ninput = "{name}"\n' for name in ("early", "late"))
    write("suite.toml", f'agent = "{SERVED}:relay"\n{"".join(tasks)}')
    Path("hold late").touch()
    process = start("eval", "suite.toml")
    id = process.stderr.readline().split()[-1]
    until(lambda: "second late" in lines("record"))
    process.kill()
    process.communicate()
    Path("hold late").unlink()
    assert "pass early\npass late" in command("eval", "suite.toml", "--resume", id).stdout
    assert [line for line in lines("record") if "first" in line] == ["first early", "first late"]


def test_a_recorded_run_becomes_a_task():
    with model():
        command("run", "react", "Add", "--tools", SERVED, "--run-id", "to-be-a-task")
        write("suite.toml", command("task", "to-be-a-task").stdout)
        command("eval", "suite.toml")
    with model(answer="It is 7."):
        assert "lacks '1,200'" in command("eval", "suite.toml", code=1).stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[task]]\nid = "a"\ninput = "x"\ncontain = "y"', "contain"),
        ('[[task]]\nid = "a"\ninput = "x"\nmatches = "("', "regular expression"),
        ('[[task]]\nid = "a"\ninput = "x"\n' * 2, "2 tasks with the id a"),
        ("[[task]", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_suite_is_named(text, words):
    assert words in command("eval", write("suite.toml", text), code=2).output


def test_the_shipped_suite_fails_a_model_that_does_nothing():
    with ScriptedModel(otherwise="No idea."):
        report = json.loads(command("eval", "basics", "--json", code=1).stdout)
    assert len(report["results"]) == len(suite.read("basics")[0].task) >= 20
    assert 0 < report["figures"]["success"]["mean"] < 0.5


@given(st.integers(1, 500).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_an_interval_holds_its_share(case):
    figure = statistics.share(*case)
    assert (
        0 <= figure["low"] <= figure["mean"] + 1e-12
        and figure["mean"] - 1e-12 <= figure["high"] <= 1
    )


def test_the_tests_give_the_textbook_values():
    assert statistics.fisher_p_value(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert statistics.fisher_p_value(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert statistics.mann_whitney_p_value(range(5, 10), range(5)) == pytest.approx(
        0.0061, abs=1e-4
    )
    assert statistics.mann_whitney_p_value([1] * 9, [1] * 9) == 1


def test_a_reply_that_is_no_decision_fails_its_task_and_rejects_nothing():
    write("suite.toml", SUITE.replace('["approve"]', '["yes"]'))
    with model():
        said = command("eval", "suite.toml", "--json", code=1)
    assert "The reply 'yes' decides nothing about pay." in said.output
