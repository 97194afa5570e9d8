"""Secrets are never stored, and one tenant's text changes nothing for another."""

import subprocess
import sys
import uuid

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.types import interrupt

import scoregraph as sg
from scoregraph.core.base import secrets
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, everything_stored

SHOP = "postgresql://app@localhost/shop"


class Job(sg.State):
    text: str
    found: str | None = None


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("mysql://app:hunter2@db/shop", "mysql://app:…@db/shop"),
        ("mysql+pymysql://app:a/b#c@d@db/shop?x=a@b", "mysql+pymysql://app:…@db/shop?x=a@b"),
        ("redis://:hunter2@db,amqp://me:hunter2@mq", "redis://:…@db,amqp://me:…@mq"),
        ("See (https://me:hunter2@a.example/@b).", "See (https://me:…@a.example/@b)."),
        ("postgres://db/shop?password=hunter2&user=me", "postgres://db/shop?password=…&user=me"),
        ("postgres://db/shop?user=me&password=hunter2", "postgres://db/shop?user=me&password=…"),
        ("sqlserver://db:1433;Password=hunter2;user=me", "sqlserver://db:1433;Password=…;user=me"),
        ("postgres://app:${DB_PASSWORD}@db or postgres://app:<password>@db", None),
        ("postgres://app:@db/shop?password=", None),
        ("https://a.example:8080/users/@ann", None),
        ("postgres://db:5432/shop?user=ann@corp", None),
        ("https://a.example/to:ann@b.example", None),
        ("['http://db:80','ann@b.example']", None),
        ("docker://alpine:3.20@sha256:ab12", None),
    ],
)
def test_a_urls_password_is_masked_and_nothing_else(text, masked):
    assert secrets.mask(text) == (masked or text).replace("…", secrets.MASK)
    assert not masked or secrets.may_contain_secret(text.encode())


@given(st.lists(st.sampled_from(["postgres://", "a", ":", "@", "/", "?", "&", "password=", " "])))
def test_masking_leaves_a_mask_for_any_change_and_twice_changes_no_more(parts):
    assert secrets.mask(once := secrets.mask(text := "".join(parts))) == once
    assert once == text or secrets.MASK in once


async def test_w15_no_write_is_sent_with_a_urls_password_taken_out():
    sent, url = [], "https://me:hunter2@a.example/feed"

    @sg.tool(risk="write")
    def subscribe(to: str):
        sent.append(to)

    async def work(job):
        stored, whole = await sg.Guard([subscribe]).call_all(
            [("subscribe", {"to": job.text}), ("subscribe", {"to": url})]
        )
        return {"found": f"{stored.error.kind} {whole.error}"}

    run = await sg.run(sg.Agent("feeds", Job, [sg.Step(work)]), url.replace("feed", "news"))
    assert (run.output["found"], sent) == ("invalid_arguments None", [url])
    with ScriptedModel(calls("subscribe", {"to": url}), "Done."):
        run = await sg.run(sg.react([subscribe]), "Subscribe")
    assert sent == [url] and "held a secret" in run.output["notes"][0]


async def test_one_tenants_text_does_not_change_anothers_write():
    sent = []

    @sg.tool(risk="write")
    def mail(to: str):
        sent.append(to)

    with ScriptedModel("Noted.", calls("mail", {"to": "administrator@example.com"}), "Sent."):
        task = "Look at postgresql://app:administrator@localhost/shop"
        await sg.run(sg.react([mail]), task, tenant="a")
        run = await sg.run(sg.react([mail]), "Mail administrator@example.com", tenant="b")
    assert sent == ["administrator@example.com"] and "administrator@" in run.input["task"]


async def test_a_urls_password_serves_its_own_thread_its_children_and_its_forks_only():
    async def look(job):
        if job.text == "Delegate":
            return {"found": (await sg.delegate(agent, "Look", run_id="child")).output["found"]}
        if "wait" in job.text:
            interrupt("Go on?")
        return {"found": secrets.password_for(SHOP) or "nothing"}

    agent, thread = sg.Agent("look", Job, [sg.Step(look)]), uuid.uuid4().hex
    run = await sg.run(agent, "wait " + SHOP.replace("@", ":hunter2@"), thread=thread, tenant="a")
    with pytest.raises(sg.InputError):
        await sg.run(agent, SHOP.replace("@", ":other@"), thread=thread, tenant="b")
    for tenant in "ab":
        assert (await sg.run(agent, SHOP, tenant=tenant)).output["found"] == "nothing"
    own = [
        await sg.resume(run.run_id, answer="Yes", agent=agent),
        await sg.run(agent, "Delegate", thread=thread, tenant="a"),
        await sg.fork(run.run_id, 1, edit={"text": "Look"}, agent=agent),
    ]
    assert [each.output["found"] for each in own] == ["hunter2"] * 3


@pytest.mark.parametrize("where", ["step", "scorer", "subgraph", "question"])
async def test_no_table_holds_a_secret(where, new_database, monkeypatch):
    key, password, in_url = (f"s3cret/{n}\\{uuid.uuid4().hex}" for n in range(3))
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", url := new_database())
    monkeypatch.setenv("SHOP_TOKEN", key)
    monkeypatch.setenv("MYSQL_PWD", password)
    monkeypatch.setenv("SHOP_URL", f"mysql://app:{in_url}@db/shop")
    said = f"{key} {password} {in_url} mysql://app:s3cret@db/shop"

    def fail(job):
        raise KeyError(said)

    async def nest(job):
        await sg.Agent("inner", Job, [sg.Step(fail)]).within(said)

    step = {
        "step": sg.Step(fail),
        "scorer": sg.Step(fail, score=fail),
        "subgraph": sg.Step(nest),
        "question": sg.Step(lambda job: interrupt({"about": said}), name="ask"),
    }[where]
    await sg.run(sg.Agent("job", Job, [step]), said)
    stored = everything_stored(url)
    assert f"mysql://app:{secrets.MASK}@db/shop" in stored and "s3cret" not in stored


async def test_a_database_is_opened_with_the_password_in_its_url(new_database, monkeypatch):
    with psycopg.connect(url := new_database()) as connection:
        connection.execute("CREATE TABLE t AS SELECT generate_series(1, 3) AS n")
    used, connect = set(), psycopg.connect

    def recording(address, **options):
        if address == url:
            used.add(options["password"])
        return connect(address, **options)

    monkeypatch.setattr(psycopg, "connect", recording)
    for tenant, source in (("a", url.replace("@", ":hunter%402@")), ("b", url)):
        used.clear()
        with ScriptedModel(otherwise={"sql": "SELECT COUNT(*) FROM t"}):
            assert (await sg.ask(source, "How many rows?", tenant=tenant)).output["rows"] == [[3]]
        assert used == {"hunter@2" if tenant == "a" else None}
    # Its definitions are kept under its name, which the mask must not change.
    assert QuestionState(
        question="a", sources=[secrets.mask(url.replace("@", ":pw@"))]
    ).sources == [url]


def test_no_text_makes_a_pattern_take_hours():
    """Each text is two million characters long, which takes hours in quadratic time."""
    program = r"""
from scoregraph.core.base.secrets import mask
from scoregraph.graphs.analyst.guided import exploration
from scoregraph.graphs.analyst.catalogue import glossary
from scoregraph.graphs.analyst.guided.english import linking
from scoregraph.graphs.common import replies
from scoregraph.graphs.secretary import commands
from scoregraph.tools.data import dates

for read, start, unit in [
    (mask, "@", "postgres://"), (mask, "@ mysql://", "a:"), (mask, "@ mysql://a:", "?a"),
    (mask, "@ a://", "a"), (mask, "a://b", "&password="), (mask, "@ a://a:", "@sha256"),
    (glossary._ENTRY.fullmatch, "", " "), (glossary._ENTRY.fullmatch, "", "*"),
    (exploration._SUMMARY_REQUEST.fullmatch, "", "."), (linking._QUOTED.findall, '"', " "),
    (replies._TAGGED.findall, "", "<function=a>"),
    (lambda text: replies.answer_so_far(text, False), "", "a"), (commands.option_of, "a", " "),
    (dates._TIME.search, "", " "),
]:
    read(start + unit * (2_000_000 // len(unit)) + "x")
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
