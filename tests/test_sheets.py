"""Spreadsheets as people keep them give their data, and nothing that was computed from it."""

import base64
import csv
import datetime
import json
import random
import re
import zipfile
from pathlib import Path

import duckdb
import pytest
import xlsxwriter

from scoregraph import InputError
from scoregraph.tools.data import body, delimited, formulas, layout, loading
from scoregraph.tools.data.durations import as_clock
from scoregraph.tools.data.profile import ReadOptions
from tests.test_sources import opened, refusal, rows, saved


def sheet(text):
    """A CSV file whose lines are separated by " / " in `text`."""
    return saved(re.sub(r" /(?= |$) ?", "\n", text.replace("/ /", "/  /")) + "\n")


def workbook(sheets, name="t.xlsx", dress=lambda book: None):
    with xlsxwriter.Workbook(name) as book:
        for title, lines in sheets.items():
            page = book.add_worksheet(title)
            for number, cells in enumerate(lines):
                page.write_row(number, 0, cells)
        dress(book)
    return name


def tables(data):
    return {t.name: data.query(f'FROM "{t.name}"').rows for t in data.profile.tables}


def doubts(data):
    found = [doubt.message for table in data.profile.tables for doubt in table.doubts]
    return found + [c.doubt for table in data.profile.tables for c in table.columns if c.doubt]


def labels(data):
    return [column.label for column in data.profile.tables[0].columns]


EAST, WEST = "East,Tea,121 / East,Mug,43", "West,Tea,77 / West,Pot,215"
DATA = [["East", "Tea", 121], ["East", "Mug", 43], ["West", "Tea", 77], ["West", "Pot", 215]]


@pytest.mark.parametrize(
    "text",
    [
        f"{EAST} / ,,164 / {WEST} / ,,292 / ,,456",
        f"{EAST} / East,,164 / {WEST} / West,,292",
        f"{EAST} / Ost zusammen,,164 / {WEST} / West zusammen,,292 / Kaikki,,456",
        f"{EAST} / ,,１６４ / {WEST} / ,,２９２",
        f"Total,,456 / {EAST} / {WEST}",
        f",,456 / {EAST} / {WEST}",
        f"All,All,456 / {EAST} / {WEST}",
        f"{EAST} / East,All,164 / {WEST} / West,All,292 / All,All,456",
        f"{EAST} / East,Alla,164 / {WEST} / West,Alla,292",
        "East,,164 / ,Tea,121 / ,Mug,43 / West,,292 / ,Tea,77 / ,Pot,215 / Grand Total,,456",
        "East,, / ,Tea,121 / ,Mug,43 / West,, / ,Tea,77 / ,Pot,215",
        "East,Tea,121 / ,Mug,43 / West,Tea,77 / ,Pot,215",
        "East,Tea,121 / ,Mug,43 / ,Subtotal,164 / West,Tea,77 / ,Pot,215 / ,Subtotal,292",
        f"{EAST} / {WEST} / Total,,456 / Average,,114 / Maximum,,215 / Min,,43 / Count,,4",
        f"{EAST} / {WEST} / Összeg,,456 / Átlag,,114 / Legnagyobb,,215",
        f"{EAST} / Average,,82 / {WEST} / Average,,146",
        f"{EAST} / {WEST} / Total,,999",
        f"{EAST} / {WEST} / / Prepared by,Ann, / Checked,Bo,",
        f"{EAST} / {WEST} / / Notes,, / 1,With tax, / 2,Estimated,",
        f"{EAST} / {WEST} / / Source: the till / Updated,,2025-01-03",
        f"{EAST} / {WEST} / Figures are provisional until the audit,,",
        f"{EAST} / {WEST} / Note: net, of tax, and fees, as agreed",
    ],
)
def test_rows_that_are_not_data_are_left_out_and_listed(text):
    data = opened(sheet(f"region,item,amount / {text}"))
    assert (rows(data), doubts(data)) == (DATA, [])
    assert len(data.profile.tables[0].left_out) == len(re.findall(" / [^/]", text)) + 1 - len(DATA)


def test_a_subtotal_after_a_group_of_one_row():
    data = opened(sheet(f"region,item,amount / North,Cup,9 / ,,9 / {EAST} / ,,164"))
    assert (rows(data), doubts(data)) == ([["North", "Cup", 9], *DATA[:2]], [])


def test_a_compact_pivot_table_gets_its_groups_as_a_column():
    text = "Region / Item,n\nEast,164\nTea,121\nMug,43\nWest,292\nTea,77\nPot,215\nGesamt,456\n"
    data = opened(saved(text))
    assert labels(data) == ["Item", "n", "Region"]
    assert (rows(data), doubts(data)) == ([[item, n, region] for region, item, n in DATA], [])


def test_the_rows_of_a_label_that_stands_for_all_the_others():
    text = "Alle,2024,198 / Alle,2025,258 / East,2024,121 / East,2025,43 / West,2024,77"
    data = opened(sheet(f"region,year,n / {text} / West,2025,215"))
    assert [row[2] for row in rows(data)] == [121, 43, 77, 215]


@pytest.mark.parametrize("last", ["2025-01-31,Closing balance,207.75", "2025-01-31,Kasse,207.75"])
def test_a_closing_balance(last):
    text = "2025-01-02,Pay,300.5 / 2025-01-09,Rent,-80.25 / 2025-01-20,Tea,-12.5"
    assert len(rows(opened(sheet(f"day,what,amount / {text} / {last}")))) == 3


@pytest.mark.parametrize(
    ("text", "is_marked"),
    [
        ("a,1 / b,2 / c,3", False),
        ("a,100 / b,200 / c,300", False),
        ("a,5 / b,5 / c,10 / d,5 / e,5", False),
        ("a,1 / b,2 / c,3 / d,5 / e,8", False),
        ("Ann,31 / Bo,45 / Max,28", False),
        ("Total Care,12 / Boots,40 / Sum 41,7", False),
        ("Ann, / Bo,3 / Cy,4 / Di,", False),
        ("a,10 / b,20 / c,30 / d,60", True),
        ("Shell,5 / BP,9 / Total,6", True),
    ],
)
def test_a_coincidence_loses_no_row(text, is_marked):
    data = opened(sheet(f"name,n / {text}"))
    assert (len(rows(data)), bool(doubts(data))) == (text.count("/") + 1, is_marked)


def test_options_put_a_row_back_or_leave_one_out():
    name = sheet(f"region,item,amount / {EAST} / Total,,164 / {WEST}")
    assert [row[2] for row in rows(opened(name, keep_rows=4, skip_rows=["2-3,6"]))] == [164, 77]
    with pytest.raises(InputError, match="no row 40"):
        opened(name, skip_rows=40)
    name = workbook({month: [["item", "n"], ["Tea", 1], ["Mug", 5]] for month in ("May", "June")})
    with pytest.raises(InputError, match=r"Name one, as in t\.xlsx:May:2"):
        opened(name, skip_rows=2)
    assert len(rows(opened(name, skip_rows="june:2"))) == 3


def test_a_long_table_is_read_in_stretches(monkeypatch):
    for module in (body, layout):
        monkeypatch.setattr(module, "STRETCH_CELLS", 300)
    chance, lines, total = random.Random(1), ["group,item,n"], 0
    for group in range(12):
        amounts = [chance.randrange(1, 900) for _ in range(70)]
        lines += [f"{'' if i else f'g{group}'},x{i},{n}" for i, n in enumerate(amounts)]
        lines.append(f",,{sum(amounts)}")
        total += sum(amounts)
    data = opened(saved("\n".join([*lines, f",,{total}"])))
    assert data.query('SELECT sum(n), count("group") FROM t').rows == [[total, 840]]


def test_a_large_file_with_a_total_in_any_language_is_not_queried_in_place(monkeypatch):
    monkeypatch.setattr(loading, "LARGE_FILE", 500_000)
    data = opened(saved("item,n\n" + "A cup of tea,7\n" * 40_001 + "Kaikki,280007\n"))
    assert data.query("SELECT sum(n) FROM t").rows == [[280_007]]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (",2024,,2025, / shop,n,net,n,net", ["shop", "2024 n", "2024 net", "2025 n", "2025 net"]),
        ("shop,In,,Out, / ,n,net,n,net", ["shop", "In n", "In net", "Out n", "Out net"]),
        ("shop,a,,b, / ,2024,2025,2024,2025", ["shop", "a 2024", "a 2025", "b 2024", "b 2025"]),
        (",In,In,Out,Out / ,a,b,a,b / shop,,,,", ["shop", "In a", "In b", "Out a", "Out b"]),
        ("Stock / / ,In,,Out, / shop,a,b,c,d", ["shop", "In a", "In b", "Out c", "Out d"]),
        ("shop,a,b,c,d / ,kWh,Stück,mmHg,t", ["shop", "a", "b", "c", "d"]),
        ("shop,a,b,c,d / name,kg,kg,%,EUR", ["shop", "a", "b", "c", "d"]),
        (
            "ShopId,a,b,c,d / Shop ID,Why?,How?,Who?,When?",
            ["ShopId", "a Why?", "b How?", "c Who?", "d When?"],
        ),
        (",,,c,d", ["column_1", "column_2", "column_3", "c", "d"]),
        ("Stock,,,, / shop,a,,c,d", ["shop", "a", "column_3", "c", "d"]),
    ],
)
def test_headers_of_several_rows_or_with_gaps(header, expected):
    data = opened(sheet(f"{header} / x,1,20,3,45 / y,7,11,9,13"))
    assert (labels(data), doubts(data)) == (expected, [])
    assert rows(data) == [["x", 1, 20, 3, 45], ["y", 7, 11, 9, 13]]


SALES, COSTS = [["Tea", 12], ["Mug", 30], ["Pot", 7]], [["Rent", 50], ["Gas", 9]]


@pytest.mark.parametrize(
    "text",
    [
        "item,n / Tea,12 / Mug,30 / Pot,7 / / cost,eur / Rent,50 / Gas,9",
        "In / item,n / Tea,12 / Mug,30 / Pot,7 / Total,49 / Out / cost,n / Rent,50 / Gas,9",
        "item,n,,cost,eur / Tea,12,,Rent,50 / Mug,30,,Gas,9 / Pot,7,,,",
        "Actual / item,n / Tea,12 / Mug,30 / Pot,7 / / Budget / item,n / Rent,50 / Gas,9",
    ],
)
def test_two_tables_on_a_sheet(text):
    assert list(tables(opened(sheet(text))).values()) == [SALES, COSTS]


def test_an_empty_row_or_column_alone_makes_no_second_table():
    data = opened(sheet("item,n,,note,m / Tea,12,,hot,1 / / Mug,30,,big,5"))
    assert rows(data) == [["Tea", 12, "hot", 1], ["Mug", 30, "big", 5]]


def test_figures_in_the_margin_are_no_part_of_the_table():
    assert rows(opened(sheet("item,n,,, / Tea,12,,Total,49 / Mug,30,,Max,30 / Pot,7,,,"))) == SALES


def test_named_tables_need_no_gap_between_them():
    def dress(book):
        (page,) = book.worksheets()
        for cells, data, names in (("A1:B5", SALES, "ab"), ("C1:D3", COSTS, "cd")):
            columns = [{"header": names[0]}, {"header": names[1], "total_function": "max"}]
            page.add_table(cells, {"data": data, "columns": columns, "total_row": data is SALES})

    assert list(tables(opened(workbook({"S": []}, dress=dress))).values()) == [SALES, COSTS]


MAY, JUNE = [["Tea", 121], ["Mug", 43]], [["Tea", 77], ["Mug", 215]]


@pytest.mark.parametrize(
    "summary",
    [
        [["item", "n"], ["Tea", 198], ["Mug", 258]],
        [["item", "n"], ["May", 164], ["June", 292], ["Total", 456]],
        [["Row Labels", "Sum of n"], ["Tea", 198], ["Mug", 258], ["Grand Total", 456]],
        [["item", "May", "June", "Both"], ["Tea", 121, 77, 198], ["Mug", 43, 215, 258]],
    ],
)
def test_a_sheet_that_sums_up_the_others_is_left_out(summary):
    header = [["item", "n"]]
    data = opened(workbook({"Kooste": summary, "May": header + MAY, "June": header + JUNE}))
    assert [[row[:2] for row in found] for found in tables(data).values()] == [MAY + JUNE]
    assert not doubts(data) and "sheet Kooste) only sums up" in str(data.profile.tables[0].notes)


def test_sheets_with_the_same_rows_are_added_only_with_a_doubt():
    first, second = ([["item", "n"], *part] for part in (MAY, JUNE))
    name = workbook({"Actual": first, "Budget": second})
    assert tables(opened(name)) == {"actual": MAY, "budget": JUNE}
    assert len(rows(opened(name, combine=True))) == 4
    assert "may be versions" in doubts(opened(workbook({"Réel": first, "Prévu": second})))[0]


def without_values(name):
    """Removes the values that are stored with a workbook's formulas."""
    with zipfile.ZipFile(name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    with zipfile.ZipFile(name, "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, content.replace(b"</f><v>0</v>", b"</f><v/>"))
    return name


@pytest.mark.parametrize("prepare", [str, without_values])
def test_formulas_with_no_value_are_computed(prepare):
    lines = [["Tea", 2, 1.5, "=B2*C2"], ["Mug", 0, 4, "=B3*C3"], ["x", None, None, "=SUM(D2:D3)"]]
    data = opened(prepare(workbook({"S": [["item", "n", "price", "amount"], *lines]})))
    assert (rows(data), doubts(data)) == ([["Tea", 2, 1.5, 3], ["Mug", 0, 4, 0]], [])


@pytest.mark.parametrize(("formula", "seconds"), [("=MYMACRO(B2)", 60), ("=B2*2", 0)])
def test_a_formula_that_cannot_be_computed_is_never_zero(formula, seconds, monkeypatch):
    monkeypatch.setattr(formulas, "SECONDS", seconds)
    name = workbook({"S": [["item", "n", "amount"], ["Tea", 2, formula], ["Mug", 3, formula]]})
    assert rows(opened(name)) == [["Tea", 2, None], ["Mug", 3, None]]
    assert "amount has formulas that were never calculated" in refusal(name)


def test_hidden_rows_are_counted_with_a_doubt_unless_an_outline_is_folded():
    def hide(**more):
        return lambda book: book.worksheets()[0].set_row(2, options={"hidden": True, **more})

    sheets = {"S": [["item", "n"], *SALES, ["Total", 49]]}
    data = opened(name := workbook(sheets, dress=hide()))
    assert rows(data) == SALES and "row 3 (Mug, 30) is hidden" in doubts(data)[0]
    for hidden, expected in ((True, SALES), (False, SALES[::2])):
        assert (rows(data := opened(name, hidden=hidden)), doubts(data)) == (expected, [])
    assert "hidden" not in str(doubts(opened(workbook(sheets, dress=hide(level=1)))))


@pytest.mark.parametrize(
    ("formula", "stored", "flaw"),
    [
        ("=IFERROR(B3/C3,0)", 0, "hides a formula's error: 0 stands for #DIV/0!"),
        ('=IF(ISNA(MATCH(A3,A2:A2,0)),"",MATCH(A3,A2:A2,0))', "", "a blank stands for #N/A"),
        ("=B3+C3", 25, "is out of date: it holds 25, but its formula gives 30"),
        ("=IFERROR(B3+C3,0)", 30, ""),
        ("=IFERROR(MYMACRO(B3),0)", 7, ""),
    ],
)
def test_an_error_behind_iferror_and_a_stale_value_are_marked(formula, stored, flaw):
    def dress(book):
        book.worksheets()[0].write_formula("D2", "=B2/C2", None, 4)
        book.worksheets()[0].write_formula("D3", formula, None, stored)

    lines = [["item", "a", "b", "price"], ["Tea", 12, 3], ["Mug", 30, 0]]
    found = opened(workbook({"S": lines}, dress=dress)).profile.tables[0].doubts
    assert [(d.column, flaw in d.text) for d in found] == [("price", True)] * bool(flaw)


@pytest.mark.parametrize(
    "text", ["```csv / {} / ```", "~~~ / {} / ~~~ / Anything else?", "{} / ```"]
)
def test_a_markdown_fence_is_no_row(text):
    data = opened(sheet(text.format("item,n / Tea,12 / Mug,30 / Pot,7")))
    assert (rows(data), doubts(data)) == (SALES, [])


def test_an_outline_shows_small_totals():
    def dress(book):
        for number in (1, 2, 4, 5):
            book.worksheets()[0].set_row(number, options={"level": 1})

    lines = [["item", "n"], ["a", 1], ["b", 2], ["x", 3], ["c", 2], ["d", 2], ["y", 4]]
    assert [row[1] for row in rows(opened(workbook({"S": lines}, dress=dress)))] == [1, 2, 2, 2]


def test_a_merged_label_holds_for_each_row_and_a_merged_figure_counts_once():
    def dress(book):
        book.worksheets()[0].merge_range("A2:A3", "Ann", book.add_format())
        book.worksheets()[0].merge_range("C2:C3", 50, book.add_format())

    lines = [["who", "item", "paid"], [None, "Tea"], [None, "Mug"], ["Bo", "Pot", 7]]
    data = opened(workbook({"S": lines}, dress=dress))
    assert rows(data) == [["Ann", "Tea", 50], ["Ann", "Mug", None], ["Bo", "Pot", 7]]
    assert "--fill to count it for each row" in doubts(data)[0]


@pytest.mark.parametrize(
    ("cells", "expected", "unit", "is_marked"),
    [
        ("100.00 45.00_CR 7.50", [100, -45, 7.5], None, False),
        ("100.00_DR 45.00CR 7_DR", [100, -45, 7], None, True),
        ("800 12.5_K 1.2M", [800, 12_500, 1_200_000], None, False),
        ("$800 $2m $1.5bn", [800, 2_000_000, 1_500_000_000], "$", False),
        ("273_K 300_K 12_K", [273, 300, 12], "K", False),
        ("3 2_doz 9", [3, 2, 9], "doz", True),
        ("27:00 8:30 0:45", [27, 8.5, 0.75], None, False),
        ("1:30:00 45:00 0:06:00", [1.5, 0.75, 0.1], "hours", False),
        ("1h_30m 45m 2h", [1.5, 0.75, 2], "hours", False),
    ],
)
def test_suffixes_and_lengths_of_time(cells, expected, unit, is_marked):
    lines = [f"{n},{cell.replace('_', ' ')}" for n, cell in zip("xyz", cells.split(), strict=True)]
    data = opened(saved("\n".join(["name,value", *lines])))
    assert [row[1] for row in rows(data)] == expected
    assert (data.profile.tables[0].columns[1].unit, bool(doubts(data))) == (unit, is_marked)


def test_time_cells_are_lengths_unless_they_are_times_of_day():
    def dress(book):
        for number, (days, form) in enumerate([(1.125, "[h]:mm"), (0.375, "h:mm"), (1.5, "h:mm")]):
            book.worksheets()[0].write(number + 1, 1, days, book.add_format({"num_format": form}))

    lines = [["start", "worked"], ["9:30"], ["10:00"], ["7:05"]]
    data = opened(workbook({"S": lines}, dress=dress))
    assert rows(data) == [["09:30", 27], ["10:00", 9], ["07:05", 36]]
    assert [as_clock(1.5125, zero) for zero in ("00:00:00", "0:00.00")] == ["01:30:45", "1:30.75"]


RECORDS = [{"item": "Tea", "n": 12}, {"item": "Mug", "n": 30}, {"item": "Pot", "n": 7}]


@pytest.mark.parametrize(
    "document",
    [
        {"status": "ok", "result": {"count": 3, "items": RECORDS}, "meta": {"page": 1}},
        [{"status": "ok", "data": RECORDS}],
        {"status": "ok", "data": dict(enumerate(RECORDS))},
        {"status": "ok", "item": ["Tea", "Mug", "Pot"], "n": [12, 30, 7]},
        {"item": {"0": "Tea", "1": "Mug", "2": "Pot"}, "n": {"0": 12, "1": 30, "2": 7}},
        {"columns": ["item", "n"], "index": [0, 1, 2], "data": SALES},
        {"schema": {"fields": [{"name": "item"}, {"name": "n"}]}, "data": RECORDS},
        {"range": "A1:B4", "values": [["item", "n"], *SALES]},
        [*RECORDS, {"item": "All", "n": 49}],
    ],
)
def test_json_layouts(document):
    assert tables(opened(saved(json.dumps(document), "t.json"))) == {"t": SALES}


def test_pandas_dates_and_named_rows():
    document = {"date": {"a": 1735689600000, "b": 1738368000000}, "item": {"a": "Tea", "b": "Mug"}}
    found = rows(opened(saved(json.dumps(document), "t.json")))
    assert found == [["a", "2025-01-01", "Tea"], ["b", "2025-02-01", "Mug"]]


@pytest.mark.parametrize(("zone", "day"), [("", "2025-01-31 23"), ("Asia/Tokyo", "2025-02-01 08")])
def test_parquet_times_are_in_the_files_own_zone_or_else_utc(zone, day):
    schema = base64.b64encode(f"\0\n\0{zone}\0".encode()).decode()
    duckdb.sql(
        "COPY (SELECT TIMESTAMPTZ '2025-01-31 23:30:00+00' AS t) TO 't.parquet' "
        f"(KV_METADATA {{'ARROW:schema': '{schema}'}})"
    )
    assert rows(opened("t.parquet")) == [[f"{day}:30:00"]]


def test_a_misnamed_workbook_is_read_as_what_it_is():
    assert rows(opened(saved("item\tn\nTea\t12\nMug\t30\nPot\t7\n", "t.xls"))) == SALES
    page = "".join(f"<tr><td><b>{item}</b><td>{n}" for item, n in [["item", "n"], *SALES])
    assert rows(opened(saved(f"<html><table>{page}</table>Bye", "t.xls"))) == SALES
    assert rows(opened(Path(workbook({"S": [["item", "n"], *SALES]})).rename("u.xls"))) == SALES


def clean_table(chance):
    """Groups of rows: a group's name, an item, then one or two figures."""
    scale, step = chance.choice([(9, 1), (40, 5), (900, 1), (50_000, 0.01)])
    width = chance.choice([1, 2])
    items = iter(chance.sample([f"item {a}{b}" for a in "abcdef" for b in "uvwxyz"], 36))
    return [
        [
            [group, next(items), *(round(chance.randint(1, scale) * step, 2) for _ in range(width))]
            for _ in range(chance.randint(1 if index else 2, 5))
        ]
        for index, group in enumerate(["North", "South", "East", "West"][: chance.randint(2, 4)])
    ]


def dressed(groups, chance):
    """The table with a random choice of subtotals, totals, headings, titles and notes."""
    width, data = len(groups[0][0]), [row for group in groups for row in group]

    def figures(part, function=sum):
        return [round(function([row[at] for row in part]), 2) for at in range(2, width)]

    subtotal = chance.choice([None, ("", ""), ("{}", ""), ("{} total", ""), ("{}", "Yhteen")])
    on_top, once = chance.random() < 0.3, chance.random() < 0.3
    lines = [["Sales"], []] * chance.randint(0, 1) + [["group", "item", "n", "m"][:width]]
    lines += [["", "", "kg", "EUR"][:width]] * (chance.random() < 0.2)
    total = [[chance.choice(["Total", "All", "", "Kaikki"]), "", *figures(data)]]
    place = chance.choice(["none", "top", "bottom"])
    lines += total * (place == "top")
    for group in groups:
        own = [["" if once and n else row[0], *row[1:]] for n, row in enumerate(group)]
        extra = (
            [[subtotal[0].format(group[0][0]), subtotal[1], *figures(group)]] if subtotal else []
        )
        lines += (extra + own if on_top else own + extra) + [[]] * (chance.random() < 0.1)
    lines += total * (place == "bottom")
    if chance.random() < 0.3:
        lines.append(["Average", "", *figures(data, lambda values: sum(values) / len(values))])
        lines.append(["Maximum", "", *figures(data, max)])
    return lines + [[], ["Counted by hand"]] * chance.randint(0, 1)


def written(lines):
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    return "t.csv"


def read(lines):
    """The one table of these lines, before it is loaded, which would take much longer."""
    (grid,) = delimited.read(Path(written(lines)), ReadOptions())
    return grid


SEEDS = range(400)


def test_a_dressed_table_gives_the_same_totals_or_a_doubt():
    exact = 0
    for seed in SEEDS:
        groups = clean_table(chance := random.Random(seed))
        grid = read(lines := dressed(groups, chance))
        expected = [list(map(str, row)) for group in groups for row in group]
        is_same = [cells for _, cells in grid.rows] == expected
        assert is_same or grid.doubts, (seed, lines)
        exact += is_same
    assert exact >= 0.95 * len(SEEDS)


def test_a_clean_table_loses_no_row():
    marked = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        data = [row for group in clean_table(chance) for row in group]
        first = datetime.date(2025, 1, 1)
        for number, row in enumerate(data):
            row[:1] = [[], row[:1], [first + datetime.timedelta(number)]][seed % 3]
            row.append(chance.choice(["late", "paid", ""]) if seed % 2 else "x")
        grid = read([[f"column {letter}" for letter in "abcde"[: len(data[0])]], *data])
        assert [cells for _, cells in grid.rows] == [list(map(str, row)) for row in data], seed
        marked += bool(grid.doubts)
    assert marked <= 0.05 * len(SEEDS)


def test_a_filter_hides_rows_in_an_outline_too():
    def dress(book):
        (page,) = book.worksheets()
        page.autofilter("A1:B4")
        page.filter_column(0, "x != Mug")
        page.set_row(2, options={"hidden": True, "level": 1})

    name = workbook({"Sales": [["Item", "Amount"], *SALES]}, dress=dress)
    assert "row 3 (Mug, 30) is hidden" in doubts(opened(name))[0]


@pytest.mark.parametrize("name", ["hidden.xlsb", "hidden.xls"])
def test_hidden_rows_in_binary_workbooks(name):
    path = Path(__file__).parent / "workbooks" / name
    assert "row 3 (Mug, 30) is hidden" in doubts(opened(path))[0]
    assert rows(opened(path, hidden=False)) == [["Tea", 10], ["Pot", 55]]


def test_a_markdown_table_keeps_its_phone_numbers():
    data = opened(sheet("| who | tel | n | / |---|:--|--:| / | Ada | +4790000000 | +5 |"))
    assert (rows(data), doubts(data)) == ([["Ada", "+4790000000", 5]], [])
