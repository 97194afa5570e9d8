"""With a small model: formulas over blanks, changes between periods, and how they are worded."""

from datetime import date, timedelta

import pytest

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import small_model, write


async def ask(question, **options):
    with ScriptedModel(otherwise=Reply("no model", status=400)):
        run = await sg.ask(
            "t.csv", question, today=date(2026, 4, 2), settings=small_model(), **options
        )
    assert run.status == "succeeded", run.error
    return run.output


def daily(first, count):
    write(
        "t.csv",
        "day,revenue\n" + "".join(f"{first + timedelta(days=n)},10\n" for n in range(count)),
    )


@pytest.mark.parametrize(
    ("question", "meaning", "value"),
    [
        ("Total net", "revenue - refund", 130),
        ("Total net", "revenue minus refund", 130),
        ("Total net", "refund + revenue", 170),
        ("Total net", "revenue * (1 - discount)", 140),
        ("Total net in Ash", "sum(revenue) - sum(refund)", 50),
        ("Total revenue minus refund", "revenue", 130),
        ("Average net", "high_temperature - low_temperature", 4),
    ],
)
async def test_a_blank_amount_counts_as_none_and_a_blank_level_as_unknown(question, meaning, value):
    write(
        "t.csv",
        "shop,revenue,refund,discount,high_temperature,low_temperature\nElm,100,20,0.1,9,5\nAsh,50,,,30,\n",
    )
    output = await ask(question, glossary=write("terms.txt", f"net: {meaning}"))
    assert output["rows"][0][-1] == value


@pytest.mark.parametrize(
    "question",
    [
        "Why did revenue drop in March?",
        "Growth in revenue from February to March",
        "Month over month growth in revenue",
    ],
)
async def test_a9_a_month_that_is_partly_in_the_data_is_compared_like_for_like(question):
    daily(date(2026, 1, 1), 68)
    output = await ask(question)
    assert "The data ends on 9 March 2026" in output["answer"]
    assert (
        "stayed the same, from 90 over 1–9 February 2026 to 90 over 1–9 March 2026"
        in output["answer"]
    )
    assert all(cell > -50 for row in output["rows"] for cell in row[1:])


async def test_a_month_is_whole_in_data_with_one_row_a_month():
    write("t.csv", "day,revenue\n2026-01-01,100\n2026-02-01,100\n2026-03-01,30\n")
    assert (await ask("Change in revenue from February to March"))["answer"].startswith(
        "The total revenue fell by 70 (70.0%), from 100 in February 2026 to 30 in March 2026.\n"
    )


async def test_a_drop_is_traced_to_one_customer_of_many_under_the_glossarys_condition():
    rows = [
        f"2026-{month}-01,C{n},{'NS'[n % 2]},{status},{amount}"
        for month in ("02", "03")
        for n in range(81)
        for status, amount in (
            ("Paid", 10 + 500 * ((n, month) == (7, "02"))),
            ("Open", 900 * ((n, month) == (8, "02"))),
        )
    ]
    write("t.csv", "\n".join(["day,customer,region,status,revenue", *rows]))
    glossary = write("terms.txt", "takings: revenue where status is Paid")
    output = await ask("Why did takings drop in March?", glossary=glossary)
    assert (
        "fell by 500 " in output["answer"]
        and "By customer, C7 fell most, by 500" in output["answer"]
    )
    assert output["rows"][0] == ["C7", 510, 10, -500]


async def test_a_fiscal_quarter_is_not_passed_off_as_the_calendars():
    write("t.csv", "day,fiscal_quarter,revenue\n2026-02-01,Q4,1\n2026-05-01,Q1,20\n")
    output = await ask("Total revenue where fiscal quarter is Q1")
    assert (
        output["rows"] == [[20]]
        and "January" not in output["answer"]
        and "2026" not in output["answer"]
    )
    daily(date(2026, 1, 1), 200)
    assert "fiscal year is not known" in (await ask("Total revenue in fiscal Q1 2026"))["answer"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (
            "Total by month",
            "The total is 5 for February 2026 and 8,714 for March 2026.\nAdds up total for each month.",
        ),
        ("Which day had the highest total?", "15 March 2026 has the highest total, at 8,714."),
        ("How many rows in Elm?", "The count is 1."),
    ],
)
async def test_codes_own_sentences_are_plain(question, answer):
    write("t.csv", "day,shop,total\n2026-02-01,Elm,5\n2026-03-15,Ash,8714\n")
    assert (await ask(question))["answer"].startswith(answer)
