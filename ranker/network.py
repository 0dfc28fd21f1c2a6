"""The network, run by ONNX Runtime."""

import ctypes
import functools
import os
from pathlib import Path
from typing import Literal

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from ranker.arrays import Floats
from ranker.encoding import Inputs
from ranker.errors import AhaError

Device = Literal["auto", "cpu", "cuda"]

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


@functools.cache
def _cuda_may_load() -> bool:
    """Asked first, because without a driver the attempt is slow and fills the log with errors."""
    if CUDA not in onnxruntime.get_available_providers():
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    onnxruntime.preload_dlls()  # finds the libraries of the `gpu` extra
    return True


class Network:
    def __init__(self, path: Path, device: Device) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle threads would spin
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        cuda = [(CUDA, {"use_tf32": 0})] if device != "cpu" and _cuda_may_load() else []
        self._session = onnxruntime.InferenceSession(str(path), options, providers=[*cuda, CPU])
        self._session.disable_fallback()
        # A CUDA provider that fails to load is dropped without an error.
        self.device: Device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise AhaError(
                "The device is set to cuda, but ONNX Runtime could not load CUDA. Check the NVIDIA driver "
                "and install the `gpu` extra, or set AHA_DEVICE to auto or cpu."
            )

    def margins(self, inputs: Inputs) -> Floats:
        margins: Floats = self._session.run(["margins"], inputs._asdict())[0]
        return margins
