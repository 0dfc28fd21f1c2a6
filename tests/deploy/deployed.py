"""The deployment files as their own tools render them, and the product's view of what they name."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from aha.cli.main import cli
from app.kafka.settings import ConsumerSettings
from app.settings import variable

ROOT = Path(__file__).parents[2]
KUSTOMIZATIONS = sorted(
    str(path.parent.relative_to(ROOT))
    for path in ROOT.glob("k8s/**/kustomization.yaml")
    if yaml.safe_load(path.read_text())["kind"] == "Kustomization"
)


def output_of(program, *arguments, **variables):
    if not shutil.which(program):
        pytest.skip(f"{program} is missing: .ci/run shows how to install it")
    env = {**os.environ, **variables}
    done = subprocess.run([program, *arguments], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@functools.cache
def rendered(folder):
    """Kubernetes objects by (kind, name)."""
    objects = yaml.safe_load_all(output_of("kustomize", "build", folder))
    return {(found["kind"], found["metadata"]["name"]): found for found in objects}


def pods(node):
    """Every pod's spec, however deep its owner keeps it."""
    if isinstance(node, dict) and "containers" in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from pods(child)


def composed(*overrides, **variables):
    files = [part for name in ("docker-compose.yml", *overrides) for part in ("--file", name)]
    text = output_of(
        "docker-compose", "--env-file", os.devnull, *files, "config", "--format=json", **variables
    )
    return json.loads(text)["services"]


def unknown_variables(text):
    return set(re.findall(r"\bAHA_\w+", text)) - set(map(variable, ConsumerSettings.model_fields))


def parse_command(arguments):
    """Parse as `aha` would, without running anything. An unknown command or flag raises."""
    command = typer.main.get_command(cli)
    while hasattr(command, "commands"):
        name, *arguments = arguments
        command = command.commands[name]
    command.make_context(name, arguments)
