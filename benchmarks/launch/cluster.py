"""Real Ray clusters, watched from outside, in a network that has nothing but loopback."""

import contextlib
import hashlib
import ipaddress
import os
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.bundle.manifest import Manifest, read_manifest
from ranker.bundle.registry import versions
from training.dataset.shards import Shard

ROOT = Path(__file__).parents[2]
# XGBoost's peers listen on every interface, and no setting changes that. So here there is only one.
SET_UP = 'ip link set lo up && mount --bind "$0" /etc/resolv.conf && exec "$@"'
RESOLVER = str(Path(__file__).with_name("resolv.conf"))  # a test answers there
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", SET_UP, RESOLVER]
LISTENING = "0A"


def can_isolate() -> bool:
    with contextlib.suppress(OSError):
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    return False


class Ran(NamedTuple):
    code: int
    said: str
    seconds: float
    peak_mib: float


def train(folder: Path, *arguments: object, crashes: str = "") -> Ran:
    """`aha train` into `folder`/models. The shards of each fit are left in `folder`."""
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "benchmarks.launch.driver", folder, crashes, "train", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command), "--models", folder / "models"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Ran(process.returncode, said, time.perf_counter() - started, usage.ru_maxrss / 1024)


def manifest_in(folder: Path) -> Manifest:
    (version,) = versions(folder / "models")
    manifest = read_manifest(folder / "models" / version)
    del manifest.checksums["report.html"], manifest.checksums["manifest.json"]  # which tell the version
    return manifest


def lists_in(shards: Iterable[Shard]) -> Counter[tuple[str, bytes]]:
    """Every list's features, history and label, bit for bit, whatever shard it is in."""
    found: Counter[tuple[str, bytes]] = Counter()
    for shard in shards:
        features, role = shard.features(), shard.folder.name.partition("-")[0]
        edges = features.lengths.cumsum()[:-1]
        rows = (np.split(array, edges) for array in (features.matrix, features.known, shard.choices().labels))
        for parts in zip(features.history, *rows, strict=True):
            found[role, hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()] += 1
    return found


def kept_lists(folder: Path) -> Counter[tuple[str, bytes]]:
    return lists_in(map(Shard, (folder / "validated").iterdir()))


def processes() -> dict[int, tuple[int, str, float]]:
    """By id: the parent, the name, and the MiB resident that no other process shares."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (folder / "stat").read_text().partition("(")[2].rpartition(")")
            _, resident, shared, *_ = map(int, (folder / "statm").read_text().split())
            if rest.split()[0] != "Z":
                size = (resident - shared) * os.sysconf("SC_PAGESIZE") / 2**20
                found[int(folder.name)] = int(rest.split()[1]), name, size
    return found


def listening() -> Iterator[str]:
    """The addresses on which any process of this network listens."""
    for table in ("tcp", "tcp6"):
        for line in Path("/proc/net", table).read_text().splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            if state == LISTENING:
                words = np.frombuffer(bytes.fromhex(local.partition(":")[0]), ">u4").astype("=u4")
                address = ipaddress.ip_address(words.tobytes())
                yield str(getattr(address, "ipv4_mapped", None) or address)


class Watch(contextlib.AbstractContextManager["Watch"]):
    """Samples the sockets and the memory of all that this process starts."""

    def __init__(self, folder: Path, interval: float = 0.25) -> None:
        self.addresses: dict[str, set[str]] = defaultdict(set)  # by whether XGBoost was training
        self.started: set[int] = set()
        self.node_mib: dict[int, float] = defaultdict(float)  # the peak of each Ray node's processes
        self._folder, self._interval, self._done = folder, interval, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._done.wait(self._interval):
            addresses = set(listening())
            self.addresses["xgboost" if self._boosting() else "otherwise"] |= addresses
            everyone = processes()
            nodes: dict[int, float] = defaultdict(float)
            for pid, (_, _, size) in everyone.items():
                line = [pid]
                while line[-1] in everyone and line[-1] != os.getpid():
                    line.append(everyone[line[-1]][0])
                if line[-1] == os.getpid() != pid:
                    self.started.add(pid)
                    for ancestor in line:
                        if everyone[ancestor][1] == "raylet":
                            nodes[ancestor] += size
            for node, size in nodes.items():
                self.node_mib[node] = max(self.node_mib[node], size)

    def _boosting(self) -> bool:
        with contextlib.suppress(OSError):  # a folder went while it was listed
            checkpoints = self._folder.glob("*/models/.*/checkpoints/*/xgboost")
            return any(not stage.with_suffix(".json").exists() for stage in checkpoints)
        return False
