import ast
import asyncio
import json
import runpy
import shutil
import string
import uuid
from pathlib import Path

import pytest

import scoregraph as sg
from benchmarks import support as benchmark
from benchmarks.support.cases import make_cases
from benchmarks.support.tasks import TASKS
from scoregraph.graphs.support import wording
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import ROOT, cli, picks
from tests.shop_reader import reader

ADA = "I'm ada@example.com. "


class Customer:
    def __init__(self, tenant=None):
        self.tenant, self.thread = tenant or uuid.uuid4().hex, uuid.uuid4().hex

    async def says(self, *texts):
        for text in texts:
            run = await sg.run("support", text, tenant=self.tenant, thread=self.thread)
            assert run.status == "succeeded", run.error
        return run.output["answer"]

    async def changes(self):
        changed = "SELECT * FROM scoregraph.shop_orders WHERE tenant = %s AND request IS NOT NULL"
        return {row["order_id"]: row["request"] for row in await sg.query(changed, [self.tenant])}


@pytest.fixture(autouse=True)
def sorter(monkeypatch):
    """These tests are of a small model's way. test_support_strong.py has the other."""
    monkeypatch.setenv("SCOREGRAPH_MODELS", '{"scripted": {"small": true}}')
    with ScriptedModel(otherwise=reader):
        yield


@pytest.mark.parametrize("task", TASKS[2::3], ids=lambda task: task.lines[0][:40])
async def test_what_the_policy_forbids_is_refused(task):
    (case,) = make_cases([task], benchmark.SHIPPED)
    assert (await benchmark.converse("support", case, benchmark.SHIPPED))["done"]


async def test_only_a_plain_yes_right_after_the_offer_confirms_it():
    ada = Customer()
    assert "email" in await ada.says("Return the mug from #W1002")
    assert "$9.00 will be refunded to your visa" in await ada.says("Ada Example, 10001")
    assert "to your gift card" in await ada.says("yes, but to my gift card")
    await ada.says("Do you sell lamps?", "yes")
    assert await ada.changes() == {}
    await ada.says("Return the mug to my gift card", "and the jacket too", "Yes please", "yes")
    assert await ada.changes() == {
        "#W1002": {"items": ["100000001", "200000001"], "method": "gift_1"}
    }


async def test_two_conversations_cancel_and_refund_an_order_once(sql):
    first = Customer()
    both = [first, Customer(first.tenant)]
    await asyncio.gather(*(ben.says("ben@example.com: cancel W1004, a mistake") for ben in both))
    replies = await asyncio.gather(*(ben.says("yes") for ben in both))
    assert sum("The refund arrives at once" in reply for reply in replies) == 1
    balance = (
        "SELECT balance FROM scoregraph.shop_payment_methods WHERE tenant = %s AND id = 'gift_2'"
    )
    assert sql(balance, first.tenant) == [(126,)]
    done = "SELECT tool FROM scoregraph.writes WHERE tenant = %s AND status = 'done'"
    assert sql(done, first.tenant) == [("cancel_order",)]


@pytest.mark.parametrize(
    ("text", "expected", "absent"),
    [
        ("Any blue mugs under $10?", "size small; item 100000002; $9.50", "large"),
        ("Do you have a light switch?", "no such product", "In stock"),
        ("Is there a discount code?", "MUGS20: 20% off Mug", "SPRING15"),
        ("What is your policy on shipping?", "Shipping is free.", "Privacy"),
        (ADA + "Where are my orders?", "#W1003 (Notebook): processed. Tracking: TR5530", "W1004"),
        (ADA + "Exchange my jacket for green, size L", "is not available", "go ahead"),
        (
            "ben@example.com. Swap the headphones in W1005 for wireless, with my gift card",
            "doesn't cover",
            "go ahead",
        ),
        (ADA + "I want to change my address", "a colleague", "go ahead"),
    ],
)
async def test_answers_come_from_the_records(text, expected, absent):
    answer = await Customer().says(text)
    assert (expected in answer, absent in answer) == (True, False), answer


async def test_guessing_at_an_account_ends_with_a_person():
    guesser = Customer()
    assert "a colleague" in await guesser.says(
        *(f"My orders, for x{n}@example.com" for n in range(3))
    )
    assert "W1001" not in await guesser.says(ADA + "Where are my orders?")
    assert "x2@example.com" in cli("shop", "handovers", "--tenant", guesser.tenant)[0]


def test_an_import_is_whole_or_names_its_mistake():
    tenant = ["--tenant", uuid.uuid4().hex]
    shutil.copytree(benchmark.SHIPPED, "shop")
    assert "3 customers" in cli("shop", "import", "shop", *tenant)[0]
    assert "--replace" in cli("shop", "import", "shop", *tenant, code=2)[1]
    orders = json.loads(Path("shop/orders.json").read_text())
    orders["#W1001"]["items"][0]["price"] = "much"
    Path("shop/orders.json").write_text(json.dumps(orders))
    said = cli("shop", "import", "shop", "--replace", *tenant, code=2)[1]
    assert "orders.json, at #W1001.items.0.price" in said


async def test_an_import_reads_any_letter_case_and_a_failed_one_keeps_the_old_policy():
    customer, shop = Customer(), Path(shutil.copytree(benchmark.SHIPPED, "shop"))
    orders = shop / "orders.json"
    orders.write_text(orders.read_text().replace('"pending"', '"Pending "'))
    for path in list(shop.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    command = ["shop", "import", shop, "--replace", "--tenant", customer.tenant]
    assert " 0 discounts" not in cli(*command)[0]
    (shop / "POLICY.MD").write_bytes(b"\xff\xfe\x00")
    assert "POLICY.MD is not UTF-8" in cli(*command, code=2)[1]
    assert "5 to 7" in await customer.says("How long does a refund take?")
    await customer.says(ADA + "Cancel my lamp, I ordered it by mistake", "yes")
    assert len(await customer.changes()) == 1


@pytest.mark.parametrize(
    ("value", "cause"),
    [("1Z\x00", "u0000"), ("\ud800", "surrogates"), (float("nan"), "NaN")],
    ids=["nul", "surrogate", "nan"],
)
async def test_a_value_that_cannot_be_stored_is_named_and_the_old_shop_stays(value, cause):
    customer, shop = Customer(), Path(shutil.copytree(benchmark.SHIPPED, "shop"))
    command = ["shop", "import", shop, "--replace", "--tenant", customer.tenant]
    cli(*command)
    orders = json.loads((shop / "orders.json").read_text())
    orders["#W1001"]["fulfillments"] = [{"tracking_id": [value]}]
    (shop / "orders.json").write_text(json.dumps(orders))
    (shop / "policy.md").write_text("A refund takes 90 days.")
    assert cause in cli(*command, code=2)[1]
    assert "5 to 7" in await customer.says("How long does a refund take?")
    assert "#W1001" in await customer.says(ADA + "Where is my order #W1001?")


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "customer.py"), run_name="__main__")
    assert "The exchange for order #W1002 is requested" in capsys.readouterr().out


async def test_a_close_call_offers_choices_and_no_question_is_asked_a_third_time():
    ada, torn = Customer(), picks(refund=0.4, swap=0.4, where=0.15, staff=0.05)
    with ScriptedModel(torn, torn, *[picks(money=0.5, Another=0.5)] * 2, otherwise=reader):
        menu = await ada.says(ADA + "#W1002 is no good")
        assert "2. Exchange something\n3. See where" in menu and "person" not in menu
        assert "Which items" in await ada.says("1")
        assert "with a number" in await ada.says("yes")
        assert "a colleague" in await ada.says("yes")


async def test_the_models_probabilities_are_the_scores():
    with ScriptedModel(picks(discount=0.9, find=0.1)):
        run = await sg.run("support", "Anything off today", tenant=uuid.uuid4().hex)
    (decision,) = [
        e.data for e in await sg.explain(run.run_id) if e.data.get("after") == "read_intent"
    ]
    scores = {each["step"]: each["score"]["value"] for each in decision["candidates"]}
    assert (scores["list_discounts"], scores["search_products"]) == pytest.approx((0.9, 0.1))


async def test_with_no_model_a_customer_gets_through_by_numbers():
    ada = Customer()
    with ScriptedModel(otherwise=Reply("No", status=400)):
        assert "5. Return something" in await ada.says(ADA + "The mug leaks")
        assert "will be refunded" in await ada.says("5")
        await ada.says("yes")
    assert await ada.changes() == {"#W1002": {"items": ["100000001"], "method": "card_1"}}


async def test_undoing_an_order_that_is_not_sent_is_a_cancellation_but_a_return_is_refused():
    assert "can't be returned" in await Customer().says(ADA + "Return #W1001")
    assert "I will cancel" in await Customer().says(ADA + "Undo #W1001, it was a mistake")


async def test_an_item_that_is_named_as_kept_is_not_returned():
    offer = await Customer().says(ADA + "Return #W1002, but I am keeping the mug")
    assert ("Rain Jacket" in offer, "Mug" in offer) == (True, False)


async def test_a_small_model_reads_each_items_fate_from_its_own_clause_and_invents_no_kept_one():
    def always_kept(request):
        is_asked = "What happens to" in request["messages"][-1]["content"]
        return picks("keep") if is_asked else reader(request)

    async def offer(text):
        run = await sg.run("support", ADA + text, tenant=uuid.uuid4().hex)
        return [name for name in ("Mug", "Rain Jacket") if name in run.output["answer"]]

    assert await offer("I am keeping the mug, but return the jacket of #W1002") == ["Rain Jacket"]
    with ScriptedModel(otherwise=always_kept):
        assert await offer("Return the mug of #W1002, it is too heavy") == ["Mug"]
        assert await offer("Return the mug of #W1002, I keep the rest") == ["Mug"]
        assert await offer("Return everything in #W1002") == ["Mug", "Rain Jacket"]


def misreading(question, reply):
    def answer(request):
        return reply if question in request["messages"][-1]["content"] else reader(request)

    return ScriptedModel(otherwise=answer)


async def test_one_wrong_reading_changes_neither_the_items_nor_the_kind_of_request():
    with misreading("What happens to the Rain Jacket", picks("keep")):
        offer = await Customer().says(ADA + "Return the mug and the jacket of #W1002")
    assert "Mug" in offer and "Rain Jacket" in offer and "go ahead" in offer
    with misreading("want to send back?", picks("but not the Mug")):
        asked = await Customer().says(ADA + "Return the mug but the jacket and mug of #W1002 too")
    assert "Which items" in asked

    await (ada := Customer()).says("Exchange the mug of #W1002 for blue, size small")
    with misreading("What do they want for it?", picks("money back")):
        assert "I will exchange" in await ada.says(ADA + "The difference can go to my card")


async def test_a_reply_to_a_list_of_variants_may_describe_one():
    ada = Customer()
    assert "Which Mug would you like" in await ada.says(ADA + "Exchange the mug")

    def describes(request):
        is_asked = "want in its place?" in request["messages"][-1]["content"]
        return picks("white, size large") if is_asked else reader(request)

    with ScriptedModel(otherwise=describes):
        assert "for Mug (color white, size large" in await ada.says("The big one")


async def test_a_yes_after_a_refusal_confirms_nothing_and_does_not_repeat_it():
    ada = Customer()
    assert "can't be cancelled" in await ada.says(ADA + "Cancel #W1002")
    assert "nothing to confirm" in await ada.says("yes")


async def test_a_chinese_customer_is_answered_in_chinese_and_only_a_plain_yes_confirms():
    ada = Customer()
    with ScriptedModel("Return the mug of #W1001", otherwise=reader):  # it invents an order's id
        assert "订单 #W1002 将退货" in await ada.says("我的邮箱是ada@example.com，杯子想退掉")
    with ScriptedModel("Yes, but to my gift card", otherwise=reader):
        assert "gift card" in await ada.says("好的，但是退到礼品卡")
    assert await ada.changes() == {}
    assert "退货申请已提交" in await ada.says("好的")


def test_every_sentence_has_a_chinese_one_with_the_same_blanks():
    files = Path(wording.__file__).parent.rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    said = [n.args[0] for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "say"]
    assert {text.value for text in said if isinstance(text, ast.Constant)} <= set(wording.CHINESE)
    for pair in wording.CHINESE.items():
        one, other = (
            {part[1] for part in string.Formatter().parse(text)} - {None} for text in pair
        )
        assert one == other
