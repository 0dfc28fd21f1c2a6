"""Rewrite constraints.txt. Run it with .venv/bin/python; to move a pin, upgrade the package there first.

A package keeps its installed version, or else its pin, and pip chooses for the others.
"""

import json
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
CONSTRAINTS = ROOT / "constraints.txt"
HEADER = "# The tested versions, for the scripts and the images. Written by scripts/pin.py.\n"

# The Ray image adds the second, for KubeRay.
WANTED = (f"{ROOT}[train,ray,dev]", "ray[default]")
# Which of these are needed depends on the build of torch, which pins them itself.
CUDA_LIBRARIES = ("cuda-", "nvidia-", "triton")
# What other platforms install in place of a package, at the same version.
TWINS = {"onnxruntime-gpu": "onnxruntime", "xgboost-cpu": "xgboost"}


def pins(versions: dict[str, str]) -> str:
    """Without local suffixes such as +cpu, so that any build of a release will do."""
    return "".join(
        f"{name}=={Version(version).public}\n"
        for name, version in sorted(versions.items())
        if name != "aha-ranker" and not name.startswith(CUDA_LIBRARIES)
    )


def resolve(known: dict[str, str]) -> dict[str, str]:
    """Everything that the extras and images need, and nothing that merely happens to be installed."""
    with tempfile.NamedTemporaryFile("w") as constraints:
        constraints.write(pins(known))
        constraints.flush()
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed"]
        options = ["--report", "-", "--constraint", constraints.name, *WANTED]
        report = json.loads(subprocess.check_output([*pip, *options]))
    packages = (entry["metadata"] for entry in report["install"])
    return {canonicalize_name(package["name"]): package["version"] for package in packages}


def main() -> None:
    known = dict(line.split("==") for line in CONSTRAINTS.read_text().splitlines() if "==" in line)
    known |= {canonicalize_name(package.name): package.version for package in distributions()}
    versions = resolve(known)
    for twins in TWINS.items():
        versions |= dict.fromkeys(twins, next(versions[name] for name in twins if name in versions))
    CONSTRAINTS.write_text(HEADER + pins(versions))


if __name__ == "__main__":
    main()
