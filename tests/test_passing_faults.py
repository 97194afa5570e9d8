import uuid

import pytest

import scoregraph as sg


def failing_once(risk, error):
    made = []

    def book(room: str):
        made.append(room)
        if len(made) == 1:
            raise error
        return "Booked."

    return made, sg.Guard([sg.tool(book, risk=risk)])


@pytest.mark.parametrize("risk", ["read", "write"])
async def test_a_fault_that_may_pass_is_left_to_the_agent_and_a_new_call_is_made(risk):
    (made, guard), run_id = failing_once(risk, sg.ToolError("It is busy.")), uuid.uuid4().hex
    failed = await guard.call("book", {"room": "Oak"}, run_id=run_id)
    assert (failed.error.retry, made) == (None, ["Oak"])
    assert "retry" not in failed.text and "call again" in failed.text
    assert (await guard.call("book", {"room": "Oak"}, run_id=run_id)).value == "Booked."
    third = await guard.call("book", {"room": "Oak"}, run_id=run_id)
    assert (third.was_skipped, len(made)) == ((True, 2) if risk == "write" else (False, 3))


async def test_a_write_that_is_refused_for_good_is_not_attempted_again():
    made, guard = failing_once("write", sg.ToolError("No such room.", retry=False))
    both = await guard.call_all([("book", {"room": "Elm"})] * 2, run_id=uuid.uuid4().hex)
    assert ([result.error.message for result in both], made) == (["No such room."] * 2, ["Elm"])
