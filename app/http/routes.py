"""The routes that are not in a hurry. The gateway answers `/rank` and `/events` itself."""

import pathlib
from typing import Annotated

from fastapi import FastAPI, Path, Request, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import TypeAdapter
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp

from app.catalogue.hotels import Catalogue
from app.http.docs import add_docs
from app.http.hotels import add_hotel_routes
from app.http.openapi import describe, guarded
from app.http.paths import id_in_path
from app.http.schemas import LiveModel, Status
from app.live import LiveBundles, Loaded
from app.metrics import Board
from app.recording import Recorder
from ranker.bundle.registry import RULE
from ranker.requests.fields import VisitorId
from ranker.requests.models import Json
from ranker.site import Site

_ID = TypeAdapter(VisitorId)
_PathId = Annotated[str, Path(alias="id", description="Percent-encoded.", examples=["s1"])]


class _Routes(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Without the outermost layer, which would answer 500 to the refusals that the gateway answers."""
        outermost = super().build_middleware_stack()
        assert isinstance(outermost, ServerErrorMiddleware)
        return outermost.app


def _describe(loaded: Loaded | None) -> Json:
    if loaded is None:
        return {"version": RULE, "device": "cpu", "simulated": False}
    manifest = loaded.bundle.manifest.model_dump(mode="json", exclude={"checksums"})
    return {**manifest, "version": loaded.bundle.version, "device": loaded.bundle.device}


def create_routes(
    recorder: Recorder,
    catalogue: Catalogue,
    live: LiveBundles,
    board: Board,
    site: Site,
    demo: pathlib.Path | None,
) -> FastAPI:
    app = _new_routes()

    @app.delete("/sessions/{id:text}", status_code=204, **guarded(404, 422))
    async def erase_session(request: Request, session_id: _PathId) -> None:
        """Erase a session's events, and its clickouts from its user's history. An unknown one is no error."""
        id_in_path(request, _ID)
        await recorder.erase("session", session_id)

    @app.delete("/users/{id:text}", status_code=204, **guarded(404, 422))
    async def erase_user(request: Request, user_id: _PathId) -> None:
        """Erase a user's history and sessions. An unknown one is no error."""
        id_in_path(request, _ID)
        await recorder.erase("user", user_id)

    @app.get("/model", response_model=LiveModel, **guarded())
    async def model() -> Json:
        """The bundle that this worker serves, or the rule if there is none, and its candidate."""
        candidate = live.candidate
        return {**_describe(live.current), "candidate": candidate and _describe(candidate)}

    add_hotel_routes(app, catalogue)
    _add_monitoring(app, board)
    add_docs(app)
    if demo:
        from app.demo import add_demo

        add_demo(app, demo)

    description = describe(app, site)
    app.openapi = lambda: description  # type: ignore[method-assign]
    return app


def create_monitoring_routes(board: Board) -> FastAPI:
    """For a process that ranks nothing."""
    app = _new_routes()
    _add_monitoring(app, board)
    return app


def _new_routes() -> FastAPI:
    return _Routes(
        title="aha",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )


def _add_monitoring(app: FastAPI, board: Board) -> None:
    as_text = guarded()
    as_text["responses"][200] = {"content": {"text/plain": {"schema": {"type": "string"}}}}

    @app.get("/metrics", response_class=Response, **as_text)
    async def metrics() -> Response:
        """Prometheus metrics, summed over the workers."""
        return Response(generate_latest(board), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def healthz() -> Status:
        """The worker is alive. Needs no key."""
        return Status()

    @app.get("/readyz")
    async def readyz() -> Status:
        """A warm worker is serving, whatever the state of the store and the journal. Needs no key."""
        return Status()
