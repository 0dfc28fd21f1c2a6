import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from ranker.features.arithmetic import nth_smallest, rank
from ranker.tables import find

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
HASHES = st.integers(-(2**63), 2**63 - 1)
# Neighbours so large that a double cannot tell them apart, and the two ends of the range.
CROWDED = st.one_of(*(st.integers(start, start + 30) for start in (-(2**63), -15, 2**62, 2**63 - 31)))


@njit
def call_find(ids, wanted):
    return find(ids, wanted)


@njit
def in_order(ranks, values):
    return [nth_smallest(values, ranks, nth) for nth in range(rank(ranks, values))]


@seeded
@given(st.sets(HASHES | CROWDED, max_size=200), st.lists(HASHES | CROWDED, max_size=20))
def test_find_gives_the_index_of_an_id_or_minus_one(present, others):
    ids = np.array(sorted(present), np.int64)
    for wanted in (*present, *others):
        assert call_find(ids, wanted) == (np.searchsorted(ids, wanted) if wanted in present else -1)


@seeded
@given(st.integers(0, 1000), st.sampled_from([1, 3, 10**6]), st.sampled_from([0, 0.3, 1]), st.integers(0, 99))
def test_rank_counts_the_smaller_values(length, distinct, missing, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(-distinct, distinct, length).astype(np.float32)
    values[rng.random(length) < missing] = np.nan
    ranks = np.empty(length, np.float32)
    expected = np.sort(values[~np.isnan(values)])
    np.testing.assert_array_equal(in_order(ranks, values), expected)
    np.testing.assert_array_equal(ranks, np.where(np.isnan(values), np.nan, expected.searchsorted(values)))
