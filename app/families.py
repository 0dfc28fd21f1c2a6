"""The kinds of metric, and the place of each in a worker's row of numbers."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, product

from prometheus_client.metrics_core import CounterMetricFamily, HistogramMetricFamily, Metric

FAMILIES: list["Counts | NamedCounts"] = []


def width() -> int:
    """Of a row that holds every family declared so far."""
    return FAMILIES[-1].stop if FAMILIES else 0


class Counts:
    """A counter for each combination of label values. `at` gives each one's place in a row."""

    places = 1

    def __init__(self, name: str, meaning: str, **labels: Sequence[str | int]) -> None:
        self.name, self.meaning, self.labels = name, meaning, list(labels)
        self.at = {values: width() + i * self.places for i, values in enumerate(product(*labels.values()))}
        self.stop: int = width() + len(self.at) * self.places
        FAMILIES.append(self)

    def collect(self, totals: Sequence[float]) -> Metric:
        family = CounterMetricFamily(self.name, self.meaning, labels=self.labels)
        for values, at in self.at.items():
            family.add_metric(list(map(str, values)), totals[at])
        return family


class Histogram(Counts):
    """The sum, a count for each bound, and a count for the rest."""

    def __init__(self, name: str, meaning: str, bounds: Sequence[float], **labels: Sequence[str]) -> None:
        self.bounds, self.places = tuple(map(float, bounds)), len(bounds) + 2
        super().__init__(name, meaning, **labels)

    def collect(self, totals: Sequence[float]) -> Metric:
        family = HistogramMetricFamily(self.name, self.meaning, labels=self.labels)
        for values, at in self.at.items():
            counts = accumulate(totals[at + 1 : at + self.places])
            buckets = list(zip([*map(str, self.bounds), "+Inf"], counts, strict=True))
            family.add_metric(list(map(str, values)), buckets, totals[at])
        return family


class NamedCounts:
    """Counters whose label is known only at run time. A worker keeps `most` names, and the rest are "other".

    In a row, `start` holds how many names it has, and their counts follow.
    """

    def __init__(self, name: str, meaning: str, label: str, most: int) -> None:
        self.name, self.meaning, self.label, self.most = name, meaning, label, most
        self.start: int = width()
        self.stop: int = self.start + 1 + most + 1
        FAMILIES.append(self)

    def collect(self, totals: Mapping[str, float]) -> Metric:
        family = CounterMetricFamily(self.name, self.meaning, labels=[self.label])
        for name, total in sorted(totals.items()):
            family.add_metric([name], total)
        return family
