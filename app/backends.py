"""The store and the journal that the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.journal.writer import Journal
from app.metrics import Metrics
from app.settings import Settings
from app.stores import open_store
from app.stores.base import Store


@asynccontextmanager
async def open_backends(settings: Settings, metrics: Metrics) -> AsyncIterator[tuple[Store, Journal | None]]:
    read_seconds, write_seconds = settings.read_timeout_ms / 1000, settings.write_timeout_ms / 1000
    store = open_store(
        settings.redis_url.get_secret_value() if settings.redis_url else None,
        cluster=settings.redis_cluster,
        data_dir=settings.data_dir,
        read_timeout=read_seconds,
        write_timeout=write_seconds,
        password=settings.redis_password.get_secret_value() if settings.redis_password else None,
    )
    journal = None
    if settings.journal:
        journal = Journal(
            settings.journal,
            settings.journal_days,
            metrics,
            rank_seconds=read_seconds,
            write_seconds=write_seconds,
        )
    try:
        yield store, journal
    finally:
        if journal:
            journal.close()
        await store.close()
