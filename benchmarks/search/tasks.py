"""The tasks: every public table in $FAIRTUNE_DATA, with several metrics, sizes and groups."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import ACS, CASES, Case, census

ADULT = "age workclass fnlwgt education education-num marital-status occupation relationship race"
ADULT += " sex capital-gain capital-loss hours-per-week native-country income"
COMPAS = "sex race age juv_fel_count juv_misd_count priors_count c_charge_degree two_year_recid"
STAYS = "race gender age admission_type_id discharge_disposition_id time_in_hospital"
STAYS += " num_lab_procedures num_procedures num_medications number_outpatient number_emergency"
STAYS += " number_inpatient number_diagnoses insulin diabetesMed readmitted"


def _read(name, **options):
    return pd.read_csv(Path(os.environ["FAIRTUNE_DATA"], name), **options)


@cache
def adult():
    options = {"names": ADULT.split(), "skipinitialspace": True, "comment": "|", "na_values": "?"}
    table = pd.concat([_read(f"adult/adult.{part}", **options) for part in ("data", "test")])
    table["income"] = table["income"].str.rstrip(".")
    return table.drop(columns="fnlwgt").reset_index(drop=True)


def compas(*races):
    table = _read("compas/compas-scores-two-years.csv")[COMPAS.split()]
    return table[table["race"].isin(races)] if races else table


def colorado():
    return _read("acs_income/acs_income_co_2018.csv.gz")


def by_age(table):
    return table.assign(AGEP=np.where(table["AGEP"] < 40, "under 40", "40 and over"))


def dutch():
    return _read("dutch_census/dutch.csv.gz")


def students():
    return (
        _read("oulad/oulad_clean.csv.gz").drop_duplicates("id_student").drop(columns="id_student")
    )


def stays():
    table = _read("diabetes/diabetic_data.csv.gz", na_values="?", low_memory=False)
    table = table.drop_duplicates("patient_nbr")[STAYS.split()]
    old = table["age"].str.extract(r"(\d+)")[0].astype(int) >= 70
    return table.assign(age=np.where(old, "70 and over", "under 70"))


def policies():
    table = _read("motor/pg15training.csv.gz").query("Exppdays == 365")
    rated = "Gender Type Category Occupation Group1 Bonus Poldur Value Adind Group2 Density"
    young = np.where(table["Age"] < 30, "under 30", "30 and over")
    return table[rated.split()].assign(Age=young, claimed=(table["Numtppd"] > 0).astype(int))


def commuters():
    return _read("acs_travel/acs_commute_us_2018_age19_34.csv.gz").eval("PINCP = log1p(abs(PINCP))")


def salaries():
    table = _read("salaries/employee_salaries.csv.gz").dropna(subset="gender")
    return table.drop(columns=["date_first_hired", "department_name"])


def communities():
    names = Path(os.environ["FAIRTUNE_DATA"], "communities_crime/columns.txt").read_text().split()
    table = _read("communities_crime/communities.data", names=names, na_values="?")
    table = table.iloc[:, 5:].dropna(axis=1)
    table["race"] = np.where(table["racepctblack"] > 0.06, "more Black", "fewer Black")
    table["safe"] = (table.pop("ViolentCrimesPerPop") < 0.25).astype(int)
    return table.drop(columns=[c for c in table if c.lower().startswith("racepct")])


def weather():
    table = _read("weather/nyc_airports_hourly_2013.csv.gz").dropna(subset="temp")
    return table.drop(columns=["humid", "year", "time_hour"])


def _task(source, rows, data, sensitive, metric, limit, **keys):
    return Case(
        source, rows, data | {"sensitive": [sensitive], "metric": metric, "limit": limit} | keys
    )


def _labels(target, favourable, *categorical):
    return {"target": target, "favourable": favourable, "categorical": list(categorical)}


_ADULT = _labels("income", ">50K")
_COMPAS = _labels("two_year_recid", 0)
_ACS = _labels("PINCP", 1, *ACS["categorical"], "RAC1P")
_DUTCH = _labels("occupation", 1, "household_position", "economic_status", "cur_eco_activity")
_STAYS = _labels("readmitted", "<30", "admission_type_id", "discharge_disposition_id")
_PAY = {"target": "PINCP", "categorical": ["MAR", "RELP", "RAC1P", "CIT", "COW"]}
_HIGHER = {"lower_is_favourable": False}

#: The search's rules and constants were chosen on these.
DEVELOPMENT = {
    "adult": _task(adult, 30_000, _ADULT, "sex", "dp_gap", 0.05),
    "five-races": CASES["five-races"],
    "mortgages": CASES["mortgages"],
    "compas-two": _task(
        lambda: compas("African-American", "Caucasian"), 4_000, _COMPAS, "race", "dp_gap", 0.15
    ),
    "dutch": _task(dutch, 20_000, _DUTCH, "sex", "dp_gap", 0.1),
    "colorado-small": _task(colorado, 4_000, _ACS, "SEX", "dp_gap", 0.1),
    "opportunity": _task(
        lambda: census("us").query("RAC1P in ('White', 'Black')"),
        40_000,
        _labels("PINCP", 1, *ACS["categorical"]),
        "RAC1P",
        "eo_gap",
        0.08,
    ),
    "pay": _task(commuters, 12_000, _PAY | _HIGHER, "SEX", "smd", 0.15),
    "weather": _task(
        weather, 8_000, {"target": "temp"}, "sun_elevation", "cvm", 0.05, continuous="sun_elevation"
    ),
}
#: These only judge it.
HELD_OUT = {
    "adult-race": _task(
        lambda: adult().query("race in ('White', 'Black')"),
        20_000,
        _ADULT,
        "race",
        "impact_ratio",
        0.7,
    ),
    "compas-six": _task(compas, 5_000, _COMPAS, "race", "impact_ratio", 0.7),
    "dutch-odds": _task(dutch, 15_000, _DUTCH, "sex", "eodds_gap", 0.1),
    "students": _task(
        students,
        12_000,
        _labels("final_result", "Pass"),
        "gender",
        "dp_gap",
        0.05,
        selection_rate=0.6,
    ),
    "readmission": _task(stays, 20_000, _STAYS, "age", "impact_ratio", 0.8, selection_rate=0.2),
    "colorado-age": _task(lambda: by_age(colorado()), 15_000, _ACS, "AGEP", "impact_ratio", 0.8),
    "drivers": _task(
        policies, 20_000, _labels("claimed", 0), "Age", "impact_ratio", 0.85, selection_rate=0.7
    ),
    "salaries": _task(
        salaries, 6_000, {"target": "current_annual_salary"} | _HIGHER, "gender", "ks_gap", 0.12
    ),
    "communities": _task(communities, 1_400, _labels("safe", 1), "race", "dp_gap", 0.3),
}
TASKS = DEVELOPMENT | HELD_OUT
