"""NDCG on a log with a row for each hotel shown, beside a tuned LambdaMART on the same folds.

    python -m benchmarks.expedia ../shared/data/expedia_sample.csv.gz [SETTING=VALUE ...]

aha trains and ranks through its Python API, with nothing but the site file. It is handed each list shuffled,
and the NDCG is worked out here.
"""

import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import aha
from ranker.arrays import Doubles
from ranker.site import read_site

SITE_FILE = Path(__file__).with_suffix(".toml")
SITE = read_site(SITE_FILE)
SEARCH, HOTEL, PRICE, CITY = (SITE.columns[name] for name in ("search_id", "item_id", "price", "city"))
FOLDS = 5
GAINS = (0, 1, 31)  # of a hotel that was passed over, clicked and booked
MOSTLY_GIVEN = 0.5  # the baseline also gets such a column's standing within its list
LAMBDAMART = {
    "objective": "lambdarank",
    "label_gain": GAINS,
    "learning_rate": 0.04,
    "extra_trees": True,
    "num_leaves": 8,
    "min_data_in_leaf": 200,
    "lambda_l2": 50,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "num_threads": 1,
    "verbose": -1,
}
ROUNDS = 400


def named(log: pd.DataFrame, patterns: tuple[str, ...]) -> list[str]:
    free = (name for name in log.columns if name not in SITE.columns.values())
    return [name for name in free if any(fnmatch(name, pattern) for pattern in patterns)]


def grades(log: pd.DataFrame) -> "pd.Series[int]":
    return log[SITE.columns["clicked"]] + log[SITE.columns["booked"]]


def ndcg(log: pd.DataFrame, scores: Doubles) -> Doubles:
    """For each search. Ties keep the order of the rows."""
    rows = pd.DataFrame({"search": log[SEARCH], "gain": np.take(GAINS, grades(log)), "score": scores})

    def discounted_gain(by: str) -> Doubles:
        places = rows.groupby("search")[by].rank(method="first", ascending=False)
        return np.asarray((rows["gain"] / np.log2(places + 1)).groupby(rows["search"]).sum())

    return discounted_gain("score") / discounted_gain("gain")


def by_lambdamart(training: pd.DataFrame, test: pd.DataFrame) -> Doubles:
    fields = [PRICE, *named(training, SITE.learn.fields)]
    main = [
        name
        for name in fields
        if training[name].notna().mean() > MOSTLY_GIVEN and training[name].nunique() > 3
    ]

    def features(log: pd.DataFrame) -> Doubles:
        lists = log.groupby(SEARCH)[main]
        standings = lists.rank(pct=True), (log[main] - lists.transform("mean")) / lists.transform("std")
        return np.column_stack([log[[*fields, *named(log, SITE.learn.context)]], *standings]).astype(
            np.float64
        )

    data = lightgbm.Dataset(features(training), grades(training), group=training.groupby(SEARCH).size())
    return np.asarray(lightgbm.train(LAMBDAMART, data, ROUNDS).predict(features(test)))


def by_aha(training: pd.DataFrame, test: pd.DataFrame, changes: list[str]) -> Doubles:
    scores: list[float] = []
    with tempfile.TemporaryDirectory() as models:
        model = aha.train(training, site=SITE_FILE, models=models, given_order=False, changes=changes)
        context, fields = named(test, SITE.learn.context), named(test, SITE.learn.fields)
        for _, rows in test.astype(object).where(test.notna(), None).groupby(SEARCH):
            ranked = model.rank(
                rows[HOTEL].tolist(),
                rows[PRICE].tolist(),
                city=rows[CITY].iloc[0],
                timestamp=rows[SITE.columns["timestamp"]].iloc[0],
                context={name: rows[name].iloc[0] for name in context},
                fields={name: rows[name].tolist() for name in fields},
            )
            by_hotel = {item.item_id: item.score for item in ranked}
            scores += [by_hotel[str(hotel)] for hotel in rows[HOTEL]]
    return np.array(scores)


def main(path: Path, changes: list[str]) -> None:
    log = (
        pd.read_csv(path).sample(frac=1, random_state=0).sort_values(SEARCH, kind="stable", ignore_index=True)
    )
    searches, search = np.unique(log[SEARCH], return_inverse=True)
    folds = (np.random.default_rng(0).permutation(len(searches)) % FOLDS)[search]
    scores = {"aha": np.zeros(len(log)), "LambdaMART": np.zeros(len(log))}
    for fold in range(FOLDS):
        training, test = log[folds != fold], log[folds == fold]
        scores["LambdaMART"][folds == fold] = by_lambdamart(training, test)
        scores["aha"][folds == fold] = by_aha(training, test, changes)
    scores["the order shown"], scores["shuffled"] = -log["position"].to_numpy(float), np.zeros(len(log))
    figures = {name: ndcg(log, values) for name, values in scores.items()}
    print("| ranker | NDCG | aha's lead, with its standard error |\n|---|--:|--:|")
    for name, figure in figures.items():
        lead = figures["aha"] - figure
        print(f"| {name} | {figure.mean():.4f} | {lead.mean():+.4f} ± {lead.std() / len(lead) ** 0.5:.4f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
