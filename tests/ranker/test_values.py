import math
from datetime import UTC, date, datetime

import numpy as np
import pytest

from ranker.lists import ColumnError, read_sent
from ranker.values import Form, forms_of, read_value

MARCH_1 = ["2027-03-01", "2027/3/1", "01.03.2027", "1 Mar 2027", "March 1, 2027", "2027-03-01 00:00:00 UTC"]


@pytest.mark.parametrize(
    ("form", "spellings"),
    [
        (Form.NUMBER, [1250.5, "1250.5", " 1,250.50 ", "1.250,5", "1250,5", "1.2505e3", np.float32(1250.5)]),
        (Form.NUMBER, [-7, -7.0, "-7", "-7.0", "-007", np.int8(-7)]),
        (Form.NUMBER, [-7.5, "\N{MINUS SIGN}7.5", "(7.5)", "7,5-", "-\uff17\uff0e\uff15"]),
        (Form.TRUTH, [True, "true", "TRUE", "t", "Yes", np.True_]),
        (Form.TRUTH, [False, "false", "F", "no"]),
        (Form.DATE, [*MARCH_1, date(2027, 3, 1), datetime(2027, 3, 1, tzinfo=UTC), "2027-03-01T01:00+01:00"]),
        (Form.DATE, ["1905-06-01", date(1905, 6, 1)]),
        (Form.TEXT, ["Half Board", " half board"]),
        (Form.TEXT, [2**60 + 1, str(2**60 + 1)]),
        (Form.TEXT, ["none"]),
        (Form.MISSING, [None, math.nan, "", "NULL", "None", "n/a", "#DIV/0!"]),
    ],
)
def test_a_value_is_the_same_however_it_is_written(form, spellings):
    values = np.array([read_value(spelling) for spelling in spellings])
    assert len(np.unique(values)) == 1
    assert set(forms_of(values)) == {form}


def test_values_that_differ_stay_apart():
    values = [
        2**60,
        2**60 + 1,
        "bb",
        "hb",
        "1,2,3",
        "12e999",
        "inf",
        0,
        1,
        True,
        False,
        "2027-03-01",
        "2027-13-45",
    ]
    assert len({read_value(value) for value in values}) == len(values)


@pytest.mark.parametrize("value", ["1,250", "01/03/2027", "1-3-2027 10:00", math.inf, [1], {"a": 1}])
def test_an_ambiguous_value_is_refused_with_its_column(value):
    with pytest.raises(ColumnError, match=r"fields\.km: .*write"):
        read_sent({}, {"km": [1.0, value]}, 2)


def test_a_field_needs_a_value_for_each_hotel_and_one_name():
    with pytest.raises(ColumnError, match=r"fields\.km: 1 values for 2"):
        read_sent({}, {"km": [1.0]}, 2)
    with pytest.raises(ColumnError, match="twice"):
        read_sent({"nights": 1, "Nights": 2}, {}, 2)
