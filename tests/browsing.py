"""A server and Chromium for the console's tests, with hostile text wherever text can go.

A file's tests share a server and a browser. Each has a tenant of its own, and a scripted hosted
model. With SCOREGRAPH_TEST_SHOTS set to a folder, each page that they check is saved there.
"""

import os
import re
import shutil
import threading
import uuid
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from scoregraph.testing import Reply
from tests import serving
from tests.analysts import ends, is_analyst, query, querying
from tests.helpers import ROOT, calls
from tests.pictures import stand_ins
from tests.serving import key_for

EVIL = "<img src=x onerror=alert(1)><b class=evil>'\"&amp;"
LONG = 12345678901234567891
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 860}
SERVED = ROOT / "tests" / "served_console.py"
AGENTS = [
    f"--agent={SERVED}:{name}" for name in ("treasurer", "traveller", "narrator", "bard", "host")
]
SHOTS = os.environ.get("SCOREGRAPH_TEST_SHOTS")
QUERIES = {
    "every row": "SELECT * FROM many",
    "by month": "SELECT month(day) AS month, SUM(amount) AS total FROM dated GROUP BY 1 ORDER BY 1",
}
is_model_well = threading.Event()
expect.set_options(timeout=30_000)


def investigating(request):
    """Runs two queries, and answers once the test lets it."""
    done = sum(message["role"] == "tool" for message in request["messages"])
    if done < 2:
        return query(("SELECT AVG(amount) AS mean FROM shops", "SELECT * FROM shops")[done])
    is_model_well.wait(120)
    return ends("They took 615 on average, and Bergen took 30.", result=2)


def model(request):
    last = request["messages"][-1]
    if "during an outage" in last["content"] and not is_model_well.is_set():
        return Reply("The model is down.", status=400)
    if "however long" in last["content"]:
        is_model_well.wait(120)
    if last["content"] == "Pay both":
        return calls("pay", {"to": "Di", "amount": 30}, "pay", {"to": "Ed", "amount": 400})
    if last["content"] == "Move it":
        account = {"bank": "North", "number": LONG}
        given = {"account": account, "amount": "12.50", "tags": ["rent"], "memo": EVIL}
        return calls("transfer", given)
    if last["content"] == "Bill them":
        return Reply(
            "I will bill them now", calls=[("bill", {"amount": "9.50", "due": "2030-01-31"})]
        )
    if is_analyst(request) and "Why did it fall" in str(request["messages"]):
        return investigating(request)
    sql = [sql for words, sql in QUERIES.items() if words in last["content"][-60:]]
    return querying(sql[0]) if sql and is_analyst(request) else serving.model(request)


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("chromium is not installed")
    folder = tmp_path_factory.mktemp("console")
    with serving.service_in(folder, new_database(), embeddings, model) as service:
        key_for(service, "first", "default")
        with stand_ins(service.folder / "home", embeddings):
            service.serve(*AGENTS)
        yield service


@pytest.fixture(scope="module")
def browser(service):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page(browser, service):
    """A phone's, signed in by keyboard as an admin of a new tenant."""
    service.tenant = uuid.uuid4().hex
    context = browser.new_context(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda sent: service.url in sent.url or faults.append(sent.url))
    page.goto(service.url)
    service.http.headers.update(key := key_for(service, "kim" if SHOTS else EVIL, service.tenant))
    sign_in(page, key)
    expect(page.get_by_label("Your question")).to_be_focused()
    yield page
    is_model_well.set()
    if SHOTS:
        page.screenshot(path=f"{SHOTS}/last.png", full_page=True)
    context.close()
    assert not faults


def sign_in(page, key):
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(key["Authorization"].removeprefix("Bearer ") + "\n")


def sign_in_as(page, service, role, user=None):
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, key_for(service, f"the {role}", service.tenant, role, user))
    expect(page.locator("#caller")).to_have_text(f"the {role} {role}")


def hold(service, name):
    """Return a file that keeps an agent where it is, until the test deletes it."""
    (path := service.folder / f"hold {name}").touch()
    return path


def is_sound(page, name):
    """Nothing became markup, names a command or a flag, or sticks out of the screen."""
    assert page.locator(".evil, img[src=x]").count() == 0
    assert not re.search(r"--[a-z]{3}|scoregraph [a-z]|decide:", page.inner_text("main"))
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    for size in (DESKTOP, PHONE) if SHOTS else ():
        page.set_viewport_size(size)
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            path = f"{SHOTS}/{name}-{size['width']}-{scheme}.png"
            page.screenshot(path=path, full_page=True, animations="disabled")
    return True


def press(within, name):
    within.get_by_role("button", name=name, exact=True).last.click()


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)


def upload(page, name, content):
    data = content.encode() if isinstance(content, str) else content
    page.locator(".drop input").set_input_files({"name": name, "mimeType": "", "buffer": data})


def ask(page, question):
    turns = page.locator(".turn").count()
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")
    return page.locator(".turn").nth(turns)


def download(page, name):
    with page.expect_download() as started:
        press(page, f"Download {name}")
    return Path(started.value.path()).read_bytes()


def waiting(service, agent, task):
    return service.reaches(service.start(agent, task), "waiting")


def copy_run(service, run_id, count, changes=""):
    """Store `count` later runs like this one, without running them."""
    service.sql(
        f"""INSERT INTO scoregraph.runs (id, thread, input, tenant, agent, origin, status, waiting)
            SELECT id || n, thread || n, json_build_object('text', 'copy ' || n), tenant, agent,
                   origin, status, {changes or "waiting"}
            FROM scoregraph.runs, generate_series(1, %s) n WHERE id = %s ORDER BY n""",
        *(count, run_id),
    )
