"""`aha consume`"""

from importlib.util import find_spec
from typing import Any

from typer.core import TyperCommand

from aha.cli.settings_flags import command_for
from ranker.errors import AhaError


def consume() -> None:
    """Record the events in Kafka topics, as /events does."""


class ConsumeCommand(TyperCommand):
    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        from app.kafka.settings import CONSUMER_ONLY, SHARED_WITH_SERVICE, ConsumerSettings

        def run(settings: ConsumerSettings) -> None:
            if not find_spec("confluent_kafka"):
                raise AhaError(
                    "This command needs confluent-kafka. In the checkout, run: pip install '.[kafka]'"
                )
            from app.process import consumer

            consumer.consume(settings)

        return command_for(
            run, ConsumerSettings, CONSUMER_ONLY + SHARED_WITH_SERVICE, self.help
        ).make_context(*args, **kwargs)
