import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aha.cli.main import cli
from app.process import supervisor
from app.settings import Settings, default_text, read_settings, variable
from ranker.errors import AhaError


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AHA_")]:
        monkeypatch.delenv(name)


def test_the_table_in_the_docs_is_current():
    rows = [
        f"| `{variable(name)}` | {default_text(name) and f'`{default_text(name)}`'} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    table = "\n".join(["| variable | default | meaning |", "|---|---|---|", *rows, "", ""])
    assert table in (Path(__file__).parents[2] / "docs/service.md").read_text(), f"Write:\n{table}"


def test_empty_variables_are_unset(monkeypatch):
    defaults = read_settings()
    for name in Settings.model_fields:
        monkeypatch.setenv(variable(name), "")
    assert read_settings() == defaults
    assert (defaults.host, defaults.port, defaults.allow_anonymous) == ("127.0.0.1", 8000, False)


def test_a_kubernetes_service_link_is_not_our_port(monkeypatch):
    monkeypatch.setenv("AHA_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("AHA_REDIS_PORT", "tcp://10.0.0.2:6379")
    assert read_settings().port == 8000


def test_keys_are_split_at_commas_and_never_shown(monkeypatch):
    monkeypatch.setenv("AHA_API_KEYS", " hunter2, 12345 ,,")
    monkeypatch.setenv("AHA_REDIS_URL", "redis://:hunter2@127.0.0.1")
    settings = read_settings()
    assert [key.get_secret_value() for key in settings.api_keys] == ["hunter2", "12345"]
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize("name", ["AHA_PORT", "AHA_DEVICE", "AHA_REDIS_CLUSTER", "AHA_REDIS_PASSWORD"])
def test_an_error_names_the_variable_and_not_its_value(monkeypatch, name):
    monkeypatch.setenv(name, "hunter2")
    with pytest.raises(AhaError, match=name) as error:
        read_settings()
    assert "hunter2" not in str(error.value)


def test_flags_come_before_variables(monkeypatch):
    served = []
    monkeypatch.setattr(supervisor, "serve", served.append)
    for name, value in {"AHA_PORT": "1", "AHA_WORKERS": "3", "AHA_ALLOW_ANONYMOUS": "true"}.items():
        monkeypatch.setenv(name, value)
    assert CliRunner().invoke(cli, ["serve", "--port", "2", "--no-allow-anonymous"]).exit_code == 0
    assert [(s.port, s.workers, s.allow_anonymous) for s in served] == [(2, 3, False)]


def test_the_replay_key_alone_does_not_leave_the_service_open(monkeypatch):
    monkeypatch.setenv("AHA_API_KEY", "secret")
    with pytest.raises(AhaError, match="Set AHA_API_KEYS"):
        read_settings()
    monkeypatch.setenv("AHA_API_KEYS", "secret")
    assert len(read_settings().api_keys) == 1
