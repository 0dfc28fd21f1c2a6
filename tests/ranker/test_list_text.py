import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranker.list_text import split_list

NAMES = ["Kid's Club", "Bed, King", '5" TV', "Café"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (r"""{"Kid's Club","Bed, King","5\" TV",Café}""", NAMES),
        (r"""['Kid\'s Club','Bed, King','5" TV','Café']""", NAMES),
        ("[Kid's Club, Free WiFi]", ["Kid's Club", "Free WiFi"]),
        ("[4 Star]", ["4 Star"]),
        ("[\n  80,\n  undefined\n]", ["80", "undefined"]),
        ("[ 80.   95.5   nan]", ["80.", "95.5", "nan"]),
        ("{}", []),
        ("[New] Pool|Spa [indoor]", ["[New] Pool", "Spa [indoor]"]),
        ("Bed, King", ["Bed, King"]),
    ],
)
def test_each_writers_array_is_its_values(text, values):
    assert split_list(text) == values


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("a é😀,|'\"\\[}\xa0\n", max_size=5), max_size=3))
def test_any_names_come_back_from_json_python_and_numpy(names):
    for text in (json.dumps(names), json.dumps(names, indent=2), str(names), str(np.array(names))):
        assert split_list(text) == [name.strip() for name in names]


@pytest.mark.parametrize(
    "text", ["{{1,2},{3,4}}", '[{"id": 1}]', '{"wifi": true}', '["Pool", "Sp', "[1, [2]]"]
)
def test_what_is_no_flat_and_whole_array_is_refused(text):
    with pytest.raises(ValueError, match="whole array"):
        split_list(text)
