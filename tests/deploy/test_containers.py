import json
import re
import shlex
import subprocess
import sys

import pytest

from app.settings import read_settings
from tests.deploy.deployed import ROOT, composed, output_of, parse_command, unknown_variables

DOCKERFILE = (ROOT / "Dockerfile").read_text()
FILES = [
    ROOT / "Dockerfile",
    ROOT / "docs/deploying.md",
    *ROOT.glob("docker-compose*"),
    *ROOT.glob("k8s/**/*.*"),
]
GPU = "docker-compose.gpu.yml"


def training_calls(services, folder):
    """Run the training service's script on `folder`, with an `aha` that only prints its arguments."""
    train = services["train"]
    script = train["command"][0].replace("$$", "$").replace("/models", str(folder))
    command = [*train["entrypoint"], f'aha() {{ echo "$@"; }}\n{script}']
    return subprocess.check_output(command, env=train["environment"], text=True).splitlines()


def test_every_variable_is_a_setting():
    assert unknown_variables("AHA_PORT AHA_PROT") == {"AHA_PROT"}
    assert {path.name: found for path in FILES if (found := unknown_variables(path.read_text()))} == {}


@pytest.mark.parametrize("line", ["serv", "serve --prot 1", "train", "train log --item x", "models lst"])
def test_a_wrong_command_would_not_pass(line):
    with pytest.raises(Exception, match=r"serv|prot|log|LOG|item|lst"):
        parse_command(line.split())


def test_the_dockerfile_passes_hadolint():
    assert output_of("hadolint", "Dockerfile") == ""


def test_the_default_image_serves_and_wants_keys():
    assert re.findall(r"^FROM .* AS (\S+)", DOCKERFILE, re.MULTILINE)[-1] == "serving"
    assert "AHA_ALLOW_ANONYMOUS" not in DOCKERFILE
    commands = [json.loads(found) for found in re.findall(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)]
    assert ["serve"] in commands
    for command in commands:
        parse_command(command)


def test_warming_leaves_a_worker_nothing_to_compile(models, tmp_path):
    def cache_after(*arguments):
        output_of(sys.executable, *arguments, NUMBA_CACHE_DIR=str(tmp_path))
        return sorted(tmp_path.rglob("*.nbc"))

    work = f"""
import pathlib
from app.records import to_writes
from ranker import bundle, lists, registry
to_writes([])
loaded = bundle.load_bundle(registry.current_bundle(pathlib.Path({str(models)!r})), "cpu")
loaded.score(lists.one_list(["1", "2"], [80, None]))
"""
    warmed = cache_after("-m", "ranker.warm")
    assert warmed
    assert cache_after("-c", work) == warmed


@pytest.mark.parametrize("overrides", [(), (GPU,)])
@pytest.mark.parametrize("variables", [{}, {"AHA_MODELS": "models"}])
def test_compose_serves_on_redis_and_loopback_only(overrides, variables, monkeypatch):
    services = composed(*overrides, **variables)
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == [
        "127.0.0.1"
    ]
    for name in ("train", "serve"):
        assert f" AS {services[name]['build']['target']}\n" in DOCKERFILE
    assert ("gpu" in services["serve"]["build"]["target"]) == (GPU in overrides)
    assert "--maxmemory-policy noeviction" in " ".join(services["redis"]["command"])
    for name, value in services["serve"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert read_settings().redis_url.get_secret_value().startswith("redis://redis:6379")


def test_compose_trains_once_into_the_volume_that_it_serves(tmp_path):
    services = composed()
    calls = [shlex.split(line) for line in training_calls(services, tmp_path)]
    assert [call[0] for call in calls] == ["simulate", "train"]
    for call in calls:
        parse_command(call)
    (tmp_path / "current").touch()
    assert training_calls(services, tmp_path) == []

    (written,) = services["train"]["volumes"]
    assert written["target"] == services["serve"]["environment"]["AHA_MODELS"]
    assert written | {"read_only": True} in services["serve"]["volumes"]


def test_compose_only_reads_real_bundles(tmp_path):
    services = composed(AHA_MODELS=str(tmp_path))
    assert training_calls(services, tmp_path) == []
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    (mount,) = (mount for mount in mounts if mount["source"] == str(tmp_path))
    assert mount["read_only"]
    assert mount["target"] == services["serve"]["environment"]["AHA_MODELS"]
