"""From a Redis URL to connections. No message here repeats any part of the URL, which may hold secrets."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.connection import Connection, SSLConnection, parse_url
from redis.exceptions import RedisError

from ranker.errors import AhaError

Address = tuple[str, int]

TLS_PARAMETERS = {
    f"ssl_{name}"
    for name in (
        *("ca_certs", "ca_data", "ca_path", "cert_reqs", "check_hostname", "certfile", "keyfile", "password"),
        *("min_version", "ciphers", "include_verify_flags", "exclude_verify_flags"),
    )
}
MALFORMED = (
    "AHA_REDIS_URL is malformed. Write it as redis://[user:password@]host[:port][/db], or as rediss://... "
    "for TLS with its ssl_* parameters, and percent-encode the password."
)


@dataclass(frozen=True)
class Endpoint:
    address: Address
    kind: type[Connection]
    options: dict[str, Any] = field(repr=False)

    def connection(self, address: Address) -> Connection:
        """Not yet connected. It has no timeouts or retries: `Node` and `Router` keep those."""
        return self.kind(
            host=address[0],
            port=address[1],
            protocol=2,
            driver_info=None,
            socket_timeout=None,
            socket_connect_timeout=None,
            **self.options,
        )


def read_url(url: str, password: str | None, cluster: bool) -> Endpoint:
    """A `password` takes the place of the URL's."""
    options = _parse(url)
    if options is None:
        raise AhaError(MALFORMED)
    kind = options.pop("connection_class", Connection)
    address = options.pop("host"), options.pop("port", 6379)
    if options.keys() - {"username", "password", "db"} - (TLS_PARAMETERS if kind is SSLConnection else set()):
        raise AhaError(
            "AHA_REDIS_URL has a parameter that aha does not take. Keep only db, username, password and, "
            f"with rediss://, {', '.join(sorted(TLS_PARAMETERS))}."
        )
    if cluster and options.get("db"):
        raise AhaError("Redis Cluster has only database 0: take the number out of AHA_REDIS_URL.")
    endpoint = Endpoint(address, kind, options | ({"password": password} if password else {}))
    if not _tls_loads(endpoint):
        raise AhaError("The ssl_* parameters of AHA_REDIS_URL do not load: check their files and values.")
    return endpoint


def _parse(url: str) -> dict[str, Any] | None:
    try:
        parts, options = urlsplit(url), dict(parse_url(url))
    except ValueError:
        return None
    database = parts.path.strip("/") or "0"
    # A `#`, `/` or `?` in a password cuts the URL short, and would make part of it the address.
    whole = not parts.fragment and database.isdecimal() and "@" not in parts.query
    return options if whole and parts.hostname and parts.scheme in ("redis", "rediss") else None


def _tls_loads(endpoint: Endpoint) -> bool:
    """Loading the certificates now, which redis-py remembers, also spares the first request."""
    try:
        connection = endpoint.connection(endpoint.address)
        if isinstance(connection, SSLConnection):
            connection.ssl_context.get()
    except (OSError, ValueError, TypeError, RedisError):
        return False
    return True
