"""Real redis-server processes for tests, on free loopback ports. Use them as context managers."""

import shutil
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

from benchmarks.launch import redis_server as launch
from benchmarks.launch.ports import HOST, free_port
from benchmarks.launch.redis_server import REDIS, wait_until

REDIS_6, VALKEY = "redis6-server", "valkey-server"
BUS = 10_000  # a Cluster node also listens this far above its port


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is missing: .ci/run shows how to install it")


def free_cluster_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            port = free_port()
            probe.bind((HOST, port + BUS))
            return port


def make_certificate(folder):
    require("openssl")
    return launch.make_certificate(folder)


class RedisServer(launch.RedisServer):
    """Skips the test where a program is missing."""

    def __init__(self, *, program=REDIS, tls=False, **options):
        require(program)
        if tls:
            require("openssl")
        super().__init__(program=program, tls=tls, **options)


class RedisSentinel(RedisServer):
    """A Sentinel that knows a master as `main`, and fails it over by itself."""

    def __init__(self, master, master_password=None, **options):
        super().__init__(**options)
        lines = [f"monitor main {HOST} {master.port} 1", "down-after-milliseconds main 1000"]
        lines += [
            "failover-timeout main 2000",
            *([f"auth-pass main {master_password}"] * bool(master_password)),
        ]
        Path(self._folder.name, "sentinel.conf").write_text("".join(f"sentinel {line}\n" for line in lines))
        del self._settings["save"]
        self._settings.pop("tls-cluster", None)

    def _arguments(self):
        return ["sentinel.conf", "--sentinel", *super()._arguments()]


class RedisCluster:
    """Three masters with a replica each. `servers` has all six, and `url` names the first."""

    def __init__(self, *, password=None, tls=False, persistent=False, replicas=True, program=REDIS):
        require(program)
        self._options = {"password": password, "tls": tls, "persistent": persistent, "program": program}
        self._size = 6 if replicas else 3
        self.servers = []

    def __enter__(self):
        with ExitStack() as stack:
            for _ in range(self._size):
                settings = {
                    "cluster-enabled": "yes",
                    "cluster-node-timeout": 1000,
                    "cluster-require-full-coverage": "no",
                    "cluster-replica-validity-factor": 0,
                    "repl-diskless-sync": "no",
                    "repl-ping-replica-period": 1,  # a replica is listed once it has received something
                }
                certificate = self.servers[0].certificate if self.servers else None
                server = RedisServer(
                    **self._options, certificate=certificate, settings=settings, port=free_cluster_port()
                )
                self.servers.append(stack.enter_context(server))
            self._join()
            self.url = self.servers[0].url
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _join(self):
        for i, server in enumerate(self.servers):
            cluster(server, "SET-CONFIG-EPOCH", i + 1)
            if i < 3:
                cluster(server, "ADDSLOTS", *range(SLOTS * i // 3, SLOTS * (i + 1) // 3))
        for i, server in enumerate(self.servers):
            for other in self.servers[:i]:
                cluster(server, "MEET", HOST, other.port)
        for master, replica in zip(self.servers, self.servers[3:], strict=False):
            name = cluster(master, "MYID")
            wait_until(lambda r=replica, name=name: cluster(r, "REPLICATE", name), "a replica follows")
        self.wait_until_whole()

    def wait_until_whole(self):
        """Until every server knows every other's role, and every replica has its copy."""

        def whole(server):
            known = len({node[1] for shard in cluster(server, "SLOTS") for node in shard[2:]})
            linked = server.client.info("replication").get("master_link_status", "up") == "up"
            return known == self._size and linked and b"cluster_state:ok" in cluster(server, "INFO")

        wait_until(lambda: all(whole(server) for server in self.servers), "the cluster is whole")

    @property
    def masters(self):
        return [s for s in self.servers if s.running and s.client.info("replication")["role"] == "master"]

    def master_of(self, key):
        slots = cluster(next(server for server in self.servers if server.running), "SLOTS")
        port = next(master[1] for first, last, master, *_ in slots if first <= key_slot(key) <= last)
        return next(server for server in self.servers if server.port == port)

    def fail_over(self, master=None, *, crash=True):
        """Return a master's replica once it has taken over. A crashed master stays down until `start`."""
        master = master or self.masters[0]
        replica = next(
            server
            for server in self.servers
            if server.running and server.client.info("replication").get("master_port") == master.port
        )
        offset = master.client.info("replication")["master_repl_offset"]
        wait_until(lambda: replica.client.info()["master_repl_offset"] >= offset, "the replica catches up")
        if crash:
            master.stop()
        else:
            cluster(replica, "FAILOVER")

        def known_to(server):
            return any(shard[2][1] == replica.port for shard in cluster(server, "SLOTS"))

        wait_until(lambda: all(known_to(s) for s in self.servers if s.running), "the replica takes over")
        return replica

    def start(self):
        for server in self.servers:
            server.start()
        self.wait_until_whole()

    def stop(self):
        for server in self.servers:
            server.stop()

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        for server in self.servers:
            server.freeze()

    def thaw(self):
        for server in self.servers:
            server.thaw()


def cluster(server, *arguments):
    """A CLUSTER subcommand's reply, as the server gave it."""
    return server.client.execute_command("CLUSTER", *arguments)
