"""Replicas stamp events and count lifetimes by one clock, which is Redis's."""

import logging

from app.stores.redis_pipelines import Pipelines
from app.stores.redis_steps import step
from ranker import timestamps

AGREEMENT_MS = 100  # clocks that differ by less are left alone
ANY_KEY = b"aha:{clock}"  # never written; in a Cluster it sends every replica to the same master

logger = logging.getLogger(__name__)


async def follow_clock(redis: Pipelines) -> None:
    """Redis reads its clock between two readings of ours, so a slow reply is not taken for a difference."""
    before = timestamps.now_ms()
    [theirs] = await redis.attempt([step(b"time", ANY_KEY)])
    after = timestamps.now_ms()
    if isinstance(theirs, int) and not before - AGREEMENT_MS <= theirs <= after + AGREEMENT_MS:
        timestamps.set_now(theirs)
        logger.warning("This worker's time moves by %+.1f s, to Redis's.", (theirs - after) / 1000)
