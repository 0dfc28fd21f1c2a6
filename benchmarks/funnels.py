"""The clicks that aha wins on a simulated site, through a running service: python -m benchmarks.funnels"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Ints
from ranker.bundle import registry
from training.simulator import HOTELS_FILE, LOG_FILE, live

AHA = (sys.executable, "-m", "aha")
SOURCES = ("log", "journal")
TARGET = 0.8  # of the clicks that the true order adds
STARTUP_SECONDS = 180

GAINS_HEADER = f"""\
| funnel | trained on | ranked by | site's order | true order | aha | share of the gain | {TARGET:.0%} |
|---|---|---|--:|--:|--:|--:|---|"""
SPLITS_HEADER = """\
| funnel | arms that rank again | counted | `aha compare` |
|---|---|--:|--:|"""


class Estimate(NamedTuple):
    value: float
    low: float  # of its 95% interval
    high: float

    def show(self, form: str) -> str:
        return f"{self.value:{form}} [{self.low:{form}}, {self.high:{form}}]"


def ratio(top: Array, bottom: Array) -> Estimate:
    """Of two means over the same visitors, with the delta method's interval."""
    value = top.mean() / bottom.mean()
    margin = 1.96 * np.std(top - value * bottom, ddof=1) / np.sqrt(len(top)) / abs(bottom.mean())
    return Estimate(value, value - margin, value + margin)


class Clicks(NamedTuple):
    """Of the same visitors, one by one, under three orders."""

    own: Ints
    true: Ints
    served: Ints

    @property
    def share(self) -> Estimate:
        """The part of the true order's gain that the served order wins."""
        return ratio(self.served - self.own, self.true - self.own)


class Split(NamedTuple):
    """The clicks a visitor of the arm `current`, less those of the arm `given`."""

    counted: float
    reported: Estimate  # by `aha compare`


@dataclass
class Trial:
    """One site, from its first visitor on. Every step meets new visitors."""

    folder: Path
    habits: live.Habits
    seed: int = 0
    visitors: int = 0  # so far

    @property
    def models(self) -> Path:
        return self.folder / "models"

    @property
    def is_live(self) -> bool:
        return registry.live_version(self.models) not in (None, registry.RULE)

    def arrivals(self, count: int) -> list[live.Search]:
        self.visitors += count
        return live.draw_searches(range(self.visitors - count, self.visitors), self.seed)

    def train(self, source: str, visitors: int, changes: Sequence[str] = ()) -> str:
        """Train on a plain log, or on the journal of a service with no bundle, and give what is printed."""
        hotels, log, journal = self.folder / HOTELS_FILE, self.folder / LOG_FILE, self.folder / "journal"
        self.models.mkdir(parents=True)
        live.write_hotels(hotels)
        options = "--items", hotels, "--models", self.models, *(f"--set={change}" for change in changes)
        if source == "log":
            live.write_log(log, self.arrivals(visitors), self.habits)
            return aha("train", log, *options)
        with serving(self.models, journal) as url:
            live.count_clicks(self.arrivals(visitors), self.habits, live.ServedOrder(url))
        return aha("retrain", "--journal", journal, *options)

    def judge(self, searches: list[live.Search], arm: str = "current") -> Clicks:
        own = live.count_clicks(searches, self.habits, live.OwnOrder())
        true = [live.count_clicks(searches, self.habits, live.TrueOrder(first)) for first in (False, True)]
        with serving(self.models) as url:
            served = live.count_clicks(searches, self.habits, live.ServedOrder(url, arm))
        return Clicks(own, max(true, key=np.sum), served)

    def split(self, visitors: int, both_rank_again: bool) -> Split:
        """An A/B test with so many visitors in each arm."""
        journal, searches = self.folder / f"split-{self.visitors}", self.arrivals(2 * visitors)
        with serving(self.models, journal) as url:
            current, given = live.ServedOrder(url, "current"), live.ServedOrder(url, "given")
            treated = live.count_clicks(searches[::2], self.habits, current)
            control = live.count_clicks(searches[1::2], self.habits, given, ranks_again=both_rank_again)
        (difference,) = json.loads(aha("compare", journal, "--json"))["differences"]
        assert (difference["this"]["arm"], difference["minus"]["arm"]) == ("current", "given")
        figure = difference["clicks_per_user"]
        return Split(treated.mean() - control.mean(), Estimate(figure["value"], *figure["interval"]))


def environment(**settings: object) -> dict[str, str]:
    """These settings of aha's, and none that the shell holds."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AHA_")}
    return inherited | {
        f"AHA_{name.upper()}": str(value) for name, value in settings.items() if value is not None
    }


def aha(*arguments: object) -> str:
    command = [*AHA, *map(str, arguments)]
    return subprocess.run(command, env=environment(), stdout=subprocess.PIPE, text=True, check=True).stdout


@contextmanager
def serving(models: Path, journal: Path | None = None, **others: object) -> Iterator[str]:
    """The URL of a service on a free loopback port. Its store is new, and is waited for on a busy machine."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("ab") as log:
        patience = {"read_timeout_ms": 10_000, "write_timeout_ms": 10_000}
        settings = environment(models=models, journal=journal, data_dir=folder, port=0, **patience, **others)
        with subprocess.Popen([*AHA, "serve"], env=settings, stdout=log, stderr=log) as service:
            try:
                yield _url_of(service, Path(log.name))
            finally:
                service.terminate()


def _url_of(service: "subprocess.Popen[bytes]", log: Path) -> str:
    deadline = time.monotonic() + STARTUP_SECONDS
    while service.poll() is None and time.monotonic() < deadline:
        *whole_lines, _ = log.read_text().split("\n")
        for line in whole_lines:
            if '"message":"serving"' in line:
                return str(json.loads(line)["url"])
        time.sleep(0.05)
    raise RuntimeError(f"The service did not start:\n{log.read_text()}")


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def gain_rows(trial: Trial, visitors: int) -> Iterator[tuple[str, ...]]:
    """What the site gets. If a bundle was kept from going live, then also what that would have won."""
    searches = trial.arrivals(visitors)
    arms = {"current": "the bundle" if trial.is_live else "the rule: no bundle went live"}
    if not trial.is_live and (written := registry.versions(trial.models)):
        aha("models", "stage", written[-1], "--models", trial.models)
        arms["candidate"] = "the bundle that was held back"
    for arm, ranker in arms.items():
        clicks = trial.judge(searches, arm)
        means = (f"{counts.mean():.3f}" for counts in clicks)
        yield ranker, *means, clicks.share.show(".0%"), "met" if clicks.share.value >= TARGET else "missed"


def split_rows(trial: Trial, visitors: int) -> Iterator[tuple[str, ...]]:
    for both, arms in ((True, "both"), (False, "`current` alone")):
        counted, reported = trial.split(visitors, both)
        yield arms, f"{counted:+.4f}", reported.show("+.4f")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    funnels = [funnel.value for funnel in live.Funnel]
    parser.add_argument(
        "--funnels", nargs="+", choices=funnels, default=funnels, help="where clicks are made"
    )
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES, help="what aha trains on")
    parser.add_argument("--visitors", type=int, default=6000, help="to train on")
    parser.add_argument("--judges", type=int, default=6000, help="new visitors, who meet every order")
    parser.add_argument("--split", type=int, default=1000, help="visitors in each A/B arm; 0 runs no test")
    parser.add_argument("--seed", type=int, default=0, help="of the visitors")
    parser.add_argument(
        "--position-bias", type=float, default=live.Habits.position_bias, help="the visitors'"
    )
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a training setting")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep logs, journals and bundles")
    return parser.parse_args()


def main(options: argparse.Namespace, folder: Path) -> None:
    gains, splits = [GAINS_HEADER], [SPLITS_HEADER]
    for funnel in options.funnels:
        habits = live.Habits(live.Funnel(funnel), options.position_bias)
        for source in options.sources:
            trial = Trial(folder / f"{funnel}-{source}", habits, options.seed)
            printed = trial.train(source, options.visitors, options.set)
            print(f"## {funnel}, {source}\n\n```\n{printed.strip()}\n```\n", flush=True)
            for cells in gain_rows(trial, options.judges):
                gains.append(row(funnel, source, *cells))
                print(gains[-1], file=sys.stderr)  # a long run shows its results as they come
        if options.split:
            splits += [row(funnel, *cells) for cells in split_rows(trial, options.split)]
    print("## Clicks a visitor (simulated)\n", *gains, sep="\n")
    if options.split:
        print("\n## Clicks a visitor in an A/B test, `current` less `given` (simulated)\n", *splits, sep="\n")


if __name__ == "__main__":
    chosen = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen, chosen.keep or Path(scratch))
