"""What the store tests share: records, and a look behind each kind of store."""

import asyncio
import functools
import re
import sqlite3
import subprocess
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

import numpy as np
import uvloop

from app.stores import late_links, open_store, sqlite_tables, values
from app.stores.base import StoreUnavailableError
from app.stores.redis_steps import session_key, user_key
from app.stores.sqlite_store import FILE_NAME
from ranker.events import CLICK, EVENT, Action
from tests.released.stores import released_store

HOUR = 3_600_000
DAY = 24 * HOUR


def in_loop(test):
    """Run an async test on the service's event loop."""

    @functools.wraps(test)
    def run(*arguments, **named):
        uvloop.run(test(*arguments, **named))

    return run


def event(identity, timestamp=None, step=0, action=Action.IMAGE, reference=7):
    timestamp = identity if timestamp is None else timestamp
    return np.array([(timestamp, step, identity, reference, 80.0, 3, action)], EVENT).tobytes()


def click(identity, timestamp=None, **fields):
    return event(identity, timestamp, action=Action.CLICKOUT, **fields)


def identities(state):
    return np.frombuffer(state.events, EVENT)["identity"].tolist()


def clicked(state):
    return np.frombuffer(state.clicks, CLICK)[["session", "identity"]].tolist()


async def eventually(call, seconds=15):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await call()
        except StoreUnavailableError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.02)


@asynccontextmanager
async def opened(url=None, *, cluster=False, data_dir=None, read_timeout=5, write_timeout=5, password=None):
    timeouts = {"read_timeout": read_timeout, "write_timeout": write_timeout}
    store = open_store(url, cluster=cluster, data_dir=data_dir, password=password, **timeouts)
    try:
        yield store
    finally:
        await store.close()


def documented_rules(of):
    """The ACL rules that docs/stores.md gives for a "server", a "cluster" or a "sentinel"."""
    page = (Path(__file__).parents[3] / "docs/stores.md").read_text()
    server, cluster, sentinel = re.search(
        r">PASSWORD (.*?)```.*?Cluster also needs `(.*?)`.*?needs only\s`(.*?)`", page, re.DOTALL
    ).groups()
    return {"server": server, "cluster": f"{server} {cluster}", "sentinel": sentinel}[of].split()


def restricted(redis, *more_rules):
    """The URL of a user who has only the documented rights."""
    servers = getattr(redis, "servers", [redis])
    rules = documented_rules("cluster" if len(servers) > 1 else "server")
    for server in servers:
        server.client.execute_command("ACL SETUSER", "aha", "reset", "on", ">word", *rules, *more_rules)
    return re.sub("//(.*@)?", "//aha:word@", redis.url, count=1)


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


def on_disk(folder):
    """Read by another process, because closing a database's file here would drop SQLite's locks on it."""
    return subprocess.run(["cat", *folder.iterdir()], capture_output=True, check=True).stdout


class Rig:
    def __init__(self, monkeypatch):
        self.now = values.now_ms()
        monkeypatch.setattr(values, "now_ms", lambda: self.now)
        monkeypatch.setattr(late_links, "GRACE", 0)
        monkeypatch.setattr(late_links, "PROMPT", 60)  # without the grace, asking again would settle nothing

    def wait(self, milliseconds):
        self.now += milliseconds
        self.expire(milliseconds)


class SqliteRig(Rig):
    def __init__(self, monkeypatch, folder):
        super().__init__(monkeypatch)
        self.folder = folder

    def open(self):
        return opened(data_dir=self.folder)

    def open_released(self):
        return released_store(data_dir=self.folder)

    def sql(self, statement, *arguments):
        with closing(sqlite3.connect(self.folder / FILE_NAME)) as database, database:
            return database.execute(statement, arguments).fetchall()

    def expire(self, _):
        with closing(sqlite_tables.connect(self.folder / FILE_NAME, 5)) as database:
            while sqlite_tables.sweep(database):
                pass

    def size(self):
        """Values and links."""
        return sum(
            self.sql(f"SELECT count(*) FROM {table}")[0][0] for table in ("sessions", "clicks", "links")
        )

    def erased_users(self):
        return len(self.sql("SELECT * FROM erased_users"))

    def spoil(self, whose, number, value):
        table = {"session": "sessions", "user": "clicks"}[whose]
        self.sql(f"UPDATE {table} SET value = ? WHERE {whose} = ?", value, number)

    def stored(self, whose, number):
        table = {"session": "sessions", "user": "clicks"}[whose]
        return self.sql(f"SELECT value FROM {table} WHERE {whose} = ?", number)[0][0]


class RedisRig(Rig):
    AGE = """for _, key in ipairs(redis.call('KEYS', '*')) do
        redis.call('PEXPIRE', key, string.format('%d', redis.call('PTTL', key) - ARGV[1])) end"""

    def __init__(self, monkeypatch, redis):
        super().__init__(monkeypatch)
        self.redis = redis
        self.cluster = hasattr(redis, "masters")
        self.masters = redis.masters if self.cluster else [redis]
        for master in self.masters:
            master.client.flushall()
            master.client.config_resetstat()
        self.url = restricted(redis)

    def open(self):
        return opened(self.url, cluster=self.cluster)

    def open_released(self):
        return released_store(self.redis.url, cluster=self.cluster)

    def expire(self, milliseconds):
        for master in self.masters:
            master.client.eval(self.AGE, 0, milliseconds)

    def size(self):
        clients = [master.client for master in self.masters]
        keys = [(client, key) for client in clients for key in client.keys("aha:{*")]
        return sum(client.zcard(key) if client.type(key) == b"zset" else 1 for client, key in keys)

    def erased_users(self):
        return sum(len(master.client.keys("aha:erased:*")) for master in self.masters)

    def _find(self, whose, number):
        key = {"session": session_key, "user": user_key}[whose](number)
        return (self.redis.master_of(key) if self.cluster else self.redis).client, key

    def spoil(self, whose, number, value):
        client, key = self._find(whose, number)
        client.delete(key)
        (client.set if isinstance(value, bytes) else client.rpush)(key, value)

    def stored(self, whose, number):
        client, key = self._find(whose, number)
        return client.get(key)
