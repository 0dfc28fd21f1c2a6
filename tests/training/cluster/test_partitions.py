"""Partitioning and merging, with the tasks run in this process."""

import random

import numpy as np
import pytest

from benchmarks.launch.cluster import lists_in
from ranker.errors import AhaError
from ranker.journal.format import HEADER, new_name
from tests.made_up import aha, random_rows, write_csv
from tests.training import jobs
from tests.training.logs import tables
from tests.training.markets import market
from training.cluster import partitions
from training.cluster.inputs import log_files
from training.dataset.bookings import count_bookings
from training.dataset.counts import total
from training.dataset.examples import examples_of
from training.dataset.split import Census, claims, hold_out, split
from training.dataset.vocabulary import NO_HOTELS
from training.logs import delimited, read_log
from training.pipeline.checkpoints import Checkpoints
from training.pipeline.executor import LocalExecutor
from training.settings import Recipe


def in_turn(_, function, items):
    return map(function, items)


class Partitioned:
    cpus = step_cpus = 1

    def __init__(self, parts):
        self.parts = parts

    def map(self, _, step):
        return (step(*numbered) for numbered in enumerate(self.parts))


def untidy_rows():
    """Sessions with two users, with none and with one who logs in; repeats, and rows without a time."""
    rng, rows = random.Random(0), random_rows(300, users=25)
    for own in rows:
        kind = int(own["session_id"][1:]) % 5
        if kind == 0 or (kind == 1 and own["step"] < 3):
            own["user_id"] = ""
        elif kind == 2:
            own["user_id"] = f"u{rng.randrange(25)}"
        if rng.random() < 0.02:
            own["timestamp"] = ""
        if own["impressions"] and rng.random() < 0.03:
            own["impressions"] = own["prices"] = ""
    rows += rng.sample(rows, 40)
    rng.shuffle(rows)
    return rows


def job_on(executor, preset, folder):
    census = total(executor.map("", lambda _, own: Census.of(own)))
    settings = Recipe(preset, ["features=all", "rare=3"]).settings(census.clicks)
    held_out = hold_out(executor.map("", lambda _, own: claims(own, settings)), census, settings)
    return jobs.job_on(
        executor, lambda own: split(own, held_out, settings), NO_HOTELS, settings, Checkpoints(folder)
    )


@pytest.mark.parametrize(("workers", "preset"), [(2, "default"), (7, "paper"), (40, "default")])
def test_any_partitioning_gives_the_features_of_the_whole_log(tmp_path, monkeypatch, workers, preset):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 5_000)
    monkeypatch.setattr(partitions, "PARTITION_EVENTS", 400)
    rows, logs = untidy_rows(), tmp_path / "logs"
    logs.mkdir()
    write_csv(logs / "a.csv", rows[:-100])
    write_csv(logs / "b.csv", rows[-100:])
    write_csv(logs / "hotels.csv", [{"item_id": "h1", "properties": "Pool"}])
    log = read_log([logs])

    read = partitions.partition(log_files([logs, logs / "a.csv"]), workers, tmp_path, in_turn)
    assert (read["events"], read["dropped"]) == (len(log.events), log.dropped)
    assert len(log.dropped) == 3
    parts = [partitions.load_partition(tmp_path / name) for name in read["partitions"]]
    assert max(len(part.lists.events) for part in parts) < len(log.events) * 0.7

    whole = job_on(LocalExecutor(examples_of(log).labelled()), preset, tmp_path / "whole")
    parted = job_on(Partitioned(parts), preset, tmp_path / "parted")
    for ours, theirs in zip(parted.tables, whole.tables, strict=True):
        assert np.asarray(ours).tobytes() == np.asarray(theirs).tobytes()
    assert lists_in([*parted.training, *parted.validation]) == lists_in([*whole.training, *whole.validation])


@pytest.mark.parametrize("kind", ["rows", "events", "both", "untimed"])
def test_a_sites_tables_reach_the_partitions_as_they_are_read_whole(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3_000)
    (rows, events), logs = tables.random_tables(150), tmp_path / "logs"
    logs.mkdir()
    rows = tables.without(rows, *{"events": ("clicked", "booked"), "untimed": ("timestamp",)}.get(kind, ()))
    random.Random(0).shuffle(rows)
    write_csv(logs / "a.csv", rows[:500])
    write_csv(logs / "b.csv", tables.without(rows[500:], "board"))
    if kind != "rows":
        write_csv(logs / "events.csv", tables.without(events[::2], "timestamp" * (kind == "untimed")))
    write_csv(logs / "trivago.csv", [row | {"km": row["prices"]} for row in random_rows(20, users=40)][:9])
    write_csv(logs / "hotels.csv", [{"item_id": "h1", "stars": 4}])
    log = read_log([logs], site=tables.SITE)

    read = partitions.partition(log_files([logs], tables.SITE), 3, tmp_path, in_turn, tables.SITE)
    assert (read["events"], read["dropped"], dict(read["names"])) == (len(log.events), log.dropped, log.names)
    parts = [partitions.load_partition(tmp_path / name) for name in read["partitions"]]
    assert len(parts) == 3 and len(log.columns) == 3
    assert sorted(one for part in parts for one in each_click(part)) == sorted(each_click(examples_of(log)))


def each_click(examples):
    """All that training may know of it."""
    lists = examples.lists
    for context, label, booked in zip(lists.contexts, examples.labels, examples.booked, strict=True):
        hotels, events, clicks = (
            slice(context[f"{part}_start"], context[f"{part}_stop"])
            for part in ("hotels", "events", "clicks")
        )
        parts = lists.columns, lists.impressions[hotels], lists.values[hotels], label, booked
        yield [part.tobytes() for part in (*parts, lists.events[events], lists.clicks[clicks])]


def test_a_log_without_events_is_refused(tmp_path):
    path = write_csv(tmp_path / "log.csv", [], list(random_rows(2)[0]))
    with pytest.raises(AhaError, match="The log is empty"):
        partitions.partition([path], 2, tmp_path, in_turn)


def test_a_journal_or_a_missing_file_is_refused_before_ray_starts(tmp_path):
    pytest.importorskip("ray")
    (tmp_path / new_name()).write_bytes(HEADER)
    for path, cause in ((tmp_path, "without --ray"), (tmp_path / "absent.csv", "absent.csv is not a file")):
        assert cause in aha("train", path, "--ray", "local", "--models", tmp_path / "models").err
    assert not (tmp_path / "models").exists()


def test_a_booking_finds_its_click_in_any_partitioning(tmp_path):
    """Each is made in another session than its click."""
    path = write_csv(tmp_path / "log.csv", market(200, delay=lambda rng: rng.integers(3_000)))
    whole = examples_of(log := read_log([path]))
    read = partitions.partition([path], 7, tmp_path, in_turn)
    parts = [partitions.load_partition(tmp_path / name).booked for name in read["partitions"]]
    assert read["bookings"] == read["census"]["bookings"] == count_bookings(log.events) > 30
    assert np.sort(np.concatenate(parts)).tolist() == np.sort(whole.booked).tolist()
