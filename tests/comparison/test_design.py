import pytest

from fairtune.comparison import design_of
from fairtune.errors import InputError
from fairtune.penalties import registry
from fairtune.spec import study_from_keywords
from tests.support.studies import LENDING

REQUEST = {"splits": 2, "lambdas": None, "steps": 4, "vary": {}, "tsne": False, "landscape": False}
CONTINUOUS = {"sensitive": ["age"], "continuous": ["age"], "metric": "cvm"}
REGRESSION = {"target": "income", "favourable": None}


def plan(names, study=None, **request):
    return design_of(study_from_keywords(**LENDING | (study or {})), names, **REQUEST | request)


def labels(design):
    return [method.label for method in design.methods]


def test_all_is_every_penalty_with_both_references():
    design, notes = plan(["all"])
    assert labels(design) == ["none", *registry.names(), "post_eodds"]
    assert notes == []


def test_the_default_is_what_the_study_would_search():
    assert labels(plan(None)[0]) == ["none", "cs", "cvm"]
    assert labels(plan(None, {"penalty": "dp"})[0]) == ["none", "dp"]
    assert labels(plan(None, CONTINUOUS)[0]) == ["none", "cvm"]


def test_none_comes_first_and_once():
    assert labels(plan(["cs+0.5*kl", "none", "cs", "cs"])[0]) == ["none", "cs+0.5*kl", "cs"]


@pytest.mark.parametrize(
    ("name", "study"),
    [
        ("mmd_hidden", {"family": "trees"}),
        ("dp", CONTINUOUS),
        ("post_eodds", CONTINUOUS),
        ("eo", REGRESSION),
        ("post_eodds", REGRESSION),
        ("cvm", {"on": "hidden"}),
    ],
)
def test_a_method_that_cannot_serve_is_refused_by_name_and_skipped_under_all(name, study):
    with pytest.raises(InputError, match=f"'{name}'"):
        plan([name], study)
    design, notes = plan(["all"], study)
    assert name not in labels(design)
    assert sum(note.startswith(f"Left out {name}. ") for note in notes) == 1


@pytest.mark.parametrize(("keys", "family"), [({}, "mlp"), ({"monotone": {"age": 1}}, "trees")])
def test_auto_is_the_mlp_unless_only_trees_will_do(keys, family):
    spec = study_from_keywords(**LENDING | keys)
    assert {m.proposal(spec, 1000).family for m in plan(["cs"], keys)[0].methods} == {family}


def test_options_share_a_baseline_and_hyperparameters_share_lambdas():
    vary = {"fairness.kernel": ["gaussian", "laplacian"], "weight_decay": [0, 0.1]}
    design, _ = plan(["cs"], vary=vary)
    assert [m.label for m in design.baselines] == ["none, weight_decay=0", "none, weight_decay=0.1"]
    assert [m.label for m in design.searching] == [
        "cs, kernel=gaussian, weight_decay=0",
        "cs, kernel=laplacian, weight_decay=0",
    ]
    assert design.models == 2 * (2 + 4 * 4)


def test_varied_values_reach_the_model():
    spec = study_from_keywords(**LENDING)
    design, _ = plan(["cs"], vary={"bandwidth": [0.05], "hidden": [[8, 4]], "lambda": [3, 1]})
    proposal = design.penalised[0].proposal(spec, 1000)
    assert (proposal.smoothing, proposal.params["hidden"]) == ({"bandwidth": 0.05}, [8, 4])
    assert (design.lambdas, design.searching) == ((1.0, 3.0), [])


def test_pictures_that_need_a_network_are_not_dropped_in_silence():
    _, notes = plan(["cs"], {"family": "trees"}, tsne=True, landscape=True)
    assert [note.split()[0] for note in notes] == ["--tsne", "--landscape"]
    assert plan(["cs"], vary={"family": ["trees", "mlp"]}, tsne=True)[1] == []


def test_a_variant_that_cannot_serve_costs_only_itself():
    design, notes = plan(["mmd_hidden"], vary={"family": ["mlp", "trees"]})
    assert [method.label for method in design.penalised] == ["mmd_hidden, family=mlp"]
    assert notes[0].startswith("Left out mmd_hidden, family=trees. ")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"names": ["cmv"]}, "no penalty 'cmv'. Did you mean"),
        ({"names": ["cs+"]}, "can't be read"),
        ({"splits": 0}, "--splits is 0"),
        ({"steps": 2.5}, "--steps is 2.5"),
        ({"lambdas": []}, "No λ"),
        ({"lambdas": [1, -1]}, "λ can't be -1"),
        ({"lambdas": [float("nan")]}, "λ can't be nan"),
        ({"lambdas": [10**400]}, "λ can't be 1000"),
        ({"lambdas": 3}, "Give a list"),
        ({"vary": ["kernel"]}, "Give values by key"),
        ({"vary": {"epochs": [3, float("nan")]}}, "not finite"),
        ({"lambdas": ["big"]}, "λ can't be 'big'"),
        ({"lambdas": [1], "vary": {"lambda": [2]}}, "both"),
        ({"vary": {"kernel": ["round"]}}, "fairness.kernel is 'round'"),
        ({"vary": {"weight_decay": [-1]}}, "weight_decay can't be -1"),
        ({"vary": {"weight_decy": [1]}}, "Did you mean 'weight_decay'"),
        ({"vary": {"leaves": [4]}}, "no such setting"),
        ({"vary": {"family": ["forest"]}}, "no model family"),
        ({"vary": {"target": ["age"]}}, "can't change target"),
        ({"vary": {"model.kernel": ["gaussian"]}}, "no such key"),
        ({"vary": {"kernel": "gaussian"}}, "needs a list"),
        ({"vary": {"kernel": []}}, "needs a list"),
        ({"names": ["all"], "splits": 100, "steps": 40}, "the most is 10,000"),
    ],
)
def test_a_bad_request_names_its_fault(asked, message):
    with pytest.raises(InputError, match=message):
        plan(**{"names": ["cs"]} | asked)
