"""pandas, Polars and Arrow tables as sources, and a run as a DataFrame and in a notebook."""

import datetime
import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import nbclient
import nbformat
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scoregraph as sg
from scoregraph.app.sources import references
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.data import frames
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions
from tests.analysts import ends, query, querying
from tests.helpers import ROOT, SALES, cli, cli_json, small_model, write

ORDERS = {"region": ["North", "South", "North"], "amount": [10.0, 20.0, 30.0]}
BY_REGION = "SELECT region, sum(amount) AS amount FROM data GROUP BY 1 ORDER BY 1"
LIBRARIES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda d: pa.table(d).to_reader()]


def read(frame, **options):
    data = open_dataset(references(frame, sg.Settings()), ReadOptions(**options))
    return data.profile.tables[0], data.query("FROM data").rows


def saved():
    return sorted((sg.Settings().home / "frames").glob("*/*"))


async def by_rules(source, question):
    with ScriptedModel(otherwise=Reply("No model.", status=400)):
        return await sg.ask(source, question, settings=small_model())


@pytest.mark.parametrize("make", LIBRARIES)
def test_each_librarys_table_gives_the_same_rows(make):
    tokyo = datetime.datetime(2026, 3, 1, 2, tzinfo=ZoneInfo("Asia/Tokyo"))
    columns = {
        "at": [tokyo, None],
        "day": ["2026-03-01", ""],
        "rate": [1.5, float("nan")],
        "most": [float("inf"), 2.0],
        "price": [Decimal("1.10"), Decimal("20.25")],
        "paid": [True, None],
        "zip": ["01234", "20500"],
        "fee": ["$1,200.50", "n/a"],
        "created_at": [1768046400, 0],
        "took": [datetime.timedelta(minutes=90), None],
        "nothing": [None, None],
    }
    assert read(make(columns))[1] == [
        ["2026-03-01 02:00:00", "2026-03-01", 1.5, None, 1.1, True, "01234", 1200.5,
         "2026-01-10 12:00:00", 1.5, None],
        [None, None, None, 2, 20.25, None, "20500", None, None, None, None],
    ]  # fmt: skip


def test_what_only_pandas_has():
    frame = pd.DataFrame(
        {
            ("sum", "x"): [1, 2],
            2025: pd.cut([1, 9], [0, 5, 10]),
            "size": pd.Categorical([3, 4]),
            "mixed": [1, "a"],
            "Size": pd.array([1, None], dtype="Int64"),
        },
        index=pd.period_range("2026-01", periods=2, freq="M"),
    )
    table, rows = read(frame)
    assert [c.label for c in table.columns] == ["date", "sum x", "2025", "size", "mixed", "Size 6"]
    assert rows == [
        ["2026-01-01", 1, "(0, 5]", 3, "1", 1],
        ["2026-02-01", 2, "(5, 10]", 4, "a", None],
    ]
    orders = pd.DataFrame(ORDERS)
    assert read(orders.groupby("region")["amount"].sum())[1] == [["North", 40], ["South", 20]]
    assert read(orders[orders.amount > 10])[1] == [["South", 20], ["North", 30]]
    late = pd.DataFrame({"n": pd.Series([1] * 5000 + [0.5] + [1] * 5000, dtype=object)})
    assert sum(n for (n,) in read(late)[1]) == 9999.5  # of the first 10,000 rows


def test_dates_held_as_text_are_asked_about_as_those_of_a_file_are():
    frame = pd.DataFrame({"day": ["03/04/2025"], "n": [1]})
    assert "--dates dmy" in read(frame)[0].doubts[0].message
    assert read(frame, dates="mdy")[1] == [["2025-03-04", 1]]


async def test_tables_in_a_dict_are_joined_and_stay_apart():
    regions = write("regions.csv", "region,country\nNorth,Norway\nSouth,Italy")
    tables = {"Orders": pl.DataFrame(ORDERS), "refunds": pa.table(ORDERS | {"amount": [1, 2, 3.5]})}
    run = await by_rules([tables, regions], "Total amount of orders by country")
    assert run.output["rows"] == [["Norway", 40], ["Italy", 20]]
    assert (await by_rules(tables, "Total amount of refunds")).output["rows"] == [[6.5]]


async def test_a_run_resumes_in_another_process_on_the_rows_that_it_was_given():
    frame = pd.DataFrame(ORDERS)
    with ScriptedModel(Reply("Down.", status=400), otherwise=querying(BY_REGION)) as model:
        failed = await sg.ask(frame, "Amount by region")
        assert failed.status == "failed"
        frame.loc[0, "amount"] = 11
        resumed = await sg.in_thread(cli_json, "resume", failed.run_id)
        assert resumed["output"]["rows"] == [["North", 40], ["South", 20]]
        for _ in range(2):
            later = await sg.ask(frame, "And now?", thread=failed.thread)
    assert later.output["rows"] == [["North", 41], ["South", 20]]
    assert "Amount by region" in str(model.requests[-1]["messages"])
    assert len(saved()) == 2  # one for each state of the frame


def test_saved_tables_are_private_and_are_deleted_when_old_or_too_many():
    folder = sg.Settings().home / "frames"
    paths = [frames.save(pa.table({"n": [n]}), "t", folder) for n in range(4)]
    for path, days in zip(paths, (0, 2, 3, 40), strict=True):
        os.utime(path.parent, (0, path.stat().st_mtime - days * 86_400))
    assert folder.stat().st_mode & 0o077 == 0
    assert frames.prune(folder, 30, 2 * paths[0].stat().st_size) == 2
    assert saved() == sorted(paths[:2])
    assert "Deleted 2 saved DataFrames" in cli("prune", "--days", "0")[0]
    with pytest.raises(sg.InputError, match="saved copy of the table t is gone"):
        open_dataset([str(paths[0])], ReadOptions())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (ORDERS, "'region' is of the type list"),
        ([{"a": 1}], "'a' is of the type int"),
        (None, "of the type NoneType"),
        ({}, "at least one"),
        ([pa.table(ORDERS)] * 2, "several tables in a dict"),
        ({"A b": pa.table(ORDERS), "a_b": pa.table(ORDERS)}, "both be named a_b"),
        (pd.DataFrame({"a": []}), "has no rows"),
        (pd.DataFrame(), "can't be read"),
        (pd.DataFrame(ORDERS).groupby("region"), "DataFrameGroupBy, and not a DataFrame"),
        (pd.DataFrame({"z": [1j]}), "can't be read.*complex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_is_no_table_gets_its_cause(source, message):
    with pytest.raises(sg.InputError, match=message):
        await sg.ask(source, "How many rows?")


async def test_to_pandas_keeps_the_types_and_has_every_row():
    count = 10_002
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2026-01-01", periods=count, freq="h"),
            "units": range(count),
            "whole": [2.0] * count,
            "maybe": pd.array([None] + [1] * (count - 1), dtype="Int64"),
            "paid": [True, False] * (count // 2),
            "code": ["007"] * count,
        }
    )
    for rows in (3, count):
        with ScriptedModel(query(f"SELECT * FROM data WHERE units < {rows}"), ends("Here.")):
            run = await sg.ask(frame, "List them")
        pd.testing.assert_frame_equal((await sg.get_run(run.run_id)).to_pandas(), frame[:rows])
    top = await by_rules(pd.DataFrame(ORDERS), "Top 2 regions by amount")
    assert top.to_pandas().dtypes.iloc[1] == "float64"
    months = (await by_rules(SALES, "Total units by month")).to_pandas()
    assert (months.iloc[0, 0], months.dtypes.iloc[1]) == ("2026-01", "int64")
    with pytest.raises(sg.InputError, match="has no table"):
        (await by_rules(write("empty.csv", ""), "How many rows?")).to_pandas()


async def test_a_notebook_shows_cells_and_answers_as_text():
    frame = pd.DataFrame({"<i>": ["<script>x()</script>"], "n": [1234567]})
    with ScriptedModel(query('SELECT i AS "<i>", n FROM data'), ends("It is <b>so</b>.")):
        shown = (await sg.ask(frame, "List them"))._repr_html_()
    assert "&lt;script&gt;" in shown and "1,234,567" in shown
    assert not re.search("<(script|b|i)>", shown)


def test_the_example_notebook_runs():
    shutil.copy(SALES, "sales.csv")
    notebook = nbformat.read(ROOT / "examples" / "dataframes.ipynb", 4)
    write("scoregraph.toml", "[models.scripted]\nsmall = true")
    with ScriptedModel(otherwise=Reply("No model.", status=400)):
        nbclient.NotebookClient(notebook, startup_timeout=300).execute()
    _, first, types, _, joined = (
        cell.outputs[-1]["data"] for cell in notebook.cells if cell.cell_type == "code"
    )
    assert all(part in first["text/html"] for part in ("4,326.45 for", "<table>", "data:image/png"))
    assert "datetime64" in types["text/plain"] and "Oslo" in joined["text/html"]


def test_polars_needs_neither_pandas_nor_pyarrow_and_a_file_loads_none_of_them():
    script = f"""
import pathlib, sys
from scoregraph.tools.data import dataset, frames
dataset.open_dataset([{SALES!r}], dataset.ReadOptions()).query("SELECT sum(units) FROM sales")
assert not {{"pandas", "polars", "pyarrow", "pymysql"}} & set(sys.modules)
sys.modules.update(pandas=None, pyarrow=None)
import polars
frames.save(polars.DataFrame({{"a": ["x"]}}), "t", pathlib.Path("frames"))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert list(Path("frames").glob("*/t.parquet"))


@pytest.mark.parametrize("size", [3, 40_000])
def test_a_total_in_a_frame_is_doubted(size):
    frame = pd.DataFrame({"item": "Tea", "amount": [n * n % 997 + 10.5 for n in range(size)]})
    assert not read(frame)[0].doubts
    frame.loc[size] = ["Total", frame.amount.sum()]
    (doubt,) = read(frame)[0].doubts
    assert f"row {size + 1} (Total, " in doubt.text


def test_a_sorted_frame_is_saved_again():
    frame = pd.DataFrame(ORDERS)
    assert read(frame)[1] == read(frame[::-1])[1][::-1]
