"""Real Ray clusters, watched from outside, in a network that has nothing but loopback."""

import contextlib
import hashlib
import ipaddress
import json
import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ranker.bundle.manifest import read_manifest
from ranker.bundle.registry import versions
from training.dataset.shards import Shard

ROOT = Path(__file__).parents[3]
# XGBoost's peers listen on every interface, and no setting changes that. So here there is only one.
SET_UP = 'ip link set lo up && mount --bind "$0" /etc/resolv.conf && exec "$@"'
RESOLVER = str(Path(__file__).with_name("resolv.conf"))  # see `names_asked`
ISOLATED = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", SET_UP, RESOLVER]
LISTENING = "0A"


def can_isolate():
    with contextlib.suppress(OSError):
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    return False


class Ran(NamedTuple):
    code: int
    said: str
    seconds: float
    peak_mib: float


def train(folder, *arguments, crashes=""):
    """`aha train` into `folder`/models. The shards of each fit are left in `folder`."""
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "tests.training.cluster.driver", folder, crashes, "train", *arguments]
    started = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command), "--models", folder / "models"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Ran(process.returncode, said, time.perf_counter() - started, usage.ru_maxrss / 1024)


def manifest_in(folder):
    (version,) = versions(folder / "models")
    manifest = read_manifest(folder / "models" / version)
    del manifest.checksums["report.html"], manifest.checksums["manifest.json"]  # which tell the version
    return manifest


def lists_in(shards):
    """Every list's features, history and label, bit for bit, whatever shard it is in."""
    found = Counter()
    for shard in shards:
        features, role = shard.features(), shard.folder.name.partition("-")[0]
        edges = features.lengths.cumsum()[:-1]
        rows = (np.split(own, edges) for own in (features.matrix, features.known, shard.choices().labels))
        for parts in zip(features.history, *rows, strict=True):
            found[role, hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()] += 1
    return found


def kept_lists(folder):
    return lists_in(map(Shard, (folder / "validated").iterdir()))


def processes():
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


def listening():
    """The addresses on which any process of this network listens."""
    for table in ("tcp", "tcp6"):
        for line in Path("/proc/net", table).read_text().splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            if state == LISTENING:
                words = np.frombuffer(bytes.fromhex(local.partition(":")[0]), ">u4").astype("=u4")
                address = ipaddress.ip_address(words.tobytes())
                yield getattr(address, "ipv4_mapped", None) or address


def attempts_to_leave():
    """With loopback alone, each connection or packet to anywhere else counts as one without a route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


def names_asked():
    """Be this network's name server, which knows no name. The set fills with those that it is asked for."""
    server, names = socket.socket(type=socket.SOCK_DGRAM), set()
    server.bind(("127.0.0.1", 53))

    def refuse():
        while True:
            query, asker = server.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1 : at + 1 + query[at]].decode())
                at += 1 + query[at]
            names.add(".".join(labels))
            server.sendto(query[:2] + b"\x81\x83" + query[4:], asker)

    threading.Thread(target=refuse, daemon=True).start()
    return names


class Watch(contextlib.AbstractContextManager):
    """Samples the sockets and the memory of all that this process starts."""

    def __init__(self, folder, interval=0.25):
        self.addresses = defaultdict(set)  # by whether XGBoost was training
        self.started = set()
        self.node_mib = defaultdict(float)  # the peak of each Ray node's processes together
        self._folder, self._interval, self._done = folder, interval, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()

    def _run(self):
        while not self._done.wait(self._interval):
            addresses = set(map(str, listening()))
            self.addresses["xgboost" if self._boosting() else "otherwise"] |= addresses
            everyone, nodes = processes(), Counter()
            for pid, (_, _, size) in everyone.items():
                line = [pid]
                while line[-1] in everyone and line[-1] != os.getpid():
                    line.append(everyone[line[-1]][0])
                if line[-1] == os.getpid() != pid:
                    self.started.add(pid)
                    nodes.update({own: size for own in line if everyone[own][1] == "raylet"})
            for node, size in nodes.items():
                self.node_mib[node] = max(self.node_mib[node], size)

    def _boosting(self):
        with contextlib.suppress(OSError):  # a folder went while it was listed
            checkpoints = self._folder.glob("*/models/.*/checkpoints/*/xgboost")
            return any(not stage.with_suffix(".json").exists() for stage in checkpoints)
        return False


def story(folder, *arguments):
    """What the tests look at. It runs in a process of its own, in the isolated network."""
    from training.cluster.local import local_ray

    runs, names = {}, names_asked()
    with Watch(folder) as watch:
        runs["local"] = train(folder / "local", folder / "few.csv", "--ray", "local")
        with local_ray([0, 1, 1]) as address:
            on_ray = *arguments, "--ray", address
            runs["unbroken"] = train(folder / "unbroken", *on_ray)
            runs["crashed"] = train(folder / "broken", *on_ray, crashes="worker validated/network")
            runs["resumed"] = train(folder / "broken", *on_ray)
    return {
        "runs": runs,
        "addresses": {when: sorted(own) for when, own in watch.addresses.items()},
        "attempts_to_leave": attempts_to_leave(),
        "names": sorted(names),
        "started": len(watch.started),
        "left": [name for pid, (_, name, _) in processes().items() if pid in watch.started],
    }


if __name__ == "__main__":
    print(json.dumps(story(Path(sys.argv[1]), *sys.argv[2:])))
