"""A real redis-server on a free loopback port."""

import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benchmarks.launch.ports import HOST, free_port

REDIS = "redis-server"


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting until {what}")


def make_certificate(folder: str | Path) -> Path:
    """A self-signed certificate for 127.0.0.1 and no other name. Its key lies beside it."""
    certificate = Path(folder) / "redis.crt"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=aha-test"
    files = ["-out", str(certificate), "-keyout", str(certificate.with_suffix(".key"))]
    command = ["openssl", *options.split(), "-addext", f"subjectAltName=IP:{HOST}", *files]
    subprocess.run(command, check=True, capture_output=True)
    return certificate


class RedisServer:
    """One server. `url` holds its password and certificate; `client` is a plain redis-py client of it."""

    def __init__(
        self,
        *,
        password: str | None = None,
        tls: bool = False,
        persistent: bool = False,
        certificate: Path | None = None,
        settings: Mapping[str, object] | None = None,
        program: str = REDIS,
        port: int | None = None,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="aha-redis-")
        self._program = program
        self._process: subprocess.Popen[bytes] | None = None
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

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def running(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        """Start on the same port and files as before, unless it is running."""
        if not self.running:
            self._process = subprocess.Popen([self._program, *self._arguments()], cwd=self._folder.name)
            wait_until(self.client.ping, "redis-server answers")

    def _arguments(self) -> list[str]:
        return [part for name, value in self._settings.items() for part in (f"--{name}", str(value))]

    def stop(self) -> None:
        """Crash: only a persistent server keeps its data."""
        if self._process:
            self.client.connection_pool.disconnect()
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        assert self._process
        self._process.send_signal(signal.SIGCONT)
