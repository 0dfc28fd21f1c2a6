"""`aha consume`, against librdkafka's own mock cluster on loopback."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from typer.testing import CliRunner

from aha.cli.main import cli
from app.kafka import clients
from app.kafka.settings import CONSUMER_ONLY, ConsumerSettings
from app.metrics import Board, Metrics
from app.settings import variable
from ranker.errors import AhaError
from ranker.events import Action
from ranker.ids import hash_id
from tests.app.probing import journaled, metric, stored
from tests.redis_servers import RedisServer
from tests.service import Service, environment, wait_for
from training.logs.sources import read_journal

START = 1_700_000_000_000
PARTITIONS = 4  # of each topic of the mock cluster
# A dead member is soon missed. A new group takes 3 s to form, which the session must outlast.
PROPERTIES = """# for tests
session.timeout.ms = 4000
heartbeat.interval.ms=200
fetch.wait.max.ms=50
auto.commit.interval.ms={}
"""


class Cluster:
    def __init__(self):
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})  # it lives in this client
        for topic in ("events", "bad"):
            [broker] = self._producer.list_topics(topic, 30).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def send(self, body, partition, timestamp=START):
        value = body if body is None or isinstance(body, bytes) else json.dumps(body)
        self._producer.produce("events", value, partition=partition, timestamp=timestamp)
        assert self._producer.flush(30) == 0

    @contextmanager
    def _client(self, group):
        client = Consumer({"bootstrap.servers": self.address, "group.id": group, "fetch.wait.max.ms": 50})
        try:
            yield client
        finally:
            client.close()

    def committed(self):
        with self._client("aha") as client:
            offsets = client.committed([TopicPartition("events", i) for i in range(PARTITIONS)], 30)
        return sum(max(one.offset, 0) for one in offsets)

    def dead_letters(self, count):
        with self._client("reader") as client:
            client.assign([TopicPartition("bad", i, 0) for i in range(PARTITIONS)])
            return client.consume(count, 30)


@pytest.fixture
def cluster():
    return Cluster()


@contextmanager
def consuming(cluster, folder, env, commit_ms):
    (folder / "client.properties").write_text(PROPERTIES.format(commit_ms))
    flags = (
        f"--kafka-brokers {cluster.address} --kafka-topics events --kafka-dead-letters bad --metrics-port 0"
    )
    command = [sys.executable, "-m", "aha", "consume", *flags.split()]
    variables = environment(env | {"AHA_KAFKA_CONFIG": folder / "client.properties"})
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            consumer = Service(process, folder / "log")
            wait_for(lambda: consumer.entries("consuming") or process.poll() is not None, "the consumer")
            assert process.poll() is None, consumer.log
            consumer.url = consumer.entries("consuming")[0]["url"]
            yield consumer
        finally:
            process.kill()


def test_no_event_is_lost_or_counted_twice_through_a_kill_and_an_outage(cluster, tmp_path):
    sessions = [f"s{i}" for i in range(PARTITIONS)]

    def send(turns):
        """Each message has two events that are alike, with no identity and no timestamp."""
        for turn in turns:
            for partition, session in enumerate(sessions):
                cluster.send(
                    [{"session_id": session, "action_type": "wish", "reference": "h"}] * 2,
                    partition,
                    START + turn,
                )

    def wait_until_taken(consumer, count):
        wait_for(lambda: metric(consumer, "aha_kafka_messages_total") == count, f"{count} messages", 60)

    def fail_to_record(consumer, turns):
        redis.stop()
        send(turns)
        wait_for(lambda: metric(consumer, "aha_kafka_faults_total", cause="recording") > 1, "retries", 60)

    (tmp_path / "site.toml").write_text('[actions]\nwish = "hotel"')
    bad = [b"\xff not JSON", None, {"session_id": "s0", "action_type": "teleport"}]
    with RedisServer(persistent=True) as redis:
        env = {
            "AHA_REDIS_URL": redis.url,
            "AHA_JOURNAL": tmp_path / "journal",
            "AHA_SITE": tmp_path / "site.toml",
        }
        send(range(5))
        with consuming(cluster, tmp_path, env, commit_ms=3_600_000) as killed:  # before its first commit
            wait_until_taken(killed, 20)
        assert cluster.committed() == 0

        for body in bad:
            cluster.send(body, 0)
        with consuming(cluster, tmp_path, env | {"AHA_WRITE_TIMEOUT_MS": 500}, commit_ms=50) as consumer:
            wait_until_taken(consumer, 23)
            fail_to_record(consumer, range(5, 10))
            assert cluster.committed() == 23  # and nothing that the store lacks
            assert httpx.get(f"{consumer.url}/healthz").status_code == 200
            redis.start()
            wait_until_taken(consumer, 43)
            assert metric(consumer, "aha_kafka_messages_total", outcome="refused") == 3
            consumer.process.terminate()
            assert consumer.process.wait(60) == 0
        assert cluster.committed() == 43
        in_store = [events for events, _ in stored(sessions, redis_url=redis.url)]

    assert len(journaled(tmp_path / "journal", "event")) == 120  # with the first 40 twice
    log = read_journal(tmp_path / "journal")
    for session, events in zip(sessions, in_store, strict=True):
        assert events[["timestamp", "action"]].tolist() == [
            (START + i // 2, Action.SITE_HOTEL) for i in range(20)
        ]
        assert log.events[log.sessions == hash_id(session)].tobytes() == events.tobytes()

    places = [f"events/0/{offset}" for offset in (5, 6, 7)]
    assert [entry["source"] for entry in consumer.entries("message refused")] == places
    letters = {dict(letter.headers())["aha-source"].decode(): letter for letter in cluster.dead_letters(3)}
    assert [letters[place].value() for place in places] == [*bad[:2], json.dumps(bad[2]).encode()]
    assert dict(letters[places[2]].headers())["aha-cause"].startswith(b"action_type: Should be one of")


@pytest.mark.parametrize(
    ("properties", "change", "message"),
    [
        ("", {"kafka_brokers": None}, "Name a broker"),
        ("", {"kafka_topics": ""}, "Name a topic"),
        ("", {"kafka_topics": "events,missing"}, "topic missing cannot be used"),
        ("", {"kafka_dead_letters": "events"}, "a topic of its own"),
        ("\nhunter2", {}, "line 2: write NAME=VALUE"),
        ("sasl.pasword=hunter2", {}, "No such configuration property"),
        # The mock cluster speaks neither, so each failure shows that the properties reached the client.
        ("security.protocol=SSL", {}, "can be reached.*ssl://"),
        (
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=u\nsasl.password=hunter2",
            {},
            "can be reached.*SASL",
        ),
    ],
)
def test_a_start_that_cannot_work_says_why_and_shows_no_secret(
    cluster, tmp_path, monkeypatch, properties, change, message
):
    monkeypatch.setattr(clients, "START_SECONDS", 2 if "security" in properties else 30)
    (tmp_path / "properties").write_text(properties)
    usual = {
        "kafka_brokers": cluster.address,
        "kafka_topics": "events",
        "kafka_config": tmp_path / "properties",
    }
    with pytest.raises(AhaError, match=message) as refused:
        clients.Kafka(ConsumerSettings(**usual | change), Metrics(Board(1), 0))
    assert "hunter2" not in str(refused.value)


def test_a_plain_install_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "[kafka]" in str(CliRunner().invoke(cli, ["consume"]).exception)


def test_the_table_in_the_docs_is_current():
    rows = (
        f"| `{variable(name)}` | {ConsumerSettings.model_fields[name].description} |"
        for name in CONSUMER_ONLY
    )
    assert "\n".join(rows) in (Path(__file__).parents[3] / "docs/kafka.md").read_text()
