"""The bundles that a worker serves, which follow `models/current` and `models/candidate`."""

import threading
from logging import ERROR, INFO
from pathlib import Path
from typing import NamedTuple

from app.health.drift import Drift
from app.logs import log
from app.metrics import REFUSED_BUNDLES, Metrics
from app.settings import Settings
from ranker.bundle import registry
from ranker.bundle.bundle import Bundle, load_bundle
from ranker.bundle.explain import Explainer
from ranker.bundle.network import check_device
from ranker.bundle.registry import CANDIDATE, CURRENT, RULE
from ranker.errors import BundleError

POLL_SECONDS = 0.5

Stamp = list[tuple[str, int, int]]


class Loaded(NamedTuple):
    bundle: Bundle
    explainer: Explainer
    drift: Drift


class LiveBundles:
    def __init__(self, settings: Settings, metrics: Metrics, last_served: str = "") -> None:
        """If the current bundle is broken, serve what served last, as running workers do."""
        self._models, self._device, self._metrics = settings.models, settings.device, metrics
        self._loaded: dict[str, Loaded | None] = {CURRENT: None, CANDIDATE: None}
        self._refused: dict[str, Stamp] = {}
        registry.check_folder(self._models)
        check_device(self._device)  # now, and not when the first bundle comes
        version = registry.current_version(self._models)
        if version is None:
            self._fall_back([last_served, RULE])
        elif version == RULE:
            self._serve(CURRENT, None)
        else:
            stamp = self._stamp(CURRENT, version)
            try:
                self._load(CURRENT, version)
            except BundleError as error:
                if not self._fall_back([last_served, *registry.earlier_versions(self._models)]):
                    raise
                self._refuse(CURRENT, version, stamp, error)
        self._refresh(CANDIDATE)

    @property
    def current(self) -> Loaded | None:
        """None while the rule ranks: before the first bundle, or after a rollback past it."""
        return self._loaded[CURRENT]

    @property
    def candidate(self) -> Loaded | None:
        return self._loaded[CANDIDATE]

    def follow(self, stop: threading.Event) -> None:
        """Run on a thread of its own: loading, checking and warming a bundle takes seconds."""
        while not stop.wait(POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        self._refresh(CURRENT)
        self._refresh(CANDIDATE)

    def _refresh(self, role: str) -> None:
        version, stamp = None, Stamp()
        try:
            version = registry.named_version(self._models, role)
            if version is None and role == CANDIDATE and self.candidate:
                self._serve(CANDIDATE, None)
                log(INFO, "candidate dropped")
            if version == RULE and role == CURRENT:
                if self.current:
                    self._serve(CURRENT, None)
                    log(INFO, "bundle dropped", model=RULE)
                return
            if version is None or version == self._version(role):
                return
            stamp = self._stamp(role, version)
            if stamp != self._refused.get(role):
                bundle = self._load(role, version)
                self._refused.pop(role, None)
                log(INFO, "bundle loaded", role=role, model=version, device=bundle.device)
        except Exception as error:  # whatever it was, the old bundle goes on serving and this thread lives
            if stamp != self._refused.get(role):
                self._refuse(role, version, stamp, error)

    def _load(self, role: str, version: str) -> Bundle:
        """A candidate that is promoted is in memory already."""
        loaded = next(
            (self._loaded[other] for other in self._loaded if self._version(other) == version), None
        )
        if loaded is None:
            path = registry.bundle_path(self._models, version)
            before = _files(path)
            bundle = load_bundle(path, self._device)
            loaded = Loaded(bundle, Explainer(bundle), Drift(bundle))
            if _files(path) != before:  # what was loaded may not be what was checked
                raise BundleError(f"Bundle {version} changed while it was loading. Copy it in full first.")
        self._serve(role, loaded)
        return loaded.bundle

    def _serve(self, role: str, loaded: Loaded | None) -> None:
        self._loaded[role] = loaded
        self._metrics.serving(self._version(CURRENT) or RULE, self._version(CANDIDATE) or "")

    def _version(self, role: str) -> str | None:
        loaded = self._loaded[role]
        return loaded.bundle.version if loaded else None

    def _fall_back(self, versions: list[str]) -> bool:
        for version in filter(None, versions):
            try:
                if version == RULE:
                    self._serve(CURRENT, None)
                else:
                    self._load(CURRENT, version)
            except BundleError:
                continue
            return True
        return False

    def _refuse(self, role: str, version: str | None, stamp: Stamp, error: Exception) -> None:
        self._refused[role] = stamp
        self._metrics.count(REFUSED_BUNDLES)
        serving = self._version(role) or self._version(CURRENT) or RULE
        log(
            ERROR,
            "bundle refused",
            role=role,
            refused=version,
            cause=str(error) or repr(error),
            model=serving,
        )

    def _stamp(self, role: str, version: str) -> Stamp:
        """Differs once the bundle has been named again or any of its files has changed."""
        files = _files(self._models / version) if version in registry.versions(self._models) else []
        return [_state(self._models / role), *files]


def _files(bundle: Path) -> Stamp:
    return [_state(path) for path in sorted(bundle.rglob("*"))]


def _state(path: Path) -> tuple[str, int, int]:
    try:
        status = path.stat()
    except OSError:
        return str(path), 0, 0
    return str(path), status.st_size, status.st_ctime_ns
