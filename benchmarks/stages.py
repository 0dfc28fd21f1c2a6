"""Where scoring's time goes, in one process: python -m benchmarks.stages"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from app.writes import to_writes
from benchmarks.reference import Json, Visits, reference_models
from ranker.bundle.bundle import Bundle, load_bundle
from ranker.bundle.encoding import encode
from ranker.bundle.registry import current_bundle
from ranker.features import compute
from ranker.lists import one_list
from ranker.requests.models import parse_events, parse_rank_request

SIZES = ((25, 20), (100, 20), (1000, 20), (25, 0), (25, 100), (25, 500))


def median_microseconds(bundle: Bundle, visits: list[tuple[list[Json], Json]]) -> dict[str, float]:
    """The stages run in a request's order, so that each finds the caches as it would there."""
    times = defaultdict(list)

    def timed(stage: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        started = time.perf_counter()
        result = call(*arguments, **options)
        times[stage].append(time.perf_counter() - started)
        return result

    stored = [
        b"".join(write.events for write in to_writes(parse_events(orjson.dumps(sent)))) for sent, _ in visits
    ]
    for events, (_, body) in list(zip(stored, visits, strict=True)) * 3:
        request = timed("parse the body", parse_rank_request, orjson.dumps(body))
        lists = timed(
            "hash the ids", one_list, request.impressions, request.prices, events=events, city=request.city
        )
        features = timed("features", compute, lists, bundle.tables, bundle.columns, bundle.manifest.clock)
        inputs = timed("normalise", encode, features, bundle.encoding)
        timed("LightGBM", bundle.lightgbm.margins, features.matrix)
        timed("XGBoost", bundle.xgboost.margins, features.matrix)
        timed("network", bundle.network.margins, inputs)
    return {stage: 1e6 * float(np.median(taken)) for stage, taken in times.items()}


def main() -> None:
    bundle, visits = load_bundle(current_bundle(reference_models()), "cpu"), Visits()
    columns = [median_microseconds(bundle, visits.make(200, hotels, events)) for hotels, events in SIZES]
    print(
        "| µs, for hotels and events |",
        " | ".join(f"{hotels:,} and {events}" for hotels, events in SIZES),
        "|",
    )
    print("|---|" + "--:|" * len(SIZES))
    for stage in columns[0]:
        print(f"| {stage} |", " | ".join(f"{column[stage]:,.0f}" for column in columns), "|")


if __name__ == "__main__":
    main()
