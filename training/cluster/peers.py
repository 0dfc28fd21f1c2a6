"""Join the workers of one Ray Train run, for torch and for LightGBM.

Ray Train's TorchTrainer and LightGBMTrainer leave the listening to those libraries, which bind every
interface, with no token and no setting against it. Here only the node's own address is open, as
`test_our_ray_listens_on_loopback_and_calls_nobody` demands.
"""

import ctypes
import functools
import os
import socket
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
import torch
from lightgbm.libpath import _LIB
from ray.train.collective import broadcast_from_rank_zero
from torch import Tensor, distributed

Size, Address = ctypes.c_int32, ctypes.c_void_p
Sizes = ctypes.POINTER(Size)
Reducer = ctypes.POINTER(ctypes.CFUNCTYPE(None, Address, Address, ctypes.c_int, Size))


@contextmanager
def joined(rank: int, peers: int) -> Iterator[None]:
    """Over Gloo, which can average sparse gradients. LightGBM exchanges its histograms over it too."""
    host, port, listener = ray.util.get_node_ip_address(), 0, None  # type: ignore[no-untyped-call]
    if rank == 0:
        server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        port, listener = server.getsockname()[1], server.detach()
    host, port = broadcast_from_rank_zero((host, port) if rank == 0 else None)
    store = distributed.TCPStore(  # type: ignore[attr-defined]
        host, port, peers, rank == 0, master_listen_fd=listener, use_libuv=False
    )
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=peers)
    if _LIB.LGBM_NetworkInitWithFunctions(peers, rank, _reduce_scatter, _gather) != 0:
        raise RuntimeError("LightGBM did not join its peers.")
    yield
    _LIB.LGBM_NetworkFree()
    distributed.barrier()
    distributed.destroy_process_group()


def _callback(*types: Any) -> Callable[[Callable[..., None]], Any]:
    """An exception cannot pass through LightGBM, which would go on with garbage. So the worker ends."""

    def wrap(function: Callable[..., None]) -> Any:
        @functools.wraps(function)
        def guarded(*arguments: Any) -> None:
            try:
                function(*arguments)
            except BaseException:
                traceback.print_exc()
                os._exit(1)

        return ctypes.CFUNCTYPE(None, *types)(guarded)

    return wrap


def _exchange(blocks: Sequence[tuple[int, int]], expected: list[int]) -> Sequence[Tensor]:
    """Send each peer its block of memory, an address and a size, and return what each sent here."""
    sizes = [size for _, size in blocks]
    sent, received = (torch.empty(sum(parts), dtype=torch.uint8) for parts in (sizes, expected))
    for part, (address, size) in zip(sent.split(sizes), blocks, strict=True):
        ctypes.memmove(part.data_ptr(), address, size)
    distributed.all_to_all_single(received, sent, expected, sizes)
    return list(received.split(expected))


@_callback(Address, Size, ctypes.c_int, Sizes, Sizes, ctypes.c_int, Address, Size, Reducer)
def _reduce_scatter(
    source: int, _: int, item: int, starts: Any, sizes: Any, peers: int, target: int, __: int, reduce: Any
) -> None:
    """Each peer gets the sum of everyone's copy of its own block, always added in the same order."""
    size = sizes[distributed.get_rank()]
    first, *others = _exchange([(source + starts[i], sizes[i]) for i in range(peers)], [size] * peers)
    ctypes.memmove(target, first.data_ptr(), size)
    for other in others:
        reduce[0](other.data_ptr(), target, item, size)


@_callback(Address, Size, Sizes, Sizes, ctypes.c_int, Address, Size)
def _gather(source: int, _: int, starts: Any, sizes: Any, peers: int, target: int, __: int) -> None:
    """Each peer gets everyone's block."""
    blocks = _exchange([(source, sizes[distributed.get_rank()])] * peers, sizes[:peers])
    for peer, block in enumerate(blocks):
        ctypes.memmove(target + starts[peer], block.data_ptr(), sizes[peer])
