"""Names for the array types that the packages pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Records = NDArray[Any]  # a structured array; its dtype is named where it is used
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


def offsets(lengths: Array) -> Ints:
    """Where each run starts when runs of these lengths lie end to end, then where the last one stops."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def spans(starts: Array, stops: Array) -> Ints:
    """The indices of every `range(start, stop)`, end to end."""
    lengths = stops - starts
    edges = offsets(lengths)
    return np.arange(edges[-1], dtype=np.int64) + np.repeat(starts - edges[:-1], lengths)
