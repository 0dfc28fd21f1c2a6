"""Made-up events, logs and hotel files, and `aha` run in this process."""

import contextlib
import csv
import io
import math
import signal
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np

from aha.cli.main import main
from ranker.events import ACTIONS, CLICK, EVENT, NO_STEP, UNLISTED, Action, hash_reference
from training.logs import read_log

START = 1_700_000_000  # seconds
DAY = 86_400
ACTION_NAMES = {action: name for name, action in ACTIONS.items()}
TINY = ("lightgbm.rounds=8", "xgboost.rounds=8", "network.epochs=1", "refit=false")


def milliseconds(second):
    return round((START + second) * 1000)


def event(second, action, reference, price=math.nan, position=UNLISTED):
    return milliseconds(second), NO_STEP, 0, hash_reference(action, reference), price, position, action


def click(second, hotel, price=math.nan, position=UNLISTED, session=99):
    return *event(second, Action.CLICKOUT, hotel, price, position), session


def stored(events=(), clicks=()):
    """As a store returns them."""
    return {
        "events": np.array(list(events), EVENT).tobytes(),
        "clicks": np.array(list(clicks), CLICK).tobytes(),
    }


def row(session, second, action, reference, impressions=(), prices=(), **columns):
    return {
        "session_id": session,
        "timestamp": START + second,
        "action_type": ACTION_NAMES[action],
        "reference": reference,
        "impressions": "|".join(impressions),
        "prices": "|".join(map(str, prices)),
        **columns,
    }


def random_rows(sessions, seed=0, length=5, hotels=40, users=None):
    """Visitors who look and click at random. Every other timestamp of a session is a tie."""
    rng, rows = np.random.default_rng(seed), []
    for session in range(sessions):
        visitor = {
            "user_id": f"u{rng.integers(users or sessions // 2)}",
            "platform": rng.choice(["DE", "US", "BR"]),
            "city": rng.choice(["Rome", "Oslo", "Lima"]),
            "device": rng.choice(["mobile", "desktop"]),
        }
        listed = [f"h{hotel}" for hotel in rng.choice(hotels, length, replace=False)]
        prices = rng.integers(30, 300, length)
        actions = [*rng.choice([1, 1, 2, 2, 3, 4, 5, 6], rng.integers(6)), Action.CLICKOUT]
        for step, action in enumerate(actions):
            shown = (listed, prices) if action == Action.CLICKOUT else ()
            second, hotel = 600 * session + 7 * (step // 2), rng.choice(listed)
            rows.append(row(f"s{session}", second, action, hotel, *shown, step=step + 1, **visitor))
    return rows


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows, columns=None):
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = columns or list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def log_of(folder, rows, columns=None, **options):
    return read_log([write_csv(folder / "log.csv", rows, columns)], **options)


def sets(*changes):
    return [part for change in changes for part in ("--set", change)]


class Ran(NamedTuple):
    failed: bool
    out: str
    err: str


def aha(*arguments):
    """An exception that would reach the user as a traceback is raised."""
    out, err, code = io.StringIO(), io.StringIO(), None
    handler = signal.getsignal(signal.SIGTERM)
    with (
        mock.patch.object(sys, "argv", ["aha", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
        finally:
            signal.signal(signal.SIGTERM, handler)
    return Ran(bool(code), out.getvalue(), err.getvalue() + (code if isinstance(code, str) else ""))
