"""Uvicorn's HTTP, with its gaps closed."""

import asyncio
import sys
import time
from collections.abc import Callable, Sized
from typing import Any

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.http.connections import SECONDS, Connections, Wait
from app.limits import MAX_HEAD_BYTES

_TOO_SLOW = b'{"detail":"The request did not arrive within %d seconds."}' % SECONDS[Wait.HEAD]
_TIMEOUT = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%s" % (len(_TOO_SLOW), _TOO_SLOW)
)


class _Flow(FlowControl):
    """Reads no further while pipelined requests wait. Uvicorn would queue them without end."""

    def __init__(self, transport: asyncio.Transport, pipeline: Sized) -> None:
        super().__init__(transport)
        self._pipeline = pipeline

    def resume_reading(self) -> None:
        if self.read_paused and not self._pipeline:
            super().resume_reading()


class _WholeAnswers:
    """The transport that uvicorn writes answers to. It would send each head in a packet of its own."""

    def __init__(self, transport: asyncio.Transport, has_body_to_come: Callable[[], bool]) -> None:
        self._transport, self._has_body_to_come, self._held = transport, has_body_to_come, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        self._held += data
        if not self._has_body_to_come():
            answer, self._held = self._held, b""
            self._transport.write(answer)


class Protocol(HttpToolsProtocol):
    """Uvicorn buffers headers without end, waits for ever for a caller, and loses the body of a request that
    offers an upgrade. Java's own HTTP client offers one, to HTTP/2, with every request.
    """

    _head_bytes = 0
    _in_head = True
    _requests = 0
    _after_offer: int | None = None
    _answering: RequestResponseCycle | None = None  # `cycle` is the latest request, which may be a later one

    def __init__(self, *args: Any, watch: Connections, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._watch, self.opened = watch, time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _Flow(transport, self.pipeline)
        self._answers = _WholeAnswers(transport, self._has_body_to_come)
        self._watch.admit()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
        super().connection_lost(exc)

    @property
    def unread_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def waiting(self) -> tuple[Wait, int] | None:
        if unread := self.unread_bytes:
            return Wait.READING, unread
        if self.transport.is_closing():
            return None
        answering = self._answering
        if answering and not answering.response_complete and not answering.more_body:
            return None
        wait = Wait.BODY if not self._in_head else Wait.HEAD if self._head_bytes else Wait.REQUEST
        return wait, self._requests

    def cut(self, wait: Wait) -> None:
        if wait is Wait.HEAD or (wait is Wait.BODY and not self.cycle.response_started):
            self.transport.write(_TIMEOUT)
        if wait is Wait.READING:
            self.transport.abort()  # closing would wait for the caller to read
        else:
            self.transport.close()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering, cycle.transport = cycle, self._answers  # type: ignore[assignment]
        super()._start_asgi_task(cycle, app)

    def _has_body_to_come(self) -> bool:
        assert self._answering
        return self._answering.expected_content_length > 0 and self._answering.scope["method"] != "HEAD"

    def data_received(self, data: bytes) -> None:
        if self._in_head:
            self._head_bytes += len(data)
        super().data_received(data)
        while self._after_offer is not None:
            data, self._after_offer = self._head_without_offer() + data[self._after_offer :], None
            self.parser = httptools.HttpRequestParser(self)
            super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are larger than {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes, self._in_head = 0, False
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_head = True
        self._requests += 1
        super().on_message_complete()

    def _should_upgrade(self) -> bool:
        """Saying yes keeps uvicorn from starting the request, and has it call the next method."""
        return self._get_upgrade() is not None

    def handle_websocket_upgrade(self) -> None:
        offer = sys.exception()
        assert isinstance(offer, httptools.HttpParserUpgrade)
        self._after_offer = offer.args[0]

    def _head_without_offer(self) -> bytes:
        headers = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/1.1\r\n%s\r\n" % (self.parser.get_method(), self.url, b"".join(headers))
