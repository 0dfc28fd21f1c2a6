"""Hold a simulated log against what is published of trivago's, and time the simulator.

python benchmarks/simulator.py --sessions 100000
"""

import argparse
import csv
import time
from collections import Counter
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ranker.events import ACTIONS, Action
from training.simulator import LOG_FILE, simulate

SESSIONS, CLICKOUTS, ROWS = 910_683, 1_586_586, 15_932_992
ACTION_SHARES = (9.96, 74.44, 1.79, 1.36, 1.22, 0.96, 2.51, 4.37, 2.53, 0.86)
PLATFORM_SHARES = {"BR": 16.5, "US": 10.2, "DE": 6.3, "UK": 5.8, "MX": 5.2}
DEVICE_SHARES = {"mobile": 58.7, "desktop": 33.4, "tablet": 8.0}

TARGETS = {
    "users per session": 730_803 / SESSIONS,
    "sessions with a clickout, %": 100 * 826_842 / SESSIONS,
    "days": 6,
    **{f"{name}, % of rows": share for name, share in zip(ACTIONS, ACTION_SHARES, strict=False)},
    "events per session, mean": 17.5,
    "events per session, p50": 4,
    "events per session, p90": 41,
    "events per session, p99": 212,
    "clickouts per session, mean": CLICKOUTS / SESSIONS,
    "clickouts per session, p50": 1,
    "clickouts per session, p90": 4,
    "clickouts per session, p99": 10,
    "clickouts with no earlier event, %": 19.5,
    **{f"clicks at position {n}, %": share for n, share in enumerate((31.7, 11.1, 8.2, 6.5, 5.3), 1)},
    "clicks on the last touched hotel, %": 33.4,
    "lists of 25, %": 76.5,
    "shortest list": 1,
    **{f"{name}, % of rows": share for name, share in (DEVICE_SHARES | PLATFORM_SHARES).items()},
    "platforms": 55,
    "tied timestamps, % of rows": 100 * 10e6 / ROWS,
    "MRR as shown": 0.44,
    "MRR with the last touched hotel first": 0.60,
}
# These are too rare, or grow too much with the log, to hold within a fifth at a smaller size.
RARITIES = {
    "events per session, most": 3_522,
    "clicks on an unlisted hotel, per million sessions": 749e6 / SESSIONS,
    "step restarts, per million sessions": 49e6 / SESSIONS,
    "repeated steps, per million sessions": 657e6 / SESSIONS,
    "backward timestamps, per million sessions": 29e6 / SESSIONS,
}


def within_tolerance(name: str, value: float) -> bool:
    return abs(value - TARGETS[name]) <= (0.03 if name.startswith("MRR") else TARGETS[name] / 5)


def measure(log: Path) -> dict[str, float]:
    """Every figure of TARGETS and RARITIES, from the text of a log whose sessions lie together."""
    per_row: Counter[str] = Counter()
    per_click: Counter[str] = Counter()
    rare: Counter[str] = Counter()
    moments: set[int] = set()
    users, platforms, lengths = set(), set(), set()
    events, clickouts = [], []
    with log.open(newline="") as file:
        reader = csv.reader(file)
        next(reader)
        for _, session in groupby(reader, itemgetter(1)):
            user, _, seconds, step, action, reference, platform, _, device, _, shown, _ = zip(
                *session, strict=True
            )
            users.add(user[0])
            platforms.add(platform[0])
            moments.update((int(seconds[0]), int(seconds[-1])))
            events.append(len(action))
            clickouts.append(action.count("clickout item"))
            gaps = [later - earlier for earlier, later in pairwise(map(int, seconds))]
            per_row.update(action + platform + device)
            per_row["tied timestamps"] += gaps.count(0)
            rare["backward timestamps"] += sum(gap < 0 for gap in gaps)
            rare["step restarts"] += step.count("1") > 1
            rare["repeated steps"] += len(step) - len(set(step))
            per_click["clickouts with no earlier event, %"] += 100 * (action[0] == "clickout item")
            touched = None
            for kind, hotel, impressions in zip(action, reference, shown, strict=True):
                if impressions:
                    hotels = impressions.split("|")
                    lengths.add(len(hotels))
                    rare["clicks on an unlisted hotel"] += hotel not in hotels
                    per_click.update(_click(hotel, hotels, touched))
                if ACTIONS[kind] <= Action.ITEM_SEARCH:
                    touched = hotel

    figures = {
        "users per session": len(users) / len(events),
        "sessions with a clickout, %": 100 * float(np.mean(np.array(clickouts) > 0)),
        "days": (max(moments) - min(moments)) / 86_400,
        "shortest list": min(lengths),
        "platforms": len(platforms),
        "events per session, most": max(events),
        **{f"{name}, % of rows": 100 * count / sum(events) for name, count in per_row.items()},
        **{name: total / sum(clickouts) for name, total in per_click.items()},
        **{f"{name}, per million sessions": 1e6 * count / len(events) for name, count in rare.items()},
    }
    for name, counts in (("events", events), ("clickouts", clickouts)):
        figures[f"{name} per session, mean"] = float(np.mean(counts))
        figures |= {f"{name} per session, p{p}": float(np.percentile(counts, p)) for p in (50, 90, 99)}
    return {name: figures.get(name, 0) for name in TARGETS | RARITIES}


def _click(hotel: str, hotels: list[str], touched: str | None) -> dict[str, float]:
    figures: dict[str, float] = {
        "lists of 25, %": 100 * (len(hotels) == 25),
        "clicks on the last touched hotel, %": 100 * (hotel == touched),
    }
    if hotel in hotels:
        position = hotels.index(hotel) + 1
        figures[f"clicks at position {position}, %"] = 100
        figures["MRR as shown"] = 1 / position
        by_rule = 1 if hotel == touched else position + (touched in hotels[position:])
        figures["MRR with the last touched hotel first"] = 1 / by_rule
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        summary = simulate(Path(folder), arguments.sessions, arguments.seed)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        figures = measure(Path(folder, LOG_FILE))
    misses = [name for name in TARGETS if not within_tolerance(name, figures[name])]
    print("| | trivago | simulated |\n|---|---:|---:|")
    for name, target in (TARGETS | RARITIES).items():
        print(f"| {name} | {_rounded(target)} | {_rounded(figures[name])}{' (off)' * (name in misses)} |")
    print(f"\n{summary} in {wall:.1f} s ({cpu:.1f} s of CPU)")
    raise SystemExit(bool(misses))


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
