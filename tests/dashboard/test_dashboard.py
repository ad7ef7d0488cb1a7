import base64
import json
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from fairtune.api import pool
from fairtune.dashboard import Address, listening
from fairtune.errors import InputError
from fairtune.jobs import Conclusion, TrialResult
from fairtune.pool.store import Store
from fairtune.pool.workers.kinds import KINDS
from tests.support import FAIRTUNE, toy

NAME = "loans é/1"


@pytest.fixture
def store(tmp_path, monkeypatch, toy_kind):
    monkeypatch.setitem(KINDS, "study", toy.ToyJob)
    with Store.open(f"sqlite:///{tmp_path}/fairtune.db") as store:
        store.submit(toy.submission(NAME, kind="study"))
        pool.finish(store, NAME, workers=1)
        yield store


@pytest.fixture
def serve(store):
    """Start a server in this process, and return a function that sends it one request."""

    def start(password=None, **options):
        server = stack.enter_context(listening(store, Address("127.0.0.1", 0, password), **options))
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        stack.callback(server.shutdown)

        def ask(path, method="GET", body=None, **headers):
            with closing(HTTPConnection("127.0.0.1", server.server_port)) as connection:
                headers["Content-Type"] = "application/json"
                connection.request(method, path, body and json.dumps(body), headers)
                response = connection.getresponse()
                response.body = response.read()
                return response

        ask.port = server.server_port
        return ask

    with ExitStack() as stack:
        yield start


def basic(password):
    return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()


def test_no_request_changes_anything(serve):
    ask = serve()
    before = ask("/api/studies").body, ask("/api/studies/1").body
    for method, path, body in [
        ("DELETE", "/api/studies/1", None),
        ("POST", "/api/studies", {"study_name": "new", "directions": ["maximize"]}),
        ("POST", "/api/studies/1/rename", {"study_name": "new"}),
        ("PUT", "/api/studies/1/note", {"body": "new", "version": 2}),
        ("OPTIONS", "/api/studies/1", None),
    ]:
        assert ask(path, method, body).status == 405
    assert (ask("/api/studies").body, ask("/api/studies/1").body) == before
    assert len(json.loads(before[0])["study_summaries"]) == 3


def test_a_study_does_not_show_the_columns_of_a_deleted_one(serve, store, monkeypatch):
    def columns():
        return {attr["key"] for attr in json.loads(ask("/api/studies/1").body)["union_user_attrs"]}

    ask = serve()
    assert "dp_gap" in columns()
    store.delete(NAME)  # SQLite gives its studies' ids to the next ones
    monkeypatch.setattr(toy.ToyJob, "train", lambda *step: TrialResult(1.0, {"impact_ratio": 0.9}))
    monkeypatch.setattr(toy.ToyJob, "finish", lambda job: Conclusion({}, "confirmed"))
    store.submit(toy.submission(stages=toy.STAGES[:1]))
    pool.finish(store, "toy", workers=1)
    assert columns() == {"slot", "impact_ratio"}


def test_notes_alone_can_be_edited_on_request(serve):
    ask = serve(edit_notes=True)
    assert ask("/api/studies/1/note", "PUT", {"body": "Seen.", "version": 2}).status == 200
    assert json.loads(ask("/api/studies/1").body)["note"]["body"] == "Seen."
    assert ask("/api/studies/1", "DELETE").status == 405


def test_a_kept_model_downloads_but_not_for_other_origins(serve, store):
    ask = serve()
    (path,) = [
        f"/artifacts/{study}/{trial['trial_id']}/{artifact['artifact_id']}"
        for study in (1, 2, 3)
        for trial in json.loads(ask(f"/api/studies/{study}").body)["trials"]
        for artifact in trial["artifacts"]
    ]
    response = ask(path, Origin="https://other.example")
    assert response.body == store.job_storage(NAME).blob("best")
    assert response.getheader("Access-Control-Allow-Origin") is None


def test_without_a_password_only_loopback_names_are_answered(serve):
    ask = serve()
    for host in ("localhost", "localhost:9000", "127.0.0.1:80", "[::1]:8080"):
        assert ask("/api/studies", Host=host).status == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""):
        assert ask("/api/studies", Host=host).status == 403


def test_a_password_guards_every_page(serve):
    ask = serve("pä:ss")
    for path in ("/dashboard", "/api/studies", "/reports/x", "/csv/1"):
        for wrong in ("", basic("pä"), "Basic !"):
            assert ask(path, Authorization=wrong).status == 401
    assert ask("/api/studies", Authorization=basic("pä:ss"), Host="pool.example").status == 200
    assert ask("/api/studies/1", "DELETE", Authorization=basic("pä:ss")).status == 405


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "pool.example"])
def test_any_other_address_needs_a_password(host):
    with pytest.raises(InputError, match="FAIRTUNE_DASHBOARD_PASSWORD"):
        Address(host, 8080, "")


def test_a_port_in_use_is_explained(serve, store):
    with pytest.raises(InputError, match="another --port"):
        listening(store, Address("127.0.0.1", serve().port))


def test_the_note_links_to_the_report(serve, store, monkeypatch):
    render = lambda result: f"<h1>{result['study']}</h1>"  # noqa: E731
    monkeypatch.setattr("fairtune.report.render_report", render, raising=False)
    ask = serve()
    note = json.loads(ask("/api/studies/3").body)["note"]["body"]
    assert ask(note.partition("](")[2].partition(")")[0]).body.decode() == f"<h1>{NAME}</h1>"

    store.submit(toy.submission("later", kind="study"))
    assert b"it is queued" in ask("/reports/later").body
    unknown = ask("/reports/%3Cscript%3E")
    assert (unknown.status, unknown.headers.get_content_type()) == (404, "text/plain")


@pytest.mark.browser
def test_a_browser_finds_the_studies_the_columns_and_the_note(store, spawn, page):
    server = spawn(*FAIRTUNE, "dashboard", "--port", 0, env=store.environment())
    url = server.says(r"http://127.0.0.1:\d+/")[0]
    page.goto(url)
    for stage in toy.STAGES:
        page.get_by_text(f"{NAME}.{stage.name}").wait_for()
    page.get_by_text(f"{NAME}.constrained").click()  # a new address would load the script again
    page.locator("a[href$='/note']").click()
    page.get_by_text("γ = 0.004").wait_for()
    assert page.get_by_role("link", name="its report").get_attribute("href").startswith("/reports/")
    page.locator("a[href$='/smartSelection']").click()
    for column in ("utility", "cvm", "dp_gap", "lambda"):
        page.locator("th", has_text=f"UserAttribute {column}").wait_for()
    server.terminate()
    server.ends(143)
