"""A large file gives what the same rows give in a small one."""

import random
import weakref
from pathlib import Path

import pytest

from scoregraph.tools.data import body, delimited, layout, loading, staging
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions
from tests.test_sheets import doubts
from tests.test_sources import opened, saved


@pytest.fixture(autouse=True)
def row_by_row(monkeypatch):
    """Makes small files count as large, and lists those that were then read row by row."""
    monkeypatch.setattr(loading, "LARGE_FILE", 10_000)
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 400)
    for module in (body, layout, staging):
        monkeypatch.setattr(module, "STRETCH_CELLS", 900)
    read, names = delimited.read, []
    monkeypatch.setattr(delimited, "read", lambda p, o: names.append(p.name) or read(p, o))
    return names


@pytest.mark.parametrize(
    ("odd", "total", "is_fast"),
    [
        ("", 3000, True),
        ("2025-01-01, TEA ,0.5\n", 3000.5, True),
        ("2025-01-01,Tea\u00a0,N/A\n", 3000, True),
        (",Tea,4\n", 3004, True),
        ('2025-01-01,Tea,"1,000.00"\n', 4000, False),
        ("2025-01-01,Tea,inf\n", 3000, False),
        ("Subtotal,Tea,777\n", 3000, False),
        ("2025-01-01,Tea\n", 3000, False),
        ("2025-01-01 10:30,Tea,1\n", 3001, False),
        (",,\n", 3000, False),
    ],
)
def test_duckdb_reads_it_unless_a_row_is_unlike_the_sample(odd, total, is_fast, row_by_row):
    row = "2025-01-01,Tea,1\n"
    data = opened(saved("Report\n\nday,item,amount\n" + row * 200 + odd + row * 2800))
    ((item, found),) = data.query("SELECT item, sum(amount) FROM t GROUP BY item").rows
    assert (item.lower(), found, not row_by_row) == ("tea", total, is_fast)


def groups(sizes, seed=0):
    chance = random.Random(seed)
    return [
        [(f"g{at}", f"item {chance.randrange(9)}", chance.randrange(1, 900)) for _ in range(size)]
        for at, size in enumerate(sizes)
    ]


def read(lines):
    data = opened(saved("\n".join(["group,item,n", *(",".join(map(str, row)) for row in lines)])))
    return data, data.query("SELECT sum(n) FROM t").rows[0][0]


@pytest.mark.parametrize(
    ("sizes", "label"),
    [
        ([900, 700, 800], "Subtotal"),
        ([4] * 600, "Yhteen"),
        ([4] * 600, "{} yhteen"),
        ([30, 1100, 25, 40, 900], ""),
        ([30, 1100, 25, 40, 900], "{} yhteen"),
    ],
)
@pytest.mark.parametrize("on_top", [False, True])
def test_subtotals_are_left_out(sizes, label, on_top):
    lines = []
    for group in groups(sizes):
        total = [(group[0][0], label.format(group[0][0]), sum(row[2] for row in group))]
        lines += total + group if on_top else group + total
    data, found = read(lines)
    assert found == sum(row[2] for group in groups(sizes) for row in group), doubts(data)
    assert data.profile.tables[0].left_out


@pytest.mark.parametrize(("label", "size"), [("Subtotal", 1300), ("", 1300), ("", 5), ("Total", 5)])
def test_a_single_subtotal_in_the_middle_is_left_out(label, size):
    first, own, last = groups([1300 - size, size, 1500])
    data, found = read([*first, *own, ("g1", label, sum(row[2] for row in own)), *last])
    assert found == sum(row[2] for row in (*first, *own, *last)), doubts(data)


@pytest.mark.parametrize("seed", range(2))
def test_outliers_and_gaps_lose_no_row(seed, row_by_row):
    chance = random.Random(seed)
    lines = [
        (group, item * (chance.random() > 0.002), round(10 * chance.paretovariate(0.9), 2))
        for group, item, _ in groups([3000], seed)[0]
    ]
    data, _ = read(lines)
    assert (data.query("SELECT count(*) FROM t").rows, doubts(data)) == ([[3000]], [])


@pytest.mark.parametrize(("last", "is_fast"), [("", True), ("Total,,2000\n", False)])
def test_a_folder_of_large_files_is_one_table(last, is_fast, row_by_row):
    Path("in").mkdir()
    saved("day,item,n\n" + "2025-01-01,Tea,1\n" * 2000 + last, "in/sales 2025-01.csv")
    saved("Title\nday\titem\tn\n" + "2025-02-01\tMug\t2\n" * 30, "in/sales 2025-02.tsv")
    found = opened("in").query("SELECT part, sum(n) FROM sales GROUP BY 1 ORDER BY 1").rows
    assert (found, not row_by_row) == ([["sales 2025-01", 2000], ["sales 2025-02", 60]], is_fast)


@pytest.mark.parametrize(
    ("usual", "odd", "is_fast"),
    [
        ("10001,Tea,2,19.99", "10002,Tea\t,3,0.5", True),
        ("10001,Tea,2,19.99", "10002,Tea,3,0.123456789", True),
        ("10001,Tea,2,19.99", "00123,Tea,3,1.00", False),
        ("10001;Tea;2;19,99", "10002;Tea;300;1234,50", True),
        ("10001;Tea;2;19,99", "10002;Tea;1.234;1,50", False),
    ],
)
def test_both_ways_give_the_same_table(usual, odd, is_fast, row_by_row, monkeypatch):
    header = (";" if ";" in usual else ",").join(["order", "item", "units", "price"])
    name = saved("\n".join([header, *[usual] * 200, odd, *[usual] * 900]))
    sql = "SELECT *, typeof(units), typeof(price) FROM t ORDER BY rowid"
    large = opened(name).query(sql)
    assert is_fast == (not row_by_row)
    monkeypatch.setattr(loading, "LARGE_FILE", 1_000_000)
    assert large == opened(name).query(sql)


def test_a_table_too_long_to_copy_keeps_exact_types(monkeypatch):
    monkeypatch.setattr("scoregraph.tools.data.large._MAX_COPIED_ROWS", 0)
    data = opened(saved("item,units,price\n" + "Tea,2,0.10\n" * 3000))
    found = data.query("SELECT sum(units), sum(price)::TEXT FROM t WHERE item = 'TEA'")
    assert (found.rows, found.types) == ([[6000, "300.00"]], ["integer", "text"])


def test_an_open_end_is_a_date():
    data = opened(saved("name,ends\nAda,31/12/9999\nBo,25/03/2025\n"))
    assert data.query("SELECT year(ends) FROM t").rows == [[9999], [2025]]


def test_an_older_version_of_a_file_is_not_kept_in_memory():
    (path := Path("t.csv")).write_text("n\n1\n2")
    older = weakref.ref(open_dataset([str(path)], ReadOptions()))
    path.write_text("n\n1\n2\n3")
    assert open_dataset([str(path)], ReadOptions()).query("SELECT sum(n) FROM t").rows == [[6]]
    assert older() is None
