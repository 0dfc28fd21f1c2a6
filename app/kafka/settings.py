"""What `aha consume` is told, beyond the service's store, journal and site file."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from app.settings import Settings, split_at_commas


class ConsumerSettings(Settings):
    kafka_brokers: str | None = Field(None, description="Brokers as HOST:PORT, separated by commas.")
    kafka_topics: Annotated[tuple[str, ...], NoDecode, BeforeValidator(split_at_commas)] = Field(
        (), description="The topics to read, separated by commas."
    )
    kafka_group: str | None = Field(
        None, description="The consumer group. Without it, the config file's `group.id`, or else `aha`."
    )
    kafka_config: Path | None = Field(
        None, description="A file of librdkafka's properties, such as those for SASL and TLS."
    )
    kafka_dead_letters: str | None = Field(None, description="A topic that gets a copy of each bad message.")
    metrics_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="The port for /metrics and the probes. Off if unset; 0 takes a free one.",
    )


CONSUMER_ONLY = [name for name in ConsumerSettings.model_fields if name not in Settings.model_fields]
SHARED_WITH_SERVICE = [
    *("site", "journal", "journal_days", "data_dir", "redis_url", "redis_cluster", "redis_password"),
    *("write_timeout_ms", "host", "api_keys", "allow_anonymous", "allowed_hosts", "log_level"),
]
