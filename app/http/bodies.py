"""Reading a request's body, within limits of size, time and memory, and unpacking it."""

import asyncio
import contextlib
import zlib

from starlette.types import Message, Receive

from app.errors import OverloadedError
from app.http.refusals import RefusalError
from app.limits import BODY_SECONDS, MAX_BODY_BYTES, MAX_UPLOAD_BYTES

_GZIP = b"\x1f\x8b"
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_UNREAD_CODINGS = (b"br", b"zstd", b"compress")


class BodyReader:
    def __init__(self) -> None:
        self._held = 0  # bytes, of all bodies that are still arriving

    async def read(self, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        _check_size(int(headers.get(b"content-length", 0)))
        message = await receive()
        if not message.get("more_body"):  # nearly always, and it needs no timer
            return _unpacked(_chunk(message), headers)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return _unpacked(await self._read_rest(message, receive), headers)
        except TimeoutError:
            detail = f"The body did not arrive within {BODY_SECONDS} seconds."
            raise RefusalError(408, detail, [(b"connection", b"close")]) from None

    async def _read_rest(self, message: Message, receive: Receive) -> bytes:
        body = bytearray()
        try:
            while True:
                chunk = _chunk(message)
                body += chunk
                self._held += len(chunk)
                _check_size(len(body))
                if not message.get("more_body"):
                    return bytes(body)
                if self._held > MAX_UPLOAD_BYTES:
                    raise OverloadedError
                message = await receive()
        finally:
            self._held -= len(body)


def _chunk(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise RefusalError(408, "The body ended early.", cause="the client left")
    chunk: bytes = message["body"]
    _check_size(len(chunk))
    return chunk


def _unpacked(body: bytes, headers: dict[bytes, bytes]) -> bytes:
    if b"content-encoding" not in headers and not body.startswith(_GZIP):
        return body
    coding = headers.get(b"content-encoding", b"").lower()
    if coding in _UNREAD_CODINGS:
        detail = f"The body is encoded as {coding.decode()}. Send it plain or gzipped."
        raise RefusalError(415, detail, [(b"accept-encoding", b"gzip, deflate")])
    if coding != b"deflate" and not body.startswith(_GZIP):  # a proxy may have unpacked it
        return body
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    with contextlib.suppress(zlib.error):
        body = stream.decompress(body, MAX_BODY_BYTES + 1)
    _check_size(len(body))
    if not stream.eof or stream.unused_data:
        raise RefusalError(400, "The body is not one whole gzip or deflate stream. Pack it again.")
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(413, f"The body is larger than {MAX_BODY_BYTES:,} bytes. Send it in parts.")
