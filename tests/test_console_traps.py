"""Where the console could lose work, do it twice, lead nowhere or leave a person guessing."""

import io
import json
import re
from pathlib import Path

import xlsxwriter
from playwright.sync_api import expect

from tests import browsing
from tests.browsing import (
    EVIL,
    ask,
    go,
    hold,
    is_model_well,
    is_sound,
    press,
    sign_in_as,
    upload,
    waiting,
)
from tests.helpers import SALES, until
from tests.pictures import picture

service, browser, page = browsing.service, browsing.browser, browsing.page
DATED = "day,shop,amount\n01/02/2026,Café,5\n03/04/2026,Tea,7"


def say(page, message, agent=None):
    turns = page.locator(".turn").count()
    if agent:
        page.get_by_label("Agent").select_option(agent)
    page.get_by_label("Your message").fill(message)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Your message")).to_be_empty()
    return page.locator(".turn").nth(turns)


def is_uncovered(target):
    """Whether it is on the screen, with nothing in front of it."""
    return target.evaluate(
        """(element) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height - 2));
        }"""
    )


def test_an_edit_that_the_tool_refuses_leaves_its_card_open(page, service):
    run_id = service.start("treasurer", "Bill them", user="ann")
    service.reaches(run_id, "waiting")
    go(page, "Inbox")
    expect(card := page.locator("article")).to_contain_text("asked by ann")
    press(card, "Edit")
    for amount, due, cause in (
        ("15,50", "2030-01-31", "amount"),
        ("15.50", "2030-02-30", "due"),
        ("1500", "2030-02-28", "The amount is under 1000"),
    ):
        card.get_by_label("amount").fill(amount)
        card.get_by_label("due").fill(due)
        press(card, "Approve")
        expect(card.get_by_role("alert")).to_contain_text(cause)
    assert is_sound(page, "refused-edit") and not service.recorded("bill")
    card.get_by_label("amount").fill("15.50")
    press(card, "Approve")
    expect(card).to_contain_text("Approved with changes")
    card.get_by_text("Follow the run").click()
    expect(page.locator("summary", has_text="Billed.")).to_contain_text('"15.50","due":"2030-02-28')
    expect(page.locator("h1 + p")).to_contain_text("asked by ann")
    assert service.recorded("bill") == ["bill 15.50 2030-02-28"] and is_sound(page, "edited-run")


def test_a_message_whose_response_is_lost_runs_once(page, service):
    def lose(route):
        route.fetch()
        route.abort()

    for name, label, send, shown in (
        ("Chat", "Your message", "Send", ".turn"),
        ("Todos", "Tell the secretary", "Tell the secretary", ".todo"),
        ("Runs", "Task", "Run", ".result"),
    ):
        go(page, name)
        page.get_by_label(label, exact=True).fill(f"idea:Lost in {name}")
        page.route("**/runs", lose, times=1)
        press(page, send)
        expect(page.get_by_role("alert")).to_contain_text("can't be reached")
        press(page, send)
        expect(page.locator(shown)).to_have_count(1)
        assert len(service.http.get("/runs", params={"search": f"Lost in {name}"}).json()) == 1


def test_words_in_another_s_conversation_stay_the_writer_s(page, service):
    user = "o'neil+shop@example.com"
    sign_in_as(page, service, "runner", user)
    go(page, "Chat")
    expect(page.locator("main")).not_to_contain_text("remembers")
    expect(say(page, "My cat is Tom")).to_contain_text("You said")
    sign_in_as(page, service, "admin")
    expect(page.locator(".whose")).to_contain_text(f"This is {user}'s conversation")
    expect(turn := say(page, "My dog is Rex")).to_contain_text("See how it decided")
    expect(turn.locator(".question")).to_contain_text("the admin wrote")
    assert is_sound(page, "another-s-chat")
    memories = service.http.get("/memories", params={"user": user}).text
    assert "Tom" in memories and "Rex" not in memories


def test_only_a_like_table_replaces_a_file(page, service):
    service.http.put("/files/sales.csv", content=(good := Path(SALES).read_bytes()))
    letter = "Dear Ann,\nThank you, as ever.\nThe sales, at last, will follow.\nYours, Zoë\n"
    for content, refusal in (
        (Path(picture("photo.png", "green")).read_bytes(), "is not text"),
        (letter.encode(), "sales.csv"),
        (letter.encode("cp1252"), "sales.csv"),
        (b"Dear Ann\nThe sales will follow.\nBo", "none of the columns"),
    ):
        upload(page, "sales.csv", content)
        press(page, "Replace")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
        assert service.http.get("/files").json() == [{"name": "sales.csv", "size": len(good)}]
    upload(page, "sales.csv", "region,revenue\nZürich,5".encode("cp1252"))
    press(page, "Replace")
    expect(page.get_by_text("Which encoding is it in?")).to_be_visible()


def test_a_schedule_is_made_once_for_its_period_and_guards_its_file(page, service):
    go(page, "Reports")
    upload(page, "sales.csv", Path(SALES).read_text())
    page.get_by_label("What the report is about").fill("The monthly report, by week")
    page.get_by_label("Time").press("Enter")
    expect(page.get_by_label("Schedules")).to_contain_text("On the 1st of each month at 08:00")
    with page.expect_response("**/schedules"):
        press(page, "Schedule it")
    assert len(service.http.get("/schedules").json()) == 1 and not service.http.get("/runs").json()
    press(page, "Delete sales.csv")
    expect(page.get_by_role("dialog")).to_contain_text("It is read by 1 schedule")
    assert is_sound(page, "scheduled-file")


def test_a_todo_is_dispatched_once_redone_and_dropped(page, service):
    service.reaches(service.start("secretary", "idea:Water the plants", user="ann"))
    service.reaches(service.start("secretary", "idea:Write a note"))
    go(page, "Todos")
    ours, hers = (page.locator(".todo").nth(n) for n in (0, 1))
    expect(page.locator(".todo h2")).to_have_text(["1. Write a note", "ann's 1. Water the plants"])
    press(ours, "Dispatch")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    page.reload()
    expect(ours).to_contain_text("Its dispatch waits for approval")
    expect(ours.get_by_role("button")).to_have_text(["Drop"])
    spare = service.reaches(service.start("secretary", "dispatch:1"))
    assert "being dispatched already" in spare["output"]["answer"]
    assert is_sound(page, "todo-held")
    go(page, "Inbox")
    press(page, "Approve")
    go(page, "Todos")
    expect(ours.locator(".outcome")).to_be_visible()
    page.get_by_label("Tell the secretary").fill("report")
    page.keyboard.press("Enter")
    expect(page.locator(".result blockquote")).to_be_visible()
    assert "|" not in page.inner_text(".result") and is_sound(page, "todo-report")
    ours.get_by_label("What a redo should change").fill(EVIL)
    press(ours, "Redo")
    expect(ours.get_by_role("listitem").first).to_have_text(EVIL)

    press(hers, "Dispatch")
    expect(hers).to_contain_text("waits for approval")
    press(hers, "Drop")
    press(page, "Drop it")
    expect(hers.locator(".pill")).to_have_text("dropped")
    assert service.http.get("/inbox").json()["total"] == 0
    said = service.reaches(service.start("secretary", "drop todo 1"))["output"]["answer"]
    assert said == "Todo 1 is dropped."
    assert service.http.get("/stats").json()["agents"]["all"]["tool_failures"] == 0


def test_a_file_s_choices_are_shown_everywhere_and_undone(page, service):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, amounts in (("Actual", [10, 25, 40]), ("Budget", [11, 30, 45])):
            sheet, rows = book.add_worksheet(name), zip("ABC", amounts, strict=True)
            for number, row in enumerate([("shop", "amount"), *rows]):
                sheet.write_row(number, 0, row)
    upload(page, "plan.xlsx", content.getvalue())
    page.get_by_role("button", name="Read only Budget").click()
    expect(summary := page.get_by_text("What was read")).to_contain_text("sheet: Budget")
    go(page, "Definitions")
    page.get_by_role("checkbox").check()
    summary.click()
    expect(page.get_by_label("Only this sheet")).to_have_value("Budget")
    page.get_by_label("Only this sheet").fill("")
    press(page, "Read again")
    expect(summary).to_contain_text("6 rows")

    # A question fails on the encoding, and then on the dates. Neither offers a retry.
    go(page, "Ask")
    upload(page, "dated.csv", DATED.encode("cp1252"))
    turn = ask(page, "Amount by month")
    expect(turn.get_by_role("button")).to_have_text(["Ask it again"])
    press(page, "Western European")
    press(turn, "Ask it again")
    page.locator(".turn").get_by_role("button", name="Read the month first").click()
    expect(summary).to_contain_text("dates: Month first")
    press(page, "Undo my choices")
    press(page, "Western European")
    expect(page.locator(".reading").get_by_role("button", name="the month first")).to_be_visible()


def test_a_report_that_fails_on_its_dates_offers_the_choice(page, service):
    service.http.put("/files/sales.csv", content=DATED.replace("shop,amount", "region,revenue"))
    given = {"task": "The report for March 2026", "sources": ["sales.csv"]}
    page.goto(f"{service.url}/#/run/{service.start('report', given)}")
    expect(choice := page.get_by_role("button", name="Read the month first")).to_be_visible()
    assert page.get_by_text("Retry").count() == 0 and is_sound(page, "report-dates")
    choice.click()
    press(page, "Write it again")
    expect(page.locator(".report table").first).to_be_visible()
    go(page, "Reports")
    expect(page.locator(".period")).to_contain_text("March 2026")


def test_a_failed_turn_with_a_later_one_is_sent_again_and_found_by_its_error(page, service):
    is_model_well.clear()
    go(page, "Chat")
    expect(
        (failed := say(page, "Hello during an outage", "narrator")).get_by_text("Retry")
    ).to_be_visible()
    expect(say(page, "Hello")).to_contain_text("The end.")
    expect(failed.get_by_role("button")).to_have_text(["Send it again"])
    go(page, "Runs")
    page.get_by_label("Search").fill("model is down")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Hello during").click()
    expect(page.locator(".facts")).to_have_text("failed")


def test_an_undo_whose_outcome_is_unknown_is_settled(page, service):
    first, second = (waiting(service, "host", table)["run_id"] for table in ("One", "Two"))
    page.goto(f"{service.url}/#/run/{first}")
    press(page, "Cancel")
    expect(page.locator(".result")).to_contain_text("Not undone")
    expect(page.get_by_role("button", name="It happened")).to_be_enabled()
    assert is_sound(page, "doubtful-undo")
    press(page, "It happened")
    expect(page.locator(".result")).to_contain_text("Undone: book_table")
    service.http.post(f"/runs/{second}/cancel")
    go(page, "Inbox")
    press(page, "It didn't: run it again")  # and it fails in the same way
    press(page.locator("article").nth(1), "Drop it")
    expect(page.locator("#waiting")).to_be_hidden()


def test_a_chat_says_what_waits_and_keeps_its_approval_in_view(page, service):
    go(page, "Chat")
    expect(say(page, "Hello " * 150, "treasurer")).to_contain_text("You said")
    turn = say(page, "Bill them")
    expect(approve := turn.get_by_role("button", name="Approve")).to_be_enabled()
    expect(turn.locator(".said")).to_have_text("I will bill them now")
    until(lambda: is_uncovered(approve))
    expect(queued := say(page, "Thanks")).to_contain_text("once the earlier message is settled")
    page.reload()
    expect(turn.locator(".said")).to_have_text("I will bill them now")
    assert is_sound(page, "queued")
    press(turn, "Reject")
    expect(queued).to_contain_text("See how it decided")


def test_a_reply_is_followed_until_the_reader_scrolls_up_and_outlasts_a_reload(page, service):
    holds = [hold(service, f"verse {verse}") for verse in "ABC"]
    go(page, "Chat")
    lines = say(page, "Sing", "bard").locator("li strong")
    expect(lines).to_have_count(60)
    page.reload()
    expect(lines.first).to_have_text("Line A0")
    holds[0].unlink()
    expect(lines).to_have_count(120)
    until(lambda: is_uncovered(lines.last))
    page.evaluate("scrollTo(0, 300), new Promise((done) => addEventListener('scroll', done))")
    holds[1].unlink()
    expect(lines).to_have_count(180)
    assert page.evaluate("new Promise(requestAnimationFrame).then(() => scrollY)") < 400
    holds[2].unlink()


def test_markdown_is_shown_without_markup_requests_or_lost_signs(page, service):
    text = (
        f"## Plan\n6*7*2 is **84** {EVIL}\n\n3. three\n7. seven\n\n"
        "| a | b |\n|---|--:|\n| `x` | 1 |\n\n"
        "![cat](http://127.0.0.1:9/cat.png) [run](javascript:alert(1)) [here](/runs)\n"
        "```\n<script>alert(1)</script>\n```"
    )
    page.goto(f"{service.url}/#/run/{service.start('relay', text)}")
    result = page.locator(".result")
    expect(result.get_by_role("heading")).to_have_text("Plan")
    expect(result.locator("p").first).to_have_text(f"6*7*2 is 84 {EVIL}")
    expect(result.get_by_role("listitem").last).to_have_attribute("value", "7")
    expect(result.get_by_role("cell")).to_have_text(["x", "1"])
    expect(result.get_by_role("link")).to_have_text(["cat"])
    assert result.locator("img, script").count() == 0 and is_sound(page, "markdown")


def test_an_investigation_is_shown_as_it_happens_and_a_figure_opens_its_result(page, service):
    is_model_well.clear()
    upload(page, "shops.csv", "shop,amount\nOslo,1200\nBergen,30")
    turn = ask(page, "Why did it fall?")
    expect(turn.locator(".investigation > li")).to_have_text(
        [re.compile("AVG.*615"), re.compile("2 rows.*Bergen")]
    )
    assert is_sound(page, "investigating")
    is_model_well.set()
    expect(figure := turn.get_by_role("link", name="615")).to_be_visible()
    until(lambda: is_uncovered(figure))
    figure.click()
    expect(source := turn.get_by_label("The result behind the figure")).to_be_focused()
    expect(source.locator("mark")).to_have_text("615")
    expect(source).to_contain_text("AVG(amount)")
    assert is_sound(page, "figure")


def test_a_marked_answer_leads_with_its_doubt_and_its_chart_fits_a_phone(page, service):
    service.http.put("/files/sales.csv", content=Path(SALES).read_bytes())
    asked = {"question": "Takings by region", "sources": ["sales.csv"]}
    run = service.reaches(service.start("analyst", asked))
    options = [{"meaning": m, "correction": f"takings means {m}"} for m in ("units", "revenue")]
    doubt, output = "it can be read in two ways", run["output"]
    output |= {"answer": f"This may be wrong: {doubt}. {output['answer']}", "doubts": [doubt]}
    output |= {"figures": [], "question": {"text": "Which?", "options": options}}
    update = "UPDATE scoregraph.runs SET output = %s, has_pieces = false WHERE id = %s"
    service.sql(update, json.dumps(output), run["run_id"])  # as only a small model is asked back
    page.goto(f"{service.url}/#/ask/{run['thread']}")
    expect(page.locator(".result > *")).to_contain_text([doubt, "Revenue", "It starts with"])
    expect(chart := page.locator("img.chart")).not_to_have_js_property("naturalWidth", 0)
    assert 0.9 < chart.evaluate("image => image.parentNode.clientWidth / image.naturalWidth") < 1.2
    assert is_sound(page, "marked")
    press(page, "Revenue")
    expect(page.locator(".turn").nth(1)).to_contain_text("means revenue")
