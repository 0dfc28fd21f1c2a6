"""The service's settings. The variables, the flags and the table in the docs all come from here."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ranker.errors import AhaError

Kind = TypeVar("Kind", bound="Settings")


def split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="AHA_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    models: Path = Field(Path("models"), description="The folder of bundles.")
    site: Path | None = Field(None, description="The site file, which names your own actions for /events.")
    host: str = Field("127.0.0.1", description="The address to listen on. Beyond loopback it needs keys.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on. 0 takes a free one.")
    workers: int = Field(1, ge=0, le=256, description="Worker processes. 0 starts one for each CPU.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where the network runs: auto takes CUDA if it works, cuda demands it, or cpu."
    )

    redis_url: SecretStr | None = Field(
        None,
        description="A redis://, rediss:// (TLS) or redis+sentinel:// address. "
        "Without one, state is in a SQLite file.",
    )
    redis_cluster: bool = Field(False, description="The address is that of a Redis Cluster node.")
    redis_password: SecretStr | None = Field(None, description="The password, if it is not in the address.")
    data_dir: Path = Field(
        Path(".aha"), description="The folder of the SQLite files, and of the copy of the live catalogue."
    )
    read_timeout_ms: int = Field(
        50,
        ge=1,
        le=10_000,
        description="How long /rank waits for the store before it answers degraded, and for the journal.",
    )
    write_timeout_ms: int = Field(
        2_000,
        ge=1,
        le=10_000,
        description="How long a write waits for the store, or the journal, before it answers 503.",
    )

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode] = Field(
        (), description="Keys, separated by commas. With any, all but the probes needs one."
    )
    allow_anonymous: bool = Field(False, description="Listen beyond loopback without keys.")
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (),
        description="Host names of your own that the service answers to without keys, separated by commas.",
    )

    journal: Path | None = Field(
        None, description="The folder in which events and ranked lists are kept for training. Off if unset."
    )
    journal_days: int = Field(30, ge=1, le=3_650, description="How many days the journal's files are kept.")
    explore: float = Field(
        0, ge=0, le=1, description="The share of sessions whose order gets a small random change. Try 0.05."
    )

    demo: Path | None = Field(
        None, description="The catalogue that `aha demo` writes. Turns on the demo page."
    )

    max_in_flight: int = Field(
        256, ge=1, description="Requests that a worker holds for each route. It answers 503 to more."
    )
    drain_seconds: int = Field(
        0, ge=0, le=600, description="How long to go on serving after SIGTERM, while a balancer catches up."
    )
    log_level: Literal["info", "warning", "error"] = Field(
        "info", description="info logs every request, warning those that failed or were degraded, or error."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: Any) -> Any:
        # Beside a Service named aha, Kubernetes sets AHA_PORT=tcp://10.0.0.1:80 in every pod.
        return cls.model_fields["port"].default if str(value).startswith("tcp://") else value

    _split = field_validator("api_keys", "allowed_hosts", mode="before")(split_at_commas)

    @field_validator("device", "log_level", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return str(value).strip().lower()


def variable(name: str) -> str:
    return f"AHA_{name.upper()}"


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def default_text(name: str, kind: type[Settings] = Settings) -> str:
    """A setting's default as one would write it in its variable. Empty if it has none."""
    default = kind.model_fields[name].default
    return "" if default in (None, ()) else str(default).lower()


def read_settings(**flags: Any) -> Settings:
    return read_settings_as(Settings, flags)


def read_settings_as(kind: type[Kind], flags: dict[str, Any]) -> Kind:
    """Flags come before variables. An error names the setting but never its value, which may be a secret."""
    try:
        settings = kind(**{name: value for name, value in flags.items() if value not in (None, "")})
    except ValidationError as error:
        faults = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
        lines = (f"{variable(name)} ({flag(name)}): {message}." for name, message in faults.items())
        raise AhaError(" ".join(lines)) from None
    if settings.redis_url is None and (settings.redis_cluster or settings.redis_password):
        # Going on would give each replica a SQLite file of its own, and nobody would notice.
        raise AhaError("AHA_REDIS_CLUSTER and AHA_REDIS_PASSWORD need AHA_REDIS_URL. Set it, or unset them.")
    if os.environ.get("AHA_API_KEY") and not settings.api_keys:
        raise AhaError(
            "AHA_API_KEY is the key that `aha replay` sends, and would leave the service open. "
            "Set AHA_API_KEYS, or unset AHA_API_KEY."
        )
    return settings
