"""Made-up requests, stored in a bundle with the scores that the training libraries gave them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records, offsets
from ranker.bundle.blend import BLENDS, MODELS
from ranker.bundle.encoding import Encoding, encode
from ranker.bundle.folder import ENCODING, PROBE_SCORES, PROBES, load_arrays, save_arrays
from ranker.bundle.payoff import Payoff, follow_goal
from ranker.events import CLICK, EVENT, TRIVAGO_ACTIONS, UNLISTED, Action
from ranker.features import Clock, Features, compute
from ranker.lists import CONTEXT, Lists
from ranker.schema import Schema
from ranker.tables import DATE, HOTEL_SCOPE, Tables
from ranker.values import EPOCH
from training.models.job import Trained
from training.settings import Settings

SIZES = {"hotels": (25, 1, 5, 70), "filters": (0, 0, 1, 3), "events": (20, 0, 1, 45), "clicks": (3, 0, 0, 8)}
START_MS = 1_700_000_000_000


def probe_features(tables: Tables, columns: Ints, clock: Clock) -> Features:
    return compute(_make_up(tables), tables, columns, clock)


def write_probes(
    bundle: Path,
    tables: Tables,
    models: Mapping[str, Trained],
    weights: Mapping[str, float],
    settings: Settings,
    schema: Schema,
) -> None:
    network, lightgbm, xgboost = (np.array(models[name].margins) for name in MODELS)
    lists, ordered = _make_up(tables), tuple(weights[name] for name in MODELS)
    save_arrays(bundle / PROBES, lists)
    scores = BLENDS[settings.loss](network.astype(np.float32), lightgbm, xgboost, ordered, lists.lengths)
    if settings.goal in ("bookings", "value"):
        features = probe_features(tables, settings.chosen_columns(schema), settings.clock)
        inputs = encode(features, load_arrays(bundle / ENCODING, Encoding))
        per_click = Payoff.load(bundle).per_click(features.matrix, inputs)
        scores = follow_goal(scores, per_click, lists.lengths, settings.goal)
    np.save(bundle / PROBE_SCORES, scores)


def _make_up(tables: Tables) -> Lists:
    """Known and unknown ids are mixed, so that every table is read."""
    rng = np.random.default_rng(0)
    total = {name: sum(sizes) for name, sizes in SIZES.items()}

    def some(known: Array, count: int) -> Array:
        return rng.choice(np.append(known, rng.integers(1, 2**62, len(known) // 4 + 1)), count)

    hotels = some(tables.hotel_ids[np.argsort(tables.hotels["code"][:-1])[-80:]], total["hotels"])
    prices = rng.integers(20, 400, len(hotels)).astype(np.float32)
    prices[::11] = np.nan

    def records(dtype: np.dtype, actions: Array, start: int) -> Records:
        made = np.zeros(len(actions), dtype)
        made["timestamp"] = start + rng.integers(0, 20_000, len(made)).cumsum()
        made["action"], made["reference"] = actions, rng.choice(hotels[:30], len(made))
        made["price"] = np.where(actions == Action.CLICKOUT, rng.integers(20, 400, len(made)), np.nan)
        made["position"] = np.where(actions == Action.CLICKOUT, rng.integers(0, 25, len(made)), UNLISTED)
        return made

    events = records(EVENT, rng.integers(TRIVAGO_ACTIONS, size=total["events"]) + 1, START_MS)
    _add_own_actions(events, tables.action_codes)
    clicks = records(CLICK, np.full(total["clicks"], Action.CLICKOUT), START_MS - 86_400_000)
    contexts = np.zeros(len(SIZES["hotels"]), CONTEXT)
    for name, sizes in SIZES.items():
        edges = offsets(np.array(sizes))
        contexts[f"{name}_start"], contexts[f"{name}_stop"] = edges[:-1], edges[1:]
    contexts["session"], contexts["timed"] = 1, 1
    contexts["timestamp"] = events["timestamp"][contexts["events_stop"] - 1] + 5_000
    for name in ("city", "platform", "device"):
        contexts[name] = some(getattr(tables, f"{name}_ids"), len(contexts))
    filters, sent = (
        some(tables.property_ids, total["filters"]),
        tables.columns[tables.columns["scope"] != HOTEL_SCOPE],
    )
    return Lists(
        contexts, hotels, prices, filters, events, clicks, sent["id"].copy(), _values(sent, len(hotels), rng)
    )


def _add_own_actions(events: Records, codes: Ints) -> None:
    for event, code in zip(events[::3], codes.tolist(), strict=False):
        is_own = code > Action.BOOKING
        event["action"], event["position"] = (Action.SITE_HOTEL, code) if is_own else (code, UNLISTED)


def _values(columns: Records, rows: int, rng: np.random.Generator) -> Doubles:
    """Whole numbers of all sizes, dates to come, and some that are missing."""
    values = np.floor(rng.lognormal(0.5, 1.5, (rows, len(columns))))
    values[rng.random(values.shape) < 0.1] = np.nan
    return np.where(columns["kind"] == DATE, EPOCH + START_MS // 1000 + 86_400 * values, values)
