"""The journal of a real service."""

import base64
import os
import resource
import signal
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from app.journal.open_file import check_folder
from ranker.ids import hash_id
from ranker.journal import format as journal
from ranker.lists import one_list
from tests import disks
from tests.app.probing import LIST, PHOTO, journaled, metric, stored
from tests.redis_servers import RedisServer
from tests.service import customized, running_service, wait_for

PATIENT = {"AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}


def test_events_are_journaled_as_stored_and_a_retry_keeps_its_identity(service, client):
    who = {"session_id": 'journaled "\n\u2028é'}
    click = LIST | who | {"action_type": "Clickout Item", "reference": 2, "request_id": "r", "step": 0}
    click |= {"timestamp": 1_700_000_000, "user_id": 7, "current_filters": "Spa||Pool"}
    assert client.post("/events", json=[click | {"city": ""}, click, PHOTO | who]).status_code == 200
    assert client.post("/events", json=[click, {}]).status_code == 422
    first, retry, photo = [e for e in journaled(service.journal, "event") if who.items() <= e.items()]
    assert retry == first
    assert first == click | {"kind": "event", "at": photo["at"], "identity": first["identity"]} | {
        "action_type": "clickout item",
        "reference": "2",
        "user_id": "7",
        "timestamp": 1_700_000_000_000,
        "current_filters": ["Spa", "Pool"],
    }
    [(events, _)] = stored([who["session_id"]], data_dir=service.data_dir)
    assert events[["timestamp", "identity"]].tolist()[-1] == (
        photo["timestamp"],
        journal.from_hex(photo["identity"]),
    )


@pytest.mark.parametrize("timestamp", [None, "2026-01-01T12:00:00"])
def test_a_ranks_line_alone_reproduces_its_scores(service, client, bundle, timestamp):
    who = {"session_id": f"rebuilt{timestamp}", "user_id": f"rebuilt{timestamp}", "timestamp": timestamp}
    client.post("/events", json=[LIST | PHOTO | who | {"action_type": "clickout item"}, PHOTO | who])
    context = {"platform": "DE", "city": "Rome", "device": "mobile", "current_filters": ["Spa", None]}
    answer = client.post("/rank", json=LIST | who | context).json()
    line = journaled(service.journal, "rank")[-1]
    assert (line["request_id"], line["model"]) == (answer["request_id"], answer["model"])
    assert (line["arm"], line["timed"], line["degraded"]) == ("current", bool(timestamp), False)
    lists = one_list(
        line["impressions"],
        line["prices"],
        session=hash_id(line["session_id"]),
        filters=line["current_filters"],
        **{name: base64.b64decode(line[name]) for name in ("events", "clicks")},
        **{name: line[name] for name in ("timestamp", "platform", "city", "device")},
    )
    lists.contexts["timed"] = line["timed"]
    assert (len(lists.events), len(lists.clicks)) == (2, 1)
    scores = bundle.score(lists).blend
    assert answer["items"] == [
        {"item_id": line["impressions"][i], "score": pytest.approx(scores[i], abs=1e-6)}
        for i in line["served"]
    ]


@pytest.mark.parametrize("whom", ["session", "user"])
def test_an_erasure_is_journaled_without_the_id(service, client, whom):
    assert client.delete(f"/{whom}s/forgotten").status_code == 204
    line = journaled(service.journal, "erasure")[-1]
    assert (set(line), journal.from_hex(line[whom])) == ({"kind", "at", whom}, hash_id("forgotten"))


@contextmanager
def small_tmpfs(folder):
    with disks.small_disk(folder):
        yield SimpleNamespace(
            env={}, fill=lambda _worker: disks.fill(folder), free=lambda _worker: (folder / "filler").unlink()
        )


@contextmanager
def file_size_limit(_folder):
    """It would stop SQLite too, so the store is Redis."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit another process")

    def limit(size):
        return lambda worker: resource.prlimit(worker, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with RedisServer() as redis:
        yield SimpleNamespace(
            env={"AHA_REDIS_URL": redis.url}, fill=limit(40), free=limit(resource.RLIM_INFINITY)
        )


@pytest.mark.parametrize("small_disk", [small_tmpfs, file_size_limit])
def test_what_was_acknowledged_outlives_a_full_disk_and_kill_9(tmp_path, small_disk):
    folder, long = tmp_path / "journal", LIST | {"current_filters": ["x" * 500] * 10}  # more than a page
    with (
        small_disk(folder) as disk,
        running_service(tmp_path, {"AHA_JOURNAL": folder, **PATIENT, **disk.env}) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):
        [worker] = service.workers

        def statuses(event_id):
            answers = [
                client.post("/events", json=long | PHOTO | {"event_id": event_id}),
                client.post("/rank", json=long),
                client.delete("/users/u"),
            ]
            assert all(answer.is_success or "AHA_JOURNAL is full" in answer.text for answer in answers)
            return [answer.status_code for answer in answers]

        assert client.post("/events", json=PHOTO | {"event_id": "before"}).status_code == 200
        disk.fill(worker)
        assert statuses("refused") == statuses("refused") == [503, 200, 503]
        for kind in ("event", "rank", "erasure"):
            assert metric(service, "aha_journal_failures_total", kind=kind) == 2
        assert len(journaled(folder)) == 1
        disk.free(worker)
        assert statuses("after") == [200, 200, 204]
        assert metric(service, "aha_journal_lines_total") == 4

        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: service.entries("worker died"))
        lines = [entry.get("event_id", entry["kind"]) for entry in journaled(folder)]
        assert lines == ["before", "after", "rank", "erasure"]
        for path in journal.journal_files(folder):
            with journal.claim(path) as ours:
                assert ours


def test_a_disk_that_is_full_already_does_not_stop_a_start(tmp_path):
    with small_tmpfs(tmp_path / "journal") as disk:
        disk.fill(None)
        check_folder(tmp_path / "journal")
        assert [path.name for path in (tmp_path / "journal").iterdir()] == ["filler"]


HURRIED = """
import app.journal.erasing as erasing
erasing.LOOK_SECONDS, erasing.CLOSING_SECONDS, erasing.REST = 0.2, 0.3, 0
import app.journal.writer
app.journal.writer.SYNC_SECONDS = 0.1
"""


def test_replicas_remove_an_erased_visitors_lines_by_themselves_from_open_files_too(tmp_path):
    folder = tmp_path / "journal"
    env = {"AHA_JOURNAL": folder, **PATIENT, **customized(tmp_path, HURRIED)}
    with running_service(tmp_path, env) as first, running_service(tmp_path, env) as second:
        for service in (first, second):
            for session in ("tied", "kept"):
                httpx.post(f"{service.url}/events", json=PHOTO | {"session_id": session}, timeout=60)
        httpx.post(f"{first.url}/rank", json=LIST | {"session_id": "tied", "user_id": "leaves"}, timeout=60)
        assert httpx.delete(f"{second.url}/users/leaves", timeout=60).status_code == 204
        kept = 2

        def removed():
            nonlocal kept
            event = PHOTO | {"session_id": "kept"}
            kept += httpx.post(f"{first.url}/events", json=event, timeout=60).json()["accepted"]
            return sum(
                entry["lines"]
                for replica in (first, second)
                for entry in replica.entries("erased lines removed")
            )

        wait_for(lambda: removed() == 3, seconds=90)
        assert not first.entries("journal fault") + second.entries("journal fault")
    assert [entry["session_id"] for entry in journaled(folder, "event")] == ["kept"] * kept
    assert not any(
        b"tied" in path.read_bytes() or b"leaves" in path.read_bytes() for path in folder.iterdir()
    )


HANGING = """
import os, time
def hanging(call):
    def wait_then_call(*arguments):
        while os.path.exists({flag!r}):
            time.sleep(0.01)
        return call(*arguments)
    return wait_then_call
os.pwrite, os.fsync = hanging(os.pwrite), hanging(os.fsync)
"""


def test_a_hung_volume_stops_no_list_no_probe_and_no_shutdown(tmp_path):
    hung = tmp_path / "hung"
    env = {"AHA_JOURNAL": tmp_path / "journal", "AHA_WRITE_TIMEOUT_MS": 300}
    with (
        running_service(tmp_path, env | customized(tmp_path, HANGING.format(flag=str(hung)))) as service,
        httpx.Client(base_url=service.url, timeout=20) as client,
    ):
        hung.touch()
        assert {client.post("/rank", json=LIST).status_code for _ in range(5)} == {200}
        assert client.post("/events", json=PHOTO).status_code == client.delete("/users/u").status_code == 503
        assert client.get("/healthz").status_code == 200
        wait_for(lambda: metric(service, "aha_journal_failures_total", kind="rank") == 4, seconds=20)
        service.process.terminate()
        assert service.process.wait(20) == 0
