"""However a log was saved, it gives the same events, or an error with the file, line and cause."""

import csv
import gzip
import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ranker.errors import AhaError
from tests.training.logs.samples import HEADER, LOG, ROWS, as_csv, contents, read, write
from training.logs import delimited, json_lines, parquet, read_log

LINES = LOG.splitlines()
DELHI = timezone(timedelta(hours=5, minutes=30))


def wrapped(line):
    return '"' + line.replace('"', '""') + '"'


def changed(column, change, **dialect):
    return as_csv([row | {column: change(row[column])} for row in ROWS], **dialect)


def typed_rows():
    return [
        row
        | {
            "user_id": float(row["user_id"]) if row["user_id"] else None,
            "timestamp": int(row["timestamp"]),
            "step": int(row["step"]),
            "impressions": row["impressions"].split("|") if row["impressions"] else None,
            "prices": [float(p or "nan") for p in row["prices"].split("|")] if row["prices"] else [],
        }
        for row in ROWS
    ]


@pytest.fixture
def clean(tmp_path_factory):
    return contents(read(tmp_path_factory.mktemp("clean"), LOG))


@pytest.fixture(params=["one block", "a block for each row"], autouse=True)
def _blocks(request, monkeypatch):
    if request.param != "one block":
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
        monkeypatch.setattr(json_lines, "BLOCK_ROWS", 1)
        monkeypatch.setattr(parquet, "BLOCK_ROWS", 1)


FORMS = {
    "BOM and CRLF": "\ufeff" + LOG.replace("\n", "\r\n"),
    "no final newline": LOG.rstrip(),
    "tabs": as_csv(ROWS, delimiter="\t"),
    "semicolons and decimal commas": changed("prices", lambda p: p.replace(".", ","), delimiter=";"),
    "thousands marks": LOG.replace("80.5|1250|60", '"80.5|1,250.00|60"'),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "spaces after commas": "\n".join(
        ", ".join(map(wrapped, row)) for row in [HEADER.split(","), *(row.values() for row in ROWS)]
    ),
    "title": "sep=,\nClicks, November\n\n" + LOG,
    "empty rows": "\n\n,,,,,,,,,,,\n  \n".join(LINES),
    "header in other words": LOG.replace(HEADER, HEADER.title().replace("_", " ")),
    "columns reversed": as_csv([dict(reversed(row.items())) for row in ROWS]),
    "extra columns": as_csv([{"": i, **row, "note": "two\nlines"} for i, row in enumerate(ROWS)]),
    "trailing separator": ",\n".join([*LINES, ""]),
    "files joined": "\n".join([*LINES[:3], HEADER, *LINES[3:]]),
    "every row wrapped": "\n".join(map(wrapped, LINES)),
    "some rows wrapped": "\n".join(wrapped(line) if '"' in line else line for line in LINES),
    "actions in capitals": changed("action_type", str.upper),
    "ids from floats": changed("reference", lambda text: f"{text}.0" if text.isdigit() else text),
    "NULL for absent": as_csv([{name: value or "NULL" for name, value in row.items()} for row in ROWS]),
    "milliseconds": changed("timestamp", lambda text: text + "000"),
    "ISO 8601": changed("timestamp", lambda text: datetime.fromtimestamp(int(text), DELHI).isoformat()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_csv_gives_the_same_log(tmp_path, clean, form):
    assert contents(read(tmp_path, FORMS[form])) == clean


def test_gzip_gives_the_same_log(tmp_path, clean):
    assert contents(read(tmp_path, gzip.compress(LOG.encode()), "LOG.CSV.GZ")) == clean


def test_json_lines_may_mix_types_spellings_and_forms_of_list(tmp_path, clean):
    rows = typed_rows()
    rows[3] = {name.upper(): value for name, value in ROWS[3].items() if value}
    rows[2] |= {"reference": 102, "impressions": [101, "102", 103.0]}
    assert contents(read(tmp_path, "\n\n".join(map(json.dumps, rows)), "log.jsonl")) == clean


@pytest.mark.parametrize(
    "change",
    [
        lambda row: {},
        lambda row: {"timestamp": datetime.fromtimestamp(row["timestamp"], DELHI)},
        lambda row: {"timestamp": row["timestamp"] * 1000.0, "step": Decimal(f"{row['step']}.000")},
    ],
)
def test_parquet_gives_the_same_log(tmp_path, clean, change):
    table = pa.Table.from_pylist([row | change(row) for row in typed_rows()])
    table = table.set_column(7, "city", table["city"].dictionary_encode())
    pq.write_table(table, tmp_path / "log.parquet")
    assert contents(read_log([tmp_path / "log.parquet"])) == clean


def test_a_folder_is_its_logs_each_once(tmp_path, clean):
    (tmp_path / "day=2").mkdir()
    first = write(tmp_path, as_csv(ROWS[:2]))
    write(tmp_path, "\n".join(map(json.dumps, ROWS[2:])), "day=2/part.jsonl")
    write(tmp_path, "item_id,properties\n101,Pool\n", "item_metadata.csv")
    write(tmp_path, "Notes", "README.md")
    write(tmp_path, "half written", ".part.csv")
    assert contents(read_log([tmp_path, first])) == clean


def test_a_folder_hides_no_log_that_lacks_a_column(tmp_path):
    write(tmp_path, LOG)
    write(tmp_path, LOG.replace("session_id", "visit"), "other.csv")
    with pytest.raises(AhaError, match=r"other\.csv, line 1: no column is named session_id"):
        read_log([tmp_path])


MISREAD = {
    "line 2: 14 fields, but the header has 12": LOG.replace('"', ""),
    "line 8: 13 fields": LOG.replace('"Austin, USA"', "Austin, USA"),
    "line 11: 13 fields": "Title\n"
    + LOG.replace('"Austin, USA"', "Austin, USA").replace("Pool", "").replace("|Free WiFi", '"a\n\nb"'),
    "line 8: a value lies beyond": ",\n".join(LINES).replace('"Austin, USA"', "Austin, USA"),
    "line 5: a quote opens here": LOG.replace("NA,Windhoek", 'NA,"Windhoek', 1),
    "line 2: too few fields": "\n".join([HEADER, *(line.rpartition(",")[0] for line in LINES[1:])]),
    "line 1: two columns are named city": LOG.replace("device", "City"),
    "line 1: no column is named session_id": "item_id,properties\n101,Pool\n",
    "line 2: unknown action": changed("action_type", lambda text: text.replace(" ", "_")),
    "line 2: unreadable timestamp .'01/11/2023": changed("timestamp", lambda _: "01/11/2023 10:00"),
    "line 2: unreadable timestamp .'1.70000E": changed("timestamp", lambda _: "1.70000E+12"),
    "line 2: unreadable timestamp .'45231": changed("timestamp", lambda _: "45231.41667"),
    "line 2: unreadable timestamp .'2023": changed("timestamp", lambda _: "20231101100000"),
    "line 4: impressions and prices of unequal": changed("prices", lambda text: text and text + "|1"),
    "line 4: '1,250' in prices could have": LOG.replace("80.5|1250|60", '"80.5|1,250|60"'),
    "line 4: '1.250' in prices could have": as_csv(ROWS, delimiter=";").replace("1250", "1.250"),
    "line 3: '1,102' in reference is an id that": LOG.replace("image,102", 'image,"1,102"'),
    "line 8: '1.2E.15' in session_id is an id that": LOG.replace("s3", "1.2E+15"),
    "line 4: .* in impressions is no list": LOG.replace("101|102|103", '"[[101, 102], [103]]"'),
    "line 2: clicked hotel not in the list": "session_id,action_type,reference,impressions\n"
    + "s,clickout item,1,1 2 3\n" * 6,
    "line 1: there are over 10,000 columns": "," * 10_000 + LOG,
    "line 2: this is not UTF-8": LOG.encode("cp1252"),
}


@pytest.mark.parametrize("message", MISREAD)
def test_a_misread_file_gets_its_line_and_cause(tmp_path, message):
    with pytest.raises(AhaError, match=rf"log\.csv, {message}"):
        read(tmp_path, MISREAD[message])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.csv", "", "The log is empty"),
        ("log.csv", HEADER, "The log is empty"),
        ("log.csv.gz", gzip.compress(LOG.encode())[:-20], r"log\.csv\.gz cannot be read"),
        ("log.parquet", LOG, r"log\.parquet cannot be read"),
        ("log.json", json.dumps(ROWS), "line 1: this is a JSON array"),
        ("log.jsonl", LOG, "line 1: not a JSON object"),
        ("log.jsonl", json.dumps(ROWS[0] | {"city": {"name": "Oslo"}}), "line 1: city holds"),
        ("log.jsonl", json.dumps(ROWS[0] | {"user_id": 2.0**60}), "line 1: user_id has lost digits"),
    ],
    ids=range(8),
)
def test_an_unusable_file_says_why(tmp_path, name, text, message):
    with pytest.raises(AhaError, match=message):
        read(tmp_path, text, name)


def test_parquet_floats_that_lost_digits_are_not_ids(tmp_path):
    pq.write_table(pa.Table.from_pylist([ROWS[0] | {"user_id": 2.0**60}]), tmp_path / "log.parquet")
    with pytest.raises(AhaError, match="user_id has lost digits"):
        read_log([tmp_path / "log.parquet"])


def test_a_missing_file_or_bare_folder_says_so(tmp_path):
    with pytest.raises(AhaError, match="does not exist"):
        read_log([tmp_path / "log.csv"])
    with pytest.raises(AhaError, match="holds no"):
        read_log([tmp_path])
