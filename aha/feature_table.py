"""A log's features as a DataFrame."""

import numpy as np
import pandas as pd

from ranker.arrays import Doubles, spans
from ranker.bundle.bundle import Bundle
from ranker.errors import AhaError
from ranker.features import compute
from training.dataset.examples import Examples, examples_of
from training.evaluation.outcomes import in_batches
from training.logs.log import Log

KEYS = ("search_id", "user_id", "session_id", "step")


def feature_table(bundle: Bundle, log: Log) -> pd.DataFrame:
    """`log` has its text."""
    if not len(examples := examples_of(log)):
        raise AhaError("The log has no list: a `clickout item` row with its `impressions`.")
    lists, events = examples.lists, log.clickouts["event"][examples.clickouts]
    lengths, text = lists.lengths, log.text.take(events)
    numbers = np.arange(len(examples)).repeat(lengths)
    labels = examples.labels[numbers]

    def score(batch: Examples) -> Doubles:
        return bundle.score(batch.lists).blend

    about = {
        "list": numbers,
        **{name: text[name].take(numbers).to_pandas() for name in KEYS if name in text.column_names},
        "timestamp": pd.to_datetime(lists.contexts["timestamp"][numbers], unit="ms", utc=True),
        "item_id": text["impressions"].combine_chunks().flatten().to_pandas(),
        "clicked": pd.arrays.BooleanArray(spans(np.zeros_like(lengths), lengths) == labels, labels < 0),
        "score": np.concatenate(list(in_batches("Scoring", bundle, examples, score))),
    }
    matrix = compute(lists, bundle.tables, bundle.columns, bundle.manifest.clock).matrix
    values = pd.DataFrame(matrix, columns=bundle.manifest.features, copy=False)
    return pd.concat([pd.DataFrame(about), values], axis=1)
