"""How `state/` was made. Run it in a checkout of 0.1.0 (359b910):

PYTHONPATH=. python path/to/tests/released/record_state.py

The simulated visitors of `calls.jsonl` send their events to that version's service, once on each store. Then
each asks for a list, with `bundle/` as the model.
"""

import json
import shutil
import tempfile
from pathlib import Path

import httpx

from tests.redis_servers import RedisServer
from tests.service import running_service

HERE = Path(__file__).parent
STATE = HERE / "state"
IN_2100 = "from app.stores import values; values.now_ms = lambda: 4_102_444_800_000"  # so nothing expires
CALLS = [json.loads(line) for line in (HERE / "calls.jsonl").read_text().splitlines()]
EVENTS = [call["body"] for call in CALLS if call["route"] == "/events"]


def requests():
    """Each session's last list, asked for again after all its events, and by its user in a new session."""
    lists = {call["body"]["session_id"]: call["body"] for call in CALLS if call["route"] == "/rank"}
    later = {"model": "current", "timestamp": max(event["timestamp"] for event in EVENTS)}
    for session, body in list(lists.items())[:20]:
        last = max(event["timestamp"] for event in [body, *EVENTS] if event["session_id"] == session)
        yield body | later | {"timestamp": last}
        yield body | later | {"session_id": f"after {session}"}


def answers(folder, settings):
    settings |= {"PYTHONPATH": f"{folder}:.", "AHA_READ_TIMEOUT_MS": 9_000, "AHA_WRITE_TIMEOUT_MS": 9_000}
    with (
        running_service(folder / "models", settings) as service,
        httpx.Client(base_url=service.url) as client,
    ):
        client.post("/events", json=EVENTS, timeout=60).raise_for_status()
        return [client.post("/rank", json=body, timeout=60).json()["items"] for body in requests()]


def main(folder):
    shutil.copytree(HERE / "bundle", folder / "models/released")
    (folder / "models/current").write_text("released\n")
    (folder / "sitecustomize.py").write_text(IN_2100)
    shutil.rmtree(STATE, ignore_errors=True)
    from_sqlite = answers(folder, {"AHA_DATA_DIR": STATE})
    with RedisServer(settings={"dir": STATE}) as redis:
        assert answers(folder, {"AHA_REDIS_URL": redis.url}) == from_sqlite
        for key in redis.client.scan_iter():
            redis.client.persist(key)
        redis.client.save()
    (STATE / "log").unlink()
    lines = (
        json.dumps({"body": body, "items": items})
        for body, items in zip(requests(), from_sqlite, strict=True)
    )
    (STATE / "lists.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
