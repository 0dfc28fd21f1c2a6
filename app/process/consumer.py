"""The process of `aha consume`: Kafka's clients, a store, a journal, and perhaps a port for metrics."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, closing, nullcontext
from functools import partial
from logging import INFO

import uvicorn

from app.backends import open_backends
from app.http.gateway import Gateway
from app.http.routes import create_monitoring_routes
from app.journal.open_file import check_folder
from app.kafka.clients import Kafka
from app.kafka.consuming import Consuming
from app.kafka.settings import ConsumerSettings
from app.logs import configure_logs, log, never_waiting
from app.metrics import DROPPED_LOGS, Board, Metrics
from app.process.listening import listen, url_of
from app.recording import Recorder
from ranker.site import Site, read_site


def consume(settings: ConsumerSettings) -> None:
    """Consume until SIGTERM or SIGINT."""
    configure_logs(settings.log_level)
    site, metrics = read_site(settings.site), Metrics(Board(1), 0)
    if settings.journal:
        check_folder(settings.journal)
    with never_waiting(partial(metrics.count, DROPPED_LOGS)):
        with closing(Kafka(settings, metrics)) as kafka:
            asyncio.run(_consume(settings, site, kafka, metrics))
        log(INFO, "stopped")


async def _consume(settings: ConsumerSettings, site: Site, kafka: Kafka, metrics: Metrics) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        store, journal = await stack.enter_async_context(open_backends(settings, metrics))
        recorder, url = Recorder(store, journal, site, metrics), None
        if settings.metrics_port is not None:
            url = await stack.enter_async_context(_monitoring(settings, metrics))
        log(
            INFO,
            "consuming",
            topics=settings.kafka_topics,
            store="redis" if settings.redis_url else "sqlite",
            journal=settings.journal and str(settings.journal),
            url=url,
        )
        await Consuming(kafka, recorder, metrics, stop).run()


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they stop the consumer, which then stops this


@asynccontextmanager
async def _monitoring(settings: ConsumerSettings, metrics: Metrics) -> AsyncIterator[str]:
    """Serve the metrics and the probes, under the service's rules of access. Yields their URL."""
    gateway = Gateway({}, create_monitoring_routes(metrics.board), settings, metrics)
    quiet = uvicorn.Config(gateway, ws="none", lifespan="off", log_config=None, timeout_graceful_shutdown=1)
    server = _Server(quiet)
    with listen(settings, "metrics_port") as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            await serving
