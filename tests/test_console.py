"""The console's pages, each used for its job."""

import io
import json
import re
import zipfile
from pathlib import Path

import xlsxwriter
from playwright.sync_api import expect

from tests import browsing
from tests.browsing import (
    AGENTS,
    EVIL,
    LONG,
    ask,
    copy_run,
    download,
    go,
    hold,
    is_model_well,
    is_sound,
    press,
    sign_in,
    sign_in_as,
    upload,
    waiting,
)
from tests.helpers import SALES, until
from tests.pictures import picture
from tests.serving import key_for

service, browser, page = browsing.service, browsing.browser, browsing.page


def test_drop_a_file_ask_follow_up_and_correct(page, service):
    table = Path(SALES).read_text().replace("North", '"=' + EVIL.replace('"', '""') + '"')
    upload(page, f"{EVIL}.csv", table)
    expect(page.get_by_role("checkbox", name=EVIL)).to_be_checked()
    Path("sales.csv").write_text(table)
    box, mouse = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(Path("sales.csv").resolve())], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        mouse.send("Input.dispatchDragEvent", event)
    expect(sales := page.get_by_role("checkbox", name="sales.csv")).to_be_checked()
    first = ask(page, f"Chart the total revenue by region {EVIL}")
    expect(first.get_by_role("cell", name=EVIL)).to_be_visible()
    expect(first.locator("img.chart")).not_to_have_js_property("naturalWidth", 0)
    expect(first).to_contain_text("From sales.csv")
    assert "'=<img" in download(page, "CSV").decode()
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(download(page, "Excel"))).read(
        "xl/worksheets/sheet1.xml"
    )
    assert download(page, "Chart").startswith(b"\x89PNG")
    press(page, "Copy the SQL")
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert "SUM(revenue)" in page.evaluate("navigator.clipboard.readText()")

    # Other files would start a new conversation, and the same ones go on with this one.
    page.get_by_role("checkbox", name=EVIL).check()
    expect(page.locator(".subject")).to_contain_text("starts a new conversation")
    page.get_by_role("checkbox", name=EVIL).uncheck()
    sales.uncheck()
    sales.check()
    second = ask(page, "and the units?")
    expect(second.get_by_label("The query", exact=True)).to_contain_text("SUM(units)")

    second.get_by_text("Correct it").click()
    second.get_by_text("Or edit the query").click()
    second.get_by_label("The right query").fill(f"SELECT nothing {EVIL}")
    press(second, "Save the query and ask again")
    expect(second.get_by_role("alert")).to_contain_text("not saved")
    assert is_sound(page, "correcting")
    second.get_by_label("The right query").fill("SELECT MAX(units) AS most FROM sales")
    press(second, "Save the query and ask again")
    expect(page.get_by_role("columnheader", name="most")).to_be_visible()
    first.get_by_text("Correct it").click()
    first.get_by_label("What a word means").fill("takings means revenue")
    press(first, "Save and ask again")
    expect(page.locator(".turn")).to_have_count(4)
    page.reload()
    expect(page.locator(".turn .pill", has_text="replaced")).to_have_count(2)
    page.get_by_text("Corrections", exact=True).click()
    press(page, "Remove takings")
    expect(page.get_by_role("dialog")).to_contain_text("takings means revenue")
    press(page, "Remove it")
    expect(page.locator(".corrections li")).to_have_count(1)
    expect(page.get_by_text("See how it decided")).to_have_count(4)
    assert is_sound(page, "conversation")

    first.get_by_text("See how it decided").click()
    expect(page.get_by_text("This answer was replaced")).to_be_visible()
    expect(page.locator(".graph")).to_be_visible()
    expect(page.locator("main")).to_contain_text("SUM(revenue)")
    assert page.locator(".result").bounding_box()["y"] < page.locator(".graph").bounding_box()["y"]
    assert is_sound(page, "analyst-run")
    page.get_by_role("link", name="Its conversation").click()
    expect(page.locator(".turn")).to_have_count(4)
    page.get_by_role("link", name="New conversation").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.get_by_text("Conversations", exact=True).click()
    page.get_by_role("link", name="sales.csv · 4 turns").click()
    expect(page.locator(".turn")).to_have_count(4)


def test_files_are_checked_named_and_deleted(page, service):
    assert is_sound(page, "first-visit")
    press(page, "Try a sample file")
    expect(page.get_by_role("button", name="Revenue by region", exact=True)).to_be_visible()
    assert is_sound(page, "sample")
    for name, content, refusal in (("a.pdf", "%PDF-1.7", "is a PDF"), ("b.csv", "", "is empty")):
        upload(page, name, content)
        expect(page.get_by_role("alert")).to_contain_text(f"{name} {refusal}")
    upload(page, "sample-sales.csv", "only,headings\n")
    press(page, "Replace")
    expect(page.get_by_role("alert")).to_have_text("sample-sales.csv has columns, but no rows.")
    upload(page, "sample-sales.csv", "a,b\nx,1\n")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert is_sound(page, "replace")
    press(page, "Keep both")
    expect(page.get_by_role("checkbox", name="sample-sales 2.csv")).to_be_checked()
    assert [file["size"] > 1000 for file in service.http.get("/files").json()] == [False, True]

    # A question that is asked during an upload waits for it.
    held = []
    page.route("**/files/sales.csv?*", lambda route: held.append(route))
    upload(page, "sales.csv", Path(SALES).read_text())
    expect(page.get_by_role("progressbar")).to_be_visible()
    turn = ask(page, "Total revenue by region")
    until(lambda: page.title() and held)[0].continue_()
    expect(turn).to_contain_text("From sales.csv")

    for number in range(15):
        service.http.put(f"/files/{number}.csv", content="a,b\nx,1\n")
    page.reload()
    expect(page.get_by_role("checkbox")).to_have_count(18)
    page.get_by_label("Find a file").fill("sample")
    press(page, "Delete sample-sales.csv")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("checkbox")).to_have_count(1)


def test_what_a_file_leaves_open_is_chosen_on_the_page(page, service):
    table = "day,shop,amount\n01/02/2026,Café,5\n03/04/2026,Tea,7"
    upload(page, "dated.csv", table.encode("cp1252"))
    expect(page.get_by_text("Which encoding is it in?")).to_be_visible()
    assert is_sound(page, "encoding")
    press(page, "Western European")
    expect(page.get_by_role("cell", name="Café")).to_be_visible()
    turn = ask(page, "Amount by month")
    expect(choice := turn.get_by_role("button", name="Read the month first")).to_be_visible()
    assert is_sound(page, "dates")
    choice.click()
    expect(page.get_by_label("The rows", exact=True).get_by_role("cell")).to_have_text(list("1537"))
    expect(page.get_by_text("What was read")).to_contain_text("dates: Month first")

    page.get_by_role("link", name="New conversation").click()
    expect(page.locator(".turn")).to_have_count(0)
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, amounts in (("Actual", [10, 25, 40]), ("Budget", [11, 30, 45])):
            sheet, rows = book.add_worksheet(name), zip("ABC", amounts, strict=True)
            for number, row in enumerate([("shop", "amount"), *rows, ("Total", sum(amounts))]):
                sheet.write_row(number, 0, row)
    upload(page, "plan.xlsx", content.getvalue())
    expect(choice := page.get_by_role("button", name="Read only Budget").first).to_be_visible()
    assert is_sound(page, "sheets")
    choice.click()
    expect(summary := page.get_by_text("What was read")).to_contain_text("1 row left out (sheet")
    summary.click()
    expect(page.get_by_label("The rows left out")).to_contain_text("Total")
    assert is_sound(page, "left-out")
    page.get_by_role("button", name="Put back").click()
    expect(summary).to_contain_text("4 rows")


def test_definitions_are_added_read_changed_exported_and_imported(page, service):
    go(page, "Definitions")
    upload(page, "sales.csv", Path(SALES).read_text())
    entries, text = page.get_by_label("Definitions").locator("li"), page.get_by_label("or a rule")
    text.fill("takings means revenue where region is North")
    press(page, "Add")
    expect(entries.locator(".read-as")).to_contain_text("North")
    text.fill(f"Leave out test orders {EVIL}")
    press(page, "Add")
    expect(entries.first).to_contain_text(EVIL)
    press(page, "Edit takings")
    page.get_by_label("The definition", exact=True).fill("takings means units where region is West")
    press(page, "Save")
    expect(entries.filter(has_text="takings").locator(".read-as")).to_contain_text("West")
    page.get_by_text("Mark a column private").click()
    page.get_by_label("Column", exact=True).select_option("region")
    press(page, "Mark it private")
    expect(entries).to_have_count(3)
    expect(entries.first).to_contain_text("region is private")
    assert is_sound(page, "definitions")

    with page.expect_download() as started:
        press(page, "Export")
    press(page, "Remove takings")
    press(page, "Remove it")
    expect(entries).to_have_count(2)
    page.get_by_text("Import", exact=True).click()
    page.get_by_label("A file of definitions").set_input_files(started.value.path())
    press(page, "Import it")
    expect(entries.filter(has_text="units where region is West")).to_have_count(1)
    expect(entries).to_have_count(3)


def test_a_long_result_pages_sorts_and_downloads_whole(page, service):
    lines = (f"{n},{n * 1.5}" for n in range(1001, 11_051))
    upload(page, "many.csv", "\n".join(["item_id,price", *lines]))
    cells = ask(page, "List every row").get_by_role("cell")
    expect(cells.nth(1)).to_have_text("1,501.50")
    press(page, "Next")
    expect(cells.first).to_have_text("1016")
    for _ in range(2):
        press(page, "price")
    expect(cells.nth(1)).to_have_text("16,500.00")
    assert is_sound(page, "rows")
    assert len(download(page, "CSV").splitlines()) == 10_051
    service.http.put("/files/many.csv", content="item_id,price\n1,2\n")
    press(page, "Download CSV")
    expect(page.get_by_role("alert")).to_contain_text("has been replaced")


def test_a_model_that_fails_or_hangs_is_retried_or_cancelled(page, service):
    is_model_well.clear()
    upload(page, "sales.csv", Path(SALES).read_text())
    turn = ask(page, "Which regions wobble during an outage?")
    expect(turn.get_by_role("alert")).to_contain_text("The model is down")
    assert is_sound(page, "model-down")
    is_model_well.set()
    press(turn, "Retry")
    expect(turn.get_by_role("cell", name="North")).to_be_visible()
    is_model_well.clear()
    turn = ask(page, "Which regions wobble, however long it takes?")
    expect(turn).to_contain_text("think")
    assert is_sound(page, "model-hangs")
    press(turn, "Cancel")
    expect(turn).to_contain_text("cancelled before it finished")
    is_model_well.set()
    press(turn, "Ask it again")
    expect(page.get_by_role("cell", name="North")).to_have_count(2)

    is_model_well.clear()
    page.goto(f"{service.url}/#/run/{service.start('reflection', 'A poem during an outage')}")
    press(page, "Retry")
    expect(page.locator(".happening", has_text="resumed")).to_be_visible()
    expect(page.locator(".facts .pill")).to_have_text("failed")
    assert is_sound(page, "failed-run")
    press(page, "Cancel")
    expect(page.locator(".facts")).to_have_text("cancelled")


def test_a_report_is_written_read_and_scheduled(page, service):
    go(page, "Reports")
    upload(page, "sales.csv", Path(SALES).read_text().replace("North", "<b class=evil>"))
    page.get_by_label("What the report is about").fill("A report on the regions")
    press(page, "Write it now")
    expect(page.locator(".report").get_by_role("cell", name="<b class=evil>").first).to_be_visible()
    page.locator(".report p a").first.click()
    expect(page.locator(".report article:focus")).to_contain_text("SUM(revenue)")
    assert b"<!doctype html>" in download(page, "HTML") and is_sound(page, "report")
    go(page, "Reports")
    page.get_by_role("checkbox").check()
    page.get_by_label("Time").fill("07:30")
    press(page, "Schedule it")
    expect(page.get_by_label("Schedules")).to_contain_text("Every Monday at 07:30")
    expect(page.get_by_label("Reports")).to_contain_text("A report on the regions")
    assert service.http.get("/schedules").json()[0]["cron"] == "30 7 * * mon"
    assert is_sound(page, "reports")
    press(page, "Stop The weekly report")
    press(page, "Stop it")
    expect(page.get_by_text("No report is scheduled.")).to_be_visible()


def test_a_run_lights_its_graph_as_it_goes(page, service):
    held = hold(service, EVIL)
    go(page, "Runs")
    page.get_by_label("Agent to run").select_option("relay")
    page.get_by_label("Task").fill(EVIL)
    page.keyboard.press("Enter")
    expect(page.locator("[data-step=second]")).to_have_class("running")
    expect(page.locator("[data-step=first]")).to_have_class("success")
    held.unlink()
    expect(page.locator("[data-step=third]")).to_have_class("success")
    expect(page.locator(".result")).to_have_text(EVIL)
    assert page.locator("path.taken").count() == 2 and is_sound(page, "relay")


def test_reasons_scores_subgoals_and_drafts_are_drawn(page, service):
    page.goto(f"{service.url}/#/run/{service.start('thinker', f'Look around, then say {EVIL}')}")
    expect(page.locator(".tree li")).to_have_count(2)
    plan = page.locator(".decision", has_text="there is no plan yet.")
    expect(part := plan.locator(".chosen .part", has_text="unplanned")).to_be_hidden()
    plan.get_by_text("Scores").click()
    expect(part).to_be_visible()
    expect(page.locator(".result")).to_be_visible()
    assert not re.search(r"\w[(_]|product", " ".join(page.locator(".reason").all_inner_texts()))
    assert is_sound(page, "thinker")
    page.goto(f"{service.url}/#/run/{service.start('reflection', f'In under 4 words: {EVIL}')}")
    expect(page.locator(".draft.chosen")).to_contain_text("used")
    expect(page.locator(".draft").first).to_contain_text(EVIL)
    first, second = (page.locator(".draft").nth(n).bounding_box() for n in (0, 1))
    assert first["y"] == second["y"] and first["x"] < second["x"] and is_sound(page, "drafts")


def test_the_inbox_approves_edits_rejects_and_answers(page, service):
    tasks = [("react", f"Pay {name} {EVIL}") for name in ("Ann", "Bo", "Cy\u202e")]
    runs = [waiting(service, *t) for t in (*tasks, ("react", f"Post {EVIL}"), ("curious", EVIL))]
    go(page, "Inbox")
    expect(cards := page.locator("article")).to_have_count(5)
    expect(cards.nth(0).locator("dd").first).to_have_text(f"Ann {EVIL}")
    expect(cards.nth(2).locator("dd").first).to_contain_text("Cy\\u{202e}")
    assert is_sound(page, "inbox")
    press(cards.nth(0), "Approve")
    press(cards.nth(1), "Edit")
    cards.nth(1).get_by_label("amount").fill("4.5")
    press(cards.nth(1), "Approve")
    expect(cards.nth(1).get_by_role("alert")).to_have_text("amount must be a whole number.")
    cards.nth(1).get_by_label("amount").fill(str(LONG))
    press(cards.nth(1), "Approve")
    expect(cards.nth(1).locator("dd").last).to_have_text(f"{LONG} was 20")
    cards.nth(2).get_by_label("Reason").press_sequentially(f"{EVIL}\n")
    press(cards.nth(2), "Reject")
    press(cards.nth(3), "It happened")
    cards.nth(4).get_by_label("Your answer").press_sequentially(" \n")
    expect(cards.nth(4).get_by_role("alert")).to_have_text("Write something first.")
    blank = service.http.post(f"/runs/{runs[4]['run_id']}/resume", json={"answer": " "})
    assert blank.status_code == 422
    cards.nth(4).get_by_label("Your answer").fill(EVIL)
    page.keyboard.press("Enter")
    cards.nth(5).get_by_label("Your answer").fill("Oslo")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Follow the run")).to_have_count(6)
    ended = [service.reaches(run["run_id"]) for run in runs]
    assert ended[-1]["output"]["answer"] == f"{EVIL}, Oslo"
    assert sorted(service.recorded(EVIL + " ")) == [f"pay Ann {EVIL} 20", f"pay Bo {EVIL} {LONG}"]
    assert is_sound(page, "inbox-decided")
    page.get_by_text("Follow the run").nth(2).click()
    expect(page.locator(".happening", has_text="Rejected by")).to_contain_text(EVIL)
    assert is_sound(page, "rejected")
    page.goto(f"{service.url}/#/run/{runs[4]['run_id']}")
    expect(page.locator(".happening")).to_contain_text(["Who is", EVIL, "And where?", "Oslo"])


def test_an_edit_outlasts_a_redraw_and_a_double_click_approves_once(page, service):
    run_id = waiting(service, "react", "Pay both")["run_id"]
    page.goto(f"{service.url}/#/run/{run_id}")
    first, second = (page.locator(".wait").nth(n) for n in (0, 1))
    press(second, "Edit")
    second.get_by_label("amount").fill("4")
    assert is_sound(page, "two-approvals")
    offset = "card => card.offsetTop"
    place = second.evaluate(offset)
    first.get_by_role("button", name="Approve").dblclick()
    expect(page.locator(".happening", has_text="Paid Di")).to_be_visible()
    expect(page.locator(".facts .pill")).to_have_text("waiting")
    second.get_by_role("button", name="Approve").dispatch_event("click", {"detail": 2})
    assert second.evaluate(offset) == place
    assert len(service.reaches(run_id, "waiting")["waiting"]) == 1
    press(second, "Approve")
    expect(page.locator(".result")).to_be_visible()
    assert service.recorded("pay Di") + service.recorded("pay Ed") == ["pay Di 30", "pay Ed 4"]
    assert "400" not in page.locator(".result").inner_text()
    assert is_sound(page, "two-approvals-done")


def test_arguments_are_edited_in_a_form_made_from_the_schema(page, service):
    page.goto(f"{service.url}/#/run/{waiting(service, 'treasurer', 'Move it')['run_id']}")
    expect(page.locator("dd").first).to_contain_text(str(LONG))
    press(page, "Edit")
    expect(page.get_by_label("account number")).to_have_value(str(LONG))
    page.get_by_label("account bank").select_option(label="South")
    page.get_by_label("amount").fill("0.10")
    press(page, "Add to tags")
    page.keyboard.type("May\n")
    assert is_sound(page, "form")
    page.get_by_label("Include memo").uncheck()
    page.get_by_label("urgent", exact=True).select_option(label="true")
    press(page, "Approve")
    expect(page.locator(".result")).to_be_visible()
    moved = [{"bank": "South", "number": LONG}, "0.10", ["rent", "May"], None, True]
    assert service.recorded("transfer") == [f"transfer {json.dumps(moved)}"]


def test_a_wait_that_ends_elsewhere_says_how(page, service):
    runs = [waiting(service, "react", f"Pay {name}") for name in ("Flo", "Gus", "Hal")]
    runs.append(waiting(service, "curious", "Ida"))
    decided, expired = (run["waiting"][0]["id"] for run in runs[:2])
    go(page, "Inbox")
    expect(cards := page.locator("article")).to_have_count(4)
    lee = key_for(service, "lee", service.tenant)
    service.http.post(f"/approvals/{decided}", json={"decision": "reject"}, headers=lee)
    service.sql("UPDATE scoregraph.approvals SET expires_at = now() WHERE id = %s", expired)
    service.http.post(f"/runs/{runs[2]['run_id']}/cancel")
    service.http.post(f"/runs/{runs[3]['run_id']}/resume", json={"answer": "A cat"}, headers=lee)
    press(cards.nth(1), "Approve")
    told = ["Rejected by lee", "expired", "was cancelled", "Answered by lee: A cat"]
    expect(cards.get_by_role("status")).to_contain_text(told)
    assert is_sound(page, "elsewhere")
    press(page, "Go on without it")
    expect(cards.nth(1)).to_contain_text("has gone on")
    assert "Not done" in service.reaches(runs[1]["run_id"])["output"]["notes"][0]


def test_the_inbox_starts_with_the_oldest_however_many_wait(page, service):
    run_id = waiting(service, "curious", "the oldest")["run_id"]
    copy_run(service, run_id, 600)
    copy_run(service, f"{run_id}600", 3, """'[{"kind": "timer", "until": "2100-01-01T00:00Z"}]'""")
    go(page, "Inbox")
    expect(page.locator("article").first).to_contain_text("the oldest")
    expect(page.locator("#waiting")).to_have_text("601")
    expect(page.get_by_text("551 newer ones")).to_be_visible()
    press(page, "Show more")
    expect(page.locator("article")).to_have_count(100)


def test_parallel_steps_a_deadline_a_timer_and_an_undo_are_shown(page, service):
    page.goto(f"{service.url}/#/run/{service.start('traveller', 'Oslo')}")
    expect(page.locator(".reason")).to_contain_text("together: “book”, because the trip has a goal")
    expect(page.locator(".wait")).to_contain_text("Deadline")
    page.get_by_label("Your answer").fill("12A")
    page.keyboard.press("Enter")
    expect(page.get_by_text("It sleeps until")).to_be_visible()
    expect(page.locator(".happening", has_text="question")).to_have_text("questionWhich seat?")
    assert service.http.get("/inbox").json()["total"] == 0 and is_sound(page, "sleeping")
    press(page, "Cancel")
    expect(page.locator(".result")).to_contain_text('Undone: reserve {"room":"Oslo"}')


def test_a_todo_goes_from_an_idea_to_an_approver_s_acceptance(page, service):
    go(page, "Todos")
    page.get_by_label("Tell the secretary").fill("dispatch:7")
    page.keyboard.press("Enter")
    expect(page.locator(".result")).to_have_text("There is no todo 7.")
    page.get_by_label("Tell the secretary").fill(f"idea:Pay {EVIL}")
    page.keyboard.press("Enter")
    press(todo := page.locator(".todo"), "Clarify")
    expect(todo).to_contain_text("It is short.")
    service.sql("UPDATE scoregraph.todos SET requirement = idea WHERE tenant = %s", service.tenant)
    expect(todo).to_contain_text(f"1. Pay {EVIL}")
    press(todo, "Dispatch")
    press(page, "Edit")
    page.get_by_label("executor").fill("react")
    press(page, "Approve")
    expect(todo.get_by_role("link", name="Decide")).to_be_visible()
    assert is_sound(page, "todo-waiting")
    sign_in_as(page, service, "approver")
    go(page, "Inbox")
    press(page, "Approve")
    go(page, "Todos")
    expect(todo).to_contain_text("Approved by the approver")
    expect(todo.locator(".outcome")).to_contain_text("It said")
    assert is_sound(page, "todo-review")
    press(todo, "Accept")
    expect(todo).to_contain_text("Accepted by the approver")
    again = service.http.post("/todos/decisions/d2", json={"option": "redo"})
    assert again.status_code == 409 and "accept, by the approver" in again.text


def test_runs_are_searched_and_paged_and_one_failure_shows_in_the_metrics(page, service):
    copy_run(service, service.reaches(service.start("relay", "the first"))["run_id"], 298)
    service.reaches(service.start("analyst", {"question": EVIL, "sources": [EVIL]}), "failed")
    go(page, "Metrics")
    expect(page.locator(".tiles .card")).to_contain_text(["Completed99.7%", "Failed0.3% 1 of 300"])
    assert is_sound(page, "metrics")
    go(page, "Runs")
    expect(rows := page.locator("tbody tr")).to_have_count(50)
    for page_number in range(1, 6):
        page.get_by_role("link", name="Older").click()
        expect(rows.first).to_contain_text(f"copy {299 - 50 * page_number}")
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    page.get_by_role("link", name="Newer").click()
    expect(rows.first).to_contain_text("copy 99")
    page.get_by_label("Status").select_option("failed")
    expect(rows).to_have_text([re.compile("analystfailed")])
    page.get_by_label("Status").select_option("succeeded")
    page.get_by_label("Search").fill("THE F")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="the first").click()
    expect(page.locator(".result")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("succeeded")
    (link := page.get_by_role("link", name="the first")).focus()
    service.start("relay", "the following one")
    expect(rows).to_have_count(2)
    expect(link).to_be_focused()
    assert is_sound(page, "runs")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/todos/decisions/{decision_id}")).to_be_visible()


def test_a_chat_is_remembered_and_forgotten(page, service):
    go(page, "Chat")
    page.keyboard.type("I am vegan\n")
    expect(page.locator(".result")).to_contain_text("You said")
    assert service.http.get("/memories").json() == []  # others may have keys with no user too
    sign_in_as(page, service, "admin", "kim")
    page.get_by_role("link", name="New conversation").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.keyboard.type("Pay Jo\n")
    press(page, "Approve")
    expect(page.locator(".result")).to_contain_text("Paid Jo.")
    page.get_by_label("Your message").fill(f"My cat is called {EVIL}")
    press(page, "Send")
    expect(page.locator(".result").nth(1)).to_contain_text("Paid Jo.")  # from the first turn
    assert is_sound(page, "chat")
    page.reload()
    expect(page.locator(".turn")).to_have_count(2)
    go(page, "Memories")
    expect(memories := page.get_by_label("Memories")).to_contain_text("Pay Jo")
    assert is_sound(page, "memories")
    page.get_by_label("Search").fill("my cat")
    expect(memories.locator("li").first).to_contain_text("My cat")
    memories.get_by_role("button", name="Forget").first.click()
    press(page, "Forget it")
    expect(page.get_by_text("My cat is called")).to_have_count(0)
    assert "My cat" not in service.http.get("/memories?user=kim").text


def test_a_picture_is_added_found_and_forgotten(page, service):
    def add(name, content, caption=""):
        file = {"name": name, "mimeType": "image/png", "buffer": content}
        page.get_by_label("Picture", exact=True).set_input_files(file)
        page.get_by_label("Caption").fill(caption)
        press(page, "Add")

    go(page, "Memories")
    page.get_by_text("Add a picture").click()
    add("broken.png", b"no picture")
    expect(page.get_by_text("broken.png is not a JPEG")).to_be_visible()
    add(f"{EVIL}.png", Path(picture("wide.png", "green", (1200, 300))).read_bytes(), EVIL)
    expect(page.get_by_alt_text(EVIL)).to_have_js_property("naturalWidth", 1200)
    add("garage.png", Path(picture("tall.png", "red", (300, 400))).read_bytes())
    expect(shown := page.get_by_label("Memories").locator("img")).to_have_count(2)
    assert is_sound(page, "pictures")
    page.get_by_label("Search").fill("my plant")
    expect(shown).to_have_count(1)
    page.get_by_role("button", name="Forget").click()
    press(page, "Forget it")
    expect(shown).to_have_count(0)
    assert [memory["text"] for memory in service.http.get("/memories").json()] == ["garage.png"]


def test_a_reply_is_shown_as_it_streams(page, service):
    is_model_well.clear()
    held = hold(service, "the tale")
    go(page, "Chat")
    page.get_by_label("Agent").select_option("narrator")
    page.get_by_label("Your message").fill(message := f"Say {EVIL}, however long it takes")
    press(page, "Send")
    expect(page.locator(".turn")).to_contain_text("narrate")
    is_model_well.set()
    expect(page.locator(".streamed")).to_have_text(f"You said: {message}")
    assert is_sound(page, "streaming")
    held.unlink()
    expect(page.locator(".result")).to_have_text("The end.")
    expect(page.locator(".streamed")).to_have_count(0)


def test_hints_for_the_command_line_are_left_out(page):
    messages = {
        "Name its files in the task, or pass --folder.": "Name its files in the task.",
        "It is unclear. Pass --decimal . or --decimal ,": "It is unclear.",
        "Unsure: one. Pass --fill to count it; two.": "Unsure: one; two.",
        "It ran to May. To count from another day than today, pass --today.": "It ran to May.",
        "No glossary defines it; you can give one with --glossary.": "No glossary defines it.",
        "It was read with --dates dmy.": "It was read with dates dmy.",
        "It has expired. To resume the run: scoregraph resume 1a": "It has expired.",
        "It is busy. Resume it with `scoregraph resume a`, or not. Wait.": "It is busy. Wait.",
        "Mixed. Say which, as in --dates a.csv:dmy. Or not.": "Mixed. Or not.",
        "No row 9. Name one; `scoregraph inspect` shows them.": "No row 9. Name one.",
        "Row 2 --- a pass -- is text.": "Row 2 --- a pass -- is text.",
    }
    script = "async (all) => all.map((await import('/console/format.js')).withoutHints)"
    assert page.evaluate(script, list(messages)) == list(messages.values())


def test_a_role_sees_only_its_own_buttons(page, service):
    run_id = waiting(service, "react", "Pay Kai")["run_id"]
    waiting(service, "curious", "Lu")
    service.reaches(service.start("secretary", "idea:Water the plants"))
    buttons = page.locator("main").get_by_role("button")
    sign_in_as(page, service, "viewer")
    for name in ("Ask", "Reports", "Chat", "Todos", "Runs", "Memories", "Inbox"):
        go(page, name)
        expect(buttons).to_have_count(0)
    assert is_sound(page, "viewer")
    sign_in_as(page, service, "runner")
    expect(buttons).to_have_text(["Answer"])
    page.goto(f"{service.url}/#/run/{run_id}")
    expect(buttons).to_have_text(["Cancel"])
    sign_in_as(page, service, "approver")
    expect(buttons.filter(has_not_text="Label")).to_have_text(["Approve", "Reject", "Edit"])


def test_the_keyboard_alone_asks_and_approves(page, service):
    def use(target, key="Tab"):
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                expect(target).to_have_css("outline-style", "solid")
                return page.keyboard.press("Enter")
            page.keyboard.press(key)
        raise AssertionError(f"{target} can't be reached")

    upload(page, "sales.csv", Path(SALES).read_text())
    use(page.get_by_role("button", name="Revenue by region", exact=True), "Shift+Tab")
    use(heading := page.get_by_role("button", name="total", exact=True), "Shift+Tab")
    expect(page.get_by_role("columnheader").last).to_have_attribute("aria-sort", "ascending")
    expect(heading).to_be_focused()
    run_id = waiting(service, "react", "Pay Mo")["run_id"]
    use(page.get_by_role("link", name="Inbox"), "Shift+Tab")
    use(page.get_by_role("button", name="Edit"))
    expect(page.get_by_label("to", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("7\n")
    use(page.get_by_role("button", name="Approve"))
    expect(page.locator("article")).to_be_focused()
    service.reaches(run_id)
    assert service.recorded("pay Mo") == ["pay Mo 7"]


def test_an_outage_and_a_revoked_key_are_shown_and_recovered_from(page, service):
    go(page, "Inbox")
    expect(nothing := page.get_by_text("Nothing is waiting for you.")).to_be_visible()
    service.processes[-1].kill()
    service.processes[-1].wait()
    expect(outage := page.locator("#outage")).to_contain_text("can't be reached")
    expect(nothing).to_be_hidden()
    assert is_sound(page, "outage")
    page.evaluate("location.hash = '#/todos'")
    expect(page.get_by_role("alert")).to_be_visible()
    service.serve(*AGENTS)
    expect(page.get_by_text("No todos here.")).to_be_visible()
    expect(outage).to_be_hidden()
    service.sql("UPDATE scoregraph.api_keys SET revoked = true WHERE tenant = %s", service.tenant)
    expect(page.get_by_role("alert")).to_contain_text("no longer valid")
    assert is_sound(page, "revoked")
    sign_in(page, key_for(service, "new", service.tenant))
    expect(page.get_by_text("No todos here.")).to_be_visible()
