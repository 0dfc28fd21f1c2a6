"""The network, run by ONNX Runtime."""

import ctypes
import functools
import io
import logging
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from ranker.arrays import Floats
from ranker.bundle.encoding import Inputs
from ranker.errors import AhaError

Device = Literal["auto", "cpu", "cuda"]

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"
GPU_CHECK = Path(__file__).with_name("gpu_check.onnx")  # written by scripts/gpu_check.py

_logger = logging.getLogger(__name__)


class GpuError(AhaError):
    """The GPU is at fault, and not the bundle."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            f"ONNX Runtime could not load CUDA or run on it ({_one_line(cause)}). That takes x86-64 Linux, "
            "an NVIDIA card and driver for CUDA 13, and the `gpu` extra. Or set AHA_DEVICE to cpu."
        )


def _one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:500]


def _session(path: Path, cuda: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
    options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
    providers = [(CUDA, {"use_tf32": 0}), CPU] if cuda else [CPU]
    # Its fallback prints on standard output, and goes on with the CPU.
    session = onnxruntime.InferenceSession(str(path), options, providers=providers, enable_fallback=False)
    if cuda and CUDA not in session.get_providers():  # it is dropped without an error
        raise RuntimeError("CUDA's libraries did not load")
    return session


def _has_driver() -> bool:
    """Asked first, because without one the attempt is slow and fills the log with errors."""
    try:
        return CUDA in onnxruntime.get_available_providers() and bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@functools.cache
def _cuda_fault() -> str | None:
    """The provider also loads on a card that is too old, or without cuDNN. Only running a model tells."""
    with redirect_stdout(io.StringIO()) as printed:  # or it would land in a command's JSON
        try:
            onnxruntime.preload_dlls()  # finds the libraries of the `gpu` extra
            _session(GPU_CHECK, cuda=True).run(None, {"x": np.ones((1, 1, 1), np.float32)})
        except Exception as error:  # its exceptions have no base of their own
            return f"{error} {printed.getvalue()}"
    return None


def check_device(device: Device) -> None:
    """Refuse a demand for CUDA that cannot be met."""
    if device == "cuda" and (fault := _cuda_fault() if _has_driver() else "there is no GPU, or no driver"):
        raise GpuError(fault)


class Network:
    def __init__(self, path: Path, device: Device) -> None:
        check_device(device)
        self.device: Device = "cpu"
        self._session = _session(path, cuda=False)  # first, so that a damaged file is not blamed on the GPU
        if device == "cpu" or not _has_driver():
            return
        try:
            check_device("cuda")
            self._session, self.device = _session(path, cuda=True), "cuda"
        except Exception as error:
            if device == "cuda":
                raise GpuError(error) from error
            _logger.warning("The network runs on the CPU: %s", _one_line(_cuda_fault() or error))

    def margins(self, inputs: Inputs) -> Floats:
        try:
            margins: Floats = self._session.run(["margins"], inputs._asdict())[0]
        except Exception as error:
            if self.device == "cuda":
                raise GpuError(error) from error
            raise
        return margins
