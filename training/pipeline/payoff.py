"""From a split of clicks to the model of what a click is worth."""

from pathlib import Path

import numpy as np

from ranker.arrays import Doubles, Ints
from ranker.bundle.encoding import Encoding, encode
from ranker.bundle.folder import ENCODING, load_arrays
from ranker.bundle.payoff import Goal, Payoff, gauss_of
from ranker.features import Features, compute
from ranker.tables import Tables
from training.dataset.counts import total
from training.dataset.examples import Examples
from training.dataset.split import random_by_id
from training.dataset.statistics import FOLDS, folds_of
from training.models.payoff import Clicked, fit_payoff
from training.pipeline.prepare import Fitting, load_tables
from training.progress import progress
from training.settings import Settings

MOST_CLICKS = 50_000  # of those that were booked, and as many of the others
BATCH = 2_000  # lists


def train_payoff(fitting: Fitting, goal: Goal, bundle: Path) -> Payoff:
    """`bundle` has the network's encoding."""
    executor, divide, settings = fitting.executor, fitting.divide, fitting.settings
    checkpoints, lateness = fitting.checkpoints.folder, fitting.lateness
    features = settings.chosen_features(fitting.schema)
    columns = settings.chosen_columns(fitting.schema)
    price_columns = np.flatnonzero([feature.name == "price" for feature in features])

    def count_kinds(_: int, examples: Examples) -> Ints:
        return np.bincount(_kinds(divide(examples).training), minlength=2)

    def describe(_: int, examples: Examples) -> list[Clicked]:
        drawn, encoding = _draw(divide(examples).training, chances, settings), _encoding(bundle)
        folds, described = folds_of(drawn, settings.seed), []
        for fold in range(FOLDS):
            tables = load_tables(checkpoints, fold)
            for batch in drawn.take(np.flatnonzero(folds == fold)).batches(BATCH):
                rows = _clicked_rows(batch, tables, columns, settings)
                inputs, prices = encode(rows, encoding), rows.matrix[:, price_columns]
                weights, maturity = 1 / chances[_kinds(batch)], lateness.maturity(batch.booked)
                described.append(
                    Clicked(gauss_of(inputs).copy(), inputs.codes, prices, batch.booked, weights, maturity)
                )
        return described

    with progress("Bookings"):
        counts = total(executor.map("Counting bookings", count_kinds))
        chances = MOST_CLICKS / np.maximum(counts, MOST_CLICKS)
        parts = total(executor.map("Describing clicks", describe))
        clicked = Clicked(*map(np.concatenate, zip(*parts, strict=True)))
        return fit_payoff(clicked, _encoding(bundle), price_columns, goal)


def _encoding(bundle: Path) -> Encoding:
    return load_arrays(bundle / ENCODING, Encoding)


def _kinds(examples: Examples) -> Ints:
    """1 for a click that was booked, and else 0."""
    return np.asarray(examples.booked["count"] > 0, np.int64)


def _draw(examples: Examples, chances: Doubles, settings: Settings) -> Examples:
    """Each click by the chance of its kind, and at one of its moments: twice would pass for more evidence."""
    contexts = examples.lists.contexts
    hotels = examples.lists.impressions[contexts["hotels_start"] + examples.labels]
    draws = random_by_id(contexts["session"] ^ contexts["timestamp"] ^ hotels, settings.seed + 2)
    drawn = draws < 2**32 * chances[_kinds(examples)]
    examples = examples.take(np.flatnonzero(drawn))
    if settings.moments != "click":
        is_early = draws[drawn] % 2 == 0
        examples.lists.contexts[is_early] = examples.found[is_early]
        examples.labels[is_early] = examples.found_labels[is_early]
    return examples


def _clicked_rows(batch: Examples, tables: Tables, columns: Ints, settings: Settings) -> Features:
    """Each as a list of its own."""
    features = compute(batch.lists, tables, columns, settings.clock)
    rows = batch.clicked_rows()
    return Features(features.matrix[rows], np.ones_like(rows), features.history, features.known[rows])
