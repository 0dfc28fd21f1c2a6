import json
import math
import time

import numpy as np
import pytest

from app.writes import to_writes
from ranker.events import EVENT, NO_STEP, UNLISTED, Action
from ranker.ids import NONE, hash_hotel, hash_id
from ranker.requests.models import parse_events, parse_rank_request

CLICKOUT = {"session_id": "7", "action_type": "clickout item", "reference": "20", "timestamp": 1541030400}
WHOLE = {**CLICKOUT, "step": 3, "impressions": ["10", "20", "20"], "prices": [5, 6.5, 7]}


def writes(events):
    return to_writes(parse_events(json.dumps(events).encode()))


def record(event):
    [write] = writes(event)
    return np.frombuffer(write.events, EVENT)[0]


def test_a_clickout_keeps_the_first_position_of_its_hotel_and_that_price():
    kept = record(WHOLE)
    assert (kept["timestamp"], kept["step"], kept["action"]) == (1541030400_000, 3, Action.CLICKOUT)
    assert (kept["reference"], kept["position"], kept["price"]) == (hash_hotel("20"), 1, 6.5)


@pytest.mark.parametrize(
    ("change", "position"),
    [
        ({"reference": "30"}, UNLISTED),
        ({"reference": None}, UNLISTED),
        ({"reference": "unknown", "impressions": "1|unknown|2"}, UNLISTED),
        ({"impressions": "", "prices": ""}, UNLISTED),
        ({"action_type": "interaction item info"}, UNLISTED),
        ({"prices": None}, 1),
        ({"prices": "5||7"}, 1),
    ],
)
def test_what_an_event_does_not_say_stays_unknown(change, position):
    kept = record(WHOLE | change)
    assert kept["position"] == position
    assert math.isnan(kept["price"])


@pytest.mark.parametrize(
    "change",
    [
        {"session_id": 7, "reference": 20, "impressions": [10, 20.0, "20"]},
        {"impressions": "10 | 20|20", "prices": "5|6.5|7", "step": "3", "timestamp": "1541030400"},
        {"timestamp": 1541030400_000},
        {"timestamp": "2018-11-01T01:00:00+01:00"},
        {"action_type": " Clickout ITEM"},
        {"user_id": "", "event_id": None, "city": "", "current_filters": None, "colour": {"of": ["tie"]}},
    ],
)
def test_one_event_may_be_written_in_many_ways(change):
    assert writes(WHOLE | change) == writes(WHOLE)


def test_an_event_has_an_identity_by_its_id_or_by_both_numbers_or_else_one_of_its_own():
    assert record(CLICKOUT | {"event_id": "e"})["identity"] == hash_id("e")
    assert record(WHOLE)["identity"] == record(WHOLE)["identity"] != record(WHOLE | {"step": 4})["identity"]
    for vague in (CLICKOUT, WHOLE | {"timestamp": None}):
        [write] = writes([vague] * 3)
        assert len(set(np.frombuffer(write.events, EVENT)["identity"]) - {NONE}) == 3


def test_an_event_without_a_timestamp_happened_now():
    before = time.time_ns() // 1_000_000
    kept = record(CLICKOUT | {"timestamp": ""})
    assert before <= kept["timestamp"] <= time.time_ns() // 1_000_000
    assert kept["step"] == NO_STEP


def test_a_session_keeps_its_order_of_arrival_when_its_user_changes():
    senders = [("a", "u"), ("b", "u"), ("a", "u"), ("a", None), ("a", "u")]
    batch = [CLICKOUT | {"session_id": s, "user_id": u, "step": i} for i, (s, u) in enumerate(senders)]
    a, b, u = map(hash_id, "abu")
    found = [(w.session, w.user, np.frombuffer(w.events, EVENT)["step"].tolist()) for w in writes(batch)]
    assert found == [(a, u, [0, 2]), (b, u, [1]), (a, NONE, [3]), (a, u, [4])]


def test_events_stamped_ahead_happened_now_in_their_own_order_and_keep_their_identity():
    ahead = int(time.time()) + 7200
    batch = [WHOLE | {"timestamp": ahead + second, "reference": second} for second in (3, 1, 2)]
    first, again = (np.frombuffer(writes(batch)[0].events, EVENT) for _ in range(2))
    assert first["timestamp"].max() <= time.time() * 1000
    assert first["reference"].tolist() == list(map(hash_hotel, "123"))
    assert first["identity"].tolist() == again["identity"].tolist()


def test_a_list_stamped_ahead_is_ranked_now():
    request = parse_rank_request(json.dumps(WHOLE | {"timestamp": time.time() + 7200}))
    assert request.timestamp <= time.time() * 1000


def test_an_event_stamped_ahead_does_not_stay_last_touched(client):
    look = {"session_id": "ahead", "action_type": "interaction item image"}
    client.post("/events", json=look | {"reference": "a", "timestamp": time.time() + 7200})
    client.post("/events", json=look | {"reference": "b"})
    request = {"session_id": "ahead", "impressions": "a|b", "prices": "1|2", "model": "rule"}
    assert client.post("/rank", json=request).json()["items"][0]["item_id"] == "b"
