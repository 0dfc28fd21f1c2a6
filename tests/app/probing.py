"""Ways to see what a running service did."""

import asyncio
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from app.stores import open_store
from ranker.events import CLICK, EVENT
from ranker.ids import hash_id
from ranker.journal.format import Reader, journal_files

LIST = {"session_id": "s", "impressions": ["1", "2", "3"], "prices": [100, 80, None]}
PHOTO = {"session_id": "s", "action_type": "interaction item image", "reference": "3"}


def stored(sessions, user=None, *, redis_url=None, cluster=False, data_dir=Path()):
    """For each session, its EVENT records and the user's CLICK records, straight from the store."""

    async def read():
        store = open_store(redis_url, cluster=cluster, data_dir=data_dir, read_timeout=30, write_timeout=30)
        try:
            return [await store.read(hash_id(session), hash_id(user)) for session in sessions]
        finally:
            await store.close()

    return [(np.frombuffer(s.events, EVENT), np.frombuffer(s.clicks, CLICK)) for s in asyncio.run(read())]


def samples(service, name, headers=None):
    text = httpx.get(f"{service.url}/metrics", headers=headers, timeout=60).text
    return [s for family in text_string_to_metric_families(text) for s in family.samples if s.name == name]


def metric(service, name, **labels):
    return sum(sample.value for sample in samples(service, name) if labels.items() <= sample.labels.items())


def versions_served(service):
    return {sample.labels["version"]: sample.value for sample in samples(service, "aha_model_workers")}


def journaled(folder, kind=None):
    """The journal's lines, none of which may be torn."""
    reader = Reader()
    entries = [entry for path in journal_files(folder) for entry in reader.entries(path)]
    assert reader.torn == 0
    return [entry for entry in entries if kind in (None, entry["kind"])]
