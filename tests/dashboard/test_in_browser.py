"""Editing and plotting in optuna-dashboard's own pages."""

import threading

import pytest

from fairtune.api import pool
from fairtune.dashboard import Address, listening
from tests.support import toy

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("toy_kind")]


@pytest.fixture
def server(store):
    with listening(store, Address("127.0.0.1", 0)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def finish_toy(store, stages):
    store.submit(toy.submission(stages=toy.STAGES[:stages]))
    pool.finish(store, "toy", workers=1)


def test_a_refused_edit_says_why_and_an_allowed_one_can_be_repeated(store, server, page):
    """In one visit, since the page's script takes long to load."""

    def save(text):
        page.locator("textarea:not([aria-hidden])").fill(text)
        page.get_by_role("button", name="Save").click()

    def stored_note():
        return page.request.get(f"{server.url}api/studies/1").json()["note"]["body"]

    finish_toy(store, stages=1)
    page.goto(f"{server.url}dashboard/studies/1/note")
    assert "can't be created, renamed or deleted" in page.get_by_role("note").inner_text()
    page.get_by_test_id("EditIcon").click()
    save("Refused.")
    assert "--edit-notes" in page.get_by_text("Failed: Read-only").inner_text()
    assert "baseline" in stored_note()

    with listening(store, Address("127.0.0.1", 0), edit_notes=True) as lenient:
        server.set_app(lenient.get_app())
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    for text in ("Seen.", "Seen again."):
        save(text)
        page.get_by_test_id("EditIcon").click()  # it is back when the editor has closed
        assert stored_note() == text
    assert errors == []


@pytest.mark.parametrize("storage_url", ["sqlite"], indirect=True)
def test_the_plots_of_two_parameters_are_drawn_or_say_why_not(store, server, page, monkeypatch):
    def propose(job, stage, slot, trial, peers):
        trial.suggest_float("bandwidth", 0.3, 0.3)
        varied = ["lambda"] if stage == "sweep" else ["lambda", "rate"]
        return {"xs": [trial.suggest_float(name, 1, 9, log=True) for name in varied]}

    def message(plot):
        return page.locator(plot).evaluate("plot => getComputedStyle(plot, '::before').content")

    monkeypatch.setattr(toy.ToyJob, "propose", propose)
    finish_toy(store, stages=2)
    page.goto(f"{server.url}dashboard/studies/1/analytics")
    for plot in ("#graph-contour", "#graph-rank"):
        page.locator(f"{plot} .point").nth(2).wait_for()
        assert message(plot) == "none"
    page.get_by_test_id("HomeIcon").click()
    page.get_by_text("toy.sweep").click()
    page.locator("a[href$='/analytics']").click()
    for plot in ("#graph-contour", "#graph-rank"):
        page.locator(f"{plot} .main-svg").first.wait_for(state="attached")
        assert "needs two parameters" in message(plot)
