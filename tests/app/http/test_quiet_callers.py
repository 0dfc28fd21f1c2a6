"""Callers, and readers of the log, that go quiet."""

import json
import resource
import select
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import pytest

from app.limits import MAX_BODY_BYTES
from tests.app.probing import LIST, metric
from tests.service import customized, environment, wait_for

HURRIED = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
import app.http.connections, app.logs
app.http.connections.SECONDS.update(zip(app.http.connections.Wait, (2, 1, 1, 2)))
app.logs.MAX_WAITING_LINES = 50
"""
HEAD = b"POST /rank HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """It may open 512 files, waits seconds for its callers, and writes its log to a pipe."""
    folder = tmp_path_factory.mktemp("hurried")
    env = environment({"AHA_PORT": 0, "AHA_DATA_DIR": folder / "data", "AHA_READ_TIMEOUT_MS": 10_000})
    env |= customized(folder, HURRIED)
    command = [sys.executable, "-m", "aha", "serve", "--models", folder]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            serving = next(entry for entry in map(json.loads, process.stdout) if "url" in entry)
            url = httpx.URL(serving["url"])
            yield SimpleNamespace(process=process, url=serving["url"], address=(url.host, url.port))
        finally:
            process.terminate()
            process.stdout.close()


def caller(stack, service, sent=b""):
    connection = stack.enter_context(socket.socket())
    connection.settimeout(30)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)  # the kernel then holds little for it
    connection.connect(service.address)
    connection.sendall(sent)
    return connection


def rank(service):
    return httpx.post(f"{service.url}/rank", json=LIST, timeout=30).status_code


def test_a_connection_is_closed_wherever_its_caller_stops_or_trickles(service):
    stops = {
        b"": [],
        HEAD[:30]: [408],
        HEAD % 9: [408],
        HEAD % 2 + b"{}" + HEAD[:30]: [422],
        HEAD % 2 + b"{}" + HEAD % 9: [422, 408],
        HEAD.replace(b"POST", b"PUT") % 9 + b"{": [405],
    }
    with ExitStack() as stack:
        callers = [caller(stack, service, sent) for sent in stops]
        assert a_trickle_is_cut_off_beside_a_steady_caller(stack, service)  # while the others wait
        answers = [connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:] for connection in callers]
    assert [[int(answer[:3]) for answer in replies] for replies in answers] == list(stops.values())


def a_trickle_is_cut_off_beside_a_steady_caller(stack, service):
    steady = stack.enter_context(closing(HTTPConnection(*service.address, timeout=30)))
    trickling = caller(stack, service, b"GET /healthz HTTP/1.1\r\nx: ")
    for _ in range(100):
        steady.request("GET", "/healthz")
        assert steady.getresponse().read()
        if select.select([trickling], [], [], 0.2)[0]:
            return True
        trickling.sendall(b"x")
    return False


def test_more_silent_connections_than_it_may_open_files_keep_nobody_out(service):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
    with ExitStack() as stack:
        for _ in range(1100):
            caller(stack, service)
        assert httpx.get(f"{service.url}/healthz", timeout=30).status_code == rank(service) == 200
        assert metric(service, "aha_cut_connections_total", cause="crowded")


def test_callers_that_never_read_hold_no_place_and_are_cut_off(service):
    hotels = [f"{number:0250}" for number in range(1000)]
    body = json.dumps(LIST | {"impressions": hotels, "prices": [1] * 1000}).encode().ljust(MAX_BODY_BYTES)
    with ExitStack() as stack:
        for _ in range(36):
            with suppress(ConnectionError):
                caller(stack, service, (HEAD % len(body) + body) * 2)
            assert rank(service) == 200
        wait_for(lambda: metric(service, "aha_cut_connections_total", cause="reading") == 36, seconds=30)
    assert metric(service, "aha_requests_total", status="500") == 0


def test_a_log_that_nobody_reads_holds_up_nothing_and_its_losses_are_counted(service):
    """It stops the service, so it comes last."""
    with httpx.Client(base_url=service.url, timeout=10) as client:
        for _ in range(450):
            assert client.post("/rank", json=LIST).status_code == 200
        assert metric(service, "aha_log_dropped_total") > 0
        service.process.terminate()
        assert service.process.wait(20) == 0
        assert {json.loads(line)["message"] for line in service.process.stdout} <= {"request", "stopped"}
