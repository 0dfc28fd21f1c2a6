"""Each interface at its usual size and at ten times that: python -m benchmarks.interfaces

The data is made up, once, in the temp folder. A time is a median, and leaves out the start of the process,
which `benchmarks.commands` includes. The first run trains the reference bundles.
"""

import itertools
import shutil
import statistics
import tempfile
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import httpx
import numpy as np
import orjson
import pandas as pd

import aha
from benchmarks.catalogue import write_hotels
from benchmarks.launch.service import running_service
from benchmarks.reference import FIELDS, FOLDER, Json, Visits, models_with_fields, reference_models, simulated
from ranker.events import EVENT
from ranker.journal.format import CLOSED, HEADER, OPEN, new_name, to_hex
from ranker.site import read_site
from training.logs import read_log
from training.simulator import LOG_FILE
from training.simulator.vocabulary import PROPERTIES

LISTED, START = 25, 1_790_000_000  # hotels in a list, and the first search's Unix time
SITE_FILE = Path(__file__).with_name("interfaces.toml")

Work = Callable[[], object]


def cached(name: str, write: Callable[[Path, int], None], size: int) -> Path:
    if not (path := FOLDER / f"{size}-{name}").exists():
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            write(Path(folder, name), size)
            shutil.move(Path(folder, name), path)
    return path


def write_searches(path: Path, rows: int) -> None:
    """A row for each hotel shown, with FIELDS. Each search has a click, and a tenth of those a booking."""
    rng, (search, place) = np.random.default_rng(0), np.divmod(np.arange(rows), LISTED)
    clicked = place == rng.integers(LISTED, size=rows)[search]
    booked = clicked & (rng.random(rows) < 0.1)
    columns = {
        "search_id": search,
        "session_id": search // 2,
        "searched_at": pd.to_datetime(START + 10 * search, unit="s"),
        "destination": search // 2 % 500,
        "nights": 1 + search % 7,
        "rank": place + 1,
        "hotel_id": search // 2 % 500 * 100 + (search + place) % 100,
        "price_eur": rng.integers(40, 300, rows),
        "clicked": clicked,
        "booked": booked,
        "commission": np.where(booked, 30, np.nan),
    }
    pd.DataFrame(columns | {name: draw(rng, rows) for name, draw in FIELDS.items()}).to_csv(path, index=False)


def journal_lines(lists: int) -> Iterator[Json]:
    """Two arms, and two lists a visitor. Half of the lists get a click, and a tenth of those a booking."""
    rng, seen = np.random.default_rng(0), b64encode(np.zeros(10, EVENT).tobytes()).decode()
    for number in range(lists):
        visitor, at, chance = number // 2, 1000 * (START + 10 * number), rng.random()
        arm, model = (("current", "bundle"), ("given", "given"))[visitor % 2]
        hotels = [str(visitor % 500 * 100 + place) for place in range(LISTED)]
        visit = {"session_id": f"s{visitor}", "user_id": f"u{visitor}", "request_id": f"r{number}"}
        ranking = {"kind": "rank", "at": at, "timestamp": at, "arm": arm, "model": model, "degraded": False}
        offers = {"impressions": hotels, "prices": rng.integers(40, 300, LISTED).tolist()}
        yield ranking | visit | offers | {"served": rng.permutation(LISTED).tolist(), "events": seen}
        actions = ["interaction item image"] * 3 + ["clickout item"] * (chance < 0.5)
        for delay, action in enumerate(actions + ["booking"] * (chance < 0.05), 1):
            event = {"kind": "event", "at": at + delay, "timestamp": at + delay, "action_type": action}
            about = {"reference": hotels[number % LISTED], "identity": to_hex(at + delay)}
            yield event | visit | about | ({"value": 30} if action == "booking" else {})


def write_journal(folder: Path, lists: int) -> None:
    folder.mkdir()
    with (folder / new_name().replace(OPEN, CLOSED)).open("wb") as file:
        file.write(HEADER)
        file.writelines(orjson.dumps(line) + b"\n" for line in journal_lines(lists))


def loading(hotels: int) -> Work:
    return partial(aha.load, reference_models(), items=cached("hotels.csv", write_hotels, hotels))


def ranking(visits: Visits, hotels: int = LISTED, events: int = 20, fields: bool = False) -> Work:
    model = aha.load(models_with_fields() if fields else reference_models())
    made = visits.make(50, hotels, events)
    calls: Iterator[Json] = itertools.cycle(
        [(visits.with_fields(body) if fields else body) | {"events": sent} for sent, body in made]
    )
    return lambda: model.rank(**next(calls))


def on_frame(function: Callable[[aha.Model, pd.DataFrame], object], rows: int) -> Work:
    frame = pd.read_csv(simulated(10_000, seed=1) / LOG_FILE, dtype={"reference": str}, nrows=rows)
    assert len(frame) == rows
    return partial(function, aha.load(reference_models()), frame)


def drafting(rows: int) -> Work:
    def draft() -> None:
        with tempfile.TemporaryDirectory() as folder:
            aha.draft_site(searches, Path(folder, "site.toml"))

    searches = cached("searches.csv", write_searches, rows)
    return draft


def reading(rows: int) -> Work:
    return partial(read_log, [cached("searches.csv", write_searches, rows)], site=read_site(SITE_FILE))


def comparing(lists: int) -> Work:
    return partial(aha.compare, cached("journal", write_journal, lists), goal="bookings")


def writing(client: httpx.Client, hotels: int | None = None, properties: int = 20) -> Work:
    """Without `hotels`, a PUT of one. Each call changes them, as a row that changes nothing is quicker."""
    calls, names = itertools.count(), [*PROPERTIES, *map("property {}".format, range(properties))]

    def write() -> None:
        row = {"properties": names[:properties], "review_score": next(calls), "chain": "Lumen"}
        if hotels is None:
            client.put("/hotels/1", json=row).raise_for_status()
        else:
            rows = orjson.dumps([row | {"item_id": hotel} for hotel in range(hotels)])
            client.post("/hotels", content=rows).raise_for_status()

    return write


def milliseconds(work: Work) -> float:
    """The median of a second's calls. One call before them loads what the first use of anything does."""
    work()
    taken: list[float] = []
    while sum(taken) < 1:
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return 1000 * statistics.median(taken)


def report(interface: str, size: int, unit: str, prepare: Callable[[int], Work]) -> None:
    with redirect_stderr(StringIO()):  # what the interfaces say of their input
        usual, tenfold = (milliseconds(prepare(count)) for count in (size, 10 * size))
    figures = f"{size:,} {unit} | {usual:,.1f} | {10 * size:,} | {tenfold:,.1f} | {tenfold / usual:.1f}x"
    print(f"| {interface} | {figures} |", flush=True)


def main() -> None:
    models, visits = reference_models(), Visits()
    print("| interface | usual size | ms | ten times | ms | ratio |\n|---|--:|--:|--:|--:|--:|")
    report("`aha.load`, with a hotel file", 10_000, "hotels", loading)
    report("`Model.rank`", LISTED, "hotels", partial(ranking, visits))
    report("`Model.rank`", 20, "events", partial(ranking, visits, LISTED))
    report(f"`Model.rank`, {len(FIELDS)} fields", LISTED, "hotels", partial(ranking, visits, fields=True))
    report("`aha.evaluate`, a DataFrame", 10_000, "rows", partial(on_frame, aha.evaluate))
    report("`aha.features`, a DataFrame", 10_000, "rows", partial(on_frame, aha.features))
    report("`aha site`", 100_000, "rows", drafting)
    report(f"reading by a site file, {len(FIELDS)} fields", 100_000, "rows", reading)
    report("`aha compare`, with bookings", 10_000, "lists", comparing)
    headers = {"Content-Type": "application/json"}
    with running_service(models) as service, httpx.Client(base_url=service.url, headers=headers) as client:
        report("`PUT /hotels/{id}`", 20, "properties", partial(writing, client, None))
        report("`POST /hotels`", 200, "hotels", partial(writing, client))


if __name__ == "__main__":
    main()
