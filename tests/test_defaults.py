"""With no option set, no write is lost, doubled or changed, and no data reaches another user."""

import uuid
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import scoregraph as sg
from scoregraph.app.service import schedules
from scoregraph.core.base import secrets
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, results

DAY = timedelta(days=1)


class Job(sg.State):
    text: str = ""
    items: list = []
    out: list = []


class Post:
    def __init__(self):
        self.sent = []
        self.guard = sg.Guard(
            [sg.tool(lambda text: self.sent.append(text), name="send", risk="write")]
        )

    async def send(self, text):
        return await self.guard.call("send", {"text": text})


def agent_of(action, **options):
    return sg.Agent("job", Job, [sg.Step(action, name="work", **options)])


async def test_each_item_makes_its_own_write_and_a_fork_makes_none_again():
    post = Post()

    async def ship(item):
        await post.send(item[0])
        await post.send(item[0])

    agent = agent_of(ship, each="items")
    run = await sg.run(agent, {"items": ["mug", "mug", "map"]})
    await sg.fork(run.run_id, 1, agent=agent)
    assert post.sent == ["m"] * 3


@pytest.mark.parametrize("steps", [1, 2])
async def test_equal_writes_with_a_sleep_between_are_all_made(clock, steps):
    post = Post()

    async def deliver(job, context):
        for _ in range(2):
            await context.sleep_until(DAY)
            await post.send("milk")
            await post.send("milk")

    await clock.run(
        sg.Agent("job", Job, [sg.Step(deliver, name=f"s{n}") for n in range(steps)]), {}
    )
    for days in range(1, 2 * steps + 1):
        await clock.advance(DAY)
        assert post.sent == ["milk"] * days


@pytest.mark.parametrize("name", ["SORT_KEY", "PARTITION_KEY", "OPENAI_API_KEY", "STRIPE_KEY"])
async def test_w15_a_write_is_sent_as_it_is_or_refused_but_never_masked(monkeypatch, name):
    is_secret = name in ("OPENAI_API_KEY", "STRIPE_KEY")
    value = (
        f"sk_{uuid.uuid4().hex}"
        if is_secret
        else "customer_name"
        if "SORT" in name
        else "reports/2030/Summary"
    )
    monkeypatch.setenv(name, value)
    post = Post()

    async def work(job):
        return {"out": [(await post.send(job.text)).error]}

    run = await sg.run(agent_of(work), f"**Rename** {value} ***")
    assert post.sent == [f"**Rename** {value} ***"] * (not is_secret)
    assert not is_secret or "held a secret" in run.output["out"][0]["message"]


@pytest.mark.parametrize(
    "password", ["Zq7?pass=word", "Zq7 correct horse", 'Zq7"x', "Zq7", "Zq7 a@b"]
)
def test_no_part_of_a_urls_password_is_left(password):
    url = f"postgresql://app:{password}@db:5432/shop"
    assert (
        secrets.mask(f"Open {url} now") == f"Open postgresql://app:{secrets.MASK}@db:5432/shop now"
    )
    assert secrets.split_password(url) == ("postgresql://app@db:5432/shop", password)
    assert secrets.mask(text := "Ask postgres://db:5432 or ann@example.com") == text


async def test_a_short_password_is_masked_in_errors_and_a_plain_word_stays_in_data(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "quokka")

    def work(job):
        raise RuntimeError("Login failed for app:quokka")

    run = await sg.run(agent_of(work), "Feed the quokka")
    assert run.error.endswith("app:***") and run.input["text"] == "Feed the quokka"


async def test_code_gets_a_whole_result_also_on_a_rerun_and_a_model_a_short_one():
    unpaid = sg.tool(lambda: [f"invoice-{n}" for n in range(100_000)], name="unpaid", risk="read")

    async def work(job, context):
        result = await sg.Guard([unpaid]).call("unpaid", {})
        await context.ask("Go on?")
        return {"out": [len(result.value), len(result.text) <= 8000]}

    run = await sg.run(agent := agent_of(work), {})
    assert (await sg.resume(run.run_id, answer="yes", agent=agent)).output["out"] == [100_000, True]
    with ScriptedModel(calls("unpaid", {}), "Many.") as model:
        await sg.run(sg.react([unpaid]), "Count them")
    assert len(results(model.requests[-1])[0]) <= 8000


async def test_a_write_that_meets_a_refused_connection_goes_to_a_person():
    charged = []

    @sg.tool(risk="write")
    def charge():
        charged.append(1)
        raise ConnectionRefusedError

    async def work(job):
        await sg.Guard([charge]).call("charge", {})

    run = await sg.run(agent_of(work), {})
    assert (charged, run.waiting[0]["kind"]) == ([1], "unknown_outcome")


@pytest.mark.parametrize(
    ("cron", "a_day"), [("30 2 * * *", 1), ("0 1,2 * * *", 2), ("0 * * * *", 0)]
)
@pytest.mark.parametrize(("day", "hours"), [(date(2027, 3, 28), 23), (date(2027, 10, 31), 25)])
def test_a_schedule_fires_once_at_its_hour_when_the_clocks_change(cron, a_day, day, hours):
    oslo = ZoneInfo("Europe/Oslo")
    now, fired = datetime(day.year, day.month, day.day - 1, 12, tzinfo=UTC), []
    for _ in range(50):
        now = schedules._after(cron, (now + timedelta(seconds=2)).astimezone(oslo))
        fired.append(now.astimezone(oslo).date())
    assert fired.count(day) == (a_day or hours)


@pytest.mark.parametrize("at", ["9999-12-31T23:59:59-05:00", "0001-01-01T00:00:00+05:00", None])
async def test_a_moment_at_the_end_of_time_is_refused(at):
    with pytest.raises(sg.InputError, match="years"):
        await sg.run(
            agent_of(lambda job: None), {}, at=datetime.fromisoformat(at) if at else timedelta.max
        )
