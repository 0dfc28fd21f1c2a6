"""Made-up requests, stored in a bundle with the scores that the training libraries gave them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ranker.arrays import Array, Records, offsets
from ranker.bundle.blend import BLENDS, MODELS, Loss
from ranker.bundle.folder import PROBE_SCORES, PROBES, save_arrays
from ranker.events import CLICK, EVENT, UNLISTED, Action
from ranker.features import Features, columns_of, compute
from ranker.lists import CONTEXT, Lists
from ranker.tables import Tables
from training.models.job import Trained
from training.settings import Settings

SIZES = {"hotels": (25, 1, 5, 70), "filters": (0, 0, 1, 3), "events": (20, 0, 1, 45), "clicks": (3, 0, 0, 8)}
START_MS = 1_700_000_000_000


def probe_features(tables: Tables, settings: Settings) -> Features:
    columns = columns_of(feature.name for feature in settings.chosen_features())
    return compute(_make_up(tables), tables, columns, settings.clock)


def write_probes(
    bundle: Path, tables: Tables, models: Mapping[str, Trained], loss: Loss, weights: Mapping[str, float]
) -> None:
    network, lightgbm, xgboost = (np.array(models[name].margins) for name in MODELS)
    lists, ordered = _make_up(tables), tuple(weights[name] for name in MODELS)
    save_arrays(bundle / PROBES, lists)
    scores = BLENDS[loss](network.astype(np.float32), lightgbm, xgboost, ordered, lists.lengths)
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

    events = records(EVENT, rng.choice(list(Action), total["events"]), START_MS)
    clicks = records(CLICK, np.full(total["clicks"], Action.CLICKOUT), START_MS - 86_400_000)
    contexts = np.zeros(len(SIZES["hotels"]), CONTEXT)
    for name, sizes in SIZES.items():
        edges = offsets(np.array(sizes))
        contexts[f"{name}_start"], contexts[f"{name}_stop"] = edges[:-1], edges[1:]
    contexts["session"], contexts["timed"] = 1, 1
    contexts["timestamp"] = events["timestamp"][contexts["events_stop"] - 1] + 5_000
    for name in ("city", "platform", "device"):
        contexts[name] = some(getattr(tables, f"{name}_ids"), len(contexts))
    return Lists(contexts, hotels, prices, some(tables.property_ids, total["filters"]), events, clicks)
