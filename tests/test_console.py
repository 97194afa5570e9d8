"""The console in Chromium, with hostile text wherever text can go."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.helpers import SALES
from tests.serving import service_in

EVIL = "<img src=x onerror=alert(1)><b class=evil>'\"&amp;"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("chromium is not installed")
    with service_in(tmp_path_factory.mktemp("console"), new_database(), embeddings) as service:
        service.key = service.command("keys", "create", EVIL)
        service.http.headers["Authorization"] = f"Bearer {service.key}"
        service.serve()
        yield service


@pytest.fixture
def page(service):
    """A phone's, signed in by keyboard."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, faults = browser.new_page(viewport={"width": 375, "height": 740}), []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("request", lambda sent: service.url in sent.url or faults.append(sent.url))
        page.goto(service.url)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{service.key}\n")
        expect(page.get_by_label("Your question")).to_be_focused()
        yield page
        browser.close()
    assert not faults


def is_sound(page):
    """Nothing became markup, and nothing sticks out of the screen."""
    assert page.locator(".evil, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    return True


def test_drop_a_file_ask_follow_up_and_correct(page):
    table = Path(SALES).read_text().replace("North", '"' + EVIL.replace('"', '""') + '"')
    chosen = {"name": f"{EVIL}.csv", "mimeType": "text/csv", "buffer": table.encode()}
    page.locator("input[type=file]").set_input_files(chosen)
    page.get_by_label(EVIL).uncheck()
    Path("sales.csv").write_text(table)
    box, mouse = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(Path("sales.csv").resolve())], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        mouse.send("Input.dispatchDragEvent", event)
    expect(page.get_by_label("sales.csv")).to_be_checked()
    page.get_by_label("Your question").fill(f"Chart the total revenue by region {EVIL}")
    page.keyboard.press("Enter")
    expect(page.get_by_role("cell", name=EVIL)).to_be_visible()
    expect(page.locator("img.chart")).not_to_have_js_property("naturalWidth", 0)
    expect(page.get_by_label("The query", exact=True)).to_contain_text("SUM(revenue)")
    page.keyboard.type("and the units?\n")
    expect(page.get_by_label("The query", exact=True).nth(1)).to_contain_text("SUM(units)")
    page.get_by_text("Correct it").last.click()
    page.get_by_label("The right query").last.fill(f"SELECT nothing {EVIL}")
    page.get_by_role("button", name="Save and ask again").click()
    expect(page.get_by_role("alert")).not_to_be_empty()
    page.get_by_label("The right query").last.fill("SELECT MAX(units) AS most FROM sales")
    page.get_by_role("button", name="Save and ask again").click()
    expect(page.get_by_role("columnheader", name="most")).to_be_visible()
    page.reload()
    expect(page.locator(".question")).to_have_count(3)
    assert is_sound(page)


def test_a_run_lights_its_graph_as_it_goes(page, service):
    (hold := service.folder / f"hold {EVIL}").touch()
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Agent to run").select_option("relay")
    page.get_by_label("Task").fill(EVIL)
    page.keyboard.press("Enter")
    expect(page.locator("[data-step=second]")).to_have_class("running")
    expect(page.locator("[data-step=first]")).to_have_class("success")
    hold.unlink()
    expect(page.locator("[data-step=third]")).to_have_class("success")
    expect(page.locator(".result")).to_have_text(EVIL)
    assert page.locator("path.taken").count() == 2 and is_sound(page)


def test_scores_subgoals_and_drafts_are_drawn(page, service):
    page.goto(f"{service.url}/#/run/{service.start('thinker', f'Look around, then say {EVIL}')}")
    expect(page.locator(".tree li")).to_have_count(2)
    expect(page.locator(".candidate.chosen .part", has_text="unplanned").last).to_be_visible()
    assert is_sound(page)
    page.goto(f"{service.url}/#/run/{service.start('reflection', f'In under 4 words: {EVIL}')}")
    expect(page.locator(".draft").nth(1)).to_be_visible()
    expect(page.locator(".draft").first).to_contain_text(EVIL)
    first, second = (page.locator(".draft").nth(n).bounding_box() for n in (0, 1))
    assert first["y"] == second["y"] and first["x"] < second["x"] and is_sound(page)


def test_the_inbox_approves_edits_rejects_and_answers(page, service):
    tasks = [("react", f"Pay {name} {EVIL}") for name in ("Ann", "Bo", "Cy\u202e")]
    ids = [service.start(*task) for task in (*tasks, ("react", f"Post {EVIL}"), ("curious", EVIL))]
    for run_id in ids:
        service.reaches(run_id, "waiting")
    page.get_by_role("link", name="Inbox").click()
    cards = page.locator("article")
    expect(cards).to_have_count(5)
    expect(cards.nth(0).locator("dd").first).to_have_text(f"Ann {EVIL}")
    expect(cards.nth(2).locator("dd").first).to_contain_text("Cy\\u{202e}")
    assert is_sound(page)
    cards.nth(0).get_by_label("Reason").focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    cards.nth(1).get_by_text("Edit the arguments").click()
    cards.nth(1).get_by_label("The arguments").fill('{"to": "Bo", "amount": 12345678901234567891}')
    cards.nth(1).get_by_role("button", name="Approve").click()
    cards.nth(2).get_by_label("Reason").press_sequentially(f"{EVIL}\n")
    cards.nth(2).get_by_role("button", name="Reject").click()
    cards.nth(3).get_by_role("button", name="It happened").click()
    cards.nth(4).get_by_label("Your answer").press_sequentially(f"{EVIL}\n")
    expect(page.get_by_text("Follow the run")).to_have_count(5)
    page.get_by_label("Your answer").press_sequentially("Oslo\n")
    expect(page.get_by_text("Follow the run")).to_have_count(6)
    assert [service.reaches(run_id) for run_id in ids][-1]["output"]["answer"] == f"{EVIL}, Oslo"
    assert sorted(service.recorded("pay ")) == [f"pay Ann {EVIL} 20", "pay Bo 12345678901234567891"]
    page.get_by_text("Follow the run").nth(2).click()
    expect(page.locator(".happening", has_text="decision: reject")).to_contain_text(EVIL)
    assert is_sound(page)


def test_runs_and_todos_are_filtered_and_metrics_are_shown(page, service):
    service.reaches(service.start("secretary", f"idea:{EVIL}"))
    service.reaches(service.start("analyst", {"question": EVIL, "sources": [EVIL]}), "failed")
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Status").select_option("failed")
    expect(page.locator("tbody tr").first).to_contain_text(f"{EVIL}analystfailed")
    expect(page.locator("tbody .pill:not(.bad)")).to_have_count(0)
    page.get_by_label("Agent", exact=True).select_option("secretary")
    expect(page.get_by_text("No runs here yet.")).to_be_visible()
    page.get_by_label("Status").select_option("")
    expect(page.locator("tbody tr")).to_contain_text(f"idea:{EVIL}")
    assert is_sound(page)
    for link, text in (
        ("Todos", f"1. {EVIL}"),
        ("Metrics", "By agent"),
        ("API", "/approvals/{approval_id}"),
    ):
        page.get_by_role("link", name=link).click()
        expect(page.get_by_text(text)).to_be_visible()
        assert is_sound(page)
