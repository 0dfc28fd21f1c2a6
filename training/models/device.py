"""Where the network trains."""

import functools
import os

import torch

from ranker.errors import AhaError
from training.progress import console
from training.settings import NetworkSettings


def choose_device(settings: NetworkSettings) -> str:
    if settings.device == "cpu":
        return "cpu"
    fault = _cuda_fault() if torch.cuda.is_available() else "torch finds no GPU"
    if fault and settings.device == "cuda":
        raise AhaError(f"network.device is cuda, but {fault}. Set it to auto or cpu.")
    return "cpu" if fault else "cuda"


@functools.cache
def _cuda_fault() -> str | None:
    """Torch also lists a card that is too old for its build, or that lacks cuDNN. Only a step tells."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for repeatable runs; read at first use
    try:
        outputs, _ = torch.nn.GRU(2, 2).to("cuda")(torch.ones(2, 1, 2, device="cuda"))
        outputs.sum().backward()
        torch.cuda.synchronize()
    except Exception as error:  # CUDA, cuDNN and torch have exceptions of their own
        cause = str(error).partition("\n")[0]
        console.print(f"The GPU cannot train the network: {cause}", markup=False)
        return "torch cannot run on this GPU"
    return None
