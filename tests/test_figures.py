"""Which figures a result supports."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scoregraph.graphs.analyst.present import figures, wording
from scoregraph.graphs.analyst.present.state import Evidence

REGIONS = Evidence(
    sql="SELECT ... WHERE day >= '2025-03-03' AND day < '2025-03-10' AND units > 40",
    columns=["region", "revenue", "margin"],
    rows=[["North", 1200.5, 0.254], ["North East", 800, 0.1], ["Zone 5", 12.25, -0.031]],
    row_count=3,
)
MONTHS = Evidence(
    number=2,
    columns=["month", "orders"],
    rows=[[f"2025-{n:02}", 1_000_000 + 37_311 * n * n] for n in range(1, 13)],
    row_count=12,
)


@pytest.mark.parametrize(
    "text",
    [
        "North led with 1,200.50, and Zone 5 had 12.25 by 9 March 2025.",
        "There were 800 in North East and 1200.5 in North.",
        "North and North East made 1,201 and 800.",
        "North made about 1,200, or $1.2k. Its margin was 25.4%, and Zone 5's was -3.1%.",
        "Der Umsatz in North war 1.200,50.",
        "North made 400.50 more than North East, or 50% more, and 59.6% of the total.",
        "North's margin is 15.4 points above North East's.",
        "North led with 1,200.50, and the runner-up had 800.",
        "Orders with over 40 units came from 3 regions.",
        "March had 1.34 million orders, up 16% from February.",
        "December had over 6 million, or 637万.",
        "1. North is first.\n2. Q1 was fine, says [email 7].",
    ],
)
def test_a_figure_may_be_rounded_or_worked_out_from_two_cells(text):
    assert figures.check(text, [REGIONS, MONTHS]).unsupported == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("North had 1,250.", "1,250"),
        ("North had 800.", "800"),
        ("North had USD999.", "999"),
        ("North had 800 and North East 1,200.50.", "1,200.50"),
        ("North East grew by 800%.", "800%"),
        ("North had 1.2 million.", "1.2 million"),
        ("North had -1,200.50.", "-1,200.50"),
        ("North had under 1,100.", "1,100"),
        ("North made ninety thousand.", "ninety thousand"),
        ("Orders rose by 16%.", "16%"),
        ("The best day was 17 March.", "17 March"),
        ("It was better in 2019.", "2019"),
    ],
)
def test_any_other_figure_is_found(text, wrong):
    assert wrong in figures.check(text, [REGIONS, MONTHS]).unsupported


def test_a_subtotal_may_be_said_without_its_made_up_label():
    rows = [["North", "Tea", 30], ["North", "Cake", 12], ["North", "All", 42], ["South", "Tea", 9]]
    result = Evidence(sql="SELECT coalesce(item, 'All')", columns=["shop", "item", "n"], rows=rows)
    assert not figures.check("North sold 42, most of it Tea.", [result]).unsupported
    assert figures.check("South sold 42, all of it Tea.", [result]).unsupported == ["42"]


def test_few_invented_percentages_pass_by_chance():
    sentences = [f"March grew by {n / 10}% on February." for n in range(1, 1000)]
    assert sum(not figures.check(text, [MONTHS]).unsupported for text in sentences) < 10


NUMBERS = st.integers(-(10**12), 10**12) | st.floats(-1e9, 1e9).map(lambda n: round(n, 6))


@given(st.lists(NUMBERS, min_size=1, max_size=12), st.sampled_from(["", "fraction", "$"]))
def test_what_code_writes_passes_the_check(numbers, unit):
    rows = [[f"Shop {chr(65 + n)}", number] for n, number in enumerate(numbers)]
    result = Evidence(columns=["shop", "takings"], rows=rows, units=["", unit], row_count=len(rows))
    verdict = figures.check(wording.describe(result), [result])
    assert verdict.figures and not verdict.unsupported
