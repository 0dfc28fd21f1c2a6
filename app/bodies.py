"""Reading a request's body, within limits of size, time and memory."""

import asyncio

from starlette.types import Message, Receive

from app.errors import OverloadedError, RefusalError
from app.limits import BODY_SECONDS, MAX_BODY_BYTES, MAX_UPLOAD_BYTES


class BodyReader:
    def __init__(self) -> None:
        self._held = 0  # bytes, of all bodies that are still arriving

    async def read(self, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        _check_size(int(headers.get(b"content-length", 0)))
        message = await receive()
        if not message.get("more_body"):  # nearly always, and it needs no timer
            return _chunk(message)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                return await self._read_rest(message, receive)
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


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(413, f"The body is larger than {MAX_BODY_BYTES:,} bytes. Send it in parts.")
