"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import datetime
import json
import re
import sqlite3
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from scoregraph import InputError
from scoregraph.tools.data import dataset as datasets
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import ReadOptions
from scoregraph.tools.data.safety import parse_select

HEADER = ["day", "item", "amount"]
ROWS = [["2025-03-04", "Café", 1250.5], ["2025-03-25", "Tea", -3], ["2025-04-01", "Mug", 12.25]]
CLEAN = "day,item,amount\n2025-03-04,Café,1250.5\n2025-03-25,Tea,-3\n2025-04-01,Mug,12.25\n"


def opened(*sources, **options):
    return datasets.Dataset([datasets.locate(str(s)) for s in sources], ReadOptions(**options))


def saved(text, name="t.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def rows(data):
    return data.query(f"SELECT * FROM {data.profile.tables[0].name}").rows


def refusal(*sources):
    """Why the sources can't be opened, or else why a column of theirs can't be used."""
    try:
        (table,) = opened(*sources).profile.tables
    except InputError as error:
        return str(error)
    return next(doubt.message for doubt in table.doubts if doubt.blocks)


def dated(*days):
    return "day,item,amount\n" + "".join(
        f'"{d}",{r[1]},{r[2]}\n' for d, r in zip(days, ROWS, strict=True)
    )


def priced(*amounts):
    return "day,item,amount\n" + "".join(
        f'{r[0]},{r[1]},"{a}"\n' for a, r in zip(amounts, ROWS, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (CLEAN.replace(",", "\t"), None),
        (CLEAN.replace(",", ";").replace(".", ","), None),
        (CLEAN.replace(",", " , ").replace("\n", "\r"), None),
        ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n,,\r\n"), None),
        (CLEAN.replace("\n", ",\n"), None),
        (CLEAN.replace("Tea", "Ｔｅａ\u00a0"), None),
        ("sep=;\n" + CLEAN.replace(",", ";"), "is the header"),
        ("Sales report,,\nPrinted:,2025-05-01,\n\n" + CLEAN, "row 4 is the header"),
        (CLEAN + "Total,,1259.75\n", "a total"),
        (CLEAN + ",,1259.75\n", "a total"),
        (CLEAN.replace("-3\n", "-3\n,March total,1247.5\n"), "a total"),
        (CLEAN + "\nSource: the till\n", "a footnote"),
        (CLEAN.replace("-3\n", "-3\nday,item,amount\n"), "the header again"),
        (CLEAN.replace("amount\n", "amount\n,,(EUR)\n"), "units"),
        (dated("04/03/2025", "25/03/2025", "01/04/2025"), None),
        (dated("3/4/25", "3/25/25", "4/1/25"), None),
        (dated("4.3.2025", "25.3.2025", "1.4.2025"), None),
        (dated("March 4, 2025", "25th Mar 2025", "1-APR-25"), None),
        (dated("2025年3月4日", "2025/03/25", "2025-04-01 00:00:00"), None),
        (priced("$1,250.50", "($3.00)", "$12.25"), None),
        (priced("1.250,50 €", "−3,00 €", "12,25 €"), None),
        (priced("1 250.5", "3-", "1.225e1"), None),
    ],
)
def test_an_untidy_csv_reads_as_the_clean_one(text, note):
    data = opened(saved(text))
    assert rows(data) == ROWS
    notes = data.profile.tables[0].notes
    assert note in notes[0] if note else not notes


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("d,n\n03/04/2025,1\n", "03/04/2025.*--dates dmy", {"dates": "mdy"}, [["2025-03-04", 1]]),
        ("a;n\nx;1.234\n", r"1\.234.*--decimal", {"decimal": ","}, [["x", 1234]]),
        ("x,1\ny,2\n", "no header.*--header-row 0", {"header_row": 0}, [["x", 1], ["y", 2]]),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(text, message, options, expected):
    assert re.search(message, refusal(saved(text)))
    assert rows(opened("t.csv", **options)) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_that_is_not_utf8_needs_its_encoding(encoding):
    with pytest.raises(InputError, match="--encoding"):
        opened(saved(CLEAN, encoding=encoding))
    assert rows(opened("t.csv", encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", CLEAN + "2025-04-02,Mug, large,3\n", "Row 5.*has 4 cells"),
        ("t.csv", CLEAN.replace("Tea", '"Tea'), "Row 3.*never closes"),
        ("t.csv", dated("13/01/2025", "01/13/2025", "01/01/2025"), "day first.*month first"),
        ("t.csv", priced("1,5", "2.5", "3"), "decimal point.*decimal comma"),
        ("t.json", '[{"a": 1, "a": 2}]', "same key twice"),
        ("t.json", "[" * 100_000, "nested"),
        ("t.xlsx", "not a workbook", "can't be opened"),
        ("t.xls", "<html><p>Please sign in", r"web page \(HTML\)"),
        ("t.parquet", "not parquet", "can't be read as Parquet"),
        ("t.sqlite", "not a database, though long enough", "can't be read as SQLite"),
        ("t.pdf", "x", "must end in"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_gets_its_cause(name, text, message):
    assert re.search(message, refusal(saved(text, name)))


def test_what_only_looks_untidy_is_kept():
    data = opened(saved("firm,zip,sales\nShell,01234,5\nTotal,20500,7\nBP,30100,9\n"))
    assert rows(data) == [["Shell", "01234", 5], ["Total", "20500", 7], ["BP", "30100", 9]]


def test_a_value_that_cannot_be_read_is_reported():
    (table,) = opened(saved(priced("1", "two", "3"))).profile.tables
    assert "'two' in row 3" in table.column("amount").doubt


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €"]),
    st.sampled_from(";\t,"),
)
def test_any_spelling_of_money_reads_back_exactly(amounts, marks, form, delimiter):
    with Path("money.csv").open("w", newline="", encoding="utf-8") as file:
        spelt = [form.format(f"{a:,.2f}".translate(str.maketrans(",.", marks))) for a in amounts]
        csv.writer(file, delimiter=delimiter).writerows(
            [["who", "paid"], *(["x", s] for s in spelt)]
        )
    assert [Decimal(str(row[1])) for row in rows(opened("money.csv"))] == amounts


def test_json_and_parquet():
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    duckdb.sql(f"FROM '{saved(CLEAN)}'").write_parquet("t.parquet")
    Path("t.parquet").rename("t[1]*.parquet")
    for name in (
        saved(json.dumps({"count": 3, "data": records}), "t.json"),
        saved("\n".join(map(json.dumps, records)), "t.jsonl"),
        "t[1]*.parquet",
    ):
        assert rows(opened(name)) == ROWS
    assert rows(opened(saved('[{"a": {"b": 1}}, {"c": [2]}]', "n.json"))) == [
        [1, None],
        [None, "[2]"],
    ]


def test_a_workbook_with_a_cover_and_a_sheet_for_each_month():
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Read me").write(0, 0, "Figures from the till")
        for name, part in (("March", ROWS[:2]), ("April", ROWS[2:])):
            sheet = book.add_worksheet(name)
            sheet.write(0, 1, "Sales")
            sheet.write_row(2, 1, HEADER)
            for index, (day, *rest) in enumerate(part):
                sheet.write_row(3 + index, 1, [datetime.date.fromisoformat(day), *rest])
    assert [row[:3] for row in rows(opened("t.xlsx"))] == ROWS
    assert rows(opened("t.xlsx", sheet="april")) == ROWS[2:]


@pytest.fixture(params=["file", "large file", "sqlite", "postgres"])
def source(request, new_database, monkeypatch):
    if request.param == "large file":
        monkeypatch.setattr("scoregraph.tools.data.loading.LARGE_FILE", 0)
        return saved(CLEAN + CLEAN.partition("\n")[2] * 5000)
    if request.param == "file":
        return saved(CLEAN)
    address = new_database() if request.param == "postgres" else "t.sqlite"
    with (psycopg if request.param == "postgres" else sqlite3).connect(address) as connection:
        connection.execute("CREATE TABLE t (day date, item text, amount real)")
        connection.execute(f"INSERT INTO t VALUES {', '.join(str(tuple(row)) for row in ROWS)}")
    return address


def test_a3_the_engine_itself_refuses_writes_other_files_and_endless_queries(source):
    secret = Path(saved("a\nsecret\n", "other.csv")).absolute()
    data = opened(source)
    for attack in (
        "DROP TABLE t",
        "SELECT 1; DROP TABLE t",
        "DELETE FROM t RETURNING *",
        f"SELECT * FROM read_csv('{secret}')",
        "SELECT pg_read_file('PG_VERSION')",
        f"COPY t TO '{Path('t.csv').absolute()}'",
        "ATTACH 'new.db' AS new",
        "SET enable_external_access = true",
    ):
        with pytest.raises(QueryError):
            data.query(attack)
    with pytest.raises(QueryError, match=r"took over 0\.3 seconds"):
        data.query(
            f"SELECT sum(t1.amount * t20.amount) FROM {', '.join(f't t{i}' for i in range(1, 25))}",
            0.3,
        )
    nine = ", ".join(f"(SELECT item FROM t LIMIT 3) t{i}" for i in range(9))
    many = data.query(f"SELECT t1.item FROM {nine}")
    assert (len(many.rows), many.truncated) == (10_000, True)
    assert rows(data)[:3] == ROWS


def test_a3_a_query_cannot_take_all_the_memory():
    with pytest.raises(QueryError, match="Out of Memory"):
        opened(saved(CLEAN)).query("SELECT len(list(i)) FROM t, range(1000000000) r(i)")


@pytest.mark.parametrize(
    ("select", "refused"),
    [
        ("length(repeat(item, 20000000))", True),
        ("repeat(repeat(item, 900), 900)", True),
        ("repeat(item, amount::int)", True),
        ("lpad(item, 900000000, 'x')", True),
        ("printf('%900000000d', amount)", True),
        ("printf('%*d', amount, amount)", True),
        ("len(range(1000000000)), item", True),
        ("replace(" * 30 + "item" + ", 'a', 'aa')" * 30, True),
        ("item AS a0, " + ", ".join(f"a{n} || a{n} AS a{n + 1}" for n in range(30)), True),
        (
            "a FROM (SELECT " + "a || a AS a FROM (SELECT " * 14 + "item AS a FROM t" + ")" * 15,
            True,
        ),
        ("repeat('#', least(amount::int, 50)), lpad(item, 8, '0'), printf('%.2f', amount)", False),
        (
            "replace(" * 12 + "item" + "".join(f", '{n:02}', 'September')" for n in range(12)),
            False,
        ),
        ("item || ' ' || day, string_agg(item, ', ') OVER ()", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a3_a_query_cannot_build_huge_values(select, refused):
    with pytest.raises(QueryError, match="for each row") if refused else nullcontext():
        parse_select(f"SELECT {select}" + " FROM t" * (" FROM " not in select), "duckdb")
