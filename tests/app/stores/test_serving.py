"""The stores as a running service uses them."""

import httpx

from tests.app.probing import LIST, PHOTO, stored
from tests.service import running_service


def test_a_user_erased_straight_after_a_ranking_takes_the_session_that_only_it_named(tmp_path):
    data_dir = tmp_path / "data"
    with (
        running_service(tmp_path, {"AHA_DATA_DIR": data_dir}) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):
        for session in ("s", "another"):
            client.post("/events", json=PHOTO | {"session_id": session}).raise_for_status()
        client.post("/rank", json=LIST | {"user_id": "anna"}).raise_for_status()
        assert client.delete("/users/anna").status_code == 204
    assert [len(events) for events, _ in stored(["s", "another"], data_dir=data_dir)] == [0, 1]
