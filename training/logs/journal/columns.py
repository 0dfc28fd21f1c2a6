"""Which columns of rankings' `context` and `fields` are read. Callers choose the names, without end."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ranker.arrays import Ints
from ranker.journal.entries import Entry
from ranker.schema import MAX_COLUMNS, Scope, column_id, label_of

COUNTED = 32 * MAX_COLUMNS  # names of each scope: any that makes up over 1 / COUNTED of all stays counted
NAMED = 5  # of those that are left out

_SCOPES: tuple[Scope, ...] = ("context", "fields")


class Columns:
    """Have it `count` every ranking, then `choose`, and then take each ranking's `chosen` columns."""

    def __init__(self) -> None:
        self.labels: dict[int, str] = {}  # by id, of the chosen columns that were read
        self._counts = {scope: Counter[str]() for scope in _SCOPES}
        self._chosen: set[str] = set()
        self._left_out: dict[str, None] = {}  # the first few labels
        self._times_left_out = 0

    @property
    def ids(self) -> Ints:
        return np.array(sorted(self.labels), np.int64)

    def count(self, ranking: Entry) -> None:
        for scope, counts in self._counts.items():
            counts.update(label_of(scope, name) for name in ranking.get(scope) or ())
            if len(counts) > 2 * COUNTED:  # Misra and Gries's summary of frequent items
                floor = counts.most_common(COUNTED)[-1][1]
                self._counts[scope] = Counter({label: n - floor for label, n in counts.items() if n > floor})

    def choose(self) -> None:
        for counts in self._counts.values():
            self._chosen.update(label for label, _ in counts.most_common(MAX_COLUMNS))

    def chosen(self, ranking: Entry) -> Entry:
        """The same line without the other columns."""
        return ranking | {
            scope: dict(self._chosen_of(scope, ranking)) for scope in _SCOPES if scope in ranking
        }

    def _chosen_of(self, scope: Scope, ranking: Entry) -> Iterator[tuple[str, object]]:
        for name, values in ranking[scope].items():
            if (label := label_of(scope, name)) in self._chosen:
                self.labels[column_id(scope, name)] = label
                yield name, values
            else:
                self._times_left_out += 1
                if len(self._left_out) < NAMED:
                    self._left_out[label] = None

    def left_out(self) -> Counter[str]:
        """In the form of `Log.dropped`."""
        examples = ", ".join(map(repr, self._left_out))  # callers' text, which must not steer a terminal
        reason = f"column of a ranking beyond the commonest {MAX_COLUMNS}, such as {examples}"
        return +Counter({reason: self._times_left_out})
