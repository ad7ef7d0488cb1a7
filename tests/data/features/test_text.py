"""These tests use the real default encoder, which the first of them downloads."""

import json
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from huggingface_hub import snapshot_download
from scipy.special import expit, logit

import fairtune
from fairtune import InputError
from fairtune.api.study_files import init
from fairtune.data.features import pretrained
from fairtune.data.features.encoding import encode_frame
from fairtune.data.prepare import dataset_from_frame
from fairtune.spec import study_from_keywords

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = {"target": "hired", "favourable": "yes", "sensitive": ["sex"], "limit": 0.3}
SMALL = {"baseline_trials": 1, "sweep_trials": 1, "constrained_trials": 1, "correction_rounds": 6}
SKILL = {"brilliant": 2, "able": 1, "slow": -1, "hopeless": -2}
HOBBY = ["boxing", "rugby", "knitting", "ballet"]


def people(rows=1200, seed=0):
    """Men's hobbies are the first two, and those are favoured."""
    random = np.random.default_rng(seed)
    male, years = random.random(rows) < 0.5, random.normal(size=rows)
    skill = random.choice(list(SKILL), rows)
    hobby = 2 * (male == (random.random(rows) < 0.1)) + random.integers(2, size=rows)
    job = random.choice(["welder", "cook"], rows)
    margins = np.array([SKILL[one] for one in skill]) + 4 * ((hobby < 2) - 0.5) + years / 2
    notes = [f"{s} {j} who likes {HOBBY[h]}" for s, j, h in zip(skill, job, hobby, strict=True)]
    hired = np.where(random.random(rows) < expit(margins), "yes", "no")
    sex = np.where(male, "male", "female")
    return pd.DataFrame({"notes": notes, "years": years, "sex": sex, "hired": hired})


def read(frame, **keys):
    return dataset_from_frame(study_from_keywords(name="s", **KEYS | keys), frame)


@cache
def study(family):
    frame = people()
    frame.loc[::40, "notes"] = None
    more = {"layers": 1, "epochs": 1, "batch_size": 64} if family == "transformer" else {}
    return fairtune.tune(frame, **KEYS, **SMALL, **more, text="notes", family=family)


@cache
def downloaded():
    read(people(100), text="notes")
    return snapshot_download(pretrained.DEFAULT, allow_patterns="*.json", local_files_only=True)


def test_vectors_are_those_of_the_encoder_s_own_recipe():
    from transformers import AutoModel, AutoTokenizer

    texts = ["A short one.", "Ça va très bien, and this one is quite a lot longer."]
    batch = AutoTokenizer.from_pretrained(downloaded())(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(downloaded())(**batch).last_hidden_state
    mask = batch["attention_mask"][..., None]
    expected = torch.nn.functional.normalize((states * mask).sum(1) / mask.sum(1)).numpy()
    frame = pd.DataFrame({"notes": [*texts, None, "N/A"], "years": 0})
    found = encode_frame(read(people(100), text="notes").schema, frame)[0].numbers[:, 1:]
    assert found[:2] == pytest.approx(expected, abs=1e-5)
    assert np.isnan(found[2:]).all()


def test_numbers_in_place_of_text_are_not_scored_in_silence():
    schema = read(people(100), text="notes").schema
    _, notes = encode_frame(schema, pd.DataFrame({"notes": [1, 2], "years": 0}))
    assert "'notes' should hold text" in notes.warnings()[0]


def test_each_distinct_text_is_encoded_once():
    schema, seen = read(people(100), text="notes").schema, []
    model = pretrained.load_encoder(schema.encoder).model
    frame = pd.DataFrame({"notes": ["one new text", "and another new text"] * 50, "years": 0})
    with model.register_forward_hook(lambda _, given, made: seen.append(len(made[0]))):
        encode_frame(schema, frame)
        encode_frame(schema, frame)
    assert sum(seen) == 2


def test_free_text_is_recognised_and_never_left_out_in_silence(tmp_path):
    frame = people(300)
    frame["notes"] += [f", seen on day {day}" for day in range(300)]
    frame["address"] = [f"{number} Old Mill Lane North" for number in range(300)]
    dataset = read(frame)
    assert dataset.summary.ignored["notes"] == "free text that data.text does not list"
    assert any("'notes' looks like free text, and is left out" in one for one in dataset.warnings)
    frame.drop(columns="years").to_csv(tmp_path / "t.csv", index=False)
    written = init(tmp_path / "t.csv", output=tmp_path / "t.toml", **KEYS)
    assert (written.spec.data.text, written.spec.data.drop) == (["notes"], ["address"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text": "notes", "encoder": "./no/such/folder"}, "is no folder, and can't be had"),
        ({"encoder": "any"}, "model.encoder needs free text"),
        ({"family": "transformer"}, "'transformer' needs free text"),
        ({"text": "sex"}, "is in data.sensitive, so a model may not see it"),
        ({"text": "note"}, "Did you mean 'notes'"),
    ],
)
def test_bad_settings_are_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        read(people(100), **keys)


def test_a_folder_s_code_and_pickles_are_never_run(tmp_path):
    folder = shutil.copytree(
        downloaded(), tmp_path / "own", ignore=shutil.ignore_patterns("*.safetensors")
    )
    torch.save({}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"can't be used: .*safetensors"):
        read(people(100), text="notes", encoder=str(folder))
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="needs no code of its own"):
        read(people(100), text="notes", encoder=str(folder))
    assert not (tmp_path / "ran").exists()


def test_an_encoder_s_own_pooling_and_length_are_recorded(tmp_path):
    folder = shutil.copytree(downloaded(), tmp_path / "own")
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    dataset = read(people(100), text="notes", encoder=str(folder))
    assert (dataset.schema.encoder.pooling, dataset.schema.encoder.length) == ("first", 5)
    assert any("longer than the 5 tokens" in one for one in dataset.warnings)


def test_a_folder_is_known_by_its_files(tmp_path, monkeypatch):
    folder = shutil.copytree(downloaded(), tmp_path / "own")
    dataset = read(frame := people(100), text="notes", encoder=str(folder))
    assert dataset.summary.encoder["name"] == "own"
    moved = folder.rename(tmp_path / "moved")
    pretrained._load.cache_clear()
    with pytest.raises(InputError, match="does not hold those files"):
        encode_frame(dataset.schema, frame)
    monkeypatch.setenv("FAIRTUNE_ENCODER", str(moved))
    assert np.isfinite(encode_frame(dataset.schema, frame)[0].numbers).all()


def test_an_encoder_s_folder_stays_out_of_the_report_and_the_result(tmp_path):
    folder = shutil.copytree(downloaded(), tmp_path / "private-place" / "own")
    keys = {"text": "notes", "family": "scorecard", "encoder": str(folder)}
    fairtune.tune(people(400), **KEYS, **SMALL, **keys).save(tmp_path / "out")
    for name in ("report.html", "result.json", "trials.csv"):
        assert "private-place" not in (tmp_path / "out" / name).read_text("utf-8")


@pytest.mark.parametrize("family", ["scorecard", "transformer"])
def test_a_study_of_text_narrows_the_gap_and_keeps_no_text(family, tmp_path):
    result, frame = study(family), people(600, seed=1)
    before, after = (result[one]["holdout"]["dp_gap"] for one in ("baseline", "selected"))
    assert after < 0.3 < before
    assert (result.model.predict(frame) == frame["hired"]).mean() > 0.6
    result.save(tmp_path)
    encoder = json.loads((tmp_path / "model/model.json").read_text())["schema"]["encoder"]
    assert encoder["name"] == pretrained.DEFAULT
    assert encoder["revision"] in (tmp_path / "report.html").read_text()
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert b"welder" not in path.read_bytes()


@pytest.mark.parametrize("family", ["scorecard", "transformer"])
def test_a_text_is_one_feature_wherever_a_model_is_used(family, tmp_path):
    model, frame = study(family).model, people(600, seed=1)
    low = pd.DataFrame({"notes": ["hopeless cook who likes ballet"], "years": [0.0]})
    reasons = model.predict_frame(low, reasons=2, reason_values=True).iloc[0]
    assert reasons["reason_1"] == "notes"
    assert pd.isna(reasons["reason_1_value"])
    shares = fairtune.explain(model, frame)["attributes"]["sex"]["features"]
    means = pd.Series(logit(model.scores(frame))).groupby(frame["sex"]).mean()
    assert sum(shares.values()) == pytest.approx(np.ptp(means), abs=1e-5)
    other = frame.assign(notes=frame["notes"].str.replace("who likes", "was jailed for"))
    shifted = [fairtune.monitor(model, one)["periods"][0]["shifted"] for one in (frame, other)]
    assert shifted == [[], ["notes"]]
    with pytest.raises(InputError, match="would not hold its encoder"):
        model.export(tmp_path / "m.onnx")


def test_components_that_hardly_vary_get_no_points():
    card = study("scorecard").model._saved.scorer
    assert max(np.abs(points).max() for points in card.points) < 100


def test_a_transformer_s_encoder_is_tuned_and_loads_in_a_new_process(tmp_path):
    model, frame = study("transformer").model, people(20, seed=2)
    adapters = safetensors.torch.load_file(model.save(tmp_path / "m") / "adapters.safetensors")
    assert all(one.any() for one in adapters.values())
    frame.to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "fairtune", "predict", "m", "new.csv", "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    scores = pd.read_csv(tmp_path / "out.csv")["score"].to_numpy()
    assert scores == pytest.approx(model.scores(frame), abs=1e-5)
