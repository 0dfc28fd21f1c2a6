"""How well each model, the blend and two rules rank a log's clicks."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from aha.display import Displayed, Table
from aha.errors import fixable

if TYPE_CHECKING:
    import pandas as pd

    from ranker.bundle.manifest import Manifest

Json = dict[str, Any]


class Estimate(NamedTuple):
    """A figure and its 95% interval, whose ends are NaN where too few users allow none."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, figure: Mapping[str, Any]) -> Self:
        numbers = figure["value"], *(figure["interval"] or (None, None))
        return cls(*(float("nan") if number is None else number for number in numbers))

    @fixable()
    def written(self, sign: str = "") -> str:
        from training.evaluation.figures import with_interval

        return with_interval(self.value, [self.low, self.high], sign)


def _if_any(figure: Json | None) -> Estimate | None:
    return Estimate.of(figure) if figure else None


class Measure(dict[str, Estimate]):
    """By ranker: `blend`, `network`, `lightgbm`, `xgboost`, and the rules `last_touched` and `as_shown`.

    It is empty in the validation of a model that was trained before the measure existed.
    """

    gains: dict[str, Estimate]  # the blend's figure minus each other ranker's, on the same clicks

    @classmethod
    def of(cls, figures: Json, name: str) -> Self:
        prefix = "" if name == "mrr" else f"{name}_"
        values, intervals = figures.get(name, {}), figures.get(f"{prefix}intervals", {})
        measure = cls({ranker: Estimate(value, *intervals[ranker]) for ranker, value in values.items()})
        gains = figures[f"{prefix}differences"]["blend"] if values else {}
        measure.gains = {ranker: Estimate.of(gain) for ranker, gain in gains.items()}
        return measure


@dataclass(frozen=True)
class Moment:
    """The list on which a hotel was clicked, or the one in which it was found."""

    mrr: Measure
    ndcg: Measure
    goal_mrr: Measure  # each click weighted by its bookings or value, if that is the goal

    @classmethod
    def of(cls, figures: Json) -> Self:
        return cls(*(Measure.of(figures, field.name) for field in fields(cls)))


class Figures(Displayed):
    def __init__(self, title: str, figures: Json) -> None:
        self._title, self._figures = title, figures
        self.at_click = Moment.of(figures)
        self.before_browsing = Moment.of(figures["before_browsing"])
        self.mrr: dict[str, float] = dict(figures["mrr"])  # at the click, without the intervals
        self.ndcg: dict[str, float] = dict(figures.get("ndcg", {}))
        self.goal: str = figures.get("goal", "clicks")
        self.clicks: int = figures["clicks"]
        self.users: int = figures["users"]
        self.bookings: int = figures.get("bookings", 0)
        self.bookings_per_user = _if_any(figures.get("bookings_per_user"))  # of the users who click
        self.value_per_user = _if_any(figures.get("value_per_user"))
        self.overlap: int = figures.get("overlap", 0)  # clicks in sessions that the model was trained on
        self.simulated: bool = figures["simulated"]

    @classmethod
    def validation_of(cls, manifest: "Manifest") -> Self:
        return cls("Validation", {**manifest.validation, "simulated": manifest.simulated})

    def to_dict(self) -> Json:
        """Everything, as `aha evaluate --json` prints it."""
        return copy.deepcopy(self._figures)

    @fixable()
    def to_frame(self) -> "pd.DataFrame":
        """The `value`, `low` and `high` of each measure, moment and ranker."""
        import pandas as pd

        rows = {
            (name, moment, ranker): estimate
            for name in (field.name for field in fields(Moment))
            for moment in ("at_click", "before_browsing")
            for ranker, estimate in getattr(getattr(self, moment), name).items()
        }
        index = pd.MultiIndex.from_tuples(list(rows), names=["measure", "moment", "ranker"])
        return pd.DataFrame(list(rows.values()), index).sort_index()

    def _parts(self) -> Iterator[str | Table]:
        from training.evaluation.figures import SIMULATED, measures, notes, titles

        figures = {"goal": self.goal, "bounded_users": 0} | self._figures  # an older model has neither
        yield f"{self._title}: {self.clicks:,} clicks by {self.users:,} users"
        for name, title in measures(figures).items():
            if name in figures:
                yield self._table(name, title, titles(figures))
        yield from notes(figures)
        if self.simulated:
            yield SIMULATED

    def _table(self, name: str, title: str, rankers: dict[str, str]) -> Table:
        moments: list[Measure] = [getattr(moment, name) for moment in (self.at_click, self.before_browsing)]
        rows = [(label, *(one[ranker].written() for one in moments)) for ranker, label in rankers.items()]
        rows.append(("blend - last touched", *(one.gains["last_touched"].written("+") for one in moments)))
        return Table((f"{title} [95% interval]", "at the click", "before browsing"), rows)
