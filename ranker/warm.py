"""Fill the compiled-code cache without a bundle: `python -m ranker.warm`.

An image runs this when it is built, because its root may be read-only when it serves. Code is compiled
for the types of its arguments, so the arrays here have a bundle's types and next to no content.
"""

import tempfile
from pathlib import Path

import numpy as np

from ranker.bundle.blend import BLENDS, PAPER_WEIGHTS
from ranker.bundle.encoding import empty_encoding, encode
from ranker.events import identify
from ranker.features import FEATURES, columns_of, compute
from ranker.features.overlay import warm_overlay
from ranker.forest import Forest, Shapley
from ranker.lists import one_list
from ranker.tables import empty_tables

ONE_SPLIT = """tree
num_class=1
max_feature_idx=0
objective=binary sigmoid:1

Tree=0
num_leaves=2
num_cat=0
split_feature=0
threshold=0.5
decision_type=2
left_child=-1
right_child=-2
leaf_value=-1 1

end of trees
"""


def warm() -> None:
    """Compile everything that loading a bundle, ranking, explaining and recording will call."""
    lists = one_list([], [])
    identify(lists.events, np.zeros(0, np.bool_))
    features = compute(lists, empty_tables(), columns_of(FEATURES), "last-event")
    warm_overlay()
    encode(features, empty_encoding())
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "lightgbm.txt")
        model.write_text(ONE_SPLIT)
        forest, row = Forest.from_lightgbm(model), np.zeros((1, 1), np.float32)
    margins = forest.margins(row)
    Shapley(forest.trees).values(row)
    for blend in BLENDS.values():
        blend(margins.astype(np.float32), margins, margins, tuple(PAPER_WEIGHTS.values()), features.lengths)


if __name__ == "__main__":
    warm()
