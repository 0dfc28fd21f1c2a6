"""Real redis-server processes for tests, on free loopback ports. Use them as context managers."""

import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot
from redis.retry import Retry

HOST = "127.0.0.1"
REDIS, REDIS_6, VALKEY = "redis-server", "redis6-server", "valkey-server"
BUS = 10_000  # a Cluster node also listens this far above its port


def require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is missing: .ci/run shows how to install it")


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def free_cluster_port():
    while True:
        with socket.socket() as probe, suppress(OSError, OverflowError):
            port = free_port()
            probe.bind((HOST, port + BUS))
            return port


def wait_until(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting until {what}")


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1 and no other name. Its key lies beside it."""
    require("openssl")
    certificate = Path(folder) / "redis.crt"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=aha-test"
    files = ["-out", certificate, "-keyout", certificate.with_suffix(".key")]
    command = ["openssl", *options.split(), "-addext", f"subjectAltName=IP:{HOST}", *files]
    subprocess.run(command, check=True, capture_output=True)
    return certificate


class RedisServer:
    """One server. `url` holds its password and certificate; `client` is a plain redis-py client of it."""

    def __init__(
        self,
        *,
        password=None,
        tls=False,
        persistent=False,
        certificate=None,
        settings=None,
        program=REDIS,
        port=None,
    ):
        require(program)
        self._folder = tempfile.TemporaryDirectory(prefix="aha-redis-")
        self._program, self._process = program, None
        self.port = port or free_port()
        self.certificate = certificate or (make_certificate(self._folder.name) if tls else None)
        self._settings = {"bind": HOST, "port": self.port, "save": "", "logfile": "log", **(settings or {})}
        if persistent:
            self._settings |= {"appendonly": "yes", "appendfsync": "always"}
        if password:
            self._settings |= {"requirepass": password, "masterauth": password}
        address = f":{quote(password, safe='')}@{HOST}:{self.port}" if password else f"{HOST}:{self.port}"
        self.url = f"redis://{address}"
        if self.certificate:
            self.url = f"rediss://{address}?ssl_ca_certs={quote(str(self.certificate))}"
            self._settings |= {
                "port": 0,
                "tls-port": self.port,
                "tls-cert-file": self.certificate,
                "tls-key-file": self.certificate.with_suffix(".key"),
                "tls-ca-cert-file": self.certificate,
                "tls-auth-clients": "no",
                "tls-cluster": "yes",
                "tls-replication": "yes",
            }
        self.client = redis.Redis.from_url(
            self.url, protocol=2, socket_timeout=5, retry=Retry(NoBackoff(), 1)
        )

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    @property
    def running(self):
        return self._process is not None

    def start(self):
        """Start on the same port and files as before, unless it is running."""
        if not self.running:
            self._process = subprocess.Popen([self._program, *self._arguments()], cwd=self._folder.name)
            wait_until(self.client.ping, "redis-server answers")

    def _arguments(self):
        return [part for name, value in self._settings.items() for part in (f"--{name}", str(value))]

    def stop(self):
        """Crash: only a persistent server keeps its data."""
        if self.running:
            self.client.connection_pool.disconnect()
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)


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
