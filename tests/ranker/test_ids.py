import csv
import json
from hashlib import blake2b

import pytest

from app.writes import to_writes
from ranker.ids import ABSENT, NONE, hash_hotel, hash_id, hash_name
from ranker.requests.models import parse_events
from ranker.requests.records import to_records
from training.logs import read_log


@pytest.mark.parametrize("text", ["103", "100", "007", "007.0", "1.50", "a b", "Nil", "sim-0", "é"])
def test_an_ordinary_id_is_hashed_as_written(text):
    expected = int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)
    assert hash_id(text) == hash_hotel(text) == expected


def test_absent_ids_are_nobody_but_names_are_not_ids():
    assert {hash_id(f" {word} ") for word in [*ABSENT, "undefined"]} == {NONE}
    assert hash_name("NaN") != NONE


@pytest.mark.parametrize("user", ["null", "None", "undefined", " 7.0 ", "007"])
@pytest.mark.parametrize("hotel", [" 103 ", "103.0", "103"])
def test_a_row_is_the_same_event_in_a_file_and_in_a_request(tmp_path, user, hotel):
    row = {"session_id": "5.0 ", "user_id": user, "event_id": "null", "timestamp": 1700000000, "step": 1}
    row |= {"action_type": "clickout item", "reference": hotel, "impressions": "9|103.00", "prices": "1|2"}
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row, row.values()])
    log, events = read_log([tmp_path / "log.csv"]), parse_events(json.dumps(row).encode())
    [write] = to_writes(events)
    assert (write.session, write.user, write.events) == (log.sessions[0], log.users[0], log.events.tobytes())
    assert to_records(events)[["reference", "position"]].tolist() == [(hash_hotel("103"), 1)]
