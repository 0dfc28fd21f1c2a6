"""redis-py's three clients behind one interface. Each addition to them says which fault it is for."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Any, NamedTuple

import hiredis
from redis.asyncio import Connection, ConnectionPool, Redis, RedisCluster, Sentinel, SSLConnection
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import SentinelManagedConnection, SentinelManagedSSLConnection
from redis.backoff import NoBackoff
from redis.exceptions import RedisError, ResponseError, SlotNotCoveredError

from app.stores.base import StoreUnavailableError
from app.stores.deadlines import Deadlines
from app.stores.redis_url import Address, Endpoint

Command = tuple[str | bytes | int, ...]
Server = str | None  # a Cluster's master, as host:port. None leaves the choice to redis-py.
Replies = asyncio.Future[list[Any] | StoreUnavailableError]

SENTINEL_PAUSE = 1.0  # seconds between two questions for the master's address

_pack: Any = hiredis.pack_command  # its stub allows a command only one word


class Call(NamedTuple):
    commands: Sequence[Command]
    replies: Replies  # each command's reply, or its error

    def answer(self, replies: list[Any]) -> None:
        if not self.replies.done():
            self.replies.set_result(replies)


class Client:
    """One server. `patience` is the seconds of silence after which a connection is given up."""

    def __init__(self, endpoint: Endpoint, deadlines: Deadlines, patience: float) -> None:
        [(host, port)] = endpoint.addresses
        kind = _mended(SSLConnection if endpoint.tls else Connection, deadlines)
        pool = ConnectionPool(kind, host=host, port=port, **_common(patience), **endpoint.options)
        self._redis: Any = Redis.from_pool(pool)

    async def execute(self, calls: Sequence[Call], server: Server) -> None:
        """Send the calls together, and answer each as soon as its replies have come.

        redis-py's pipeline packs in Python and starts a timer for each reply, which every /rank would pay
        for. It also waits for the last reply, so busy callers would fall into step, and leave us and Redis
        idle by turns.
        """
        pool = self._redis.connection_pool
        connection = await pool.get_connection()
        patience, connection.socket_timeout = connection.socket_timeout, None
        try:
            async with asyncio.timeout(patience):  # redis-py closes a connection that is interrupted
                packed = [_pack(command) for call in calls for command in call.commands]
                await connection.send_packed_command(b"".join(packed))
                for call in calls:
                    call.answer([await self._reply(connection, command) for command in call.commands])
        finally:
            connection.socket_timeout = patience
            await pool.release(connection)

    async def _reply(self, connection: Connection, command: Command) -> Any:
        try:
            return await self._redis.parse_response(connection, command[0])
        except ResponseError as error:
            return error
        except Exception:
            await connection.disconnect()  # or the replies behind this one would go to the next caller
            raise

    def server_of(self, command: Command) -> Server:
        return None

    def servers(self) -> list[Server]:
        return [None]

    async def layout(self) -> object:
        """A value that stays the same for as long as no key moves from one server to another."""
        return None

    async def reconnect(self) -> None:
        """Leave a demoted master, to which redis-py would stay connected. Its name may lead elsewhere now."""
        await self._redis.connection_pool.update_active_connections_for_reconnect()
        await self._redis.connection_pool.disconnect(inuse_connections=False)

    async def close(self) -> None:
        await self._redis.aclose()


class SentinelClient(Client):
    def __init__(self, endpoint: Endpoint, deadlines: Deadlines, patience: float) -> None:
        of_sentinels = {"ssl": endpoint.tls, **_common(patience), **endpoint.sentinel_options}
        self._sentinel: Any = Sentinel(endpoint.addresses, sentinel_kwargs=of_sentinels)
        kind = _mended(SentinelManagedSSLConnection if endpoint.tls else SentinelManagedConnection, deadlines)
        self._redis = self._sentinel.master_for(
            str(endpoint.master), connection_class=kind, **_common(patience), **endpoint.options
        )
        self._following = asyncio.create_task(self._follow())

    async def _follow(self) -> None:
        """redis-py asks only when it connects, but a replaced master takes writes for some seconds more."""
        while True:
            await asyncio.sleep(SENTINEL_PAUSE)
            with suppress(RedisError):
                await self._redis.connection_pool.get_master_address()

    async def close(self) -> None:
        self._following.cancel()
        await asyncio.wait([self._following])
        await super().close()
        await self._sentinel.aclose()


class ClusterClient(Client):
    def __init__(self, endpoint: Endpoint, deadlines: Deadlines, patience: float) -> None:
        self._named = endpoint.addresses
        self._redis = RedisCluster(*endpoint.addresses[0], require_full_coverage=False, **_common(patience))
        [self._first] = self._redis.startup_nodes
        # Its constructor takes neither a connection class nor all of the ssl_* parameters.
        self._first.connection_class = _mended(SSLConnection if endpoint.tls else Connection, deadlines)
        self._first.connection_kwargs.update(endpoint.options)
        self._redis.get_connection_kwargs().update(
            endpoint.options, connection_class=self._first.connection_class
        )
        self._starting = asyncio.Lock()

    async def execute(self, calls: Sequence[Call], server: Server) -> None:
        await self._find_nodes()
        pipeline, target = self._redis.pipeline(), server and self._redis.get_node(node_name=server)
        for call in calls:
            for command in call.commands:
                pipeline.execute_command(*command, target_nodes=target)
        replies = iter(await pipeline.execute(raise_on_error=False))
        for call in calls:
            call.answer(list(islice(replies, len(call.commands))))

    async def _find_nodes(self) -> None:
        # redis-py would ask the first shard for the list of commands, and not start while that one is down.
        async with self._starting:
            if not self._redis.commands_parser.commands:
                await self._redis.commands_parser.initialize(self._first)
        # It would also forget the URL's host, which is the only way back once every node has a new address.
        await self._redis.initialize(additional_startup_nodes_info=self._named)

    def server_of(self, command: Command) -> Server:
        try:
            node = self._redis.get_node_from_key(command[3 if command[0] in ("EVAL", "EVALSHA") else 1])
        except SlotNotCoveredError:
            return None
        return str(node.name)

    def servers(self) -> list[Server]:
        return [node.name for node in self._redis.get_primaries()]

    async def layout(self) -> object:
        await self._find_nodes()
        await self._redis.nodes_manager.initialize(self._named)
        slots = {}
        for master in self._redis.get_primaries():
            nodes = await self._redis.execute_command("CLUSTER NODES", target_nodes=master)
            [itself] = [node for node in nodes.values() if "myself" in node["flags"]]
            if itself["migrations"] or "master" not in itself["flags"]:
                raise StoreUnavailableError("The Cluster is moving keys.")
            slots[itself["node_id"]] = itself["slots"]
        return slots

    async def reconnect(self) -> None:
        """A Cluster redirects by itself."""

    async def close(self) -> None:
        await super().close()
        await self._first.disconnect()


def _common(patience: float) -> dict[str, Any]:
    """`Pipelines` does the retrying, because it knows the deadlines."""
    timeouts = {"socket_timeout": patience, "socket_connect_timeout": patience}
    return {"protocol": 2, "driver_info": None, "retry": Retry(NoBackoff(), 0), **timeouts}


def _mended(kind: Any, deadlines: Deadlines) -> Any:
    failing: set[Address] = set()  # waiting for these is no fault of our own loop

    class Mended(kind):  # type: ignore[misc]
        async def connect_check_health(self, *arguments: Any, **named: Any) -> None:
            if self.is_connected:
                return
            address = self.host, self.port
            try:
                with nullcontext() if address in failing else deadlines.handshake():
                    await super().connect_check_health(*arguments, **named)
            except RedisError:
                failing.add(address)
                raise
            failing.discard(address)

        async def disconnect(self, *arguments: Any, **named: Any) -> None:
            # A graceful close keeps the socket and its unsent bytes for as long as the server is frozen.
            # redis-py has no public way to abort one, so pyproject.toml holds it to one minor version.
            if self._writer:
                self._writer.transport.abort()
            await super().disconnect(*arguments, **named)

    return Mended
