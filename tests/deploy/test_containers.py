import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from aha.cli.demo import CATALOGUE, MODELS
from app.http.access import Access
from app.http.refusals import RefusalError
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


def stage(name):
    return DOCKERFILE.partition(f" AS {name}\n")[2].partition("\nFROM ")[0]


def training_calls(services):
    """Run the training service's script with an `aha` that only prints its arguments."""
    train = services["train"]
    script = train["command"][0].replace("$$", "$")
    command = [*train["entrypoint"], f'aha() {{ echo "$@"; }}\n{script}']
    lines = subprocess.check_output(command, env=train["environment"], text=True).splitlines()
    return [line.split() for line in lines]


def settings_of(service, monkeypatch):
    """As in its container: the image's variables, and compose's over them."""
    for name, value in (dict(re.findall(r"(AHA_\w+)=(\S+)", stage("base"))) | service["environment"]).items():
        monkeypatch.setenv(name, value)
    return read_settings()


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


def test_every_image_with_lightgbm_has_openmp():
    assert "libgomp1" in stage("training")
    assert DOCKERFILE.count("[train]") == stage("training").count("[train]") == 1


def test_warming_leaves_a_worker_nothing_to_compile(models, tmp_path):
    def cache_after(*arguments):
        output_of(sys.executable, *arguments, NUMBA_CACHE_DIR=str(tmp_path))
        return sorted(tmp_path.rglob("*.nbc"))

    work = f"""
import pathlib
from app.writes import to_writes
from ranker.bundle import bundle
from ranker.bundle import registry
from ranker import lists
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
    settings = settings_of(services["serve"], monkeypatch)
    assert settings.redis_url.get_secret_value().startswith("redis://redis:6379")


def test_compose_prepares_the_demo_in_the_volume_that_it_serves(monkeypatch):
    services = composed()
    (written,) = services["train"]["volumes"]
    folder = Path(written["target"])
    (call,) = training_calls(services)
    assert call == ["demo", "--no-serve", "--folder", str(folder)]
    parse_command(call)
    # A new volume takes its owner from the image's folder.
    assert str(folder) in re.search(r"install --directory --owner aha .*", stage("base"))[0].split()
    assert written | {"read_only": True} in services["serve"]["volumes"]

    settings = settings_of(services["serve"], monkeypatch)
    assert (settings.models, settings.demo) == (folder / MODELS, folder / CATALOGUE)


@pytest.mark.parametrize("name", [b"127.0.0.1", b"localhost"])
def test_the_page_may_call_through_the_published_port(name, monkeypatch):
    access = Access(settings_of(composed(AHA_PORT="9000")["serve"], monkeypatch))
    host = name + b":9000"
    access.check("GET", "/demo", {b"host": host})
    access.check("POST", "/rank", {b"host": host, b"origin": b"http://" + host})
    with pytest.raises(RefusalError):
        access.check("POST", "/rank", {b"host": host, b"origin": b"http://example.com"})


def test_compose_only_reads_real_bundles_and_shows_no_demo(tmp_path, monkeypatch):
    services = composed(AHA_MODELS=str(tmp_path))
    assert training_calls(services) == []
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    (mount,) = (mount for mount in mounts if mount["source"] == str(tmp_path))
    assert mount["read_only"]
    settings = settings_of(services["serve"], monkeypatch)
    assert (settings.models, settings.demo) == (Path(mount["target"]), None)
