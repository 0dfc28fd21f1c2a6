"""Whether aha finds what was planted in the simulated site, through a running service.

python -m benchmarks.planted field value openings bias
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.funnels import Estimate, aha, ratio, row, serving
from ranker.arrays import Array, Ints, Records
from ranker.bundle import registry
from ranker.bundle.manifest import Manifest, read_manifest
from training.evaluation.replay import Client
from training.simulator import HOTELS_FILE, live
from training.simulator.live.bookings import WORTH_BOOKING
from training.simulator.live.browsing import CONVINCING, TASTE, TEMPTING

CATALOGUE_SECONDS = 2  # that a change may take to reach a worker
SHARE = 0.05  # of the sessions, that the guide recommends exploring
OPENS_LATE = 4  # one hotel in so many
TOP = 5

Rows = Iterator[Sequence[str]]  # the header first


@dataclass(frozen=True)
class Site:
    """A site with no bundle yet, and the sizes of an experiment on it."""

    folder: Path
    habits: live.Habits
    seed: int
    visitors: int
    judges: int
    changes: Sequence[str]

    def searches(self, market: live.Market = live.PLAIN) -> list[live.Search]:
        return live.draw_searches(range(self.visitors), self.seed, market)

    def later_searches(self, market: live.Market = live.PLAIN) -> list[live.Search]:
        return live.draw_searches(range(self.visitors, self.visitors + self.judges), self.seed, market)

    def collect(self, name: str, searches: list[live.Search], *, bookings: bool = False) -> Path:
        """The journal of a service that has no bundle."""
        (models := self.folder / "no-models").mkdir(parents=True, exist_ok=True)
        with serving(models, self.folder / name) as url:
            play = live.count_outcomes if bookings else live.count_clicks
            play(searches, self.habits, live.ServedOrder(url))
        return self.folder / name

    def retrain(self, name: str, journal: Path, *changes: str, closed: Sequence[str] = ()) -> Path:
        """A models folder whose current bundle is new. If the gate held it back, the output says so."""
        (models := self.folder / f"models-{name}").mkdir()
        live.write_hotels(hotels := self.folder / f"{name}-{HOTELS_FILE}", columns=True, without=closed)
        settings = (f"--set={change}" for change in (*self.changes, *changes))
        printed = aha("retrain", "--journal", journal, "--items", hotels, "--models", models, *settings)
        print(f"```\n{printed.strip()}\n```\n", flush=True)
        registry.set_current(models, registry.versions(models)[-1])
        return models

    def judge(self, models: Path, searches: list[live.Search], **settings: Any) -> Records:
        with serving(models, **settings) as url:
            return live.count_outcomes(searches, self.habits, live.ServedOrder(url))


def gain(this: Array, that: Array) -> Estimate:
    """As a share of `that`, for the same visitors."""
    return ratio(this - that, that)


def manifest_in(models: Path) -> Manifest:
    return read_manifest(registry.current_bundle(models))


def field(site: Site) -> Rows:
    """The same visitors, on a site that sends their `trip` as `context` and on one that does not."""
    market, clicks = live.Market(trips=True), {}
    searches, judges = site.searches(market), site.later_searches(market)
    for name, sends in (("`trip` not sent", False), ("`trip` sent", True)):
        earlier, later = (
            [search if sends else replace(search, context={}) for search in some]
            for some in (searches, judges)
        )
        models = site.retrain(f"sends-{sends}", site.collect(f"journal-{sends}", earlier))
        clicks[name] = site.judge(models, later)["clicks"]
    without = clicks["`trip` not sent"]
    clicks["the site's order"] = live.count_clicks(judges, site.habits, live.OwnOrder())
    clicks["the true order"] = live.count_clicks(judges, site.habits, live.TrueOrder())
    yield "order", "clicks a visitor", "against `trip` not sent"
    for name, counts in clicks.items():
        yield name, f"{counts.mean():.3f}", gain(counts, without).show("+.1%")


def value(site: Site) -> Rows:
    """One journal, learnt for each goal."""
    journal, judges = site.collect("journal", site.searches(), bookings=True), site.later_searches()
    outcomes = {
        f"`goal={goal}`": site.judge(site.retrain(goal, journal, f"goal={goal}"), judges)
        for goal in ("clicks", "value")
    }
    outcomes["the site's order"] = live.count_outcomes(judges, site.habits, live.OwnOrder())
    outcomes["the true order by value"] = live.count_outcomes(judges, site.habits, _TrueValue())
    yield "order", "clicks a visitor", "bookings", "commission", "against `goal=clicks`", "the same, expected"
    for name, outcome in outcomes.items():
        means = (f"{outcome[figure].mean():.3f}" for figure in ("clicks", "bookings", "value"))
        gains = (gain(outcome[key], outcomes["`goal=clicks`"][key]) for key in ("value", "expected_value"))
        yield name, *means, *(one.show("+.1%") for one in gains)


class _TrueValue(live.Orderer):
    """By the commission expected of a visitor who notices the hotel, whatever their taste."""

    _TASTES = TASTE * ndtri((np.arange(100) + 0.5) / 100)

    def order(self, search: live.Search, timestamp: int, opened: int | None) -> Ints:
        liking = search.appeal[:, None] + self._TASTES
        books = (liking > TEMPTING) * expit(liking - CONVINCING) * expit(liking - WORTH_BOOKING)
        return np.argsort(-books.mean(axis=1) * search.commissions, kind="stable")


def openings(site: Site) -> Rows:
    """A quarter of the hotels, taken blindly, open after training. A good one's details merit the top."""
    rows = sorted(live.hotel_rows(columns=True), key=lambda hotel: hotel["item_id"])[::OPENS_LATE]
    closed = [hotel["item_id"] for hotel in rows]
    market = live.Market(openings=dict.fromkeys(closed, site.visitors))
    models = site.retrain("before", site.collect("journal", site.searches(market)), closed=closed)
    judges = site.later_searches(market)
    with serving(models) as url:
        unknown = _places(judges, live.ServedOrder(url))
    with serving(models) as url:
        Client(url).post("/hotels", rows)
        time.sleep(CATALOGUE_SECONDS)
        described = _places(judges, live.ServedOrder(url))
    # The best that any ranker could know: all of the old hotels, and all but the charm of the new ones.
    knowable = [replace(one, appeal=one.appeal - one.charm * np.isin(one.hotels, closed)) for one in judges]
    places = {
        "the site's order": _places(judges, live.OwnOrder()),
        "aha, without details": unknown,
        "aha, with details": described,
        "all that can be known": (best := _places(knowable, live.TrueOrder())),
    }
    by_merit = sorted(closed, key=lambda hotel: best[hotel].mean())
    good = [hotel for hotel in by_merit if np.median(best[hotel]) <= TOP]
    others = [hotel for hotel in closed if hotel not in good]
    kinds = {"the best": by_merit[:1], f"all {len(good)} good ones": good, f"the other {len(others)}": others}
    yield f"new hotels: share of their lists in the top {TOP} (median place)", *places
    for kind, hotels in kinds.items():
        cells = (np.concatenate([order[hotel] for hotel in hotels]) for order in places.values())
        yield kind, *(f"{np.mean(one <= TOP):.0%} ({np.median(one):.0f})" for one in cells)


def _places(searches: list[live.Search], orderer: live.Orderer) -> dict[str, Ints]:
    """Of each hotel, in the first list of each search that finds it."""
    places = defaultdict(list)
    for search in searches:
        for place, offer in enumerate(orderer.order(search, search.timestamp, None), 1):
            places[search.hotels[offer]].append(place)
    return {hotel: np.array(found) for hotel, found in places.items()}


def bias(site: Site) -> Rows:
    """Every judge is explored, which measures as much as 1 / SHARE times as many sessions at that share."""
    yield "planted", "measured", "used", "clicks, in an explored session", f"clicks in all, at {SHARE}"
    for planted in (0.4, 1.0):
        here = replace(
            site, folder=site.folder / str(planted), habits=replace(site.habits, position_bias=planted)
        )
        models, judges = (
            here.retrain("before", here.collect("journal", here.searches())),
            here.later_searches(),
        )
        explored = here.judge(models, judges, journal=(journal := here.folder / "explored"), explore=1)
        cost = gain(explored["clicks"], here.judge(models, judges)["clicks"])
        data = manifest_in(here.retrain("after", journal)).data
        measured = data["exploration"]["bias"]
        yield (
            str(planted),
            Estimate(measured["value"], *measured["interval"]).show(".2f"),
            f"{data['position_bias']['journaled']:.2f}",
            cost.show("+.1%"),
            Estimate(*np.multiply(cost, SHARE)).show("+.2%"),
        )


EXPERIMENTS: dict[str, Callable[[Site], Rows]] = {one.__name__: one for one in (field, value, openings, bias)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--funnel", type=live.Funnel, choices=live.Funnel, default="list", help="of the site")
    parser.add_argument("--visitors", type=int, default=4000, help="to train on")
    parser.add_argument("--judges", type=int, default=3000, help="new visitors, who meet every order")
    parser.add_argument("--seed", type=int, default=0, help="of the visitors")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a training setting")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep journals and bundles")
    return parser.parse_args()


def main(options: argparse.Namespace, folder: Path) -> None:
    for name in options.experiments:
        print(f"## {name} (simulated)\n", flush=True)
        sizes = options.seed, options.visitors, options.judges
        header, *rows = EXPERIMENTS[name](
            Site(folder / name, live.Habits(options.funnel), *sizes, options.set)
        )
        print(
            row(*header), row("---", *["--:"] * (len(header) - 1)), *(row(*cells) for cells in rows), sep="\n"
        )
        print(flush=True)


if __name__ == "__main__":
    chosen = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen, chosen.keep or Path(scratch))
