"""Tuning through the routes and, in Chromium, the console."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import serving
from tests.helpers import ROOT
from tests.serving import key_for

WEIGHTS = [50, 110, 200, 300, 350, 400, 600, 650, 700, 900, 1500, 20]
SHOTS = os.environ.get("SCOREGRAPH_TEST_SHOTS")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    with serving.service_in(tmp_path_factory.mktemp("tune"), new_database(), embeddings) as service:
        service.http.headers.update(key_for(service, "kim", "shop"))
        service.serve(f"--agent={ROOT}/tests/served_parcels.py:agent")
        service.runs = {grams: service.start("parcels", {"grams": grams}) for grams in WEIGHTS}
        for run_id in service.runs.values():
            service.reaches(run_id)
        yield service


def test_each_route_takes_its_role_and_keeps_to_its_tenant(service):
    http, labels, own = service.http, f"/runs/{service.runs[50]}/labels", "/agents/parcels"
    runner, approver = (key_for(service, role, "shop", role) for role in ("runner", "approver"))
    stranger = key_for(service, "lee", "other")
    assert http.post(labels, json={"step": "bike"}, headers=runner).status_code == 403
    assert http.post(labels, json={"step": "bike"}, headers=stranger).status_code == 404
    assert http.post(labels, json={"step": "ship"}, headers=approver).status_code == 422
    assert http.post(labels, json={"step": "bike"}, headers=approver).json()["by"] == "approver"
    assert http.delete(f"{labels}/2", headers=stranger).status_code == 404
    assert http.post(f"{own}/tune").json()["labels"] == 1
    assert http.post(f"{own}/tune", headers=stranger).json()["labels"] == 0
    assert http.get(f"{own}/decisions", headers=stranger).json() == []
    assert http.get(f"{own}/decisions", headers=runner).status_code == 403
    for verb in ("apply", "rollback"):
        path = f"{own}/values/{verb}"
        assert http.post(path, json={"version": 9}, headers=approver).status_code == 403
        assert http.post(path, json={"version": 9}).status_code == 422
    assert [http.delete(f"{labels}/2").status_code for _ in range(2)] == [204, 404]


def test_labels_in_the_console_correct_the_routing(service):
    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("chromium is not installed")

    def sent():
        return service.reaches(service.start("parcels", {"grams": 300}))["output"]["answer"]

    def shoot(name):
        if SHOTS:
            page.screenshot(path=f"{SHOTS}/{name}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, faults = browser.new_page(viewport={"width": 375, "height": 740}), []
        page.on("pageerror", faults.append)
        page.goto(f"{service.url}/#/run/{service.runs[400]}")
        page.get_by_label("API key").fill(service.http.headers["Authorization"].split()[1])
        page.keyboard.press("Enter")
        expect(page.get_by_text("Default values: heavy 100")).to_be_visible()
        page.get_by_role("button", name="Label step 2").click()
        page.get_by_role("radio", name="bike").check()
        shoot("label")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Labelled: bike")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Labelled: bike")).to_be_visible()

        page.goto(f"{service.url}/#/tuning")
        tune = page.get_by_role("button", name="Tune from the labels")
        tune.click()
        expect(page.get_by_text("too few labels")).to_be_visible()
        closest = [110, 50, 20, 200, 300, 350, 600, 650, 700, 900]
        expect(page.locator("article h3")).to_have_text([f"grams: {grams}" for grams in closest])
        for card, grams in zip(page.locator("article").all(), closest, strict=True):
            card.get_by_role("button", name="Van" if grams > 500 else "Bike").click()
            expect(card).to_contain_text("Labelled")
        tune.click()
        expect(page.get_by_role("region", name="Values")).to_contain_text("heavy100500")
        page.get_by_text("5 of 12 past decisions would change").click()
        page.get_by_role("button", name="Show the next ones").click()
        expect(page.get_by_role("link", name="grams: 1500")).to_be_visible()
        shoot("tuning")
        assert sent() == "van over 100"
        page.get_by_role("button", name="Start a canary").click()
        expect(page.get_by_text("canary at 5%")).to_be_visible()
        page.get_by_role("button", name="Use for all runs").click()
        expect(page.get_by_text("In use: heavy 500.")).to_be_visible()
        assert sent() == "bike"
        own, stranger = "/agents/parcels/values", key_for(service, "max", "third")
        values = service.http.get(own, headers=stranger).json()
        assert values == {"current": {"heavy": 100}, "versions": []}
        for verb in ("apply", "rollback"):
            sent_back = service.http.post(f"{own}/{verb}", json={"version": 1}, headers=stranger)
            assert sent_back.status_code == 422
        page.get_by_role("button", name="Roll back").click()
        expect(page.get_by_text("In use: heavy 100.")).to_be_visible()
        assert sent() == "van over 100" and not faults
