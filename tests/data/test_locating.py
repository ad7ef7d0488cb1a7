import gc
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

from fairtune import InputError
from fairtune.data.features.encoding import encode_file
from fairtune.data.locating import locate
from fairtune.data.prepare import load_dataset
from fairtune.spec import load_study
from tests.data.support import loans, saved, study, warned
from tests.support import ROOT, SHARED_DATA, needs_shared

CONTENT = loans(60).to_csv(index=False).encode()
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve a folder on loopback, and keep downloads inside the test's own folder."""
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "site").mkdir()
    saved(tmp_path / "site", CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()
    gc.collect()  # pooch leaves a failed download's socket open, which would warn in a later test


def test_an_absent_file_is_downloaded_once(server, tmp_path):
    spec = study(path="table.csv", url=f"{server}/table.csv", sha256=SHA256)
    assert load_dataset(spec, tmp_path).summary.files[0].sha256 == SHA256
    (tmp_path / "site" / "table.csv").unlink()
    assert locate(spec.data, tmp_path)[0].read_bytes() == CONTENT


def test_a_bad_download_is_refused_and_not_kept(server, tmp_path):
    with pytest.raises(InputError, match="does not match the checksum"):
        locate(study(path="t.csv", url=f"{server}/table.csv", sha256="0" * 64).data, tmp_path)
    with pytest.raises(InputError, match=r"failed.*FAIRTUNE_DATA"):
        locate(study(path="t.csv", url=f"{server}/gone.csv", sha256=SHA256).data, tmp_path)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_download_prints_no_credentials(server, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(pooch.get_logger(), "handlers", [caplog.handler])
    secret = server.replace("://", "://ann:hunter2@") + "/{}.csv?token=hunter2"
    with pytest.raises(InputError, match=rf"downloading {server}/gone") as caught:
        locate(study(path="t.csv", url=secret.format("gone"), sha256=SHA256).data, tmp_path)
    locate(study(path="t.csv", url=secret.format("table"), sha256=SHA256).data, tmp_path)
    assert "hunter2" not in caplog.text + str(caught.value)


def test_files_are_found_beside_the_study_first_and_then_in_the_data_folder(tmp_path, monkeypatch):
    data = study(path="loans/table.csv").data
    with pytest.raises(InputError, match=r"does not exist.*FAIRTUNE_DATA"):
        locate(data, tmp_path)
    for folder in ("loans", "data/loans"):
        (tmp_path / folder).mkdir(parents=True)
        saved(tmp_path / folder, CONTENT)
    for folder in ("data", "data/loans"):
        monkeypatch.setenv("FAIRTUNE_DATA", str(tmp_path / folder))
        assert locate(data, tmp_path / "elsewhere") == [tmp_path / "data/loans/table.csv"]
        assert locate(data, tmp_path) == [tmp_path / "loans/table.csv"]
    with pytest.raises(InputError, match="twice"):
        locate(study(path=["2019/table.csv", "2020/table.csv"]).data, tmp_path)


def test_a_local_file_with_another_checksum_warns(tmp_path):
    saved(tmp_path, CONTENT)
    assert warned(load_dataset(study(path="table.csv", sha256="0" * 64), tmp_path), "sha256")


@needs_shared
def test_the_adult_study_reads_the_original_files(monkeypatch):
    monkeypatch.setenv("FAIRTUNE_DATA", str(SHARED_DATA))
    dataset = load_dataset(load_study(ROOT / "studies" / "adult.toml"), ROOT / "studies")
    assert dataset.summary.groups == {"sex": {"Female": 16_192, "Male": 32_650}}
    assert dataset.summary.labels.favourable_rows == 7_841 + 3_846
    assert (dataset.schema.labels, dataset.warnings) == ((">50K", "<=50K"), ())
    ((_, features, _),) = encode_file(dataset.schema, SHARED_DATA / "adult" / "adult.test")
    assert len(features) == 16_281
