"""A private Ray on this machine. It listens on loopback, wants a token, and tells nobody of itself."""

import importlib
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ranker.errors import AhaError
from ranker.jit import cache_folder

OBJECT_STORE = 256 << 20  # bytes for each node; the data itself travels by the shared folder


@contextmanager
def local_ray(cpus: Sequence[int]) -> Iterator[str]:
    """The address of a cluster whose nodes have so many CPUs, the head first. Import Ray only within."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray was imported too early: it reads the loopback setting on import.")
    shared = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray to loopback
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "RAY_worker_niceness": "0",  # as without Ray; its default starves training on a busy machine
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # no URL, or Ray would report that reporting is off
        "GRPC_VERBOSITY": "ERROR",
        "RAY_AUTH_MODE": "token",  # loopback is open to the machine's other users
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    # Not under TMPDIR, whose path may be too long for Ray's Unix sockets.
    with _variables(shared), tempfile.TemporaryDirectory(prefix="aha-", dir="/tmp") as home:
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        private = {"HOME": home, "RAY_TMPDIR": home, "NUMBA_CACHE_DIR": str(cache_folder())}
        with subprocess.Popen(
            [sys.executable, "-m", __name__, *map(str, cpus)],
            env={**os.environ, **private, "PYTHONUSERBASE": site.getuserbase()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for us, who then end it in good order
        ) as nodes:
            assert nodes.stdout
            if not (address := nodes.stdout.readline().strip()):
                raise AhaError("Ray did not start. Its own message is above.")
            yield address


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _serve(cpus: Sequence[int]) -> None:
    """Run until standard input closes, which it does however the parent ends."""
    from ray.cluster_utils import Cluster

    psutil = importlib.import_module("psutil")  # which Ray brings, and puts on the path

    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    cluster = Cluster()
    try:
        for count in cpus:
            cluster.add_node(
                num_cpus=count,
                num_gpus=None if len(cpus) == 1 else 0,
                resources={"TPU": 0},  # to describe a TPU, Ray would ask a metadata address
                object_store_memory=OBJECT_STORE,
                include_dashboard=False,
                include_log_monitor=False,
                no_monitor=True,
            )
        print(cluster.address, file=answer, flush=True)
        sys.stdin.read()
    finally:
        processes = psutil.Process().children(recursive=True)
        cluster.shutdown()  # type: ignore[no-untyped-call]
        for process in processes:  # workers and agents would linger for a while
            with suppress(psutil.Error):
                process.kill()
        shutil.rmtree(os.environ["RAY_TMPDIR"], ignore_errors=True)


if __name__ == "__main__":
    _serve(list(map(int, sys.argv[1:])))
