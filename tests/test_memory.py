import json
import os
import shutil
import subprocess
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.core.memory import passages, search
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import (
    SALES,
    cli,
    cli_json,
    everything_stored,
    options_in,
    picks,
    start,
    web_server,
    write,
)

HANDBOOK = """
    # Handbook
    ## Leave
    Staff get 27 days of paid holiday a year.
    ## Terms
    Churn is the share of customers who leave in a month.
"""


@pytest.fixture
def memory():
    return sg.Memory(user=uuid.uuid4().hex)


def judge(request):
    """A model that keeps what starts with "I ", and finds that a move changes an older fact."""
    asked = request["messages"][-1]["content"]
    if not options_in(request):
        return "Fine."
    if "Sort this one" in asked:
        return picks("lasting" if 'this one: "I ' in asked else "Small talk")
    return picks(*(("No,", "contradicts") if 'say: "I moved' in asked else ("Yes,", "different")))


async def texts(found):
    return [entry.text for entry in await found]


async def test_search_goes_by_meaning_by_keyword_and_in_chinese(memory):
    known = [
        "My dog is a beagle",
        "The invoice number is QX-4471",
        "我对花生过敏",
        "我的孩子在上海读书",
    ]
    for text in known:
        await memory.add(text)
    queries = ["Do I own a pet?", "qx-4471", "我有什么过敏？", "孩子在哪里读书"]
    for query, text in zip(queries, known, strict=True):
        assert (await texts(memory.search(query)))[0] == text
    assert await memory.search("明天的天气") == []
    (best, *_) = await memory.search("beagle")
    assert [part["name"] for part in best.score["parts"]] == ["relevance", "recency", "importance"]


@pytest.mark.parametrize(
    ("old", "new", "both_hold"),
    [
        ("I live in Oslo", "I just moved to Lima", False),
        ("The user lives in Oslo", "User lives in Lima", False),
        ("My favourite colour is red", "My favorite colour is now green", False),
        ("I like jazz", "I don't like jazz anymore", False),
        ("I smoke", "I no longer smoke", False),
        ("我住在北京", "我现在搬到上海了", False),
        ("我的电话是123", "我的电话改成456", False),
        ("I am allergic to nuts", "I am allergic to shellfish", True),
        ("I like jazz", "I like opera", True),
        ("I work at Acme", "I work at the BBC", False),
        ("I work at Acme", "I work at night", True),
        ("My name is Ann", "Call me after five", True),
        ("My budget is 500", "My budget is approved", True),
        ("I am not late", "You are late", True),
        ("My sister is a nurse", "My sister is tall", True),
        ("I live in Oslo", "My brother lives in Lima", True),
    ],
)
async def test_a_fact_supersedes_only_one_that_it_contradicts(memory, old, new, both_hold):
    first, second = await memory.add(old), await memory.add(new)
    assert await texts(memory.list()) == [new, old][: 1 + both_hold]
    if not both_hold:
        assert old not in await texts(memory.search(old))
        (gone,) = await memory.list(status="superseded")
        assert (gone.id, gone.replaced_by) == (first.id, second.id)
        await memory.add(old)
        assert await texts(memory.list()) == [old]


@given(st.text(alphabet="ab .\n。好", max_size=3000).map(lambda text: text * 30))
def test_passages_are_short_and_lose_nothing(text):
    cut = passages.split(text)
    assert "".join("".join(cut).split()) == "".join(text.split())
    assert all(len(passage) <= 702 for passage in cut)


async def test_use_raises_importance_and_newer_wins_a_tie(memory):
    long_ago = datetime.now(UTC) - timedelta(days=200)
    old, _ = await memory.add_exchange("The gate code is blue", "Noted", thread="a", at=long_ago)
    new, _ = await memory.add_exchange("The gate code is blue", "Noted", thread="b")
    assert (await memory.search("gate code"))[0].id == new.id
    await memory.use([old])
    best = (await memory.search("gate code"))[0]
    assert (best.id, best.uses) == (old.id, 1)
    assert best.importance > old.importance


async def test_consolidation_merges_and_archives_and_both_can_be_undone(memory):
    others = ("The rent is 950", "The rent was 900", "The rent is €900", "The rent is -900")
    for text in ("The rent is 900", "the rent is 900!", *others, "I owe you 5", "You owe me 5"):
        await memory.add(text)
    long_ago = datetime.now(UTC) - timedelta(days=900)
    (faded,) = await memory.add_exchange("We talked about kayaks", None, thread="t", at=long_ago)
    assert await memory.consolidate() == {"merged": 1, "archived": 1}
    assert await texts(memory.list(status="merged")) == ["The rent is 900"]
    assert faded.text not in await texts(memory.search("kayaks"))
    await memory.restore(faded.id)
    assert (await texts(memory.search("kayaks")))[0] == faded.text
    assert await memory.consolidate() == {"merged": 0, "archived": 0}


@pytest.mark.parametrize("indexed", [False, True])
async def test_no_tenant_or_user_reaches_another_s_memory(indexed, monkeypatch, new_database):
    monkeypatch.setattr(search, "MAX_EXACT_PASSAGES", 0 if indexed else 5000)
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    ann = sg.Memory(tenant="a", user="b c")
    secret = await ann.add("My safe's code is 7319")
    await ann.add_document(file := write("plan.md", "The safe is behind the clock."))
    for tenant, user in [("a", "other"), ("other", "b c"), ("a b", "c"), ("a", "%"), ("a", "B c")]:
        other = sg.Memory(tenant=tenant, user=user)
        await other.add("My safe's code is unknown", replaces=[secret.id])
        assert await texts(other.search("safe code 7319")) == ["My safe's code is unknown"]
        assert len(await other.list(status=None)) == 1
        for attempt in (other.forget, other.restore):
            with pytest.raises(sg.InputError, match="There is no memory"):
                await attempt(secret.id)
        await other.use([secret])
        with ScriptedModel(otherwise=judge) as model:
            await sg.run("react", "What is my safe's code?", tenant=tenant, user=user)
        assert "7319" not in json.dumps(model.requests)
        await other.forget(source=str(file))
        await other.forget(everything=True)
    assert (await ann.search("safe code"))[0].model_dump(exclude={"score", "excerpt"}) == (
        secret.model_dump(exclude={"score", "excerpt"})
    )
    assert len(await ann.list()) == 2
    with ScriptedModel(otherwise=judge):
        await sg.run("react", "Hello", thread="ann's", tenant="a", user="b c")
        with pytest.raises(sg.InputError, match="another agent, tenant or user"):
            await sg.run("react", "What did I say?", thread="ann's", tenant="a", user="other")


def test_chat_remembers_across_threads_and_forget_leaves_no_copy(monkeypatch, new_database):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", url := new_database())

    def chat(text):
        process = start("chat", "react", stdin=subprocess.PIPE)
        assert process.communicate(text)[0].strip()
        return json.dumps([request for request in model.requests if request.get("tools")][-1])

    with ScriptedModel(otherwise=judge) as model:
        chat("I live in Zaragoza.\n" + "Long words. " * 50 + "I moved to Trondheim.\n")
        shown = chat("Which city is my home?\n")
    assert "Trondheim" in shown
    assert "Zaragoza" not in shown
    (fact,) = cli_json("memory", "list", "--kind", "fact")
    assert "Zaragoza" in cli("memory", "export")[0]
    assert "Trondheim" in everything_stored(url)
    cli("memory", "forget", fact["id"])
    assert not [w for w in ("trondheim", "zaragoza") if w in everything_stored(url).lower()]
    assert "Which city" in cli("memory", "list")[0]


def test_documents_are_cited_replaced_and_read_by_the_analyst():
    user = ["--user", uuid.uuid4().hex]
    cli("memory", "add", write("handbook.md", HANDBOOK), *user)
    with ScriptedModel("You get 27 days.", otherwise=judge) as model:
        run = cli_json("run", "react", "How much vacation do staff get?", *user)
        small = {**os.environ, "SCOREGRAPH_MODELS": '{"scripted": {"small": true}}'}
        asked = cli_json("ask", SALES, "What does churn mean?", *user, env=small)
    assert "[handbook.md, Handbook > Leave] Staff get 27" in json.dumps(model.requests[0])
    assert run["output"]["sources"] == ["handbook.md, Handbook > Leave"]
    assert (
        "customers who leave in a month. [handbook.md, Handbook > Terms]"
        in asked["output"]["answer"]
    )
    cli("memory", "add", write("handbook.md", HANDBOOK.replace("27", "30")), *user)
    found = cli("memory", "search", "holiday", "--kind", "document", *user)[0]
    assert ("30 days" in found, "27 days" in found) == (True, False)


async def test_a_pdf_is_cited_by_page_and_a_bad_file_is_named(memory):
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages("manual.pdf") as pdf:
        for text in ("Descale the kettle monthly.", "The warranty lasts five years."):
            (figure := Figure()).text(0.1, 0.5, text)
            pdf.savefig(figure)
    await memory.add_document("manual.pdf")
    assert (await memory.search("How long is the guarantee?"))[0].citation == "manual.pdf, page 2"
    Path("wide.txt").write_text("Grüße aus Köln", "utf-16")
    shutil.copy("wide.txt", "fake.pdf")
    problems = {
        "wide.txt": "--encoding",
        "fake.pdf": "not a readable PDF",
        "no.md": "can't be read",
    }
    for name, cause in problems.items():
        with pytest.raises(sg.InputError, match=cause):
            await memory.add_document(name)
    assert await texts(memory.add_document("wide.txt", encoding="utf-16")) == ["Grüße aus Köln"]


async def test_another_embedding_model_embeds_everything_anew(sql):
    def answer(path, query, body):
        given = enumerate(json.loads(body)["input"])
        rows = [{"index": n, "embedding": [int("tea" in t or "drink" in t), 0.1]} for n, t in given]
        return 200, {"data": rows}, {"Content-Type": "application/json"}

    def models():
        return sql("SELECT DISTINCT model FROM scoregraph.passages WHERE owner = %s", local._owner)

    local = sg.Memory(user=(user := uuid.uuid4().hex))
    for text in ("I like tea", "I own a bicycle"):
        await local.add(text)
    with web_server(answer) as (url, received):
        settings = sg.Settings(embedding_model="far", models={"far": {"base_url": url}})
        assert (await texts(sg.Memory(user=user, settings=settings).search("drink")))[
            0
        ] == "I like tea"
    assert (received[0][0], models()) == ("/embeddings", [("far",)])
    assert (await texts(local.search("cycling")))[0] == "I own a bicycle"
    assert models() == [("Xenova/all-MiniLM-L6-v2",)]


async def test_a_model_decides_what_is_kept_and_replaced_and_no_rule_overrules_it():
    user, said = uuid.uuid4().hex, ["I work at Acme", "I work for a charity too. My query failed."]
    with ScriptedModel(otherwise=judge):
        runs = [await sg.run("react", text, user=user) for text in said]
        kept = await sg.Memory(user=user).list(kinds=["fact"])
        assert [(fact.text, fact.run_id) for fact in kept] == [
            ("I work for a charity too.", runs[1].run_id),
            ("I work at Acme", runs[0].run_id),
        ]
        await sg.run("react", "I moved on from both", user=user)
    assert await texts(sg.Memory(user=user).list(kinds=["fact"])) == ["I moved on from both"]


async def test_if_no_model_can_judge_the_message_is_kept_and_the_user_is_told():
    user = uuid.uuid4().hex
    with ScriptedModel("Noted.", otherwise=Reply("No", status=400)):
        run = await sg.run("react", "I live in Oslo", user=user)
    assert "no fact was taken" in run.output["notes"][0]
    kept = await sg.Memory(user=user).list()
    assert {(e.kind, e.text) for e in kept} == {
        ("message", "I live in Oslo"),
        ("message", "Noted."),
    }


async def test_a_strong_model_recalls_what_was_said_in_a_question():
    memory = sg.Memory(tenant="questions", user="ann")
    await memory.add_exchange("Can you track my parcel, number QX-4471?", "Not now.", thread="t")
    with ScriptedModel(otherwise=lambda _: "Noted.") as model:
        await sg.run("react", "What was my parcel's number?", tenant="questions", user="ann")
    assert "QX-4471" in str(model.requests[0]["messages"])
