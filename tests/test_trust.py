"""With a small model, an answer has no warning only if it is literal or was read twice."""

import uuid
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.analyst.guided.attempts import Attempt, is_confirmed
from scoregraph.testing import ScriptedModel
from scoregraph.tools.data.profile import Result
from tests.helpers import small_model, write
from tests.test_asking_back import model

ORDERS = """
    order_id,day,region,product,units,amount,discount
    1,2025-02-10,North,Tea,9,90,
    2,2025-03-01,North,Mug,4,20,
    3,2025-03-15,South,Tea,1,30,
"""


async def ask(question, **options):
    source = write("orders.csv", ORDERS)
    run = await sg.ask(source, question, settings=small_model(), today=date(2025, 4, 1), **options)
    assert run.status == "succeeded", run.error
    return run


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("Total amount by region", [["North", 110], ["South", 30]]),
        ("How many orders in March?", [[2]]),
        ("Average units of Tea", [[5]]),
    ],
)
async def test_a_literal_question_calls_no_model(question, rows):
    with ScriptedModel():
        output = (await ask(question)).output
    assert (output["rows"], output["uncertain"]) == (rows, False)


async def test_a_word_that_is_interpreted_needs_a_second_reading():
    question = "Which product sold most?"
    with model("SELECT product FROM orders GROUP BY 1 ORDER BY SUM(units) DESC LIMIT 1"):
        assert not (await ask(question)).output["uncertain"]
    with model("SELECT nothing", units=0.99):
        output = (await ask(question)).output
    assert output["uncertain"] and output["answer"].startswith("This may be wrong: ")


async def test_two_readings_are_both_shown_and_the_choice_is_kept():
    with model("SELECT SUM(units) + 1 FROM orders WHERE region = 'North'", amount=0.99):
        run = await ask("Total sold in the North")
    text, options = run.output["answer"], run.output["question"]["options"]
    assert "Which do you mean?" in text and "13" in text and "110" in text
    (chosen,) = [n for n, option in enumerate(options, 1) if "amount" in option["meaning"]]
    with ScriptedModel():
        corrected = await sg.correct(run.run_id, str(chosen), settings=small_model())
        later = (await ask("Total sold in the South")).output
    assert (corrected.output["rows"], corrected.output["uncertain"]) == ([[110]], False)
    assert (later["rows"], later["uncertain"]) == ([[30]], False)


async def test_the_models_measure_is_trusted_if_its_own_query_agrees():
    with model("SELECT SUM(amount) FROM orders WHERE region = 'North'", amount=0.99):
        output = (await ask("Total sold in the North")).output
    assert (output["rows"], output["uncertain"]) == ([[110]], False)


async def test_two_readings_that_both_skip_a_word_prove_nothing():
    with model("SELECT COUNT(*) FROM orders WHERE region = 'North'", none=0.99):
        output = (await ask("How many damaged orders are in the North?")).output
    assert output["uncertain"] and "damaged" in output["answer"]


@pytest.mark.parametrize("question", ["Total discount", "Total amount by discount"])
async def test_an_empty_column_is_never_used(question):
    with model("SELECT SUM(discount) FROM orders"):
        output = (await ask(question)).output
    assert output["rows"] == [] and '"discount", which is empty' in output["answer"]


@pytest.mark.parametrize("question", ["Total amount of invoices", "How many invoices?"])
@pytest.mark.parametrize("likings", [{"none": 0.99}, {"orders": 0.99, "yes": 0.99}])
async def test_a_missing_noun_is_not_answered_from_another_table(question, likings):
    own = (
        "SELECT SUM(amount) FROM orders" if "amount" in question else "SELECT COUNT(*) FROM orders"
    )
    with model(own, **likings):
        output = (await ask(question)).output
    assert output["uncertain"] or not output["rows"]
    assert "invoices" in output["answer"]


@pytest.mark.parametrize(
    ("whole", "rows", "doubt"),
    [
        ("Total amount in March by region", [["South", 30], ["North", 20]], None),
        ("Total amount by region", [["North", 110], ["South", 30]], 'leaves out "in March"'),
        ("Total amount of Tea in March by region", [["South", 30]], 'adds "Tea"'),
    ],
)
async def test_a_follow_up_is_rewritten_whole_shown_and_checked(whole, rows, doubt):
    thread = uuid.uuid4().hex
    with model(english=whole):
        await ask("Total amount in March", thread=thread)
        output = (await ask("and by region?", thread=thread)).output
    assert (output["rows"], output["uncertain"]) == (rows, bool(doubt))
    assert whole in output["answer"] and (doubt or "") in output["answer"]


def attempt(by, rows, **more):
    columns = [f"c{n}" for n in range(len(rows[0]))]
    return Attempt(text="", by=by, round=1, result=Result(columns=columns, rows=rows), **more)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=6, unique=True), st.randoms())
def test_readings_agree_in_any_order_and_not_if_a_figure_differs(figures, random):
    rows = [[f"group {n}", figure] for n, figure in enumerate(figures)]
    plan = attempt("write_guided", rows, answers_in=[1])
    theirs = [[figure, name, "extra"] for name, figure in random.sample(rows, len(rows))]
    assert is_confirmed(plan, [attempt("write_flat", theirs)])
    theirs[0][0] += 0.5
    assert not is_confirmed(plan, [attempt("write_flat", theirs)])


async def test_a_column_that_the_model_makes_up_for_an_unknown_word_is_said_to_be_missing():
    with model("SELECT SUM(amount) FROM orders WHERE is_damaged = 1", none=0.99):
        output = (await ask("Total amount of damaged Tea")).output
    assert output["rows"] == [] and 'lacks a column for "is damaged"' in output["answer"]


async def test_the_same_winner_by_another_figure_confirms_nothing():
    with model("SELECT product FROM orders GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 1", units=0.99):
        output = (await ask("Which product sold most?")).output
    assert output["rows"][0][0] == "Tea" and output["uncertain"]


async def test_a_noun_names_a_table_whose_name_was_run_together():
    source = write("supporttickets.csv", "team,hours\nRed,1\nRed,2\nBlue,4\n")
    with model("SELECT team, COUNT(*) FROM supporttickets GROUP BY 1"):
        output = (await sg.ask(source, "How many tickets by team?", settings=small_model())).output
    assert (output["rows"], output["uncertain"]) == ([["Red", 2], ["Blue", 1]], False)


async def test_agreement_counts_only_on_every_figure_label_for_label():
    def plan(rows, **more):
        return attempt("write_guided", rows).model_copy(update={"answers_in": [1, 2], **more})

    def confirms(ours, theirs):
        return is_confirmed(ours, [attempt("write_flat", theirs)])

    rows = [["a", 1, 0.5], ["b", 2, 0.25], ["c", 3, 0.25]]
    assert confirms(plan(rows), rows[::-1])
    assert not confirms(plan(rows), [row[:2] for row in rows])
    assert not confirms(plan(rows), [["b", 1, 0.5], ["a", 2, 0.25], ["c", 3, 0.25]])
    percent = [[name, count, 100 * share] for name, count, share in rows]
    assert not confirms(plan(rows), percent)
    assert confirms(plan(rows, units=["", "", "fraction"]), percent)
    assert not confirms(plan(rows, columns=["status"]), rows)


async def test_two_readings_that_both_fall_back_on_counting_rows_confirm_nothing():
    with model("SELECT product, COUNT(*) FROM orders GROUP BY 1", rows=0.99):
        output = (await ask("What do we get per product, overall?")).output
    assert "which figure is meant" in output["answer"]


async def test_a_plural_is_not_a_column_that_counts_other_things():
    source = write("desk.csv", "team,ticket_replies\nRed,5\nRed,7\nBlue,9\n")
    with model("SELECT team, COUNT(*) FROM desk GROUP BY 1", row=0.99, yes=0.99):
        output = (await sg.ask(source, "How many tickets per team?", settings=small_model())).output
    assert output["rows"] == [["Red", 2], ["Blue", 1]]


async def test_a_reading_that_makes_up_a_rate_is_not_offered():
    with model("SELECT AVG(amount * 0.05) FROM orders", amount=0.99, yes=0.99):
        output = (await ask("What is the average of the takings?")).output
    assert output["uncertain"] and "0.05" not in output["answer"] + output["sql"]


async def test_a_count_of_values_is_not_literal_if_only_a_part_of_their_column_is_named():
    source = write("t.csv", "site,type_of_claim\nA,fire\nA,fire\nA,theft\nB,fire")
    with model("SELECT site, COUNT(*) FROM t GROUP BY site"):
        run = await sg.ask(source, "Number of claims by site", settings=small_model())
    assert run.output["uncertain"]


async def test_the_model_cannot_outvote_the_plan_by_counting_rows_twice():
    source = write("t.csv", "id,item,price\n1,Tea,3\n1,Mug,5\n2,Tea,3\n3,Tea,3\n3,Pot,9")
    with model("SELECT COUNT(*) FROM t", rows=0.99):
        run = await sg.ask(source, "How many orders did we take?", settings=small_model())
    offered = [query["rows"] for query in run.output["queries"]]
    assert run.output["uncertain"] and sorted(offered) == [[[3]], [[5]]]
