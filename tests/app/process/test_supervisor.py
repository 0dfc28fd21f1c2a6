import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial

import httpx
import pytest

from tests.app.probing import LIST, metric
from tests.service import customized, environment, running_service, wait_for


def failure(models, tmp_path, *flags):
    """The one line with which `aha serve` refuses to start."""
    command = [sys.executable, "-m", "aha", "serve", "--models", models, "--workers", "2", *flags]
    env = environment({"AHA_PORT": 0, "AHA_DATA_DIR": tmp_path / "data", "CUDA_VISIBLE_DEVICES": ""})
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=180)
    [line] = (run.stdout + run.stderr).splitlines()
    assert run.returncode == 1
    return line


def address(service):
    url = httpx.URL(service.url)
    return url.host, url.port


def refuses_connections(service):
    with socket.socket() as probe:
        return probe.connect_ex(address(service)) != 0


def test_a_port_that_is_taken_is_an_error(models, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in failure(models, tmp_path, "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--host 0.0.0.0", "AHA_API_KEYS"),
        ("--models /no/such/folder", "no folder"),
        ("--journal /dev/null/journal", "AHA_JOURNAL"),
        ("--device cuda", "CUDA"),
    ],
)
def test_a_start_that_cannot_work_says_why_in_one_line(models, tmp_path, flags, cause):
    assert cause in failure(models, tmp_path, *flags.split())


def test_a_broken_bundle_with_nothing_to_fall_back_on_is_an_error(shelf, tmp_path):
    (shelf / "history.json").unlink()
    (shelf / "current").write_text("broken")
    assert "lightgbm.txt" in failure(shelf, tmp_path)


def test_the_only_worker_is_replaced_and_sigterm_finishes_the_request_in_flight(models):
    with running_service(models) as service:
        assert httpx.post(f"{service.url}/rank", json=LIST, timeout=60).status_code == 200
        wait_for(lambda: service.entries("request"))
        os.kill(service.workers[0], signal.SIGKILL)
        wait_for(lambda: service.entries("worker died"))
        assert httpx.post(f"{service.url}/rank", json=LIST, timeout=180).status_code == 200
        assert metric(service, "aha_requests_total", route="/rank") == 2
        assert metric(service, "aha_worker_restarts_total") == 1

        body = json.dumps(LIST).encode()
        with (
            socket.create_connection(address(service), timeout=60) as connection,
            connection.makefile("rb") as answer,
        ):
            head = "POST /rank HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length"
            connection.sendall(f"{head}: {len(body)}\r\n\r\n".encode())
            assert answer.readline().startswith(b"HTTP/1.1 100")
            service.process.terminate()
            wait_for(lambda: refuses_connections(service))
            connection.sendall(body)
            assert answer.read().strip().startswith(b"HTTP/1.1 200")
        assert service.process.wait(60) == 0
        assert [json.loads(line)["message"] for line in service.log.splitlines()][-1] == "stopped"


HANGING = """
import signal, time
import app.process.shared
app.process.shared.HUNG_SECONDS = 10
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(600))
"""


def test_a_frozen_worker_and_one_whose_loop_is_stuck_are_replaced(tmp_path):
    with running_service(tmp_path, customized(tmp_path, HANGING), workers=2) as service:
        frozen, stuck = service.workers
        os.kill(frozen, signal.SIGSTOP)
        os.kill(stuck, signal.SIGUSR1)
        wait_for(lambda: len(service.entries("worker replaced")) == 2)
        assert {entry["worker"] for entry in service.entries("worker died")} == {frozen, stuck}
        assert "sitecustomize.py" in service.log  # the stack shows where it was stuck
        assert httpx.post(f"{service.url}/rank", json=LIST, timeout=60).status_code == 200
        assert metric(service, "aha_worker_restarts_total") == metric(service, "aha_model_workers") == 2


def test_while_draining_it_serves_and_asks_callers_to_reconnect(tmp_path):
    with running_service(tmp_path, {"AHA_DRAIN_SECONDS": 600}) as service:
        service.process.terminate()
        rank = partial(httpx.post, f"{service.url}/rank", json=LIST, timeout=60)
        wait_for(lambda: rank().headers.get("connection") == "close")
        assert rank().status_code == 200
        os.kill(service.workers[0], signal.SIGKILL)  # rather than wait ten minutes


def test_workers_do_not_outlive_their_supervisor(tmp_path):
    with running_service(tmp_path) as service:
        service.process.kill()
        assert wait_for(lambda: refuses_connections(service))
