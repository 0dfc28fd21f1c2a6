"""What came of retraining, and why."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aha.display import Displayed, Table
from aha.figures import Estimate

if TYPE_CHECKING:
    from ranker.journal.erasures import Removal
    from training.pipeline.retrain import Verdict


class Contest(NamedTuple):
    new: Estimate
    live: Estimate
    difference: Estimate


class Retraining(Displayed):
    def __init__(
        self,
        removal: "Removal",
        outcome: "Verdict | str",
        deleted: list[str],
        *,
        has_hotels: bool,
        simulated: bool,
    ) -> None:
        """`outcome` is a sentence if nothing was trained."""
        self._removal, self._outcome, self._has_hotels = removal, outcome, has_hotels
        self.deleted, self.simulated = deleted, simulated
        self.path: Path | None = None  # of the new model, which `aha.load` takes
        self.promoted = False
        self.trial: dict[str, Contest] = {}  # `at_click`, `before_browsing`, and their `mean`
        if not isinstance(outcome, str):
            self.path, self.promoted = outcome.bundle, outcome.promoted
            for moment in ("at_click", "before_browsing", "mean"):
                sides = outcome.trial if moment == "mean" else outcome.trial[moment]
                self.trial[moment] = Contest(*(Estimate.of(sides[side]) for side in Contest._fields))

    def _parts(self) -> Iterator[str | Table]:
        from training.evaluation.figures import SIMULATED

        if self._removal.lines:
            yield f"Removed erased visitors from {self._removal.lines:,} journal lines."
        if self._removal.waiting:
            yield f"Open files that still hold erased visitors, until a later run: {self._removal.waiting:,}."
        if not self._has_hotels:
            yield "No hotel file: give --items in every run until a bundle that had it is promoted."
        if isinstance(self._outcome, str):
            yield f"Not trained. {self._outcome}"
            return
        yield from self._evidence(self._outcome)
        yield from _decision(self._outcome)
        if self.simulated:
            yield SIMULATED
        if self.deleted:
            yield f"Deleted old bundles: {', '.join(self.deleted)}."

    def _evidence(self, verdict: "Verdict") -> Iterator[str | Table]:
        from training.dataset.visitors import bound_note
        from training.evaluation.gate import measure

        trial, contests = verdict.trial, self.trial.values()
        clicks, users = trial["clicks"], trial["users"]
        if verdict.bounded_users:
            yield bound_note(verdict.bounded_users)
        yield verdict.bias_note
        yield f"Wrote {verdict.bundle}, with a report in report.html."
        yield f"{measure(trial)}, on {clicks:,} later clicks by {users:,} users, new to both:"
        rows = [
            (f"new: {verdict.bundle.name}", *(contest.new.written() for contest in contests)),
            (f"live: {trial['against']}", *(contest.live.written() for contest in contests)),
            ("difference", *(contest.difference.written("+") for contest in contests)),
        ]
        yield Table(("", "at the click", "before browsing", "mean"), rows)


def _decision(verdict: "Verdict") -> Iterator[str]:
    version = verdict.bundle.name
    if verdict.promoted:
        yield f"Promoted: it is better on the mean, and behind at neither moment. {version} is now current."
        return
    if verdict.shortfalls:
        yield " ".join(["Not promoted.", *verdict.shortfalls])
    elif verdict.better:
        yield "Not promoted: it is better, but somebody changed the current bundle meanwhile."
    else:
        yield "Not promoted: the 95% interval of the mean difference does not lie above zero."
    yield f"To try it live: aha models stage {version} --models {shlex.quote(str(verdict.bundle.parent))}"
