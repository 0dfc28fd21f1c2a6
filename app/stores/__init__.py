"""Where sessions and users' histories live: Redis, Redis Cluster or an embedded SQLite file."""

from pathlib import Path

from app.stores.base import Store
from app.stores.redis_store import RedisStore
from app.stores.redis_url import read_url
from app.stores.sqlite_store import SqliteStore
from ranker.errors import AhaError


def open_store(
    redis_url: str | None,
    *,
    cluster: bool,
    data_dir: Path,
    read_timeout: float,
    write_timeout: float,
    password: str | None = None,
) -> Store:
    """Call it inside the event loop that will use the store. It connects on first use."""
    if redis_url:
        return RedisStore(read_url(redis_url, password, cluster), cluster, read_timeout, write_timeout)
    if cluster:
        raise AhaError("Redis Cluster needs the address of one of its nodes: set AHA_REDIS_URL.")
    return SqliteStore(data_dir, read_timeout, write_timeout)
