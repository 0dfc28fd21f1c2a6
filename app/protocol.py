"""Uvicorn's HTTP, with two gaps closed."""

import sys

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.limits import MAX_HEAD_BYTES


class Protocol(HttpToolsProtocol):
    """Uvicorn buffers headers without end, and loses the body of a request that offers an upgrade.

    Java's own HTTP client offers one, to HTTP/2, with every request.
    """

    _head_bytes = 0
    _in_head = True
    _after_offer: int | None = None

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
