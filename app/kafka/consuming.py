"""Record each message's events at least once. Their identities make that count as once."""

import asyncio
from logging import WARNING
from typing import NamedTuple

from confluent_kafka import Message

from app.errors import UnconfirmedError
from app.kafka.clients import Kafka, place_of
from app.limits import MAX_BODY_BYTES
from app.logs import log
from app.metrics import KAFKA_FAULTS, KAFKA_MESSAGES, Metrics
from app.recording import CheckedEvents, Recorder
from ranker.requests.errors import Fault, InvalidRequestError
from ranker.requests.records import Origin
from ranker.timestamps import now_ms

RETRY_SECONDS = 1
MAX_CAUSE_LENGTH = 1_000

_TOO_LARGE = Fault((), f"The message is larger than {MAX_BODY_BYTES:,} bytes. Send it in parts", "too_long")


class _Batch(NamedTuple):
    messages: list[Message]
    sound: list[CheckedEvents]
    refused: list[tuple[Message, str]]  # each with its cause


class Consuming:
    def __init__(self, kafka: Kafka, recorder: Recorder, metrics: Metrics, stop: asyncio.Event) -> None:
        self._kafka, self._recorder, self._metrics, self._stop = kafka, recorder, metrics, stop

    async def run(self) -> None:
        """Each batch is checked while the store works on the one before. The last is delivered again."""
        batch = _Batch([], [], [])
        while not self._stop.is_set():
            _, batch = await asyncio.gather(self._take(batch), self._next_batch())

    async def _next_batch(self) -> _Batch:
        batch = _Batch(await asyncio.to_thread(self._kafka.fetch), [], [])
        for message in batch.messages:
            try:
                batch.sound.append(self._check(message))
            except InvalidRequestError as error:
                batch.refused.append((message, str(error)[:MAX_CAUSE_LENGTH]))
        return batch

    async def _take(self, batch: _Batch) -> None:
        messages, sound, refused = batch
        if not await self._record(sound):
            return
        for message, cause in refused:
            log(WARNING, "message refused", source=place_of(message), cause=cause)
        if refused:
            await asyncio.to_thread(self._kafka.copy_to_dead_letters, refused)
        self._kafka.allow_commit(messages)
        self._metrics.count(KAFKA_MESSAGES, "recorded", by=len(sound))
        self._metrics.count(KAFKA_MESSAGES, "refused", by=len(refused))

    def _check(self, message: Message) -> CheckedEvents:
        if len(message) > MAX_BODY_BYTES:
            raise InvalidRequestError(_TOO_LARGE)
        _, timestamp = message.timestamp()  # negative if it has none
        # Offsets alone would repeat in a topic that is deleted and made again.
        origin = Origin(f"{place_of(message)}/{timestamp}", timestamp if timestamp >= 0 else now_ms())
        return self._recorder.check(message.value() or b"", origin)

    async def _record(self, bodies: list[CheckedEvents]) -> bool:
        """Try until it works. False if we were stopped first, and the messages must be delivered again."""
        while True:
            try:
                await self._recorder.record(*bodies)
                return True
            except UnconfirmedError as error:
                self._metrics.count(KAFKA_FAULTS, "recording")
                log(WARNING, "events not recorded yet", cause=error.cause)
            await asyncio.sleep(RETRY_SECONDS)
            if self._stop.is_set():
                return False
