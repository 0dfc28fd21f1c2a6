"""What every store must do."""

import asyncio
import itertools
import random
from contextlib import nullcontext

import numpy as np
import pytest

from app.stores import late_links, sqlite_tables, values
from app.stores.base import State, StoreUnavailableError, UnreadableStateError, Write
from app.stores.redis_pipelines import Pipelines
from ranker.events import CLICK, EVENT, MAX_CLICKS, MAX_EVENTS, SESSION_LIFETIME_MS, USER_LIFETIME_MS, Action
from ranker.ids import NONE
from ranker.timestamps import LATEST_MS
from tests.app.stores.rig import DAY, HOUR, RedisRig, SqliteRig, click, clicked, event, identities, in_loop
from tests.redis_servers import REDIS_6, VALKEY, RedisCluster, RedisServer

ANNA, BEN = 101, -(2**63)
EMPTY = State(b"", b"")
NEWER = values.MAGIC + b"\x03from the future"
DAMAGED = [b"", b"garbage", values.FORMAT_1 + b"short", "wrong type"]


SERVERS = {
    "sqlite": nullcontext,
    "redis": RedisServer,
    "cluster": lambda: RedisCluster(replicas=False),
    "redis 6": lambda: RedisServer(program=REDIS_6),
    "valkey": lambda: RedisServer(program=VALKEY),
}


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with SERVERS[request.param]() as server:
        yield server


@pytest.fixture
def rig(server, monkeypatch, tmp_path):
    return RedisRig(monkeypatch, server) if server else SqliteRig(monkeypatch, tmp_path)


@in_loop
async def test_strangers_are_empty_and_an_anonymous_read_stores_nothing(rig):
    async with rig.open() as store:
        await store.append([])
        assert await store.read(1, ANNA) == await store.read(2, NONE) == EMPTY
        await store.erase_session(3)
        await store.erase_user(ANNA)
    assert rig.size() == 0


@in_loop
async def test_a_session_that_only_a_read_tied_to_a_user_is_erased_with_them(rig, monkeypatch):
    async with rig.open() as store, rig.open() as other:
        for eraser, grace in ((store, 0), (other, 0.3)):  # the same pair comes back
            monkeypatch.setattr(late_links, "GRACE", grace)
            await store.read(1, ANNA)
            await store.append([Write(session, NONE, event(1)) for session in (1, 2, 3)])
            await store.read(2, ANNA)
            await eraser.erase_user(ANNA)
            assert [identities(await store.read(session, NONE)) for session in (1, 2, 3)] == [[], [], [1]]
        await store.erase_session(3)
    assert rig.size() == 0


@in_loop
async def test_a_read_links_once_and_leaves_the_session_its_lifetime(rig, monkeypatch):
    linked, add = [], late_links.LateLinks.add
    monkeypatch.setattr(late_links.LateLinks, "add", lambda *call: linked.append(call[1:]) or add(*call))

    async def read_and_close(session):
        async with rig.open() as store:
            return await store.read(session, ANNA)

    async with rig.open() as store:
        await store.append([Write(1, NONE, event(1)), Write(2, ANNA, event(1))])
    rig.wait(SESSION_LIFETIME_MS - HOUR)
    for session in (1, 1, 2):
        assert identities(await read_and_close(session)) == [1]
    rig.wait(HOUR)
    assert await read_and_close(1) == EMPTY
    assert linked == [(1, ANNA)]
    rig.wait(values.LINK_RENEWAL_MS)
    await read_and_close(1)
    assert linked == [(1, ANNA)] * 2


@pytest.mark.parametrize("refused", [False, True])
@in_loop
async def test_a_link_that_comes_after_its_users_erasure_finishes_it(rig, monkeypatch, refused):
    """The worker is overloaded or cut off, so its link is held up, or refused, until the erasure is done."""
    erased, pay = asyncio.Event(), late_links.LateLinks._pay

    async def held_up(self, links):
        if links and refused and not erased.is_set():
            raise StoreUnavailableError
        if links:
            await erased.wait()
        await pay(self, links)

    monkeypatch.setattr(late_links.LateLinks, "_pay", held_up)
    monkeypatch.setattr(late_links, "GRACE", 0.05)
    monkeypatch.setattr(late_links, "PROMPT", 0.025)
    async with rig.open() as eraser:
        await eraser.append([Write(session, NONE, event(1)) for session in (1, 2)])
        async with rig.open() as store:
            await store.read(1, ANNA)
            await eraser.erase_user(ANNA)
            await store.read(2, ANNA)  # she has come back
            erased.set()
            async with asyncio.timeout(20):
                while await eraser.read(1, NONE) != EMPTY:
                    await asyncio.sleep(0.01)
        assert identities(await eraser.read(2, NONE)) == [1]
        await eraser.erase_user(ANNA)
    assert rig.size() == 0


@in_loop
async def test_an_erased_user_is_remembered_for_a_day(rig):
    async with rig.open() as store:
        await store.erase_user(ANNA)
    rig.wait(DAY - HOUR)
    assert rig.erased_users() == 1
    rig.wait(HOUR)
    assert rig.erased_users() == 0


@in_loop
async def test_events_are_ordered_by_timestamp_then_step_then_arrival(rig):
    async with rig.open() as store:
        await store.append([Write(1, NONE, event(9, rig.now) + event(8, 5, step=2) + event(7, 5, step=2))])
        await store.append([Write(1, NONE, event(6, 5, step=2) + event(5, 5, step=-1) + event(4, 0, step=9))])
        assert identities(await store.read(1, NONE)) == [4, 5, 8, 7, 6, 9]


@pytest.mark.parametrize("lead", [60_000, 2 * HOUR])
@in_loop
async def test_events_from_a_replica_whose_clock_is_ahead_do_not_stay_the_latest(rig, lead):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, event(1, rig.now - 60_000))])
        rig.now += lead
        await store.append([Write(1, ANNA, event(2, rig.now - 9, step=5) + event(3, rig.now))])
        rig.now -= lead
        await store.append([Write(1, NONE, event(4, rig.now, step=-1) + event(5, rig.now + 1))])
        await store.append([Write(1, NONE, event(6, rig.now - 30_000))])  # and a late one finds its place
        assert identities(await store.read(1, NONE)) == [1, 6, 2, 3, 4, 5]


@pytest.mark.parametrize(("session", "make"), [(1, event), (1, click), (2, event), (2, click)])
@in_loop
async def test_a_click_that_was_stamped_ahead_does_not_stay_so_in_the_history(rig, session, make):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1, rig.now - DAY))])
        await store.append([Write(1, ANNA, click(2, rig.now + 50_000) + click(3, rig.now + 50_001))])
        await store.append([Write(session, ANNA, make(4, rig.now))])
        history = np.frombuffer((await store.read(session, ANNA)).clicks, CLICK)
    expected = [(1, -DAY), (2, -2), (3, -1), *[(4, 0)] * (make is click)]
    assert list(zip(history["identity"], history["timestamp"] - rig.now, strict=True)) == expected


@in_loop
async def test_events_that_were_stamped_rightly_are_never_moved(rig):
    events = [event(number, rig.now - age) for number, age in enumerate([DAY, 9_000, 4_000, 500, 0], 1)]
    async with rig.open() as store:
        await store.append([Write(1, ANNA, events[4] + events[2])])
        await store.append([Write(1, ANNA, events[3])])
        if isinstance(rig, RedisRig):  # a write to SQLite reads the clock only once it has the lock
            rig.now -= 9_000  # these were held up on their way
        await store.append([Write(1, ANNA, events[1])])
        await store.append([Write(1, ANNA, events[0])])
        assert (await store.read(1, NONE)).events == b"".join(events)


@in_loop
async def test_the_first_copy_wins_in_the_session_and_in_the_history(rig):
    async with rig.open() as store:
        await store.append([Write(1, NONE, click(1, 10) + click(1, 20) + event(2, 30))])
        await store.append([Write(1, ANNA, click(1, 40, reference=8) + click(2, 50))] * 2)
        assert await store.read(1, ANNA) == (click(1, 10) + event(2, 30), click(1, 10) + values.ID.pack(1))
        assert await store.read(2, NONE) == EMPTY


@in_loop
async def test_an_identity_is_not_confused_with_other_fields_or_sessions(rig):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(5, 6, reference=7))])
        await store.append([Write(1, ANNA, click(6, 8) + click(7, 9)), Write(2, ANNA, click(5, 10))])
        assert clicked(await store.read(1, ANNA)) == [(1, 5), (1, 6), (1, 7), (2, 5)]


@in_loop
async def test_only_the_latest_events_and_clicks_are_kept(rig):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, b"".join(click(i) for i in range(1000, 0, -1)))])
        await store.append([Write(1, ANNA, click(2) + click(1001))])
        state = await store.read(1, ANNA)
        assert identities(state) == list(range(1002 - MAX_EVENTS, 1002))
        assert clicked(state) == [(1, i) for i in range(1002 - MAX_CLICKS, 1002)]


@in_loop
async def test_a_full_session_keeps_all_its_events_however_many_users_it_has(rig):
    records = [event(i) for i in range(1, 2 * MAX_EVENTS + 1)]
    async with rig.open() as store:
        await store.append([Write(1, NONE, b"".join(records[:MAX_EVENTS]))])
        for users in (1, 2, 300):
            await store.append([Write(1, user, b"") for user in range(1, users + 1)])
            await store.append([Write(1, NONE, records[MAX_EVENTS + users] + records[users + 1])])
            latest = records[:MAX_EVENTS] + [records[MAX_EVENTS + n] for n in (1, 2, 300) if n <= users]
            assert (await store.read(1, NONE)).events == b"".join(latest[-MAX_EVENTS:])
        await store.erase_user(300)
    assert rig.size() == 0


@in_loop
async def test_nothing_of_a_full_session_is_left_when_it_begins_anew(rig):
    async with rig.open() as store:
        await store.append([Write(1, NONE, b"".join(event(i) for i in range(1, MAX_EVENTS + 1)))])
        rig.wait(SESSION_LIFETIME_MS)
        await store.append([Write(1, NONE, event(1))])
    assert rig.size() == 1


@in_loop
async def test_fifty_disorderly_clients_leave_what_one_orderly_client_would(rig):
    records = [(click if i % 7 == 0 else event)(i) for i in range(1, 601)]
    shuffled = random.Random(0).sample(records * 2, 2 * len(records))
    async with rig.open() as one, rig.open() as other:

        async def client(store, share):
            for record in share:
                await store.append([Write(1, ANNA, record)])

        await asyncio.gather(*(client((one, other)[i % 2], shuffled[i::50]) for i in range(50)))
        disorderly = await one.read(1, ANNA)
        await one.erase_user(ANNA)
        await client(one, records)
        assert await one.read(1, ANNA) == disorderly != EMPTY


@in_loop
async def test_a_session_expires_after_its_last_write_however_often_it_is_read(rig):
    async with rig.open() as store:
        for identity in (1, 2):
            await store.append([Write(1, ANNA, click(identity))])
            rig.wait(SESSION_LIFETIME_MS - HOUR)
        assert identities(await store.read(1, ANNA)) == [1, 2]
        rig.wait(HOUR)
        assert identities(await store.read(1, ANNA)) == []
        assert clicked(await store.read(1, ANNA)) == [(1, 1), (1, 2)]
        rig.wait(values.LINK_LIFETIME_MS)
        assert rig.size() == 0


@in_loop
async def test_a_click_expires_although_its_user_stays_active(rig):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1))])
        rig.wait(USER_LIFETIME_MS - HOUR)
        await store.append([Write(2, ANNA, click(2))])
        assert clicked(await store.read(2, ANNA)) == [(1, 1), (2, 2)]
        rig.wait(HOUR)
        assert clicked(await store.read(2, ANNA)) == [(2, 2)]
        await store.append([Write(2, ANNA, event(3))])
        assert click(1) not in rig.stored("user", ANNA)


@in_loop
async def test_erasing_a_user_takes_all_their_sessions_and_nobody_elses(rig):
    async with rig.open() as store:
        await store.append([Write(-1, BEN, click(1))])
        before = rig.size()
        await store.append([Write(s, ANNA, (event if s % 2 else click)(1)) for s in range(1, 1201)])
        await store.append([Write(1, BEN, click(2))])
        await store.erase_user(ANNA)
        assert rig.size() == before
        assert await store.read(-1, BEN) == (click(1), click(1) + values.ID.pack(-1))


@pytest.mark.parametrize(("age", "users"), [(0, 601), (29 * DAY, 3)])
@in_loop
async def test_erasing_a_session_reaches_all_its_users_even_after_it_expired(rig, age, users):
    async with rig.open() as store:
        await store.append([Write(2, ANNA, click(1))])
        await store.append([Write(1, user, click(user)) for user in range(1, users + 1)])
        rig.wait(age)
        await store.erase_session(1)
        assert await store.read(1, NONE) == EMPTY
        assert clicked(await store.read(2, ANNA)) == [(2, 1)]
        await store.erase_session(2)
        assert rig.size() == 0


@in_loop
async def test_a_session_that_others_keep_alive_stays_within_its_users_reach(rig):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, event(100))])
        for identity in range(1, 50):
            rig.wait(DAY - HOUR)
            await store.append([Write(1, NONE, event(identity))])
        assert 100 in identities(await store.read(1, NONE))
        await store.erase_user(ANNA)
        assert rig.size() == 0


@in_loop
async def test_a_bot_leaves_no_more_links_than_it_made_in_their_lifetime(rig):
    async with rig.open() as store:
        await store.append([Write(1, BEN, event(-1, LATEST_MS))])
        sizes = []
        for day in range(1, 46):
            numbers = range(1000 * day, 1000 * day + (500 if day == 1 else 20))
            await store.append([Write(1, n, event(n)) for n in numbers])
            await store.append([Write(n, ANNA, event(n)) for n in numbers[:5]])
            rig.wait(DAY - HOUR)
            if day in (40, 45):
                sizes.append(rig.size())
        assert sizes[0] == sizes[1]
        assert -1 not in identities(await store.read(1, NONE))  # Ben's link is gone, so his event must be


@pytest.mark.parametrize(("erase", "whom"), [("erase_user", ANNA), ("erase_session", 1)])
@in_loop
async def test_a_retry_completes_an_erasure_that_failed_at_any_step(rig, monkeypatch, erase, whom):
    steps_left = float("inf")

    def failing(step):
        def counted(*arguments, **named):
            nonlocal steps_left
            if (steps_left := steps_left - 1) == -1:
                raise StoreUnavailableError
            return step(*arguments, **named)

        return counted

    monkeypatch.setattr(Pipelines, "run", failing(Pipelines.run))
    monkeypatch.setattr(sqlite_tables, "transaction", failing(sqlite_tables.transaction))
    monkeypatch.setattr(sqlite_tables, "PAGE", 2)
    async with rig.open() as store:
        for steps in itertools.count():
            await store.append([Write(1, user, click(i + 1)) for i, user in enumerate([ANNA, BEN, 3, 4])])
            steps_left = steps
            try:
                await getattr(store, erase)(whom)
                break
            except StoreUnavailableError:
                await getattr(store, erase)(whom)
                assert rig.size() == 0
        assert steps > 2


@pytest.mark.parametrize("turns", range(0, 60, 9))
@in_loop
async def test_a_write_during_an_erasure_does_not_escape_the_next(rig, turns):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1))])
        erasure = asyncio.create_task(store.erase_session(1))
        for _ in range(turns):
            await asyncio.sleep(0)
        await store.append([Write(1, ANNA, click(2))])
        await erasure
        await (store.erase_session(1) if turns % 2 else store.erase_user(ANNA))
        assert await store.read(1, ANNA) == EMPTY


@pytest.mark.parametrize("value", [*DAMAGED, NEWER, "an unknown action"])
@pytest.mark.parametrize(("whose", "number"), [("session", 1), ("user", ANNA)])
@pytest.mark.parametrize(("erase", "whom"), [("erase_user", ANNA), ("erase_session", 1)])
@in_loop
async def test_an_unreadable_value_is_reported_and_can_be_erased(rig, whose, number, value, erase, whom):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1))])
        if value == "an unknown action":
            value = rig.stored(whose, number).replace(click(1), event(1, action=99))
        rig.spoil(whose, number, value)
        with pytest.raises(UnreadableStateError):
            await store.read(1, ANNA)
        await getattr(store, erase)(whom)
        assert rig.size() == 0


@pytest.mark.parametrize("value", [*DAMAGED, "an unknown action"])
@in_loop
async def test_a_write_replaces_a_damaged_value(rig, value):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1))])
        for whose, number in (("session", 1), ("user", ANNA)):
            bad_action = rig.stored(whose, number).replace(click(1), event(1, action=99))
            rig.spoil(whose, number, bad_action if value == "an unknown action" else value)
        await store.append([Write(1, ANNA, click(2)), Write(2, BEN, click(3))])
        assert await store.read(1, ANNA) == (click(2), click(2) + values.ID.pack(1))
        assert clicked(await store.read(2, BEN)) == [(2, 3)]


@pytest.mark.parametrize(("whose", "number"), [("session", 1), ("user", ANNA)])
@in_loop
async def test_a_newer_format_is_kept_and_the_rest_of_the_batch_is_stored(rig, whose, number):
    async with rig.open() as store:
        await store.append([Write(1, ANNA, click(1))])
        rig.spoil(whose, number, NEWER)
        with pytest.raises(UnreadableStateError, match="newer"):
            await store.append([Write(1, ANNA, click(2)), Write(2, BEN, click(3))])
        assert rig.stored(whose, number) == NEWER
        assert await store.read(2, BEN) == (click(3), click(3) + values.ID.pack(2))


class Model:
    """The contract in plain lists."""

    def __init__(self):
        self.sessions, self.histories, self.written, self.links = {}, {}, {}, set()

    def append(self, session, user, records, now):
        kept = {record["identity"]: record for record in self.events(session, now)}
        first_copies = [
            kept.setdefault(record["identity"], record) for record in np.frombuffer(records, EVENT)
        ]
        self.sessions[session], self.written[session] = sorted(kept.values(), key=order)[-MAX_EVENTS:], now
        if user != NONE:
            self.links.add((session, user))
            history = {(s, record["identity"]): (record, s, at) for record, s, at in self.clicks(user, now)}
            for record in first_copies:
                if record["action"] == Action.CLICKOUT:
                    history.setdefault((session, record["identity"]), (record, session, now))
            self.histories[user] = sorted(history.values(), key=lambda kept: order(kept[0]))[-MAX_CLICKS:]

    def events(self, session, now):
        return (
            self.sessions.get(session, []) if now < self.written.get(session, 0) + SESSION_LIFETIME_MS else []
        )

    def clicks(self, user, now):
        return [kept for kept in self.histories.get(user, []) if now < kept[2] + USER_LIFETIME_MS]

    def read(self, session, user, now):
        if user != NONE:
            self.links.add((session, user))
        clicks = b"".join(record.tobytes() + values.ID.pack(s) for record, s, _ in self.clicks(user, now))
        return b"".join(record.tobytes() for record in self.events(session, now)), clicks

    def erase_session(self, session):
        self.sessions.pop(session, None)
        self.links = {link for link in self.links if link[0] != session}
        self.histories = {u: [c for c in clicks if c[1] != session] for u, clicks in self.histories.items()}

    def erase_user(self, user):
        for session in [s for s, u in self.links if u == user]:
            self.erase_session(session)


def order(record):
    return int(record["timestamp"]), int(record["step"])


@in_loop
async def test_any_run_of_operations_matches_the_model(rig, request):
    pick, model = random.Random(request.node.name), Model()  # another run for each store
    sessions, users = [1, -2, 2**63 - 1], [NONE, ANNA, BEN]
    actions = [Action.CLICKOUT] * 10 + list(Action)

    def record():
        fields = pick.randrange(30) << pick.choice([0, 35]), pick.randrange(-1, 3), pick.choice(actions)
        return event(pick.randrange(1, 1500), *fields, reference=pick.randrange(1500))

    async with rig.open() as store:
        for _ in range(160):
            session, user, chance = pick.choice(sessions), pick.choice(users), pick.random()
            if chance < 0.88:
                write = Write(session, user, b"".join(record() for _ in range(pick.choice([1, 1, 5, 300]))))
                await store.append([write])
                model.append(*write, rig.now)
            elif chance < 0.96:
                rig.wait(pick.choice([5, 5, 25]) * HOUR)
            else:
                erase, whom = ("erase_user", user) if chance < 0.98 else ("erase_session", session)
                await getattr(store, erase)(whom)
                getattr(model, erase)(whom)
            for session, user in zip(sessions, users, strict=True):
                assert await store.read(session, user) == model.read(session, user, rig.now)
