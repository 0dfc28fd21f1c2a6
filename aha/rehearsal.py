"""Try aha without real visitors: make up a log, or play one against a running service."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aha.arguments import AnyPath, Logs, SiteFile, path_of, site_of
from aha.display import Displayed, Table
from aha.errors import fixable
from ranker.disk import writing_to


@dataclass(frozen=True, repr=False)
class Simulation(Displayed):
    log: Path
    items: Path
    rows: int
    sessions: int
    clickouts: int
    hotels: int

    def _parts(self) -> Iterator[str | Table]:
        yield f"{self.log}: {self.rows:,} rows, {self.sessions:,} sessions, {self.clickouts:,} clickouts"
        yield f"{self.items}: {self.hotels:,} hotels"
        yield "This data is simulated: scores on it say nothing of ranking quality."


@fixable()
def simulate(out: AnyPath, sessions: int = 10_000, seed: int = 0) -> Simulation:
    """Write a made-up click log and hotel file in trivago's format into the folder `out`."""
    from training import simulator

    with writing_to(folder := path_of(out, "out")):
        made = simulator.simulate(folder, sessions, seed)
    files = folder / simulator.LOG_FILE, folder / simulator.HOTELS_FILE
    return Simulation(*files, made.rows, made.sessions, made.clickouts, made.hotels)


@dataclass(frozen=True, repr=False)
class Replay(Displayed):
    mrr: float
    median_ms: float  # of /rank
    p99_ms: float
    clicks: int
    degraded: int  # answers
    simulated: bool

    def to_dict(self) -> dict[str, Any]:
        """As `aha replay --json` prints it."""
        counts = {"clicks": self.clicks, "degraded": self.degraded, "simulated": self.simulated}
        return {"mrr": self.mrr, "latency_ms": {"median": self.median_ms, "p99": self.p99_ms}, **counts}

    def _parts(self) -> Iterator[str | Table]:
        from training.evaluation.figures import SIMULATED

        yield f"MRR {self.mrr:.4f} on {self.clicks:,} clicks; {self.degraded:,} answers were degraded"
        yield f"/rank latency: median {self.median_ms:.2f} ms, p99 {self.p99_ms:.2f} ms"
        if self.simulated:
            yield SIMULATED


@fixable()
def replay(
    log: Logs, url: str = "http://127.0.0.1:8000", *, key: str | None = None, site: SiteFile | None = None
) -> Replay:
    """Play a log against a running service, and give its MRR and latency."""
    import numpy as np

    from aha import inputs
    from training.evaluation import replay as playing
    from training.evaluation.evaluate import labelled_examples
    from training.evaluation.figures import reciprocal

    client, events = playing.Client(url, key), inputs.load_log(log, site_of(site), keep_text=True)
    labelled_examples(events)
    answers = [(one.rank, one.seconds, one.body["degraded"]) for one in playing.replay(events, client)]
    ranks, seconds, degraded = np.array(answers).T
    median, p99 = np.quantile(1000 * seconds, [0.5, 0.99]).tolist()
    mrr = float(reciprocal(ranks).mean())
    return Replay(mrr, median, p99, len(ranks), int(degraded.sum()), events.simulated)
