"""A worker's parts, put together: its bundles, a store, a journal and the routes."""

import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from app.backends import open_backends
from app.catalogue.hotels import open_catalogue
from app.http.gateway import Gateway, Handler
from app.http.handlers import post_events, post_rank
from app.http.routes import create_routes
from app.live import LiveBundles
from app.metrics import Metrics
from app.ranking import Ranker
from app.recording import Recorder
from app.scoring import Scoring
from app.settings import Settings
from ranker.site import read_site


@asynccontextmanager
async def application(settings: Settings, metrics: Metrics, last_served: str) -> AsyncIterator[Gateway]:
    site, stop = read_site(settings.site), threading.Event()
    async with open_backends(settings, metrics) as (store, journal), AsyncExitStack() as stack:
        live = LiveBundles(settings, metrics, last_served)
        catalogue = await stack.enter_async_context(
            open_catalogue(store.hotels, live, site, settings, metrics)
        )
        recorder = Recorder(store, journal, site, metrics)
        ranker = Ranker(store, Scoring(live, metrics, settings.explore, catalogue.tables), journal, metrics)
        handlers: dict[str, Handler] = {
            "/rank": partial(post_rank, ranker),
            "/events": partial(post_events, recorder),
        }
        routes = create_routes(recorder, catalogue, live, metrics.board, site, settings.demo)
        threading.Thread(target=live.follow, args=(stop,), name="bundles").start()
        try:
            yield Gateway(handlers, routes, settings, metrics)
        finally:
            stop.set()
