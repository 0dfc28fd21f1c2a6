import httpx
import pytest

from app.http.access import Access
from app.http.refusals import RefusalError
from app.settings import Settings
from tests.app.probing import LIST, PHOTO
from tests.service import running_service

LOCAL = {"allow_anonymous": False}
ANONYMOUS = {"allow_anonymous": True}


@pytest.mark.parametrize(
    ("settings", "method", "host", "origin", "allowed"),
    [
        (LOCAL, "POST", "127.0.0.1:8000", None, True),
        (LOCAL, "GET", "[::1]:8000", None, True),
        (LOCAL, "POST", "LOCALHOST:8000", "http://localhost:8000", True),  # our own /docs
        (LOCAL, "POST", "localhost:8000", "http://localhost:3000", False),
        (LOCAL, "POST", "localhost:8000", "https://evil.example", False),
        (LOCAL, "POST", "localhost:8000", "null", False),
        (LOCAL, "POST", "evil.example:8000", "http://evil.example:8000", False),  # DNS rebinding
        (LOCAL, "GET", "evil.example:8000", None, False),
        (LOCAL, "GET", "localhost.evil.example", None, False),
        (LOCAL, "GET", "127.0.0.1.evil.example", None, False),
        (LOCAL | {"allowed_hosts": "Rank.example"}, "GET", "rank.example:443", None, True),
        (ANONYMOUS, "GET", "aha:8000", None, True),
        (ANONYMOUS, "GET", "10.1.2.3:8000", None, True),
        (ANONYMOUS, "GET", "aha.shop.svc", None, True),
        (ANONYMOUS, "GET", "aha.shop.svc.cluster.local.:80", None, True),
        (ANONYMOUS, "POST", "aha.shop", None, True),
        (ANONYMOUS, "POST", "aha:8000", "http://aha:8000", True),
        (ANONYMOUS, "POST", "aha:8000", "https://evil.example", False),
        (ANONYMOUS, "POST", "evil.example:8000", "http://evil.example:8000", False),
        (ANONYMOUS, "GET", "evil.example:8000", None, False),
        (ANONYMOUS, "GET", "evil.example.", None, False),
    ],
)
def test_without_keys_all_but_a_foreign_page_may_call(settings, method, host, origin, allowed):
    access = Access(Settings(api_keys=(), **settings))
    headers = {b"host": host.encode()} | ({b"origin": origin.encode()} if origin else {})
    try:
        access.check(method, "/docs", headers)
        status = 200
    except RefusalError as refusal:
        status = refusal.status
    assert status == (200 if allowed else 403)


def test_the_service_refuses_a_foreign_page_and_serves_its_own(service, client):
    assert client.post("/events", json=PHOTO, headers={"Origin": "https://evil.example"}).status_code == 403
    assert client.get("/model", headers={"Host": "evil.example"}).status_code == 403
    assert client.get("/healthz", headers={"Host": "evil.example"}).status_code == 200
    assert client.post("/rank", json=LIST, headers={"Origin": service.url}).status_code == 200


def test_with_keys_all_but_the_probes_and_the_docs_page_needs_one(models):
    with (
        running_service(models, {"AHA_API_KEYS": "old-secret,new-secret"}) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):
        routes = ["POST /rank", "POST /events", "DELETE /users/u", "DELETE /sessions/s", "GET /model"]
        routes += ["POST /docs", "GET /docs/", "GET /docs/redoc.standalone.js", "GET /docs/..%2Fmodel"]
        for route in [*routes, "GET /metrics", "GET /openapi.json", "GET /healthz/x"]:
            answer = client.request(*route.split())
            assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer"), route
        assert {client.get(path).status_code for path in ("/healthz", "/readyz", "/docs")} == {200}

        def status(authorization):
            return client.post("/rank", json=LIST, headers={"Authorization": authorization}).status_code

        assert {status(right) for right in ("Bearer old-secret", "bearer new-secret")} == {200}
        wrong = (
            "Bearer",
            "Bearer old",
            "Basic old-secret",
            "old-secret",
            "Bearer old-secret,new-secret",
            b"\xff",
        )
        assert set(map(status, wrong)) == {401}
        assert "-secret" not in service.log
