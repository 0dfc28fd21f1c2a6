"""librdkafka's properties: our defaults, then the user's file, then the settings."""

from pathlib import Path

from app.kafka.settings import ConsumerSettings
from ranker.errors import AhaError

Properties = dict[str, str]

_CONSUMER_DEFAULTS = {
    "group.id": "aha",
    "auto.offset.reset": "earliest",  # or a new group, or a new partition, would skip events
    "auto.commit.interval.ms": "1000",
}
# The library commits in the background, but only the offsets that we have handed to it.
_OFFSETS = {"enable.auto.commit": "true", "enable.auto.offset.store": "false"}


def connection_properties(settings: ConsumerSettings) -> Properties:
    properties = {"client.id": "aha", **(_read(settings.kafka_config) if settings.kafka_config else {})}
    if settings.kafka_brokers:
        properties["bootstrap.servers"] = settings.kafka_brokers
    if "bootstrap.servers" not in properties:
        raise AhaError("Name a broker with --kafka-brokers HOST:PORT, or AHA_KAFKA_BROKERS.")
    return properties


def consumer_properties(settings: ConsumerSettings) -> Properties:
    group = {"group.id": settings.kafka_group} if settings.kafka_group else {}
    return _CONSUMER_DEFAULTS | connection_properties(settings) | group | _OFFSETS


def _read(path: Path) -> Properties:
    """An error gives a line's number but never its text, which may be a secret."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise AhaError(f"The Kafka config file {path} cannot be read ({cause}).") from None
    properties = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise AhaError(f"{path}, line {number}: write NAME=VALUE, as in security.protocol=SASL_SSL.")
            properties[name.strip()] = value.strip()
    return properties
