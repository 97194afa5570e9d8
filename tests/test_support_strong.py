"""The support agent with a strong model, which reads each message whole."""

import json

import pytest

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel
from tests.test_support import Customer

ADA = {"email": "ada@example.com"}
MUG, JACKET = "100000001", "200000001"
RETURN_MUG = {"intent": "return", "orders": ["#W1002"], "items": [MUG]}
CANCEL_LAMP = {"intent": "cancel", "orders": ["W1001"], "reason": "ordered by mistake"}


def wishes(*wished, **more):
    return {"wishes": list(wished), **more}


def shown(model):
    return json.dumps(model.requests[-1]["messages"][-1])


async def test_each_message_takes_one_call_and_no_rule_reads_its_words():
    ada, search = Customer(), {"intent": "search", "products": ["mug"], "max_price": 9}
    with ScriptedModel(
        wishes(RETURN_MUG, CANCEL_LAMP, search, identity=ADA),
        wishes(CANCEL_LAMP, answer="yes"),
        wishes(answer="no"),
    ) as model:
        offer = await ada.says("ada@example.com: blue headphones, gift card, #W1004, everything")
        assert "#W1002, delivered" in shown(model) and "W1005" not in shown(model)
        assert offer.index("In stock") < offer.index("I will have you return: Mug")
        assert "$9.50" not in offer and "to your visa" in offer and "other request" in offer
        second = await ada.says("no")
        assert "Shall I go ahead?" in shown(model)
        assert second.index("is requested") < second.index("I will cancel")
        assert "changed nothing" in await ada.says("yes")
    assert await ada.changes() == {"#W1002": {"items": [MUG], "method": "card_1"}}


async def test_a_yes_confirms_only_the_last_reply_and_only_as_it_stands():
    ada, amended = Customer(), RETURN_MUG | {"orders": ["w1002"], "payment_method": "gift_1"}
    with ScriptedModel(
        wishes(RETURN_MUG, identity=ADA),
        wishes(amended, answer="yes"),
        wishes({"intent": "discount"}),
        wishes(answer="yes"),
    ):
        assert "gift card" in await ada.says("ada@example.com", "Yes, but to my gift card")
        assert "nothing to confirm" in await ada.says("Any codes?", "Yes")
    assert await ada.changes() == {}


@pytest.mark.parametrize(
    ("wish", "expected"),
    [
        (CANCEL_LAMP | {"orders": []}, "Which order do you mean?\n1. #W1001"),
        (CANCEL_LAMP | {"orders": ["#W1004"]}, "can't find order #W1004"),
        (CANCEL_LAMP | {"reason": "other"}, "one of two reasons"),
        (CANCEL_LAMP | {"items": [MUG]}, "only as a whole"),
        (CANCEL_LAMP | {"confidence": 0.3}, "What would you like to do?"),
        (RETURN_MUG | {"items": []}, "Which items"),
        (RETURN_MUG | {"items": ["400000002"]}, "not items of order"),
        (RETURN_MUG | {"payment_method": "card_2"}, "not on your account"),
        (RETURN_MUG | {"payment_method": "paypal_1"}, "A refund can't go"),
        (RETURN_MUG | {"intent": "exchange", "new_items": {MUG: JACKET}}, "Which Mug would you"),
        (RETURN_MUG | {"intent": "exchange", "new_items": {MUG: "100000005"}}, "not available"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
async def test_what_the_model_leaves_open_is_asked_and_what_it_gets_wrong_is_refused(
    wish, expected
):
    with ScriptedModel(wishes(wish, identity=ADA)):
        answer = await Customer().says("ada@example.com")
    assert expected in answer and "go ahead" not in answer


async def test_only_details_that_the_customer_typed_as_their_own_identify_them():
    status, named = {"intent": "status"}, {"name": "Ada Example", "zip": "10001"}
    for message, identity in (("Hi", ADA), ("I'm Ada", named), ("My ex is ada@example.com", None)):
        with ScriptedModel(wishes(status, identity=identity)):
            assert "W100" not in await Customer().says(message)
    ada = Customer()
    with ScriptedModel(
        wishes(status),
        *[wishes(status, identity=named)] * 2,
        wishes(status, identity={"email": "ben@example.com"}),
    ) as model:
        assert "#W1003" in await ada.says("Ada Example here. My orders?", "10001")
        assert "#W1003, processed" in shown(model)  # it has read again, now with her orders
        assert "your own account" in await ada.says("Now I am ben@example.com")
    guesser = Customer()
    with ScriptedModel(*[wishes(status)] * 3, wishes(status, identity=ADA)):
        assert "a colleague" in await guesser.says(*(f"x{n}@example.com" for n in range(3)))
        assert "W100" not in await guesser.says("ada@example.com")


async def test_when_the_model_is_down_a_plain_yes_still_confirms():
    ada = Customer()
    with ScriptedModel(wishes(CANCEL_LAMP, identity=ADA), otherwise=Reply("No", status=400)):
        assert "is cancelled" in await ada.says("ada@example.com", "yes")


async def test_labels_teach_it_when_to_ask_first():
    tenant, reading = Customer().tenant, {"intent": "discount"}
    for confidence in [0.5, 0.55, 0.6, 0.8, 0.9] * 2:
        with ScriptedModel(wishes(reading | {"confidence": confidence})):
            run = await sg.run("support", "Anything off?", tenant=tenant)
        await sg.label(run.run_id, "clarify" if confidence < 0.7 else "list_discounts")
    values = (await sg.tune("support", tenant=tenant)).values
    assert values == {"sure": 0.7, "changes_intent": 0.85, "patience": 2}


async def test_a_question_that_was_answered_does_not_count_against_the_next_request():
    ada, vague = Customer(), CANCEL_LAMP | {"orders": []}
    turns = [wishes(vague, identity=ADA), wishes(CANCEL_LAMP | {"orders": ["#W1003"]})]
    with ScriptedModel(*turns * 2, wishes(vague)):
        assert "can't be cancelled" in await ada.says(*["ada@example.com: cancel", "W1003"] * 2)
        assert "Which order do you mean?" in await ada.says("Cancel another one")
