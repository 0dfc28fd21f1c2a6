"""The stores as a running service uses them."""

import httpx

from app.stores.redis_steps import session_key
from ranker.ids import hash_id
from tests.app.probing import LIST, PHOTO
from tests.redis_servers import RedisServer
from tests.service import running_service


def test_erasure_follows_a_rankings_link_and_a_refusal_names_the_policy(tmp_path):
    with (
        RedisServer() as redis,
        running_service(tmp_path, {"AHA_REDIS_URL": redis.url}) as service,
        httpx.Client(base_url=service.url, timeout=60) as client,
    ):
        for session in ("s", "another"):
            client.post("/events", json=PHOTO | {"session_id": session}).raise_for_status()
        client.post("/rank", json=LIST | {"user_id": "anna"}).raise_for_status()
        assert client.delete("/users/anna").status_code == 204
        assert redis.client.keys("aha:{*") == [session_key(hash_id("another"))]

        redis.client.config_set("maxmemory-policy", "volatile-lru")
        redis.client.set("aha:evicted", 1)
        redis.client.execute_command("ACL SETUSER default -scan")
        refusal = client.delete("/users/anna")
        assert refusal.status_code == 503
        assert "maxmemory-policy volatile-lru" in refusal.json()["detail"]
