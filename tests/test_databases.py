"""Databases as teams really have them: several schemas, grants, odd values and large tables."""

import datetime
import os
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import duckdb
import psycopg
import pytest

import scoregraph as sg
from benchmarks import mysql_server, same_rows, wide_database
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.data import profiling
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import ReadOptions
from tests import test_plans as plans
from tests.analysts import ends, query, told
from tests.conftest import SHARED_HOME
from tests.helpers import cli_json, small_model, write

MYSQL = ["mysql", "mariadb"]
SERVERS = ["postgres", *MYSQL]
WITH_SCHEMAS = ["duckdb", *SERVERS]
ALL = ["sqlite", *WITH_SCHEMAS]
ORDERS = """CREATE TABLE orders (id int PRIMARY KEY, region varchar(9), amount int);
    INSERT INTO orders VALUES (1, 'North', 10), (2, 'South', 20), (3, 'North', 30);"""
DIGITS = "(" + " UNION ALL ".join(f"SELECT {n} AS n" for n in range(10)) + ")"


@pytest.fixture(scope="module")
def mysql():
    with mysql_server.running(SHARED_HOME) as url:
        yield url


@pytest.fixture(scope="module")
def mariadb():
    if not mysql_server.mariadb() and not os.environ.get("CI"):
        pytest.skip("MariaDB is not installed")
    with mysql_server.running(SHARED_HOME, "mariadb") as url:
        yield url


@pytest.fixture(scope="module")
def postgres(new_database):
    return new_database()


@pytest.fixture
def make(engine, request):
    """Runs a script in an empty database, and returns that as a source."""

    def run(script):
        if engine == "sqlite":
            with closing(sqlite3.connect("data.db")) as connection:
                connection.executescript(script)
            return "data.db"
        if engine == "duckdb":
            with duckdb.connect("data.duckdb") as connection:
                connection.execute(script)
            return "data.duckdb"
        url = request.getfixturevalue(engine)
        if engine in MYSQL:
            empty = "DROP SCHEMA IF EXISTS `Old Sales`; DROP SCHEMA shop; CREATE SCHEMA shop"
            mysql_server.execute(url, f"SET foreign_key_checks = 0; {empty}; USE shop; {script}")
            return url
        with psycopg.connect(url) as connection:
            empty = 'DROP SCHEMA IF EXISTS "Old Sales", public CASCADE; CREATE SCHEMA public'
            connection.execute(f"{empty}; GRANT USAGE ON SCHEMA public TO PUBLIC; {script}")
        return url

    return run


def on(engines):
    return pytest.mark.parametrize("engine", engines)


def opened(source):
    return open_dataset([source], ReadOptions(), uuid.uuid4().hex)


async def by_rules(source, question, **more):
    with ScriptedModel(otherwise=Reply("No model.", status=400)):
        return await sg.ask(source, question, settings=small_model(), **more)


async def rows(source, question, **more):
    run = await by_rules(source, question, **more)
    assert run.status == "succeeded", run.error
    return run.output["rows"]


def as_reader(url, engine):
    """The URL for a user with no rights of their own, and the SQL that makes that user."""
    name = f"reader_{uuid.uuid4().hex[:8]}"
    if engine in MYSQL:
        made = f"CREATE USER {name} IDENTIFIED BY 'p@ss/wörd';"
        return name, made, url.replace("root@", f"{name}:{quote('p@ss/wörd', safe='')}@")
    return name, f"CREATE ROLE {name};", f"{url}&options={quote(f'-c role={name}')}"


@on(["duckdb", *MYSQL])
@pytest.mark.parametrize("tables", plans.CASES, ids="-".join)
def test_each_part_of_a_plan(make, tables):
    script = "".join(
        f'CREATE TABLE "{table}" ({plans.COLUMNS[table].replace(" REFERENCES customers", "")});'
        f'INSERT INTO "{table}" VALUES {", ".join(map(str, plans.ROWS[table]))};'
        for table in tables
    )
    found = same_rows.planned([make(script)], [question for question, _ in plans.CASES[tables]])
    for (question, expected), got in zip(plans.CASES[tables], found, strict=True):
        assert got == [pytest.approx(row) for row in expected], question


@on(["duckdb", *MYSQL])
def test_a3_the_engine_refuses_writes_other_files_and_endless_queries(make):
    secret, data = write("other.csv", "a\nsecret"), opened(make(ORDERS))
    for sql in (
        "DROP TABLE orders",
        "SELECT 1; DROP TABLE orders",
        "UPDATE orders SET amount = 0",
        "SELECT * FROM orders FOR UPDATE",
        f"SELECT * FROM read_csv('{secret}')",
        f"SELECT LOAD_FILE('{secret}') FROM orders",
        f"SELECT * FROM orders INTO OUTFILE '{Path('out.txt').absolute()}'",
        "SELECT @@datadir FROM orders",
        "SET enable_external_access = true",
    ):
        with pytest.raises(QueryError):
            data.query(sql)
    assert data.query("SELECT max(id) /*!, @@datadir */ FROM orders -- note").rows == [[3]]
    many = ", ".join(f"orders t{n}" for n in range(24))
    with pytest.raises(QueryError, match=r"took over 0\.1 seconds"):
        data.query(f"SELECT sum({' * '.join(f't{n}.id' for n in range(24))}) FROM {many}", 0.1)
    result = data.query(f"SELECT t1.id FROM {many.partition(', orders t10')[0]}")
    assert (len(result.rows), result.truncated) == (10_000, True)
    assert data.query("SELECT sum(amount) FROM orders").rows == [[60]]
    assert not Path("out.txt").exists()


@on(WITH_SCHEMAS)
async def test_every_schema_is_read_and_none_stands_in_for_another(make):
    source = make(
        ORDERS + """CREATE SCHEMA "Old Sales";
        CREATE TABLE "Old Sales".orders (id int, region varchar(9), amount int, email varchar(40));
        INSERT INTO "Old Sales".orders VALUES (1, 'a', 1, 'ann@example.com'), (2, '', 1, NULL),
            (3, 'a', 1, NULL), (4, 'a', 1, NULL);
        CREATE TABLE "Old Sales".invoices (id int PRIMARY KEY, order_id int, amount int);
        INSERT INTO "Old Sales".invoices VALUES (1, 1, 7), (2, 1, 8)"""
    )  # fmt: skip
    assert await rows(source, "Total amount") == await rows(source, "Total amount of orders")
    assert await rows(source, "Total amount") == [[60]]
    assert await rows(source, "Total amount of invoices") == [[15]]
    assert await rows(source, "Total amount of old sales orders") == [[4]]
    old = "`Old Sales`" if source.startswith("mysql") else '"Old Sales"'
    asked = query(
        f"SELECT count({old}.orders.region), max(email) FROM {old}.orders",
        "SELECT sum(amount) FROM invoices",
        "SELECT sum(amount) FROM nowhere.orders",
    )
    with ScriptedModel(asked, ends("Done.", result=1)) as model:
        run = await sg.ask(source, "How many old orders have a region?")
    assert f"Table {old}.invoices (2 rows)" in model.requests[0]["messages"][0]["content"]
    first, bare, unknown = told(model.requests[1])
    assert (first["rows"], bare["rows"]) == ([[3, "[email 1]"]], [[15]])
    assert "There is no table nowhere.orders" in unknown
    assert run.output["rows"] == [[3, "ann@example.com"]]


@on(["postgres"])
async def test_a_quoted_schema_on_the_search_path_and_our_own_tables(make, database_url):
    url = make(f'CREATE SCHEMA "Old Sales"; SET search_path = "Old Sales"; {ORDERS}')
    path = quote(r'-c search_path="Old\ Sales"')
    run = await by_rules(f"{url}&options={path}", "Total amount")
    assert run.output["rows"] == [[60]] and run.output["sql"].endswith("FROM orders")
    with pytest.raises(sg.InputError, match="has no tables"):
        opened(f"{database_url}&options={quote('-c search_path=public')}")


@on(SERVERS)
async def test_a7_what_is_granted_answers_and_what_is_not_is_named(make, engine, request):
    name, made, url = as_reader(request.getfixturevalue(engine), engine)
    make(
        f"""{ORDERS} CREATE TABLE refunds (id int, amount int); INSERT INTO refunds VALUES (1, 3);
        {made} GRANT SELECT (id, amount) ON orders TO {name}; GRANT INSERT ON refunds TO {name};
        GRANT UPDATE (region) ON orders TO {name}"""
    )
    run = await by_rules(url, "Total amount of orders")
    assert run.output["rows"] == [[60]] and "p%40ss" not in str(run.input)
    assert "The column region of orders can't be read" in run.output["notes"][0]
    for question, what in [("Total amount of refunds", "table refunds"), ("Amount by region", "")]:
        run = await by_rules(url, question)
        assert not run.output["rows"] and f"{what} can't be read" in run.error
    assert opened(url).query("SELECT * FROM orders ORDER BY 1").rows[0] == [1, 10]


@on(["postgres"])
async def test_a7_row_security_hides_from_a_user_what_it_does_in_psql(make, postgres):
    name, made, url = as_reader(postgres, "postgres")
    make(
        f"""{ORDERS} {made} GRANT SELECT ON orders TO {name};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY southern ON orders USING (region = 'South')"""
    )
    assert await rows(postgres, "Total amount") == [[60]]
    limited = (await by_rules(url, "Total amount")).output
    assert limited["rows"] == [[20]] and "Row security may hide" in limited["notes"][0]
    for call in ("pg_read_file('PG_VERSION')", "('PG_VERSION'::text).pg_read_file"):
        with pytest.raises(QueryError, match="not allowed"):
            opened(postgres).query(f"SELECT {call}, id FROM orders")


@on(ALL)
async def test_a7_a_view_that_cannot_be_read_is_named(make, engine):
    broken = "CREATE VIEW titles AS SELECT title FROM drafts; DROP TABLE drafts"
    if engine == "postgres":
        broken = "CREATE MATERIALIZED VIEW titles AS SELECT title FROM drafts WITH NO DATA"
    source = make(f"{ORDERS} CREATE TABLE drafts (title text); {broken}")
    output = (await by_rules(source, "Total amount")).output
    assert output["rows"] == [[60]] and "The table titles can't be read" in output["notes"][0]


@on(["sqlite"])
def test_a7_a_search_index_is_one_more_table(make):
    data = opened(
        make(f"""{ORDERS} CREATE VIRTUAL TABLE remarks USING fts5(body);
        INSERT INTO remarks VALUES ('Leave it at the door'), ('Ring twice')""")
    )
    assert [table.name for table in data.profile.tables] == ["orders", "remarks"]
    assert data.query("SELECT count(*) FROM remarks WHERE remarks MATCH 'door'").rows == [[1]]


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize(
    ("engine", "type_", "blank"),
    [
        ("sqlite", "int", "''"),
        ("sqlite", "real", "'N/A'"),
        ("sqlite", "real", "9e999"),
        ("postgres", "numeric(9, 2)", "'NaN'"),
        ("postgres", "float8", "'-Infinity'"),
        ("postgres", "money", "NULL"),
        ("duckdb", "double", "'NaN'"),
    ],
)
def test_a8_what_counts_as_empty_is_so_in_every_query(make, type_, blank, is_sampled, monkeypatch):
    monkeypatch.setattr(profiling, "_TABLE_CELLS", 1 if is_sampled else 1000)
    cells = ["(20)"] * 150 + [f"({blank})", "(10)", "(30)"]
    source = make(
        f"CREATE TABLE orders (amount {type_}); INSERT INTO orders VALUES {','.join(cells)}"
    )
    sql = """WITH own AS (SELECT * FROM orders o) SELECT avg(amount), max(amount), min(amount),
        count(amount), (SELECT count(*) FROM orders WHERE amount > 25) FROM own"""
    assert opened(source).query(sql).rows == [[20, 30, 10, 152, 1]]


@on(["postgres"])
def test_a6_a_query_that_knows_the_odd_values_or_groups_by_a_key_runs_as_written(make, monkeypatch):
    monkeypatch.setattr(profiling, "_TABLE_CELLS", 1)
    data = opened(
        make("""CREATE TABLE t (id int PRIMARY KEY, note text, price float8, rate float8);
        INSERT INTO t SELECT n, CASE WHEN n < 3 THEN '' ELSE 'x' END, n,
            CASE WHEN n = 200 THEN 'NaN'::float8 END FROM generate_series(1, 200) n""")
    )
    assert data.query("SELECT count(*) FROM t WHERE note = '' OR rate = 'NaN'").rows == [[3]]
    assert data.query("SELECT count(*) FROM t WHERE note IS NULL").rows == [[2]]
    assert data.query("SELECT price FROM t GROUP BY id ORDER BY id LIMIT 1").rows == [[1]]


@on(["sqlite"])
async def test_text_among_numbers_marks_the_answer(make):
    source = make(f"{ORDERS} INSERT INTO orders VALUES (4, 'North', '1,200')")
    output = (await by_rules(source, "Highest amount")).output
    assert output["rows"] == [[30]] and "such as '1,200'" in output["doubts"][0]


@pytest.mark.parametrize(
    ("engine", "odd", "later"),
    [
        ("postgres", "infinity", 1),
        ("duckdb", "infinity", 1),
        ("sqlite", "9999-12-31", 1),
        ("sqlite", "", 0),
        ("mysql", "0000-00-00", 0),
    ],
)
async def test_a_date_that_stands_for_never_is_in_no_period(make, odd, later):
    source = make(
        f"""CREATE TABLE licences (expires date, fee int); INSERT INTO licences VALUES
        ('2024-03-09', 1), ('2025-03-05', 2), ('{odd}', 4)"""
    )
    today = datetime.date(2025, 6, 1)
    assert await rows(source, "Total fee in March", today=today) == [[2]]
    assert await rows(source, "Total fee by year") == [[2024, 1], [2025, 2], [None, 4]]
    counted = opened(source).query("SELECT count(*) FROM licences WHERE expires > '2030-01-01'")
    assert counted.rows == [[later]]


@pytest.mark.parametrize(
    ("engine", "type_", "scale"),
    [("sqlite", "timestamp", 1), *((engine, "bigint", 1000) for engine in ALL)],
)
async def test_unix_times_are_dates(make, engine, type_, scale):
    times = [1768046400 * scale, 1770724800 * scale, 1771588800 * scale]
    source = make(
        f"""CREATE TABLE orders (created_at {type_}, amount int);
        INSERT INTO orders VALUES {", ".join(map(str, zip(times, [10, 20, 5], strict=True)))}"""
    )
    output = (await by_rules(source, "Total amount by month")).output
    assert output["rows"] == [["2026-01", 10], ["2026-02", 25]]
    assert "created_at was read as a Unix time, in UTC." in output["notes"]
    data = opened(source)
    for later in (f"created_at > {times[0]}", "created_at >= '2026-02-01'"):
        assert data.query(f"SELECT sum(amount) FROM orders WHERE {later}").rows == [[25]]
    if engine == "sqlite":
        own = f"strftime('%m', max(created_at) / {scale}, 'unixepoch')"
        assert data.query(f"SELECT {own} FROM orders").rows == [["02"]]


@on(["sqlite"])
async def test_a_time_with_an_offset_is_in_the_month_it_is_written_in(make):
    source = make(
        """CREATE TABLE flights (departed text, arrived text, fare int); INSERT INTO flights VALUES
        ('2026-03-01T02:00:00+09:00', '2026-02-28T22:00:00+01:00', 10),
        ('2026-04-01T01:00:00+09:00', '2026-03-31T19:00:00+01:00', 5)"""
    )
    assert await rows(source, "Total fare departed in March 2026") == [[10]]
    assert await rows(source, "Total fare by departed month") == [["2026-03", 10], ["2026-04", 5]]
    assert await rows(source, "Average hours from departed to arrived") == [[3]]


@on([*ALL, "parquet"])
async def test_a8_nothing_is_concluded_from_the_first_rows(make, engine, monkeypatch):
    monkeypatch.setattr(profiling, "_TABLE_CELLS", 1)
    script = f"""CREATE TABLE orders (customer_id int, region varchar(9), day date, amount int);
        INSERT INTO orders SELECT 100 * a.n + 10 * b.n + c.n, 'North', DATE '2024-03-05', 1
        FROM {DIGITS} a, {DIGITS} b, {DIGITS} c WHERE a.n < 2;
        INSERT INTO orders VALUES (1, 'West', '2025-03-09', 7), (1, 'West', '2025-04-01', NULL);"""
    if engine == "parquet":
        with duckdb.connect() as connection:
            connection.execute(f"{script} COPY orders TO '{(source := 'orders.parquet')}'")
    else:
        source = make(script.replace("DATE '", "'") if engine == "sqlite" else script)
    assert await rows(source, "Total amount in March", today=datetime.date(2025, 11, 1)) == [[7]]
    assert await rows(source, "How many customers?") == [[200]]
    west = (await by_rules(source, "Total amount in West")).output
    assert (west["rows"], west["uncertain"]) == ([[7]], False)
    assert "amount is empty in 1 of 202 rows." in west["notes"]
    looks = Reply(calls=[("describe_table", {"table": "orders"})])
    with ScriptedModel(looks, ends("Done.")) as model:
        await sg.ask(source, "What was March like?")
    briefing, (described,) = model.requests[0]["messages"][0]["content"], told(model.requests[1])
    assert "2024-03-05 to 2024" not in briefing and "unique" not in briefing
    assert "2024-03-05 to 2025-04-01" in described and "'West'" in described


@on(["sqlite"])
async def test_a8_an_answer_is_marked_if_its_table_is_too_large_to_check(make, monkeypatch):
    def too_slow(*_):
        raise QueryError("The query took over 60 seconds.")

    monkeypatch.setattr(profiling, "_TABLE_CELLS", 1)
    monkeypatch.setattr(profiling, "measure", too_slow)
    source = make(f"CREATE TABLE t AS SELECT 1 AS amount FROM {DIGITS} a, {DIGITS} b, {DIGITS} c")
    output = (await by_rules(source, "Total amount")).output
    assert output["rows"] == [[1000]] and "only the first rows of t" in output["doubts"][0]


async def test_a_model_looks_up_the_tables_of_a_large_database():
    wide_database.write(path := Path("erp.sqlite"), 500)
    calls = [("find_tables", {"words": "vendor bills"}), ("describe_table", {"table": "suplier"})]
    joins = Reply(calls=[("describe_table", {"table": "supplier_bills"})])
    with ScriptedModel(Reply(calls=calls), joins, ends("Done.")) as model:
        await sg.ask(path, "Which customer has the most shipments?")
    first = model.requests[0]["messages"][0]["content"]
    assert wide_database.tokens(model.requests[0]) < 8000
    assert "Likely join: shipments.customer_id = customers.id" in first
    assert "Table supplier_bills" not in first
    found, misspelt = told(model.requests[1])
    assert "Table supplier_bills: " in found and "The nearest are: suppliers" in misspelt
    assert "supplier_bills.supplier_id = suppliers.id" in told(model.requests[2])[0]


@on(["mysql"])
async def test_text_stays_text_and_quotients_keep_their_digits_in_mysql(make):
    source = make(
        r"""CREATE TABLE orders (`rank` varchar(20), amount int, paid bit(1));
        INSERT INTO orders VALUES ('Back\\slash''s', 1, 1), ('Back\\slash''s', 0, 0),
            ('Back\\slash''s', 0, 1), ('Gold', 9, 1)"""
    )
    assert await rows(source, "Average amount for Back slash's") == [[pytest.approx(1 / 3, 1e-12)]]
    assert opened(source).query("SELECT max(paid) FROM orders").rows == [[1]]


@on(["mysql"])
def test_a_url_that_cannot_be_opened_names_its_cause_and_not_its_password(make):
    url = make(ORDERS)
    for source, cause in [
        (url.replace("root@", "root:hunter2secret@"), "Access denied.*MYSQL_PWD"),
        (url.replace("/shop", "/shops"), "Unknown database"),
        (f"{url}&sslmode=require", "ssl_mode.*and not sslmode"),
        (url.replace("localhost", "localhost:port"), "can't be used"),
    ]:
        with pytest.raises(sg.InputError, match=cause) as raised:
            opened(source)
        assert "hunter2" not in str(raised.value)
    (table,) = cli_json("inspect", url.replace("mysql:", "mariadb:"))["tables"]
    assert (table["name"], table["rows"]) == ("orders", 3)


@on(["duckdb"])
async def test_a_duckdb_file_is_not_held_open_and_joins_a_csv_file(make):
    source = make(ORDERS)
    assert await rows(source, "Total amount") == [[60]]
    with duckdb.connect(source) as writer:
        writer.execute("INSERT INTO orders VALUES (4, 'north', 5)")
        assert "open in another connection" in (await by_rules(source, "Total amount")).error
    assert await rows(source, "Total amount in North") == [[45]]
    Path(source).rename("data.db")
    regions = write("regions.csv", "region,country\nNorth,Norway\nSouth,Italy")
    assert await rows(["data.db", regions], "Total amount in Italy") == [[20]]


@on(["sqlite"])
def test_a_blank_among_unix_times_is_not_1970(make):
    data = opened(make("CREATE TABLE t (created_at); INSERT INTO t VALUES (1768046400), ('')"))
    assert data.query("SELECT min(created_at) FROM t").rows == [["2026-01-10 12:00:00"]]


@on(["postgres"])
def test_the_end_of_the_day_and_renamed_columns(make):
    script = """CREATE TABLE t (n numeric, closes time);
        INSERT INTO t VALUES (2, '24:00'), ('NaN', NULL)"""
    found = opened(make(script)).query("SELECT sum(a), max(b) FROM t AS own (a, b)")
    assert found.rows == [[2, "24:00:00"]]


@pytest.mark.parametrize(
    "source", ["host=db password=hunter22", "postgresql:/ada:hunter22@db/shop"]
)
def test_a_mistyped_url_does_not_show_its_password(source):
    with pytest.raises(sg.InputError, match="A source is a file, or") as refusal:
        opened(source)
    assert "hunter22" not in str(refusal.value)


@on(["sqlite", "mariadb"])
def test_text_is_not_added_up_as_zeros(make):
    data = opened(make("CREATE TABLE t (price text); INSERT INTO t VALUES ('$5'), ('$7')"))
    with pytest.raises(QueryError, match="price is text"):
        data.query("SELECT SUM(price * 2) AS price FROM t")
    cleaned = "SELECT SUM(price) FROM (SELECT REPLACE(price, '$', '') + 0 AS price FROM t) own"
    assert data.query(cleaned).rows == [[12]]
