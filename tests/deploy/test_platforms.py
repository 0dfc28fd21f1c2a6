import tomllib

import pytest
from packaging.requirements import Requirement

from tests.deploy.deployed import ROOT


@pytest.mark.parametrize(
    ("system", "machine"), [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64")]
)
def test_each_platform_gets_one_onnx_runtime_with_the_gpu_extra_too(system, machine):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    platform = {"sys_platform": system, "platform_machine": machine}
    names = {own.name for own in wanted if not own.marker or own.marker.evaluate(platform)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
