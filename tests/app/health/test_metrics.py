import httpx
import numpy as np
import pytest
from prometheus_client.exposition import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from app.health.drift import Drift
from app.health.sampling import ONE_IN
from app.metrics import REFUSED_EVENTS, UNUSED_FIELDS, Board, Metrics
from ranker.lists import one_list
from ranker.requests.models import Event
from tests.app.probing import LIST, PHOTO, metric, samples
from tests.made_up import read_csv
from tests.redis_servers import free_port
from tests.service import running_service

CLICKOUT = PHOTO | {"action_type": "clickout item"}
BOOKING = PHOTO | {"action_type": "booking"}


def by_label(service, name):
    return {
        next(iter(sample.labels.values())): sample.value for sample in samples(service, name) if sample.value
    }


def test_outcomes_count_for_the_arm_that_another_replica_ranked(client, tmp_path):
    arms = {arm: client.post("/rank", json=LIST | {"model": arm}) for arm in ("candidate", "rule", "given")}
    assert all(answer.headers["x-request-id"] == answer.json()["request_id"] for answer in arms.values())
    current, rule, given = ({"request_id": answer.json()["request_id"]} for answer in arms.values())
    events = [
        CLICKOUT | current | {"impressions": ["3", "1", "2"]},
        CLICKOUT | current | {"impressions": ["1", "2", "4", "3"]},
        CLICKOUT | rule,
        CLICKOUT | {"request_id": "f" * 32, "impressions": ["1"]},
        BOOKING | given | {"value": 38.5},
        BOOKING | given,
        BOOKING | {"value": 10},
        PHOTO | current,
    ]
    with running_service(tmp_path) as other:
        assert httpx.post(f"{other.url}/events", json=events, timeout=60).status_code == 200
        assert by_label(other, "aha_clickouts_total") == {"current": 2, "rule": 1, "unknown": 1}
        assert by_label(other, "aha_bookings_total") == {"given": 2, "unknown": 1}
        assert by_label(other, "aha_booking_value_total") == {"given": 38.5, "unknown": 10}
        assert by_label(other, "aha_clicked_rank_sum") == {"current": 1 + 4}
        assert [metric(other, "aha_clicked_rank_bucket", le=le) for le in ("1.0", "3.0", "5.0")] == [1, 1, 2]


def test_refused_events_count_by_their_cause_and_as_no_outcome(tmp_path):
    bodies = [CLICKOUT, [PHOTO, PHOTO | {"timestamp": "soon"}], PHOTO | {"action_type": "wink"}, [7]]
    with running_service(tmp_path, {"AHA_REDIS_URL": f"redis://127.0.0.1:{free_port()}"}) as service:
        statuses = [httpx.post(f"{service.url}/events", json=body, timeout=60).status_code for body in bodies]
        assert statuses == [503, 422, 422, 422]
        causes = by_label(service, "aha_refused_events_total")
        assert causes == {"store": 1, "timestamp": 1, "action_type": 1, "body": 1}
        assert metric(service, "aha_clickouts_total") == 0
    assert {(field,) for field in Event.model_fields} < REFUSED_EVENTS.at.keys()


def test_fields_that_nothing_reads_are_named_in_a_sample_of_the_requests(models):
    request = LIST | {"sort": "price", "context": {"Nights": 2}, "fields": {"km": [1, 2, 3]}, "limit": 2}
    with running_service(models) as service, httpx.Client(base_url=service.url, timeout=60) as client:
        for _ in range(ONE_IN + 1):
            assert client.post("/rank", json=request).status_code == 200
        assert client.post("/events", json=[PHOTO, PHOTO | {"item_id": "3"}]).status_code == 200
        unused = by_label(service, "aha_unused_fields_total")
    assert unused == {"rank.sort": 2, "context.nights": 2, "fields.km": 2, "events.item_id": 1}


def test_labels_are_bounded_and_a_replaced_workers_counts_go_on():
    board, odd = Board(2), 'a "\n\0' + "é" * 500
    for worker, names in ((0, [odd, *map(str, range(1000))]), (0, [odd, "0", "new"]), (1, ["0"])):
        metrics = Metrics(board, worker)
        for name in names:
            metrics.count_named(UNUSED_FIELDS, name)
    families = text_string_to_metric_families(generate_latest(board).decode())
    counts = {
        s.labels["field"]: s.value for family in families for s in family.samples if "field" in s.labels
    }
    assert len(counts) == UNUSED_FIELDS.most + 1
    assert (counts["0"], counts['a "\n' + "é" * 46], sum(counts.values())) == (3, 2, 1005)


def drift_of(bundle, lists):
    """Each number's mean percentile, and each input's share of unknown values."""
    drift, board = Drift(bundle), Board(1)
    metrics = Metrics(board, 0)
    for one in lists:
        drift.count(drift.read(one), metrics)
    totals = {
        family.name: {s.labels.get("input"): s.value for s in family.samples} for family in board.collect()
    }
    values, unknown, sums = (totals[f"aha_input_{name}"] for name in ("values", "unknown", "percentiles"))
    means = {name: total / max(1, values[name] - unknown[name]) for name, total in sums.items()}
    return means, {name: unknown[name] / values[name] for name in values}


@pytest.mark.parametrize("factor", [1, 0.01, 1.5, 100])
def test_the_mean_percentile_is_the_chance_of_lying_above_a_value_from_training(bundle, simulated, factor):
    rows = [row for row in read_csv(simulated / "train.csv") if row["impressions"]]
    prices = [np.array(row["prices"].split("|"), float) for row in rows]
    lists = (
        one_list(row["impressions"].split("|"), factor * listed, platform=row["platform"], device="watch")
        for row, listed in zip(rows, prices, strict=True)
    )
    means, unknown = drift_of(bundle, lists)
    known = np.sort(np.concatenate(prices))
    below = known.searchsorted(factor * known, "left") + known.searchsorted(factor * known, "right")
    expected = {"price": below.mean() / (2 * len(known)), "length": 0.5, "stars": 0.5, "rating": 0.5}
    assert means == pytest.approx(expected, abs=0.03)
    assert unknown["price"] == 0 and unknown["platform"] < 0.2 and unknown["device"] == 1


@pytest.mark.parametrize("length", [0, 1, 1000])
def test_a_list_of_any_length_without_prices_is_read(bundle, length):
    reading = Drift(bundle).read(one_list(list(map(str, range(length))), [None] * length))
    assert reading.rows == reading.unknown[0] == min(length, 50)
    assert reading.percentiles[0] == 0
