"""Two replicas under steady load, while Redis, workers and bundles fail around them."""

import contextlib
import itertools
import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx

from app.stores.redis_steps import session_key
from ranker.bundle import registry
from ranker.ids import hash_id
from tests.app.probing import LIST, PHOTO, metric, stored, versions_served
from tests.redis_servers import RedisCluster, RedisServer
from tests.service import running_service, wait_for

PASSWORD = "hunter2"


class Load:
    """A client for each replica. It ranks, then sends an event until that is acknowledged, and so on."""

    def __init__(self, services):
        self.services = services
        self.answers = {service.url: [] for service in services}
        self.acknowledged = defaultdict(list)  # event ids by session
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor()

    def __enter__(self):
        self._clients = [self._pool.submit(self._visit, service.url) for service in self.services]
        return self

    def __exit__(self, *_):
        self._stop.set()
        for client in self._clients:
            client.result()

    def _visit(self, url):
        with httpx.Client(base_url=url, timeout=60) as client:
            for number in itertools.count():
                session = f"{url}/{number // 200}/{number % 8}"
                event, outcome = PHOTO | {"session_id": session, "event_id": number}, None
                while outcome != "stored":
                    if self._stop.wait(0.01):
                        return
                    self.answers[url].append(_outcome(client, "/rank", LIST | {"session_id": session}))
                    self.answers[url].append(outcome := _outcome(client, "/events", event))
                self.acknowledged[session].append(str(number))

    def wait_for(self, *outcomes):
        """Until each replica has, from now on, given each of these answers."""
        for answers, start in [(answers, len(answers)) for answers in self.answers.values()]:
            wait_for(lambda a=answers, s=start: set(outcomes) <= set(a[s:]), outcomes, 60)

    @property
    def outcomes(self):
        return {outcome for answers in self.answers.values() for outcome in answers}

    def assert_each_event_is_there_once(self, **store):
        assert self.acknowledged
        for ids, (events, _) in zip(
            self.acknowledged.values(), stored(self.acknowledged, **store), strict=True
        ):
            found = Counter(events["identity"].tolist())
            assert [found[hash_id(event_id)] for event_id in ids] == [1] * len(ids)
            assert len(events) <= len(ids) + 1  # the last may have been stored and not acknowledged


def _outcome(client, path, body):
    try:
        answer = client.post(path, json=body)
    except (httpx.NetworkError, httpx.RemoteProtocolError):
        return "cut off"
    if (path, answer.status_code) == ("/rank", 200):
        return "degraded" if answer.json()["degraded"] else f"ranked by {answer.json()['model']}"
    if (path, answer.status_code, "retry-after" in answer.headers) == ("/events", 503, True):
        return "retry"
    return "stored" if answer.status_code == 200 else f"{path} {answer.status_code}"


@contextlib.contextmanager
def replicas(models, env, workers=1):
    with running_service(models, env, workers) as first, running_service(models, env) as second:
        yield first, second


def test_rank_answers_while_redis_is_down_frozen_or_restarted(shelf):
    with RedisServer(password=PASSWORD, tls=True, persistent=True) as redis:
        redis.stop()
        env = {"AHA_REDIS_URL": redis.url, "AHA_WRITE_TIMEOUT_MS": 500}
        with replicas(shelf, env) as services, Load(services) as load:
            load.wait_for("degraded", "retry")
            assert httpx.get(f"{services[0].url}/readyz", timeout=60).status_code == 200
            assert httpx.delete(f"{services[0].url}/users/u", timeout=60).status_code == 503
            redis.start()
            for fail, mend in ((redis.freeze, redis.thaw), (redis.stop, redis.start)):
                load.wait_for("ranked by a", "stored")
                fail()
                load.wait_for("degraded", "retry")
                mend()
            load.wait_for("ranked by a", "stored")

            redis.client.set(session_key(hash_id("damaged")), b"rubbish")
            with httpx.Client(base_url=services[0].url, timeout=60) as client:

                def found_unreadable():  # on a busy machine, a read may time out first
                    assert _outcome(client, "/rank", LIST | {"session_id": "damaged"}) == "degraded"
                    return metric(services[0], "aha_degraded_total", cause="unreadable")

                wait_for(found_unreadable)
            load.wait_for("ranked by a")
            assert PASSWORD not in services[0].log
        assert load.outcomes == {"ranked by a", "degraded", "stored", "retry"}
        load.assert_each_event_is_there_once(redis_url=redis.url)


def test_rank_answers_while_a_cluster_master_fails_over(shelf):
    with RedisCluster(password=PASSWORD) as cluster:
        address = cluster.url.replace(f":{PASSWORD}@", "")
        env = {"AHA_REDIS_URL": address, "AHA_REDIS_PASSWORD": PASSWORD, "AHA_REDIS_CLUSTER": "true"}
        with replicas(shelf, env) as services, Load(services) as load:
            load.wait_for("ranked by a", "stored")
            cluster.fail_over(cluster.servers[0])  # the very node that the settings name
            for service in services:
                with httpx.Client(base_url=service.url, timeout=60) as client:
                    batch = [PHOTO | {"session_id": i, "event_id": 1} for i in range(30)]  # in every shard
                    wait_for(lambda c=client, b=batch: _outcome(c, "/events", b) == "stored")
            load.wait_for("ranked by a", "stored")
        assert load.outcomes <= {"ranked by a", "degraded", "stored", "retry"}
        sessions = stored(map(str, range(30)), redis_url=cluster.servers[1].url, cluster=True)
        assert [len(events) for events, _ in sessions] == [1] * 30


def test_promotions_fail_no_request_and_a_killed_worker_loses_no_event(shelf):
    with RedisServer() as redis:
        env = {"AHA_REDIS_URL": redis.url, "AHA_READ_TIMEOUT_MS": 10_000, "AHA_WRITE_TIMEOUT_MS": 10_000}
        with replicas(shelf, env, workers=2) as (first, second), Load([first, second]) as load:
            load.wait_for("ranked by a", "stored")
            registry.set_current(shelf, "b")
            wait_for(lambda: (versions_served(first), versions_served(second)) == ({"b": 2}, {"b": 1}))
            registry.set_current(shelf, "broken")
            wait_for(
                lambda: [len(service.entries("bundle refused")) for service in (first, second)] == [2, 1]
            )
            load.wait_for("ranked by b", "stored")
            assert metric(first, "aha_refused_bundles_total") == 2
            assert load.outcomes == {"ranked by a", "ranked by b", "stored"}

            killed = first.workers
            for worker in killed:  # both, so that the one with the load's connection is among them
                os.kill(worker, signal.SIGKILL)
            wait_for(lambda: len(first.entries("worker replaced")) == 2)
            load.wait_for("ranked by b", "stored")
            assert versions_served(first) == {"b": 2}
            assert len(set(first.workers) - set(killed)) == 2
            acknowledged = load.answers[first.url].count("stored")
            assert metric(first, "aha_events_total") >= acknowledged  # the dead workers' share is kept
        assert load.outcomes <= {"ranked by a", "ranked by b", "stored", "cut off"}
        load.assert_each_event_is_there_once(redis_url=redis.url)


def test_fifty_clients_leave_the_state_that_one_would(models):
    start = int(time.time()) - 1000
    events = [
        LIST | PHOTO | {"timestamp": start + i // 7, "step": i, "reference": i % 3 + 1}
        | ({"action_type": "clickout item"} if i % 9 == 0 else {})
        for i in range(600)  # more than a session keeps, with more clickouts than a user keeps
    ]  # fmt: skip
    crowd = [event | {"session_id": "crowd", "user_id": "crowd"} for event in events] * 2
    random.Random(0).shuffle(crowd)
    with RedisServer() as redis:
        env = {"AHA_REDIS_URL": redis.url, "AHA_WRITE_TIMEOUT_MS": 10_000}
        with running_service(models, env, workers=2) as service, ThreadPoolExecutor(50) as clients:

            def send(batches):
                with httpx.Client(base_url=service.url, timeout=60, verify=False) as client:
                    return {_outcome(client, "/events", batch) for batch in batches}

            orderly = [event | {"session_id": "orderly", "user_id": "orderly"} for event in events]
            outcomes = [send([orderly]), *clients.map(send, (crowd[i::50] for i in range(50)))]
            assert outcomes == [{"stored"}] * 51
            assert metric(service, "aha_events_total") == 1800
        [one], [many] = (stored([who], who, redis_url=redis.url) for who in ("orderly", "crowd"))
    assert many[0].tobytes() == one[0].tobytes()
    assert many[1]["identity"].tolist() == one[1]["identity"].tolist()
    assert many[0]["step"].tolist() == list(range(100, 600))
