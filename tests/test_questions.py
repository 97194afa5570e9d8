"""What the rules make of a question, with no help from a model."""

import sqlite3
from datetime import date, timedelta

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.analyst.guided.english import find_periods
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import write

TODAY = date(2025, 4, 9)
SALES = """
    order_id,date,region,product,units,revenue
    1,2025-02-10,North,Café,9,90
    2,2025-03-01,North,Tea,4,20
    3,2025-03-15,South,Tea,4,20
    4,2025-03-31,South,CAFE,6,60
    5,2025-04-01,East,Mug,1,15
"""


@pytest.fixture
def ask():
    write("sales.csv", SALES)
    with ScriptedModel(otherwise=Reply("no model", status=400)):
        settings = sg.Settings(models={"scripted": {"small": True}})

        async def asked(question, sources="sales.csv", **options):
            run = await sg.ask(sources, question, today=TODAY, settings=settings, **options)
            assert run.status == "succeeded", run.error
            return run.output

        yield asked


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("What is the total revenue?", [[205]]),
        ("Average units in the south", [[5]]),
        ("What are the lowest and highest revenue?", [[15, 90]]),
        ("How many orders had at least 4 units?", [[4]]),
        ("How many different products are there?", [[3]]),
        ("How many units of cafe were sold?", [[15]]),
        ("Which product sold most last month?", [["Tea", 8]]),
        ("Top 2 regions by revenue", [["North", 110], ["South", 80]]),
        ("Which region has the fewest orders?", [["East"]]),
        ("Show the monthly revenue trend", [["2025-02", 90], ["2025-03", 100], ["2025-04", 15]]),
        ("Compare revenue in North and East", [["North", 110], ["East", 15]]),
        ("Which regions have total revenue above 100?", [["North"]]),
        ("Total revenue excluding Tea", [[165]]),
        ("Which products were never sold in March?", [["Mug"]]),
        ("Which region has the largest share of units?", [["North", 13, pytest.approx(13 / 24)]]),
        ("Which region has the smallest share of units?", [["East", 1, pytest.approx(1 / 24)]]),
        ("Takings for each item", [["Café", 150], ["Tea", 40], ["Mug", 15]]),
        (
            "Which product has the largest share of units in each region?",
            [
                ["East", "Mug", 1, 1],
                ["North", "Café", 9, pytest.approx(9 / 13)],
                ["South", "CAFE", 6, 0.6],
            ],
        ),
        ("What percentage of orders is in the East?", [[0.2]]),
        ("What is the revenue of order 4?", [[60]]),
        ("Revenue over the months", [["2025-02", 90], ["2025-03", 100], ["2025-04", 15]]),
        ("How many orders are there (all regions)?", [[5]]),
        ("上个月哪个产品卖得最多？", [["Tea", 8]]),
        ("各地区的销售额是多少？", [["North", 110], ["South", 80], ["East", 15]]),
        ("销售额最高的地区是哪个？", [["North", 110]]),
        ("销量大于5的订单有多少？", [[2]]),
    ],
)
async def test_a_question_on_one_table(ask, question, rows):
    output = await ask(question)
    assert output["rows"] == rows
    assert output["uncertain"] == ("No model" in str(output["notes"]))


JOBS = """
    Job No,Opened,Ship Date,Cost Centre,Department,State,Status,Wait (min),Weight (lb),Spend,Tax
    11,2022-01-05,2022-01-06,Yard,Paint,TX,On Hold,10,5,100,20
    12,2023-02-01,2023-02-03,Yard,Paint,NY,Done,20,5,100,0
    13,2023-03-01,2023-03-04,Yard,Wood,NY,Done,30,7,50,10
    14,2024-03-02,2024-03-05,Shop,Wood,TX,On Hold,20,9,150,30
    15,2024-04-02,2024-04-03,Shop,Paint,NY,Done,20,2,100,20
"""


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("Average wait time by dept", [["Wood", 25], ["Paint", pytest.approx(50 / 3)]]),
        ("Total spend in New York", [[250]]),
        ("Jobs still on hold: how many?", [[2]]),
        ("List the jobs in 2023", [[12], [13]]),
        ("Total spend from 2023 on", [[400]]),
        ("Total spend starting in 2024", [[250]]),
        ("Each department's share of export spend", [["Paint", 300, 0.6], ["Wood", 200, 0.4]]),
        ("Spend mix by department, in percent", [["Paint", 300, 0.6], ["Wood", 200, 0.4]]),
        ("Top 1 department by weight shipped", [["Wood", 16]]),
        ("Distribution of weight: the number of jobs", [[2, 1], [5, 2], [7, 1], [9, 1]]),
        ("Lower and upper quartile of weight", [[5, 7]]),
    ],
)
async def test_everyday_wording(ask, question, rows):
    assert (await ask(question, write("export.csv", JOBS)))["rows"] == rows


async def test_leaving_a_figure_out_is_no_filter_and_is_marked(ask):
    output = await ask("Total spend excluding tax", write("jobs.csv", JOBS))
    assert (output["rows"], output["uncertain"]) == ([[500]], True)


async def test_a_counted_value_counts_the_rows_of_its_own_table(ask):
    sources = [
        write("owners.csv", "id,name,town\n1,Ann,Ely\n2,Bo,Rye\n"),
        write("pets.csv", "id,owner_id,species\n5,1,Dog\n6,1,Dog\n7,2,Dog\n8,2,Cat\n"),
    ]
    output = await ask("Number of dogs by the town of their owner", sources)
    assert output["rows"] == [["Ely", 2], ["Rye", 1]]


async def test_money_is_the_total_that_is_named_as_money(ask):
    write("clinics.csv", "clinic,total visits,total payment\nElm,3,200\nOak,5,150\n")
    assert (await ask("How much money is there?", "clinics.csv"))["rows"] == [[350]]


async def test_a_currency_in_words_finds_the_column_with_its_code(ask):
    write("fees.csv", "country,fee,fee_usd\nUS,10,10\nJP,3000,20\n")
    assert (await ask("Average fee in US dollars", "fees.csv"))["rows"] == [[15]]


@pytest.mark.parametrize(
    ("question", "lacks"),
    [
        ("What is the average customer age?", 'a column for "customer age"'),
        ("Which supplier sold the most?", 'a column for "supplier"'),
        ("Which regions are over budget?", 'a column for "budget"'),
        ("Total revenue by colour", 'a column for "colour"'),
        ("What is the revenue in Atlantis?", 'a value "Atlantis"'),
        ("总利润是多少？", "缺少"),
    ],
)
async def test_a_question_that_the_data_cannot_answer_says_what_is_missing(ask, question, lacks):
    output = await ask(question)
    assert (output["rows"], output["sql"]) == ([], None)
    assert lacks in output["answer"]


async def test_chinese_columns_and_values(ask):
    write("销售.csv", "日期,地区,销售额\n2025-03-02,华东,5\n2025-03-03,华北,7\n2025-04-01,华东,9\n")
    output = await ask("上个月华东的销售额是多少？", "销售.csv")
    assert output["rows"] == [[5]]
    assert "2025-03，" in output["answer"]


@pytest.mark.parametrize("kind", ["files", "sqlite", "postgres", "mixed"])
async def test_joins_dates_and_loose_values_in_every_engine(ask, kind, new_database):
    sources = [
        write("customers.csv", "id,name\n1,Zoë\n2,Bo\n3,Cy\n4,ZOE\n"),
        write(
            "orders.csv",
            "id,customer_id,day,amount\n7,1,2025-03-02,5\n8,2,2025-04-02,9\n9,4,2025-03-09,2\n",
        ),
    ]
    if kind != "files":
        address = new_database() if kind == "postgres" else "shop.sqlite"
        with (psycopg if kind == "postgres" else sqlite3).connect(address) as connection:
            connection.execute("CREATE TABLE customers (id int PRIMARY KEY, name text)")
            connection.execute(
                "INSERT INTO customers VALUES (1,'Zoë'), (2,'Bo'), (3,'Cy'), (4,'ZOE')"
            )
            if kind != "mixed":
                connection.execute(
                    "CREATE TABLE orders (id int, buyer int REFERENCES customers,"
                    " day date, amount int)"
                )
                connection.execute(
                    "INSERT INTO orders VALUES (7,1,'2025-03-02',5), (8,2,'2025-04-02',9),"
                    " (9,4,'2025-03-09',2)"
                )
        sources = [address, *sources[1:]] if kind == "mixed" else [address]
    for question, rows in [
        ("Which customer spent the most?", [["Bo", 9]]),
        ("What is the total amount for zoe last month?", [[7]]),
        ("Which customers have no orders?", [["Cy"]]),
        ("Total amount per quarter", [["2025-Q1", 7], ["2025-Q2", 9]]),
        ("Total amount per week", [["2025-02-24", 5], ["2025-03-03", 2], ["2025-03-31", 9]]),
    ]:
        assert (await ask(question, sources))["rows"] == rows, question


async def test_a_glossary_gives_meanings_synonyms_and_formulas(ask):
    terms = write(
        "terms.md", "# Terms\n- **takings**: the revenue of an order\nyield: revenue / units\n"
    )
    meaning = await ask("What does takings mean?", glossary=terms)
    assert (meaning["answer"], meaning["sql"]) == ("takings: the revenue of an order.", None)
    assert "from 1 to 9" in (await ask("What does the units column mean?"))["answer"]
    assert (await ask("What is the highest yield?", glossary=terms))["rows"] == [[15]]


@pytest.mark.parametrize(
    ("phrase", "first", "last"),
    [
        ("last month", "2025-03-01", "2025-03-31"),
        ("last quarter", "2025-01-01", "2025-03-31"),
        ("last week", "2025-03-31", "2025-04-06"),
        ("yesterday", "2025-04-08", "2025-04-08"),
        ("in the last 7 days", "2025-04-03", "2025-04-09"),
        ("year to date", "2025-01-01", "2025-04-09"),
        ("in December", "2024-12-01", "2024-12-31"),
        ("in Q1 2024", "2024-01-01", "2024-03-31"),
        ("between November and February 2024", "2023-11-01", "2024-02-29"),
        ("since 3 March 2025", "2025-03-03", "None"),
        ("before 2024", "None", "2023-12-31"),
        ("去年第四季度", "2024-10-01", "2024-12-31"),
        ("2024年二月", "2024-02-01", "2024-02-29"),
    ],
)
def test_periods(phrase, first, last):
    ((_, _, period),) = find_periods(f"sales {phrase}", TODAY, None)
    assert (str(period.first), str(period.last), period.phrase) == (first, last, phrase)


@given(
    st.dates(date(1990, 1, 1), date(2090, 1, 1)),
    st.sampled_from(["week", "month", "quarter", "year"]),
)
def test_last_and_this_period_meet_and_this_one_holds_today(today, unit):
    (*_, last), (*_, this) = find_periods(f"last {unit} or this {unit}", today, None)
    assert last.last + timedelta(days=1) == this.first <= today <= this.last


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many races were there?", [[6]]),
        ("How many races over 8 points were there?", [[2]]),
        ("Who was the last rider?", [["Flo"]]),
        ("How many more points does Ann have than Bo?", [[2]]),
        ("What is the difference in points between Bo and Ann?", [[2]]),
        ("Who has fewer points, Ann or Bo?", [["Bo"]]),
        ("Which riders have more points than Ann?", [["Flo"]]),
        ("Which rider has the same team as Bo?", [["Di"]]),
        ("Which rider is the fastest?", [["Cy"]]),
        ("How many races did not finish?", [[1]]),
    ],
)
async def test_rows_are_compared_with_each_other(ask, question, rows):
    write(
        "t.csv",
        """
        Race,Rider,Team,Points,Speed,Status
        1,Ann,Red,9,40,Finished
        2,Bo,Blue,7,41,Finished
        3,Cy,Red,3,49,Did not finish
        4,Di,Blue,2,38,Finished
        5,Ed,Green,1,39,Finished
        6,Flo,Green,12,44,Finished
        """,
    )
    assert (await ask(question, "t.csv"))["rows"] == rows


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many employees are retired?", [[1]]),
        ("Which Canadian employee is the oldest? Give their id.", [[2]]),
        ("Find the ids of employees who had a laptop but not a phone.", [[2]]),
        ("How many employees have more than one loan?", [[1]]),
        ("What is the average salery?", [[20]]),
    ],
)
async def test_short_names_and_coded_values_are_understood(ask, question, rows):
    with sqlite3.connect("staff.db") as connection:
        connection.executescript(
            """CREATE TABLE Employee (EmpID int PRIMARY KEY, Fname, LName, Sex, IsRetired, Country,
                                      Age int, Salary int);
               INSERT INTO Employee VALUES (1, 'Ann', 'Lee', 'F', 'N', 'Canada', 30, 10),
                   (2, 'Bo', 'Ng', 'M', 'N', 'Canada', 50, 20),
                   (3, 'Cy', 'Oz', 'M', 'Y', 'Peru', 70, 30);
               CREATE TABLE Loan (LoanID int PRIMARY KEY, EmpID int REFERENCES Employee, device);
               INSERT INTO Loan VALUES (7, 1, 'laptop'), (8, 1, 'phone'), (9, 2, 'laptop');"""
        )
    assert (await ask(question, "staff.db"))["rows"] == rows


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many trips arrive in Oslo?", [[1]]),
        ("How many trips are leaving Oslo?", [[2]]),
        ("What are the codes of stops that have no trips?", [["C"]]),
    ],
)
async def test_of_two_links_to_one_table_the_question_picks_one(ask, question, rows):
    with sqlite3.connect("rail.db") as connection:
        connection.executescript(
            """CREATE TABLE stops (code text PRIMARY KEY, city text);
               INSERT INTO stops VALUES ('A', 'Oslo'), ('B', 'Bern'), ('C', 'Riga');
               CREATE TABLE trips (origin text REFERENCES stops, destination text REFERENCES stops);
               INSERT INTO trips VALUES ('A', 'B'), ('A', 'B'), ('B', 'A');"""
        )
    assert (await ask(question, "rail.db"))["rows"] == rows


async def test_numbers_that_name_things_are_counted_and_amounts_are_added(ask):
    write("t.csv", "Trip,Stops\n1007,2\n1021,5\n1050,3\n")
    assert (await ask("How many trips were there?", "t.csv"))["rows"] == [[3]]
    assert (await ask("How many stops were there?", "t.csv"))["rows"] == [[10]]


async def test_a_column_that_is_named_but_not_used_casts_doubt(ask):
    output = await ask("What is the total revenue of the product in the North?")
    assert output["uncertain"] and 'no use of "product"' in output["answer"]
