import pytest

from ranker.timestamps import to_milliseconds

SAME_MOMENT = {
    "seconds": 1700000010.25,
    "milliseconds": 1700000010250,
    "microseconds": "1700000010250000",
    "nanoseconds": 1700000010250000000,
    "BigQuery": "2023-11-14 22:13:30.250000 UTC",
    "BigQuery's API": "1.70000001025E9",
    "Athena": "2023-11-14 22:13:30.250",
    "Athena with a zone": "2023-11-14 17:13:30.250 America/New_York",
    "Spark": "2023-11-14T23:13:30.250+01:00",
    "Snowflake": "2023-11-14 14:13:30.250 -0800",
    "Snowflake in UTC": "2023-11-14 22:13:30.250 Z",
    "ClickHouse": "2023-11-14 22:13:30.250000000",
    "Postgres": "2023-11-15 00:13:30.25+02",
    "Java": "2023-11-14T23:13:30.25+01:00[Europe/Paris]",
    "Go": "2023-11-14 22:13:30.25 +0000 UTC",
    "Google Sheets": "2023-11-14 23:13:30.25 GMT+01:00",
}


@pytest.mark.parametrize("writer", SAME_MOMENT)
def test_each_writer_means_the_same_moment(writer):
    assert to_milliseconds(SAME_MOMENT[writer]) == 1700000010250


@pytest.mark.parametrize(
    "value",
    [
        *(20270102, 20270102.0, "20231101100000", "20231101100000123", "1.7E+12", 45231.41667, 10**30),
        *(
            "2023-11-14 22:13:30 CST",
            "2023-11-14 22:13:30 Mars/Olympus",
            "2023-11-14 22:13:30 America/Indiana",
        ),
        *("2023-11-05 01:30:00 America/New_York", "infinity", "nan", "0000-00-00 00:00:00", "14/11/2023"),
    ],
)
def test_what_would_need_a_guess_is_refused(value):
    with pytest.raises(ValueError, match=r"write it|must lie"):
        to_milliseconds(value)
