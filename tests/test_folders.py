"""A folder or a pattern is a source, and its like files are one table."""

from pathlib import Path

import duckdb
import pytest

import scoregraph as sg
from scoregraph import InputError
from scoregraph.app.cli.file_options import read_options
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions, flags
from tests.helpers import small_model
from tests.test_sheets import doubts, labels, tables, workbook
from tests.test_sources import opened, rows, saved

MAY, JUNE = "day,item,n\n2025-05-20,Café,1.5\n", "day,item,n\n2025-06-03,Tea,20\n"
BOTH = [["2025-05-20", "Café", 1.5, "sales-05"], ["2025-06-03", "Tea", 20, "sales-06"]]


@pytest.fixture(autouse=True)
def folder():
    Path("in").mkdir()
    saved(MAY, "in/sales-05.csv")
    saved(JUNE, "in/sales-06.csv")


@pytest.mark.parametrize("source", ["in", "in/", "in/sales-*.csv", "i?/**/*-0[56].csv"])
def test_like_files_are_one_table_with_a_column_for_the_file(source):
    for name in ("README.txt", ".sales-05.csv", "~$sales.xlsx"):
        saved("no data", f"in/{name}")
    data = opened(source)
    assert (tables(data), doubts(data)) == ({"sales": BOTH}, [])


def test_a_new_file_is_seen_and_what_was_not_read_is_named():
    assert len(rows(open_dataset(["in"], ReadOptions()))) == 2
    Path("in/old").mkdir()
    saved("", "in/sales-08.csv")
    saved("n,Item,day\n3,Mug,2025-07-01\n", "in/sales-07.csv")
    data = open_dataset(["in"], ReadOptions())
    assert rows(data)[2] == ["2025-07-01", "Mug", 3, "sales-07"]
    notes = " ".join(data.profile.tables[0].notes)
    assert "sales-08.csv is empty" in notes and "not read: old" in notes


def test_options_can_differ_by_file():
    saved('day,item,n\n05/20/2025,Café,"1,5"\n', "in/sales-05.csv", "cp1252")
    saved("day,item,n\n03/06/2025,Tea,20.0\n", "in/sales-06.csv")
    with pytest.raises(InputError, match=r"sales-05\.csv:cp1252"):
        opened("in")
    given = read_options({"encoding": ["*05.csv:cp1252"], "decimal": ["Sales-05.csv:,"]})
    (doubt,) = opened("in", **given).profile.tables[0].doubts
    assert flags(doubt.alternatives[0].options) == "--dates sales-06.csv:dmy"
    data = opened("in", **dict(ReadOptions(**given).updated(doubt.alternatives[0].options)))
    assert (rows(data), doubts(data)) == (BOTH, [])
    with pytest.raises(InputError, match="no file of that name"):
        opened("in", files={"sales-5.csv": {"encoding": "cp1252"}})


def test_a_renamed_column_and_a_second_download_are_marked():
    saved("day,item,count\n2025-07-01,Mug,3\n", "in/sales 2025-07.csv")
    for month in ("05", "06"):
        Path(f"in/sales-{month}.csv").rename(f"in/sales 2025-{month}.csv")
    saved(JUNE, "in/sales 2025-06 (1).csv")
    data = opened("in")
    assert len(rows(data)) == 4
    found = " ".join(doubts(data))
    assert "n is missing from sales 2025-07.csv" in found and "(1).csv is an exact copy" in found


def test_parquet_files_and_files_of_one_name():
    for year in (2025, 2026):
        Path(f"by year/{year}").mkdir(parents=True)
        duckdb.sql(f"SELECT {year} AS n").write_parquet(f"by year/{year}/may.parquet")
    with pytest.raises(InputError, match="subfolders"):
        opened("by year")
    found = sorted(rows(opened("by year/*/*.parquet")))
    assert found == [[2025, "2025/may.parquet"], [2026, "2026/may.parquet"]]


def test_workbooks_with_a_sheet_for_each_shop_name_both():
    for month, n in (("may", 1), ("june", 30)):
        sheets = {"Oslo": [["item", "n"], ["Tea", n]], "Bergen": [["item", "n"], ["Mug", n + 5]]}
        workbook(sheets, f"in/{month}.xlsx")
    data = opened("in/*.xlsx")
    assert labels(data) == ["item", "n", "sheet", "file"]
    assert tables(data)["in"][0] == ["Tea", 30, "Oslo", "june"]


@pytest.mark.parametrize("word", ["shop", "sheet", "part"])
async def test_a_question_can_name_the_sheets(word):
    header = ["item", "revenue"]
    name = workbook({"Shop A": [header, ["Tea", 3], ["Pot", 9]], "Shop B": [header, ["Mug", 5]]})
    with ScriptedModel(otherwise=Reply("Not available.", status=400)):
        run = await sg.ask(name, f"Total revenue by {word}", settings=small_model())
    assert (run.output["rows"], run.output["doubts"]) == ([["Shop A", 12], ["Shop B", 5]], [])


def test_parquet_files_are_joined_as_text_files_are():
    Path("new").mkdir()
    months = {"jan": "'Tea' item, 1 n", "feb": "'TEA' item, 2.5 n, 7 tax", "mar": "NULL item, 4 n"}
    for month, cells in months.items():
        duckdb.sql(f"SELECT {cells}").write_parquet(f"new/sales {month}.parquet")
    data = opened("new")
    found = data.query("SELECT sum(n), sum(tax), count(DISTINCT item) FROM sales").rows
    assert found == [[7.5, 7, 1]]
    assert [text[:20] for text in doubts(data)] == ["tax is missing from "]
    duckdb.sql("SELECT 'Mug' item, 'many' n").write_parquet("new/sales apr.parquet")
    assert "n differs between the files (number, text), so it is text." in doubts(opened("new"))
