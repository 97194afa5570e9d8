"""Makes a release's database dump, which tests/test_released_data.py restores.

With the release's code on PYTHONPATH, an empty database in SCOREGRAPH_DATABASE_URL and `pg_dump`
on PATH: python tests/released/make_dump.py tests/released/format_N.sql.gz
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel

# Stored runs name their files by absolute path, so the test puts them in the same folder.
FOLDER = Path("/tmp/scoregraph-released")
SHOP, SALES = str(FOLDER / "shop.py"), str(FOLDER / "sales.csv")


def copy_files():
    FOLDER.mkdir(exist_ok=True)
    for name in ("shop.py", "sales.csv"):
        shutil.copy(Path(__file__).with_name(name), FOLDER)


def command(*arguments):
    whole = [sys.executable, "-m", "scoregraph", *arguments]
    return subprocess.run(whole, check=True, capture_output=True, text=True).stdout.strip()


async def store():
    async def react(run_id, *replies, task="Do it", **options):
        with ScriptedModel(*replies):
            return await sg.run("react", task, tools=[SHOP], run_id=run_id, **options)

    await react("approval", Reply(calls=[("mail", {"text": "soon"}), ("pay", {"to": "ann"})]))
    await react("ever", Reply(calls=[("charge", {"amount": "15.30"})]), "Charged.")
    await react("unknown", Reply(calls=[("ship", {"order": 7})]))
    await react("first-turn", "Hello, Mei.", task="Call me Mei", thread="chat")
    with ScriptedModel("Dear Bob", Reply("no", status=400)):
        await sg.run(f"{SHOP}:notifier", "bob", run_id="worded")
        await sg.run(f"{SHOP}:greeter", "Hello", run_id="failed")
    nested = await sg.run(f"{SHOP}:payroll", "cy di", run_id="nested")
    await sg.approve(nested.waiting[0]["id"])
    await sg.run(f"{SHOP}:asker", "A coat", run_id="question")
    await sg.Memory(user="mei").add("I live in Oslo")
    sql = "SELECT region, SUM(revenue) FROM sales GROUP BY region"
    with ScriptedModel(otherwise={"sql": sql}):
        await sg.run("secretary", "idea:Write a welcome note")
        asked = await sg.ask(SALES, "Total revenue by region", thread="data")
        await sg.correct(asked.run_id, "SELECT region, MAX(revenue) FROM sales GROUP BY region")


async def store_workflows():
    """What the second release added."""
    with ScriptedModel("Dear Eve", "Dear Flo"):
        await sg.run(f"{SHOP}:reminder", "eve", run_id="asleep", tenant="asleep")
        await sg.run(f"{SHOP}:both", "flo", run_id="parallel")
    await sg.run(f"{SHOP}:interviewer", "A coat", run_id="deadline")
    await sg.resume("deadline", answer="M")
    items = await sg.run(f"{SHOP}:batch", {"names": ["gus", "hal"]}, run_id="items")
    await sg.approve(next(w["id"] for w in items.waiting if w["arguments"]["to"] == "gus"))
    for run_id in ("booked", "counts-on-it"):
        await sg.run(f"{SHOP}:booking", "12A", run_id=run_id)
    await sg.run(f"{SHOP}:manager", "ida", run_id="delegated")
    with ScriptedModel(otherwise="In Norway."):
        await sg.run("react", "Where do I live?", user="mei", run_id="recalled")


def killed():
    with ScriptedModel(lambda request: os._exit(0)):
        sg.blocking(sg.ask(SALES, "What is the total revenue?", run_id="killed"))


def save(path):
    sg.blocking(sg.query("UPDATE scoregraph.runs SET owner = NULL, lease_until = NULL"))
    key = command("keys", "create", "old")
    options = ["--inserts", "--no-owner", "--no-comments", os.environ["SCOREGRAPH_DATABASE_URL"]]
    dump = subprocess.run(["pg_dump", *options], check=True, capture_output=True, text=True).stdout
    dump = re.sub(r"(?m)^(--|\\(un)?restrict).*\n|^\n", "", dump)
    dump = re.sub(r"'[^' ]+/\d+/\d+ \d+'", "'gone/0/0 1'", dump)  # the writing process's name
    whole = f"-- The API key of this test database: {key}\n{dump}"
    Path(path).write_bytes(gzip.compress(whole.encode(), mtime=0))
    shutil.rmtree(FOLDER)


if __name__ == "__main__" and sys.argv[1] == "killed":
    killed()
elif __name__ == "__main__":
    copy_files()
    sg.blocking(store())
    sg.blocking(store_workflows())
    subprocess.run([sys.executable, __file__, "killed"], check=True)
    save(sys.argv[1])
