"""Score LightGBM and XGBoost forests a whole list at a time.

A predictor that walks one hotel down one tree mispredicts a branch at every level. Here each hotel is
one byte lane of a vector, and each split is one branch-free step for 32 hotels. Read in this order:
`parse` (model file to trees), `cuts` (floats to bytes), `lower` (trees to steps), `vectors` (the IR), `run`.
`shapley` explains the scores, on the float vectors of `lanes`.
"""

from ranker.forest.run import Forest
from ranker.forest.shapley import Shapley

__all__ = ["Forest", "Shapley"]
