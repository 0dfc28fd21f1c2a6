"""All that talks to Kafka. Its calls block, so the event loop makes them on a thread."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from logging import ERROR, WARNING
from typing import TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

from app.kafka.properties import Properties, connection_properties, consumer_properties
from app.kafka.settings import ConsumerSettings
from app.logs import log
from app.metrics import KAFKA_FAULTS, Metrics
from ranker.errors import AhaError

START_SECONDS = 15  # for a broker to answer
POLL_SECONDS = 0.2
COPY_SECONDS = 10  # for a dead letter to be delivered
BATCH_MESSAGES, BATCH_BYTES = 1_000, 64 * 1024  # so that a batch is about as much as one request to /events

Client = TypeVar("Client", Consumer, Producer)


def place_of(message: Message) -> str:
    return f"{message.topic()}/{message.partition()}/{message.offset()}"


class Kafka:
    """Raises AhaError if the brokers cannot be reached, or lack a topic. Later, it waits for them."""

    def __init__(self, settings: ConsumerSettings, metrics: Metrics) -> None:
        self._metrics, self._dead_letters = metrics, settings.kafka_dead_letters
        self._last_fault = "no answer"
        if not settings.kafka_topics:
            raise AhaError("Name a topic with --kafka-topics TOPIC, or AHA_KAFKA_TOPICS.")
        if self._dead_letters in settings.kafka_topics:
            raise AhaError(
                "Bad messages would go round for ever. Give --kafka-dead-letters a topic of its own."
            )
        self._consumer = self._open(Consumer, consumer_properties(settings))
        self._producer = None
        try:
            for topic in filter(None, (*settings.kafka_topics, self._dead_letters)):
                self._require(topic)
            if self._dead_letters:
                patience = {"message.timeout.ms": str(COPY_SECONDS * 1000)}
                self._producer = self._open(Producer, patience | connection_properties(settings))
            self._consumer.subscribe(list(settings.kafka_topics))
        except BaseException:
            self.close()
            raise

    def fetch(self) -> list[Message]:
        """Wait briefly for a message, and take with it those that have arrived too."""
        messages: list[Message] = []
        size = 0
        while len(messages) < BATCH_MESSAGES and size < BATCH_BYTES:
            if (message := self._consumer.poll(0 if messages else POLL_SECONDS)) is None:
                break
            if error := message.error():
                self._note(error)
                break
            messages.append(message)
            size += len(message)
        return messages

    def copy_to_dead_letters(self, refused: Sequence[tuple[Message, str]]) -> None:
        """A copy that fails stops nothing, since the log says where the message still lies."""
        if self._producer is None or self._dead_letters is None:
            return
        for message, cause in refused:
            place = place_of(message)
            report = partial(self._report_copy, place)
            try:
                self._producer.produce(
                    self._dead_letters,
                    message.value(),
                    message.key(),
                    headers={"aha-source": place, "aha-cause": cause},
                    on_delivery=report,
                )
            except KafkaException as error:
                report(error.args[0], message)
        self._producer.flush()

    def allow_commit(self, messages: Sequence[Message]) -> None:
        for last in {(message.topic(), message.partition()): message for message in messages}.values():
            with suppress(KafkaException):  # the partition is another consumer's now, which reads them again
                self._consumer.store_offsets(last)

    def close(self) -> None:
        """Commit, and leave the group, so that others take our partitions at once."""
        self._consumer.close()

    def _open(self, kind: type[Client], properties: Properties) -> Client:
        try:
            return kind({**properties, "error_cb": self._note, "logger": logging.getLogger("kafka")})
        except KafkaException as error:
            raise AhaError(f"Kafka's client refuses --kafka-config: {error.args[0].str()}.") from None

    def _require(self, topic: str) -> None:
        try:
            error = self._consumer.list_topics(topic, START_SECONDS).topics[topic].error
        except KafkaException:
            self._consumer.poll(0)  # which reports what went wrong
            raise AhaError(
                f"No broker can be reached: {self._last_fault}. Check --kafka-brokers and --kafka-config."
            ) from None
        if error:
            raise AhaError(
                f"The topic {topic} cannot be used: {error.str()}. Create it, or allow access to it."
            )

    def _note(self, error: KafkaError) -> None:
        if error.fatal():
            raise AhaError(f"Kafka's client cannot go on: {error.str()}.")
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which follows the fault that says why
            self._last_fault = error.str()
        self._metrics.count(KAFKA_FAULTS, "kafka")
        log(WARNING, "kafka fault", cause=error.str())

    def _report_copy(self, place: str, error: KafkaError | None, _copy: Message) -> None:
        if error:
            self._metrics.count(KAFKA_FAULTS, "dead letter")
            log(ERROR, "dead letter not delivered", source=place, cause=error.str())
