"""Which requests get a closer look."""

from collections.abc import Iterator
from itertools import cycle

ONE_IN = 31  # a prime, so that a caller's own rhythm does not fall in step with it


def sampling() -> Iterator[bool]:
    """True for the first request, so that a fault shows as soon as somebody tries the service."""
    return cycle([True] + [False] * (ONE_IN - 1))
