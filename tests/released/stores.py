"""The stores of 0.1.0, to run beside today's. `stores.zip` is their source, unchanged:

git archive -9 -o tests/released/stores.zip 359b910 app/__init__.py app/stores \\
    ranker/{__init__,arrays,errors,events,ids,jit,timestamps}.py
"""

import functools
import importlib
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest


@functools.cache
def released_stores():
    """Its `app.stores`. Today's modules have the same names, so they step aside while it is imported."""

    def take_out():
        names = [name for name in sys.modules if name.partition(".")[0] in ("app", "ranker")]
        return {name: sys.modules.pop(name) for name in names}

    todays = take_out()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(Path(__file__).with_suffix(".zip"))
            return importlib.import_module("app.stores")
    finally:
        take_out()
        sys.modules.update(todays)


@asynccontextmanager
async def released_store(url=None, *, cluster=False, data_dir=None):
    timeouts = {"read_timeout": 5, "write_timeout": 5}
    store = released_stores().open_store(url, cluster=cluster, data_dir=data_dir, **timeouts)
    try:
        yield store
    finally:
        await store.close()
