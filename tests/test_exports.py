"""An exported answer keeps its types."""

import csv
import datetime
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from python_calamine import CalamineWorkbook

from scoregraph import InputError
from scoregraph.tools.data.export import check_target, write_answer, write_rows
from tests.test_sources import opened


def read(name):
    if name.endswith(".xlsx"):
        return CalamineWorkbook.from_path(name).get_sheet_by_index(0).to_python()[1:]
    return list(csv.reader(Path(name).read_text("utf-8-sig").splitlines()))[1:]


@pytest.mark.parametrize("truncated", [False, True])
def test_dates_shares_and_long_decimals(truncated):
    duckdb.sql(
        """SELECT DATE '2026-03-04' AS day, TIMESTAMP '2026-03-04 09:30' AS seen, 0.25 AS share,
                  1234567890123.47 AS large, 1234567890123456.78 AS huge, 1e-7 AS tiny"""
    ).write_parquet("t.parquet")
    data, sql = opened("t.parquet"), "SELECT * FROM t"
    output = dict(data.query(sql)) | {"sql": sql, "units": ["", "", "fraction"]}
    output["truncated"] = truncated
    for name in ("out.csv", "out.xlsx"):
        write_answer(Path(name), output, lambda: data)
    huge, seen = "1234567890123456.78", datetime.datetime(2026, 3, 4, 9, 30)
    assert read("out.csv") == [
        ["2026-03-04", "2026-03-04 09:30:00", "0.25", "1234567890123.47", huge, "0.0000001"]
    ]
    assert read("out.xlsx") == [[seen.date(), seen, 0.25, 1234567890123.47, huge, 1e-7]]
    with zipfile.ZipFile("out.xlsx") as book:
        assert b'formatCode="0.0%"' in book.read("xl/styles.xml")


def test_a_phone_number_is_left_alone_and_a_formula_stays_text():
    plain = ["+47 900 00 000", "+1 (555) 010-9999", "-", "-5%", "007"]
    formulas = ["=1+1", "+A1", "-2+cmd|' /c calc'!A0", "@SUM(1)", " =1", "\t=1", "+1+1"]
    for name in ("out.csv", "out.xlsx"):
        write_rows(Path(name), ["text"], [[text] for text in (*plain, *formulas)])
    assert read("out.csv") == [[text] for text in (*plain, *(f"'{each}" for each in formulas))]
    assert read("out.xlsx") == [[text] for text in (*plain, *formulas)]


def test_json_is_json():
    value = {"gift": True, "coupon": None, "tags": ["é"]}
    write_rows(Path("out.csv"), ["details", "n"], [[value, Decimal("5.10")]])
    assert [[json.loads(cell), n] for cell, n in read("out.csv")] == [[value, "5.10"]]


@pytest.mark.parametrize("source", [".", "*.csv", "**/*.csv"])
def test_an_export_never_becomes_part_of_its_own_source(source):
    with pytest.raises(InputError, match="would be read as part"):
        check_target(Path("out.csv"), [".csv"], [source])


def test_nested_values_are_json_and_a_large_float_keeps_its_cents():
    row = [{datetime.date(2026, 3, 4): (Decimal("1.5"), float("nan"))}, 1234567890123.47]
    write_rows(Path("out.csv"), ["map", "amount"], [row])
    assert read("out.csv") == [['{"2026-03-04": [1.5, null]}', "1234567890123.47"]]
