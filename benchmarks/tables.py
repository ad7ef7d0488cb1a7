"""The public tables that the benchmarks use, as study keys. The files are in $FAIRTUNE_DATA."""

from pathlib import Path

from fairtune import tune
from fairtune.api.studies import Study, storage_or_scratch
from fairtune.data.prepare import load_dataset
from fairtune.data.refining import refined
from fairtune.spec import load_study, study_from_keywords, with_keys

STUDIES = Path(__file__).parents[1] / "studies"

_ACS = {
    "target": "PINCP",
    "favourable": 1,
    "sensitive": ["SEX"],
    "categorical": ["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"],
}
_KEYS = {
    "compas": {
        "path": "compas/compas-scores-two-years.csv",
        "target": "two_year_recid",
        "favourable": 0,
        "sensitive": ["race"],
        "features": [
            *("age", "sex", "priors_count", "c_charge_degree"),
            *("juv_fel_count", "juv_misd_count", "juv_other_count"),
        ],
        "keep": {
            "race": ["African-American", "Caucasian"],
            "days_b_screening_arrest": {"min": -30, "max": 30},
        },
    },
    "compas-six": {
        "path": "compas/compas-scores-two-years.csv",
        "target": "two_year_recid",
        "favourable": 0,
        "sensitive": ["race"],
        "features": [
            *("age", "sex", "priors_count", "c_charge_degree", "juv_fel_count", "juv_misd_count")
        ],
    },
    "acs": {"path": "acs_income/acs_income_ca_2018_subset.csv.gz", **_ACS},
    "acs-us": {"path": "acs_income/acs_income_us_2018_subset.csv.gz", **_ACS},
    "acs-race": {
        "path": "acs_income/acs_income_ca_2018_subset.csv.gz",
        **_ACS,
        "sensitive": ["RAC1P"],
        "categorical": ["COW", "MAR", "OCCP", "POBP", "RELP", "SEX"],
        "keep": {"RAC1P": [1, 8]},
    },
    "weather": {
        "path": "weather/nyc_airports_hourly_2013.csv.gz",
        "target": "temp",
        "sensitive": ["sun_elevation"],
        "continuous": ["sun_elevation"],
        "drop": ["humid", "year", "time_hour"],
        "metric": "cvm",
    },
}


def spec_of(table, **keys):
    """Return the study of a table, with ``dp_gap`` at most 0.05 unless ``keys`` say otherwise."""
    if table == "adult":
        return with_keys(load_study(STUDIES / "adult.toml"), keys)
    return with_keys(study_from_keywords(**_KEYS[table], limit=0.05), keys)


def dataset_of(spec):
    """Return the table that a study trains on."""
    return refined(spec, load_dataset(spec, STUDIES))


def run(spec, storage=None):
    """Run a study in this process, and return its result."""
    study = Study.of(spec, load_dataset(spec, STUDIES))
    with storage_or_scratch(storage) as url:
        return study.run(url, workers=1, device="cpu")


def tune_afresh(rows, **keys):
    """Run a study in a storage of its own, so that it is the first look at its holdout."""
    with storage_or_scratch(None) as url:
        return tune(rows, storage=url, **keys)
