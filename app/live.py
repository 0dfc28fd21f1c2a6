"""The bundle that a worker serves, which follows `models/current`."""

import threading
from logging import ERROR, INFO
from pathlib import Path

from app.logs import log
from app.metrics import REFUSED_BUNDLES, Metrics
from app.settings import Settings
from ranker import registry
from ranker.bundle import Bundle, load_bundle
from ranker.errors import BundleError

POLL_SECONDS = 0.5

Stamp = list[tuple[str, int, int]]


class LiveBundle:
    def __init__(self, settings: Settings, metrics: Metrics, last_served: str = "") -> None:
        """Load the current bundle. If it is broken, load the last good one, as running workers do."""
        self._models, self._device, self._metrics = settings.models, settings.device, metrics
        self._refused: Stamp | None = None
        self.bundle: Bundle
        version = registry.current_version(self._models) or last_served
        stamp = self._stamp(version)
        try:
            self._load(version)
        except BundleError as error:
            if not self._fall_back([last_served, *registry.earlier_versions(self._models)]):
                raise
            self._refuse(version, stamp, error)

    def follow(self, stop: threading.Event) -> None:
        """Run on a thread of its own: loading, checking and warming a bundle takes seconds."""
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        version, stamp = None, Stamp()
        try:
            version = registry.current_version(self._models)
            if version is None or version == self.bundle.version:
                return
            stamp = self._stamp(version)
            if stamp != self._refused:
                self._load(version)
                self._refused = None
                log(INFO, "bundle loaded", model=version, device=self.bundle.device)
        except Exception as error:  # whatever it was, the old bundle goes on serving and this thread lives
            if stamp != self._refused:
                self._refuse(version, stamp, error)

    def _load(self, version: str) -> None:
        self.bundle = load_bundle(registry.bundle_path(self._models, version), self._device)
        self._metrics.serving(version)

    def _fall_back(self, versions: list[str]) -> bool:
        for version in filter(None, versions):
            try:
                self._load(version)
            except BundleError:
                continue
            return True
        return False

    def _refuse(self, version: str | None, stamp: Stamp, error: Exception) -> None:
        self._refused = stamp
        self._metrics.count(REFUSED_BUNDLES)
        log(
            ERROR,
            "bundle refused",
            refused=version,
            cause=str(error) or repr(error),
            model=self.bundle.version,
        )

    def _stamp(self, version: str) -> Stamp:
        """Differs once the bundle has been promoted again or any of its files has changed."""
        files = (self._models / version).rglob("*") if version in registry.versions(self._models) else []
        return [_state(path) for path in (self._models / registry.CURRENT, *sorted(files))]


def _state(path: Path) -> tuple[str, int, int]:
    try:
        status = path.stat()
    except OSError:
        return str(path), 0, 0
    return str(path), status.st_size, status.st_ctime_ns
