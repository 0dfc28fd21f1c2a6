"""A site's own columns and bookings, as a journal has them."""

import numpy as np
from numpy.testing import assert_array_equal

from ranker.events import Action
from ranker.ids import hash_id
from ranker.journal.format import HEADER
from ranker.lists import with_columns
from ranker.schema import MAX_COLUMNS, column_id
from tests.journals import clickout, event, ranking, records, write
from tests.made_up import milliseconds
from training.logs.journal import columns
from training.logs.sources import read_journal


def test_files_of_both_formats_are_one_log_whose_columns_line_up(tmp_path):
    old = write(tmp_path, ranking("old", 0, "ab"), clickout("old", 1, "a"))
    old.write_bytes(old.read_bytes().replace(HEADER, b'{"kind":"journal","format":1}\n'))
    write(
        tmp_path,
        ranking("new", 2, "ab", context={"nights": 2}, fields={"km": [1, None]}),
        clickout("new", 3, "b"),
        ranking("newer", 4, "ab", fields={"stars": [4, 5], " KM": ["3", 4.5]}),
        clickout("newer", 5, "a"),
    )
    log, nan = read_journal(tmp_path), np.nan
    assert sorted(map(log.names.get, log.columns.tolist())) == ["context.nights", "fields.km", "fields.stars"]
    wanted = np.array([column_id("context", "nights"), column_id("fields", "km")])
    expected = [[[nan, nan]] * 2, [[2, 1], [2, nan]], [[nan, 3], [nan, 4.5]]]
    by_time = np.argsort(log.events["timestamp"][log.clickouts["event"]])
    for lists, spans in (
        (log, log.clickouts),
        (log.served.lists, log.served.lists.contexts[log.served.clicked]),
    ):
        values = with_columns(lists.values, lists.columns, wanted)
        assert_array_equal(
            [values[one["hotels_start"] : one["hotels_stop"]] for one in spans[by_time]], expected
        )


def test_of_endless_names_the_commonest_are_read_and_others_are_named(tmp_path):
    lines = []
    for i in range(100):
        invented = {f"once {i} {j}": 1 for j in range(MAX_COLUMNS - 1)}
        usual = {"late": i} if i >= 90 else {"early": i}
        lines += [ranking(f"s{i}", 0, "ab", context=invented | usual), clickout(f"s{i}", 1, "a")]
    write(tmp_path, *lines)
    log = read_journal(tmp_path)
    assert len(log.columns) == len(log.names) == MAX_COLUMNS
    assert {"context.early", "context.late"} <= set(log.names.values())
    [(reason, count)] = (+log.dropped).items()
    assert "context.once 0 0" in reason and count == 100 * (MAX_COLUMNS - 1) - (MAX_COLUMNS - 2)


def test_counting_names_takes_bounded_memory():
    counted = columns.Columns()
    for i in range(5 * columns.COUNTED):
        counted.count({"fields": {f"once {i}": None}})
    assert sum(map(len, counted._counts.values())) <= 2 * columns.COUNTED


def test_a_booking_says_nothing_of_a_workers_clock(tmp_path):
    """The worker's clock is 10 s ahead of the caller's, and the booking has the worker's timestamp."""

    def searches(*others):
        look = event("s", 0, Action.IMAGE, "b") | {"at": milliseconds(10)}
        first, second = (ranking("s", at, "ab", events=records(look), request_id=f"r{at}") for at in (12, 20))
        click = clickout("s", 13, "a") | {"at": milliseconds(23)}
        write(folder := tmp_path / str(len(others)), look, first, second, click, *others)
        return read_journal(folder).clickouts["search"].tolist()

    assert searches(event("other", 70, Action.BOOKING, "a", value=5)) == searches() == [hash_id("r20")]
