"""The German and Census pipelines of Chapman, Missier, Simonelli and Torlone (2021), in plain pandas."""

import numpy as np
import pandas as pd

WORDED = [
    *("checking", "credit_history", "purpose", "savings", "employment"),
    *("other_debtors", "property", "other_inst", "housing", "job"),
]
FLAGS = {"phone": {"A191": 0, "A192": 1}, "foreigner": {"A201": 1, "A202": 0}, "label": {1: 1, 2: 0}}
STATUS = {"A91": "divorced", "A92": "divorced", "A93": "single", "A95": "single"}

CENSUS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *(
        "relationship",
        "race",
        "sex",
        "capital-gain",
        "capital-loss",
        "hours-per-week",
        "native-country",
        "label",
    ),
]
ENCODED = ["workclass", "education", "marital-status", "occupation", "relationship", "race", "native-country"]
BINARY = {"sex": {"Male": 1, "Female": 0}, "label": {">50K": 1, "<=50K": 0}}


def word(code):
    return f"kind {code[1:]}"


def german(df):
    for column in WORDED:
        df[column] = df[column].map(word)
    for column, flags in FLAGS.items():
        df[column] = df[column].map(flags)
    df["status"] = df.personal_status.map(STATUS).fillna("married")
    df["gender"] = np.where(df.personal_status.isin(["A92", "A95"]), 0, 1)
    df = df.drop(columns="personal_status")
    return pd.get_dummies(df, columns=[*WORDED, "status"])


def read_census(folder):
    return pd.read_csv(folder / "uci/census.csv.gz", header=0, names=CENSUS)


def census(df):
    for column in [*ENCODED, *BINARY]:
        df[column] = df[column].str.strip()
    df = df.replace("?", np.nan)
    df = pd.get_dummies(df, columns=ENCODED)
    for column, flags in BINARY.items():
        df[column] = df[column].map(flags)
    return df.drop(columns="fnlwgt")
