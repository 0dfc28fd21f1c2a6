import os
import subprocess
import sys

import pytest
import torch

from ranker.errors import AhaError
from training.models import device
from training.settings import NetworkSettings


def test_a_gpu_that_is_listed_but_cannot_take_a_step_is_not_chosen(monkeypatch, request):
    def too_old(*_):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.nn.GRU, "to", too_old)
    device._cuda_fault.cache_clear()
    request.addfinalizer(device._cuda_fault.cache_clear)
    assert device.choose_device(NetworkSettings.model_construct(device="auto")) == "cpu"
    with pytest.raises(AhaError, match="cannot run on this GPU"):
        device.choose_device(NetworkSettings.model_construct(device="cuda"))


AS_ON_MACOS = """
import ctypes, ctypes.util, sys, training
sys.platform, real = "darwin", sys.platform
import training.models
sys.platform = real
print(ctypes.CDLL(ctypes.util.find_library("gomp") or ctypes.util.find_library("omp")).omp_get_thread_limit())
"""


@pytest.mark.parametrize("one_runtime", [False, True])
def test_on_macos_openmp_starts_no_thread_unless_there_is_one_runtime(tmp_path, one_runtime):
    if one_runtime:
        (tmp_path / "libomp.dylib").touch()
    env = os.environ | {"DYLD_LIBRARY_PATH": str(tmp_path), "OMP_THREAD_LIMIT": "8"}
    limit = subprocess.check_output([sys.executable, "-c", AS_ON_MACOS], env=env)
    assert int(limit) == (8 if one_runtime else 1)
