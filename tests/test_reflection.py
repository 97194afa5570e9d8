import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph import checks
from scoregraph.graphs.reflection import prose
from scoregraph.graphs.reflection.repair import repair_text
from scoregraph.graphs.reflection.wording import constraints_in
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import cli, cli_json, lines, start, until, write

SMALL = {"models": {"scripted": {"small": True}}}
NONE = {"constraints": []}


def checks_for_task(task):
    return [checks.stated(each) for each in constraints_in(task)]


def opinion(score):
    return {"fault": f"worth {score}", "score": score}


@pytest.mark.parametrize(
    ("scores", "best", "stopped"),
    [
        ([9], 1, "threshold"),
        ([5, 8], 2, "threshold"),
        ([6, 4], 1, "no_gain"),
        ([1, 2, 3], 3, "rounds"),
    ],
)
async def test_it_stops_for_a_reason_and_returns_the_best_draft(scores, best, stopped):
    script = [part for n, s in enumerate(scores, 1) for part in (f"Draft {n}", opinion(s))]
    with ScriptedModel(NONE, *script) as model:
        output = (await sg.run("reflection", "Write a toast")).output
    assert (output["text"], output["stopped"]) == (f"Draft {best}", stopped)
    assert [draft["score"] for draft in output["drafts"]] == [score / 10 for score in scores]
    assert output["rounds"] == len(scores) and output["seconds"] > 0
    assert len(scores) == 1 or f"worth {scores[0]}" in model.requests[3]["messages"][-1]["content"]


async def test_praise_cannot_outvote_a_check_and_each_role_has_its_model():
    def names_ann(text):
        """Name Ann."""
        return "Ann" in text

    agent = sg.reflection(
        [names_ann, "Is it warm?"], threshold=0.3, writer_model="pen", critic_model="judge"
    )

    def reply(request):
        if request["model"] == "judge":
            return opinion(10 if "Bob" in request["messages"][0]["content"] else 4)
        return "To Ann" if "Name Ann." in json.dumps(request) else "To Bob"

    with ScriptedModel(otherwise=reply) as model:
        output = (await sg.run(agent, "Write a toast")).output
    assert (output["text"], output["score"], output["passed"]) == ("To Ann", 0.4, True)
    assert "Is it warm?" in model.requests[-1]["messages"][0]["content"]


async def test_a_failure_in_a_later_round_keeps_the_earlier_draft():
    with ScriptedModel(NONE, "Good enough", opinion(5), Reply("no", status=400)):
        run = await sg.run("reflection", "Write a toast")
    assert (run.status, run.output["text"], run.output["stopped"]) == (
        "succeeded",
        "Good enough",
        "error",
    )


async def test_a_small_model_gives_the_missing_pieces_and_code_does_the_rest():
    task = 'Describe tea in lower case only. Avoid the word "hot". Mention "Assam". No commas.'
    sentence, other = "It grows in Assam, too.", {"words": ["hotter", "warm", "steaming"]}
    with ScriptedModel("Tea is hot, and GOOD.", other, sentence):
        output = (await sg.run("reflection", task, settings=sg.Settings(**SMALL))).output
    assert output["text"] == "tea is warm and good. it grows in assam too."
    assert [draft["by"] for draft in output["drafts"]] == ["generate", "mend", "improve"]


async def test_a_reply_that_goes_round_in_circles_is_cut():
    with ScriptedModel("Tea is good. " + "It is so hot. " * 30):
        task = "Describe tea, with no commas"
        output = (await sg.run("reflection", task, settings=sg.Settings(**SMALL))).output
    assert output["text"] == "Tea is good. It is so hot."


async def test_a_strong_model_states_the_checks_and_no_rule_reads_the_task():
    task = "Say why a lower case label is limited to 9 characters, in three words at the outside."
    stated = [
        {"quote": "Three words at the outside", "kind": "words", "compare": "at most", "number": 3},
        {"quote": "in capitals", "kind": "upper_case"},
        {"quote": "Say why", "kind": "includes", "text": "because"},
        {"quote": "limited to 9 characters", "kind": "characters", "number": 90},
    ]
    script = ({"constraints": stated}, "It is an old rule.", "An old rule.", opinion(9))
    with ScriptedModel(*script) as model:
        output = (await sg.run("reflection", task)).output
    assert (output["text"], output["passed"]) == ("An old rule.", True)
    assert [each["critic"] for each in output["drafts"][0]["critiques"]] == ["words"]
    assert "It has 5 words, and needs at most 3." in model.requests[2]["messages"][-1]["content"]


async def test_it_says_so_if_the_model_could_not_state_the_checks():
    with ScriptedModel(*["No idea"] * 3, "Tea.", opinion(9)):
        output = (await sg.run("reflection", "Describe tea in one word")).output
    assert output["text"] == "Tea." and "were not checked" in output["notes"][0]


def test_as_a_step_it_resumes_in_the_middle_of_a_round():
    write(
        "post.py",
        """
        import time
        from pathlib import Path
        from scoregraph import Agent, State, Step, reflection

        def slow(text):
            print(text, file=open("judged", "a"))
            while text == "two" and not Path("go").exists():
                time.sleep(0.02)
            return text == "two"

        polish = reflection([slow], verbose=True)

        class Post(State):
            topic: str
            text: str | None = None

        async def draft(post):
            return {"text": (await polish.within(post.topic)).text}

        post = Agent("post", Post, [Step(draft)])
        """,
    )
    with ScriptedModel("one", "two"):
        process = start("run", "post:post", "Tea", "--run-id", "mid-round")
        until(lambda: "two" in lines("judged"))
        process.kill()
        assert "Round 1, generate: 0.00" in process.communicate()[1]
        Path("go").touch()
        assert cli_json("resume", "mid-round")["output"]["text"] == "two"
    assert lines("judged") == ["one", "two", "two"]
    assert "→ improve" in cli("explain", "mid-round")[0]


@pytest.mark.parametrize(
    ("task", "good", "bad"),
    [
        ("Sum it up in at most three words.", "a b c", "a b c d"),
        ("Your reply must not exceed 3 words.", "a b c", "a b c d"),
        ("Use no fewer than 2 sentences.", "Dr. Li came. He sat.", "Dr. Li came."),
        ("Write a 20-word bio.", "a " * 22, "a " * 40),
        ("介绍一下茶，不超过5字", "茶很好喝", "茶是一种很好的饮料"),
        ("Don't mention 'cheap' or 'free'.", "freedom", "It is Free."),
        ("Do not use the following words: cheap, free.", "freedom", "cheap"),
        ('The word "tea" should appear at least twice.', "tea, Tea", "tea"),
        ('Include "Acme" and do not say "sale".', "Acme", "Acme sale"),
        ("Do not use the words cheap, free or best.", "fine", "the best"),
        ("Use the word tea twice, and the word milk 2 times.", "tea tea milk milk", "tea tea milk"),
        ("Use the word tea and keep it brief.", "tea", "milk"),
        ("Reply in ALL CAPS.", "YES", "Yes"),
        ("Give exactly two bullet points.", "- a\n- b", "- a\n- b\n- c"),
        ("Give it 2 headings.", "# A\nx\n# B\ny", "# A\nx"),
        ("Write 2 paragraphs.", "a\n\nb", "a\nb"),
        ("Answer in JSON.", '```json\n{"a": 1}\n```', 'Here: {"a": 1}'),
        ('End with "Cheers, Ann".', "Hi. Cheers, Ann", "Cheers, Ann. Hi"),
    ],
)
def test_for_a_small_model_rules_find_the_checks(task, good, bad):
    assert not any(check(good).fails for check in checks_for_task(task))
    assert any(check(bad).fails for check in checks_for_task(task))


@pytest.mark.parametrize(
    "task",
    [
        "Explain why you should never store passwords in lowercase.",
        "Write a blog post on why a DNS label is limited to 63 characters.",
        "Announce that abstracts must be under 300 words.",
        "Explain why German nouns take capital letters.",
        "What is the difference between JSON and XML?",
        'Translate "Use no commas in 3 bullet points" into French.',
        "What is the capital of France? I know two words of French.",
        "Each sentence should have at most 5 words.",
        'What does the word "ennui" mean?',
    ],
)
def test_what_a_task_is_about_is_not_taken_for_a_demand(task):
    assert checks_for_task(task) == []


SENTENCES = st.lists(
    st.sampled_from(["Tea, hot.", "It is Good!", "- One more\n", "Why?\n\n"]),
    min_size=6,
    max_size=30,
)


@given(SENTENCES, st.integers(1, 4))
def test_repair_meets_the_checks_together_and_adds_no_word_of_its_own(parts, count):
    text = " ".join(parts)
    wanted = [checks.case("lower"), checks.forbidden(","), checks.bullets(count, count)]
    repaired = repair_text(text, wanted)
    assert not any(check(repaired).fails for check in wanted)
    assert prose.words(repaired) == prose.words(text.lower())
    brief = [checks.length(at_most=8), checks.ends_with("Bye now.")]
    assert not any(check(repair_text(text, brief)).fails for check in brief)


async def test_a_draft_that_did_not_pass_says_why_and_the_answer_is_never_empty():
    agent = sg.reflection(["model"], rounds=1)
    with ScriptedModel("Tea.", {"fault": "It is too short.", "score": 4}):
        output = (await sg.run(agent, "Describe tea")).output
    assert (output["passed"], output["answer"]) == (False, "Tea.")
    assert "below the threshold of 0.8. It is too short." in output["notes"][0]
    with ScriptedModel(""):
        output = (await sg.run(agent, "Describe tea")).output
    assert output["answer"] == "No text was written. The model's reply was empty."


@pytest.mark.parametrize(
    ("text", "repaired"),
    [
        ("Ann will host. Ask Ann for the key.", "Ann will host. Ask Ann for the key.\n\nAnn"),
        ("The key is with Ann.", "The key is with Ann"),
        ("Ann.\nDo come.", "Do come.\n\nAnn"),
    ],
)
def test_a_closing_phrase_is_not_cut_out_of_other_sentences(text, repaired):
    assert repair_text(text, [checks.ends_with("Ann")]) == repaired


async def test_a_strong_model_may_repeat_a_line():
    text = "\n".join(["I will not be late."] * 10)
    with ScriptedModel(NONE, text, opinion(9)):
        output = (await sg.run("reflection", "Write my ten lines for detention")).output
    assert (output["text"], output["passed"]) == (text, True)


def test_a_check_that_cannot_work_is_refused():
    for make, argument in [(checks.case, "title"), (checks.forbidden, ["free", "now"])]:
        with pytest.raises(sg.WiringError):
            make(argument)
    with pytest.raises(sg.WiringError, match="not in lines"):
        checks.length(unit="lines")
