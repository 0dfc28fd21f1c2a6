"""Replicas of 0.1.0, with their real code, on one store with today's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.stores import values
from app.stores.base import Write
from ranker.events import EVENT, MAX_EVENTS, TRIVAGO_ACTIONS, Action
from ranker.features import FEATURES, columns_of, compute
from ranker.ids import NONE
from ranker.lists import one_list
from ranker.tables import empty_tables
from tests.app.stores.rig import RedisRig, SqliteRig, click, clicked, event, identities, in_loop
from tests.redis_servers import RedisServer
from tests.released.stores import released_stores

ANNA = 101
RELEASED_ACTIONS, LATER_ACTIONS = list(Action)[:TRIVAGO_ACTIONS], list(Action)[TRIVAGO_ACTIONS:]


@pytest.fixture(scope="module")
def redis():
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def rig(request, monkeypatch, tmp_path):
    if request.param == "sqlite":
        return SqliteRig(monkeypatch, tmp_path)
    return RedisRig(monkeypatch, request.getfixturevalue("redis"))


def visit(state):
    """What the features take for the visit. In Redis, records from before 1970 name the session's users."""
    events = np.frombuffer(state.events, EVENT)
    return events[events["timestamp"] >= 0].tobytes()


@pytest.mark.parametrize("user", [NONE, ANNA])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("batch", [1, MAX_EVENTS // 9])
@in_loop
async def test_no_event_of_the_ten_actions_is_lost_whoever_writes_it(rig, user, first, batch):
    sent = []
    async with rig.open_released() as released, rig.open() as store:
        for turn, action in enumerate(RELEASED_ACTIONS * 2, first):
            sent += (events := [event(len(sent) + 1 + i, action=action) for i in range(batch)])
            await (released, store)[turn % 2].append([Write(1, user, b"".join(events))])
            ours, theirs = await store.read(1, user), await released.read(1, user)
            assert ours.events == b"".join(sent[-MAX_EVENTS:])
            assert theirs.clicks == ours.clicks
            assert visit(theirs) in (
                ours.events,
                b"".join(sent[1 - MAX_EVENTS :]),
            )  # its owner takes one
            assert rig.stored("session", 1) == values.FORMAT_1 + theirs.events


@pytest.mark.parametrize("action", LATER_ACTIONS)
@pytest.mark.parametrize("eraser", ["released", "today's"])
@pytest.mark.parametrize(("erase", "whom"), [("erase_user", ANNA), ("erase_session", 1)])
@in_loop
async def test_a_later_action_is_left_alone_by_0_1_0_and_erased_by_both(rig, action, eraser, erase, whom):
    async with rig.open_released() as released, rig.open() as store:
        await released.append([Write(1, ANNA, click(1))])
        await store.append([Write(1, ANNA, event(2, action=action) + click(3))])
        before = rig.stored("session", 1)
        for call in (released.read(1, ANNA), released.append([Write(1, ANNA, click(4))])):
            with pytest.raises(released_stores().base.UnreadableStateError, match="newer format"):
                await call
        assert rig.stored("session", 1) == before
        assert clicked(await released.read(2, ANNA)) == [(1, 1), (1, 3)]  # the user's other sessions go on

        await store.append([Write(1, ANNA, click(4))])  # the sender's retry
        assert (await store.read(1, ANNA)).events == click(1) + event(2, action=action) + click(3) + click(4)
        await getattr(released if eraser == "released" else store, erase)(whom)
    assert rig.size() == 0


@in_loop
async def test_a_session_returns_to_format_1_with_its_last_later_action_gone(rig):
    async with rig.open_released() as released, rig.open() as store:
        await store.append([Write(1, NONE, event(1, action=Action.BOOKING))])
        await store.append([Write(1, NONE, b"".join(event(i) for i in range(2, MAX_EVENTS + 2)))])
        assert identities(await released.read(1, NONE))[-1] == MAX_EVENTS + 1


@in_loop
async def test_a_reader_that_takes_a_sessions_users_for_events_finds_the_same_features(monkeypatch, redis):
    rig = RedisRig(monkeypatch, redis)
    async with rig.open_released() as released, rig.open() as store:
        await store.append([Write(5, ANNA, click(1, 0))])
        stored = (await released.read(5, NONE)).events
    assert stored != click(1, 0)
    lists = [one_list(["7", "8"], [1, 2], events=events, timestamp=9) for events in (stored, click(1, 0))]
    assert_array_equal(
        *(compute(one, empty_tables(), columns_of(list(FEATURES)), "last-event").matrix for one in lists)
    )


@pytest.mark.parametrize("user", [NONE, ANNA])
@in_loop
async def test_0_1_0_erases_all_of_a_full_session(rig, user):
    async with rig.open_released() as released, rig.open() as store:
        await store.append([Write(1, user, b"".join(event(i) for i in range(1, MAX_EVENTS + 1)))])
        await released.erase_session(1)
    assert rig.size() == 0
