import json
import math

import orjson
import pytest
from numpy.testing import assert_array_equal

from ranker.lists import read_sent
from ranker.requests.models import parse_rank_request
from ranker.requests.ordering import columns_sent
from ranker.values import read_value


@pytest.mark.parametrize(
    "values",
    [
        [0.5, -3, 1e15],
        [0.5, 1e16, -1e300],
        [2**53 + 1, -(10**30), 1],
        [True, 1, 1.0],
        [True, "1", None],
        [math.nan, 2.0, 0.0],
        ["2027-03-01", "none", "1,250.5"],
    ],
)
def test_a_column_is_read_as_its_values_are_from_a_request_and_again_from_its_journal_line(values):
    body = {"session_id": "s", "impressions": [1, 2, 3], "prices": [1, 2, 3], "fields": {"a": values}}
    request, expected = parse_rank_request(json.dumps(body)), [[read_value(value)] for value in values]
    assert_array_equal(columns_sent(request, None).values, expected)
    assert_array_equal(read_sent({}, orjson.loads(orjson.dumps(request.fields)), 3).values, expected)
