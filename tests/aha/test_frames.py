"""A DataFrame reads as its file would."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aha import AhaError
from aha.inputs import load_hotels, load_log
from tests.made_up import random_rows

ARRAYS = ("events", "sessions", "users", "clickouts", "impressions", "prices", "filters")


def contents(log):
    return [getattr(log, name).tobytes() for name in ARRAYS], log.dropped, log.simulated


def with_lists(frame, kind=list):
    def split(column, read=str):
        cells = [kind(list(map(read, cell.split("|")))) if isinstance(cell, str) else cell for cell in column]
        return pd.Series(cells, column.index, object)

    lists = {"impressions": split(frame.impressions, int), "prices": split(frame.prices, float)}
    return frame.assign(**lists, current_filters=split(frame.current_filters))


FORMS = {
    "as read": lambda frame: frame,
    "nullable types": lambda frame: frame.convert_dtypes(),
    "Arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype("category"),
    "objects": lambda frame: frame.astype(object),
    "lists": with_lists,
    "tuples": lambda frame: with_lists(frame, tuple),
    "arrays": lambda frame: with_lists(frame, np.array),
    "lists beside text": lambda frame: pd.concat([with_lists(frame[:500]), frame[500:]]),
    "numbers beside text": lambda frame: frame.assign(
        reference=[int(cell) if cell.isdigit() else cell for cell in frame.reference]
    ),
    "local times": lambda frame: frame.assign(
        timestamp=pd.to_datetime(frame.timestamp, unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    ),
    "an index": lambda frame: frame.set_index(["session_id", "step"]),
    "strange other columns": lambda frame: frame.assign(
        a=object(), b=[{}] * len(frame), c=1j, d=pd.cut(frame.step, 3)
    ),
    "two parts": lambda frame: [frame[:500], frame[500:]],
    "an Arrow table": pa.Table.from_pandas,
}


@pytest.fixture(scope="module")
def twins(simulated, tmp_path_factory):
    frame = pd.read_csv(simulated / "train.csv", nrows=1000)
    frame.to_csv(path := tmp_path_factory.mktemp("twin") / "log.csv", index=False)
    return frame, contents(load_log(str(path)))


@pytest.mark.parametrize("form", FORMS)
def test_a_log_in_any_form_reads_as_its_file(twins, form):
    frame, expected = twins
    before = frame.copy()
    assert contents(load_log(FORMS[form](frame))) == expected
    pd.testing.assert_frame_equal(frame, before)


def test_so_do_hotels_with_sets_of_properties(simulated, hotels):
    frame = pd.read_csv(simulated / "item_metadata.csv", index_col="item_id")
    read = load_hotels(frame.assign(properties=frame.properties.fillna("").str.split("|").map(set)))
    assert read.names == hotels.names
    assert all(np.array_equal(getattr(read, name), getattr(hotels, name)) for name in ("ids", "properties"))


def test_an_error_names_the_frame_its_row_and_its_column_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    good = pd.DataFrame(random_rows(20))
    bad = good.set_axis(good.index + 700)
    bad.loc[703, "prices"] = "1,250"
    with pytest.raises(AhaError, match=r"^DataFrame `log\[1\]`, row 703: '1,250' in prices"):
        load_log([good, bad])
    with pytest.raises(AhaError, match=r"^DataFrame `log`, row 0\b.*timestamp"):
        load_log(good.assign(timestamp="soon"))
    with pytest.raises(AhaError, match=r"^DataFrame `items`: no column is named item_id"):
        load_hotels(good)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([], "empty list"),
        (None, "NoneType"),
        ([{"session_id": "s"}], r"log\[0\]` is of type dict"),
        (pd.Series([1]), "cannot be read as a table"),
        (pd.DataFrame(), "DataFrame `log`"),
        (pd.DataFrame(random_rows(4))[:0], "empty: no event in DataFrame `log`"),
    ],
)
def test_what_is_no_log_is_refused(given, cause):
    with pytest.raises(AhaError, match=cause):
        load_log(given)
