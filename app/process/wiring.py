"""A worker's parts, put together: its bundles, a store, a journal and the routes."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.http.gateway import Gateway
from app.http.routes import create_routes
from app.journal.writer import Journal
from app.live import LiveBundles
from app.metrics import Metrics
from app.ranking import Scoring
from app.service import Service
from app.settings import Settings
from app.stores import open_store
from app.writes import to_writes


@asynccontextmanager
async def application(settings: Settings, metrics: Metrics, last_served: str) -> AsyncIterator[Gateway]:
    store = open_store(
        settings.redis_url.get_secret_value() if settings.redis_url else None,
        cluster=settings.redis_cluster,
        data_dir=settings.data_dir,
        read_timeout=settings.read_timeout_ms / 1000,
        write_timeout=settings.write_timeout_ms / 1000,
        password=settings.redis_password.get_secret_value() if settings.redis_password else None,
    )
    journal = _open_journal(settings, metrics)
    stop = threading.Event()
    try:
        live = LiveBundles(settings, metrics, last_served)
        threading.Thread(target=live.follow, args=(stop,), name="bundles").start()
        to_writes([])  # compiles, which the first event must not wait for
        service = Service(store, Scoring(live, metrics), journal, metrics)
        handlers = {"/rank": service.rank, "/events": service.record}
        routes = create_routes(service, live, metrics.board, settings.demo)
        yield Gateway(handlers, routes, settings, metrics)
    finally:
        stop.set()
        if journal:
            journal.close()
        await store.close()


def _open_journal(settings: Settings, metrics: Metrics) -> Journal | None:
    if settings.journal is None:
        return None
    return Journal(
        settings.journal,
        settings.journal_days,
        metrics,
        rank_seconds=settings.read_timeout_ms / 1000,
        write_seconds=settings.write_timeout_ms / 1000,
    )
