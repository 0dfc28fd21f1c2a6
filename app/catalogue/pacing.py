"""Long work in Python, done on the event loop between the other requests.

A thread would be worse. A ranking gives up the GIL many times, and would have to win it back each time.
"""

import asyncio
from collections.abc import Iterable
from time import perf_counter
from typing import TypeVar

SLICE_SECONDS = 0.00025  # a ranking takes several turns of the loop, and waits this long at each
LONGEST_SLICE_SECONDS = 0.01
SHARE = 0.5  # of the time that the others took, so that the work goes on in a worker that is full

Item = TypeVar("Item")


async def paced(work: Iterable[Item]) -> list[Item]:
    """The items of a lazy iterable, each of which takes little time to make."""
    done, due = [], perf_counter() + SLICE_SECONDS
    for item in work:
        done.append(item)
        if (paused := perf_counter()) > due:
            await asyncio.sleep(0)
            now = perf_counter()
            due = now + min(max(SLICE_SECONDS, SHARE * (now - paused)), LONGEST_SLICE_SECONDS)
    return done
