"""A row means the same in a file and in a request, or both refuse it."""

import json
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from app.writes import to_writes
from ranker.errors import AhaError
from ranker.ids import NONE, hash_name
from ranker.lists import one_list, with_columns
from ranker.requests.errors import InvalidRequestError
from ranker.requests.models import parse_events, parse_rank_request
from ranker.requests.ordering import columns_sent
from ranker.site import Site
from tests.made_up import write_csv
from training.logs import read_log

NIL = "00000000-0000-0000-0000-000000000000"
ROW = {
    "session_id": "s1",
    "user_id": "u1",
    "event_id": "e1",
    "timestamp": "1700000000",
    "step": "1",
    "action_type": "clickout item",
    "reference": "7",
    "platform": "DE",
    "city": "Rome",
    "device": "mobile",
    "current_filters": "Pool|Spa",
    "impressions": "6|7",
    "prices": "80|95.5",
}
SITE = Site(actions={"wishlist": "hotel", "open_map": "other", "purchase": "booking"})


def words(*likely, alphabet):
    common = ["", " ", "NULL", "null", "NA", "NaN", "\\N", "\\\\N", "None", "undefined"]
    word = st.sampled_from(likely) | st.sampled_from(common) | st.text(alphabet, max_size=6)
    return st.builds(str.format, st.sampled_from(["{}", "{}", " {} ", "\xa0{}\x1f"]), word)


def lists(values):
    def written(parts):
        bare, quoted = ",".join(parts), ",".join(map(json.dumps, parts))
        return st.sampled_from(["|".join(parts), f"{{{bare}}}", f"[{bare}]", f"{{{quoted}}}", str(parts)])

    return st.lists(values, min_size=2, max_size=2).flatmap(written) | words(
        "[]", "{}", alphabet="7|[]{}'\" "
    )


IDS = words("7", "7.0", "7,00", "007", "0", "-1", "unknown", "Guest", NIL, "(not set)", alphabet="07a-É")
NAMES = words("Málaga, Spain", "ROME", "Oslo\0\0", "7.0", "[New] Pool", "Kid's", alphabet="aß \"'\\")
PRICES = words("1,250.50", "1.250,50", "1,250", "1.250", "1 250", "inf", "1e12", "1e13", alphabet="0125.,-e_")
MOMENTS = words(
    *("20270102", "20231101100000", "1.7E+12", "45231.41667", "1700000000123", "1700000000123456789"),
    *("2023-11-14 22:13:30 UTC", "2023-11-14t22:13:30z", "2023-11-14 22:13:30 CST", "2023-11-14"),
    alphabet="0129.-: ",
)
TEXT = {
    **dict.fromkeys(["session_id", "user_id", "event_id", "reference"], IDS),
    **dict.fromkeys(["platform", "city", "device"], NAMES),
    "timestamp": MOMENTS,
    "step": words(
        "3.0", "3,00", "1.000", "1_0", "1E+00", "1E+01", "2147483647", "2147483648", alphabet="013.+-"
    ),
    "action_type": words("Clickout ITEM", "ſearch for poi", "search for item", alphabet="a"),  # noqa: RUF001
    "current_filters": lists(NAMES),
    "impressions": lists(IDS),
    "prices": lists(PRICES),
}
TEXT["action_type"] |= st.sampled_from(["booking", "Wishlist", "open_map", "purchase"])
TEXT["value"] = PRICES
WHOLE = st.sampled_from(
    [None, 0, -1, 7, 7.0, 7.5, 20270102, 20270102.0, 1700000000, 2.0**60 / 1024, True, math.nan, math.inf]
)
TYPED = dict.fromkeys(["user_id", "event_id", "reference", "city", "step"], WHOLE) | {
    "timestamp": st.sampled_from([None, -1, 20270102, 1700000000.25, 1700000000123456, True, math.nan]),
    "current_filters": st.lists(NAMES | WHOLE, max_size=2),
    "impressions": st.lists(IDS | WHOLE, min_size=2, max_size=2),
    "prices": st.lists(PRICES | WHOLE, min_size=2, max_size=2),
}


def changes(columns):
    one = st.one_of([st.tuples(st.just(name), values) for name, values in columns.items()])
    return st.lists(one, min_size=1, max_size=2).map(dict)


def meaning(session, user, record, sent, lists):
    """Where the sender gave no timestamp or identity, only the service makes one up."""
    record = record.copy()
    if sent.timestamp is None:
        record["timestamp"] = 0
    if sent.event_id is None and None in (sent.timestamp, sent.step):
        record["identity"] = NONE
    return session, user, record.tobytes(), [np.asarray(part).tobytes() for part in lists]


def assert_same(row, path):
    # A bare NaN is no JSON, and a request with one is refused. In a file that Python wrote, it is that word.
    row = json.loads(json.dumps(row), parse_constant=lambda name: name if name == "NaN" else float(name))
    try:
        [event] = parse_events(json.dumps(row).encode(), SITE)
    except InvalidRequestError:
        with pytest.raises(AhaError):
            read_log([path], site=SITE)
        return
    log, [write] = read_log([path], site=SITE), to_writes([event])
    read = ranked = ()
    if len(log.clickouts):
        prices = event.prices or [None] * len(event.impressions)
        asked = parse_rank_request(json.dumps(row | {"prices": prices}))
        sent = one_list(asked.impressions, asked.prices, filters=list(filter(None, asked.current_filters)))
        context = [hash_name(getattr(asked, name)) for name in ("platform", "city", "device")]
        ranked = sent.impressions, sent.prices, sent.filters, context
        read = log.impressions, log.prices, log.filters, log.clickouts[["platform", "city", "device"]].item()
    stored = np.frombuffer(write.events, log.events.dtype)
    assert meaning(write.session, write.user, stored, event, ranked) == meaning(
        log.sessions[0], log.users[0], log.events, event, read
    )


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(changes(TEXT))
@example({"timestamp": "20270102"})
@example({"city": "NULL"})
@example({"prices": "80|1,250.50"})
@example({"action_type": "filter selection", "reference": "7.0"})
def test_a_csv_row(tmp_path_factory, change):
    assert_same(ROW | change, write_csv(tmp_path_factory.getbasetemp() / "row.csv", [ROW | change]))


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(changes(TYPED) | changes(TEXT))
@example({"city": 7.0})
@example({"action_type": "purchase", "value": 38.4})
@example({"action_type": "search for item", "value": {"any": "thing"}})
@example({"action_type": "booking", "value": True})
def test_a_json_line(tmp_path_factory, change):
    path = tmp_path_factory.getbasetemp() / "row.jsonl"
    path.write_text(json.dumps(ROW | change))
    assert_same(ROW | change, path)


@pytest.mark.parametrize("field", ROW)
@pytest.mark.parametrize(
    "value", [math.nan, 7.5, "x" * 256, "x" * 257, "x" * 512, "x" * 513], ids=lambda v: len(str(v))
)
def test_nan_fractions_and_long_text(tmp_path, field, value):
    for form in (value, ["6", value]):
        row = ROW | {"prices": "", "reference": "6", field: form}
        (tmp_path / "row.jsonl").write_text(json.dumps(row))
        assert_same(row, tmp_path / "row.jsonl")


@pytest.mark.parametrize("count", [200, 201])
def test_many_filters(tmp_path, count):
    row = ROW | {"current_filters": "|".join(map(str, range(count)))}
    assert_same(row, write_csv(tmp_path / "row.csv", [row]))


VALUES = (
    PRICES
    | MOMENTS
    | words(
        "true", "N", "none", "01/02/2027", "-0.5", "007", "1" * 15, "1" * 17, "x" * 513, alphabet="0129.-"
    )
    | st.sampled_from([None, True, 0, 7, 2.5, 1e-7, 1e15, 1e16, 10**17 + 1, math.nan, math.inf, {}])
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(VALUES, st.lists(VALUES, min_size=2, max_size=3))
def test_a_sites_own_columns(tmp_path_factory, nights, km):
    path = tmp_path_factory.getbasetemp() / "row.jsonl"
    path.write_text(json.dumps(ROW | {"nights": nights, "km": km}))
    site = Site(learn={"context": ["nights"], "fields": ["km"]})
    try:
        request = json.dumps(ROW | {"context": {"nights": nights}, "fields": {"km": km}})
        sent = columns_sent(parse_rank_request(request), None)
    except InvalidRequestError:
        with pytest.raises(AhaError):
            read_log([path], site=site)
        return
    log = read_log([path], site=site)
    np.testing.assert_array_equal(with_columns(log.values, log.columns, sent.columns), sent.values)


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("city", "NULL", None),
        ("platform", "NA\0", "NA"),
        ("step", "1.20E+01", 12),
        ("prices", "1,250.50|1.250,5", [1250.5, 1250.5]),
        ("prices", "{NULL,1.250}", [None, 1.25]),
        ("timestamp", "2023-11-14 22:13:30.5 UTC", 1700000010500),
        ("event_id", NIL, None),
        ("event_id", "0", "0"),
        *(("user_id", text, None) for text in (NIL, "0" * 32, "0", "-1", "Anonymous", "[object Object]")),
        ("user_id", "d41d8cd98f00b204e9800998ecf8427e", None),
        *(("user_id", text, text) for text in (NIL[:-1] + "1", "10", "guest-7", "Nan")),
    ],
)
def test_what_both_read(field, text, value):
    [event] = parse_events(json.dumps(ROW | {field: text}).encode())
    assert getattr(event, field) == value


@pytest.mark.parametrize(
    "change", [{"timestamp": 20270102}, {"prices": "80|1,250"}, {"step": "1E+01"}, {"session_id": NIL}]
)
def test_what_both_refuse(change):
    with pytest.raises(InvalidRequestError, match=next(iter(change))):
        parse_events(json.dumps(ROW | change).encode())
