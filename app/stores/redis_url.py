"""Reading a Redis URL. No message here repeats any part of it, because it may hold secrets."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio.connection import SSLConnection, parse_url
from redis.exceptions import RedisError

from ranker.errors import AhaError

Address = tuple[str, int]

REDIS_PORT, SENTINEL_PORT = 6379, 26379
TLS_PARAMETERS = {
    f"ssl_{name}"
    for name in (
        *("ca_certs", "ca_data", "ca_path", "cert_reqs", "check_hostname", "certfile", "keyfile", "password"),
        *("min_version", "ciphers", "include_verify_flags", "exclude_verify_flags"),
    )
}
SENTINEL_FORM = "redis+sentinel://[user:password@]host[:port][,host[:port]...]/master[/db]"
MALFORMED = (
    f"AHA_REDIS_URL is malformed. Write it as redis://[user:password@]host[:port][/db] or {SENTINEL_FORM}, "
    "with rediss in place of redis for TLS, and percent-encode the password."
)


@dataclass(frozen=True, repr=False)
class Endpoint:
    addresses: list[Address]  # of one server, or of the Sentinels
    tls: bool
    options: dict[str, Any]  # redis-py's, for the servers that hold the data
    master: str | None = None  # the name by which the Sentinels know it
    sentinel_options: dict[str, Any] = field(default_factory=dict)


def read_url(url: str, password: str | None, cluster: bool) -> Endpoint:
    """A `password` takes the place of the URL's."""
    try:
        endpoint = _parse(url)
    except ValueError:
        endpoint = None  # raising from here would chain an error that quotes the URL
    if endpoint is None:
        raise AhaError(MALFORMED)
    if endpoint.options.keys() - {"username", "password", "db"} - (TLS_PARAMETERS if endpoint.tls else set()):
        raise AhaError(
            "AHA_REDIS_URL has a parameter that aha does not take. Keep only db, username and password; "
            "with Sentinel, sentinel_username and sentinel_password; "
            f"and with TLS, {', '.join(sorted(TLS_PARAMETERS))}."
        )
    if cluster and endpoint.master:
        raise AhaError("AHA_REDIS_URL names Sentinels, which a Cluster has not: unset AHA_REDIS_CLUSTER.")
    if cluster and endpoint.options.get("db"):
        raise AhaError("Redis Cluster has only database 0: take the number out of AHA_REDIS_URL.")
    if endpoint.tls and not _tls_loads(endpoint):
        raise AhaError("The ssl_* parameters of AHA_REDIS_URL do not load: check their files and values.")
    if password:
        endpoint.options["password"] = password
    return endpoint


def _parse(url: str) -> Endpoint:
    if not urlsplit(url).scheme.endswith("+sentinel"):
        return _parse_server(url, REDIS_PORT)
    # Each Sentinel is read as if the URL named it alone, and had no master's name.
    scheme, authority, path, query, fragment = urlsplit(url)
    login, at, hosts = authority.rpartition("@")
    master, _, database = path.removeprefix("/").partition("/")
    if not master or "@" in master:
        raise ValueError
    before, after = f"{scheme.removesuffix('+sentinel')}://{login}{at}", f"/{database}?{query}#{fragment}"
    sentinels = [_parse_server(before + host + after, SENTINEL_PORT) for host in hosts.split(",")]
    options = sentinels[0].options
    sentinel_options = {name: options[name] for name in options.keys() & TLS_PARAMETERS}
    sentinel_options |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [sentinel.addresses[0] for sentinel in sentinels]
    return Endpoint(addresses, sentinels[0].tls, options, unquote(master), sentinel_options)


def _parse_server(url: str, default_port: int) -> Endpoint:
    parts = urlsplit(url)
    options: dict[str, Any] = dict(parse_url(url))
    database = parts.path.strip("/") or "0"
    # A `#`, `/` or `?` in a password cuts the URL short, and would make part of it the address.
    whole = not parts.fragment and database.isdecimal() and "@" not in parts.query
    if not (whole and parts.hostname and parts.scheme in ("redis", "rediss")):
        raise ValueError
    address = options.pop("host"), options.pop("port", default_port)
    return Endpoint([address], options.pop("connection_class", None) is SSLConnection, options)


def _tls_loads(endpoint: Endpoint) -> bool:
    """Loading the certificates now, which redis-py remembers, also spares the first request."""
    try:
        SSLConnection(**endpoint.options).ssl_context.get()
    except (OSError, ValueError, TypeError, RedisError):
        return False
    return True
