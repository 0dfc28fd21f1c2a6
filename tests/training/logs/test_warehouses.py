"""Exports as warehouses write them give the same log, or an error that names the cause and the way out."""

import bz2
import gzip
import json
import tracemalloc
import uuid
import zlib
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from aha.inputs import load_log
from ranker.errors import AhaError
from ranker.ids import NONE, hash_name
from tests.made_up import random_rows, write_csv
from tests.training.logs.samples import HEADER, LOG, ROWS, as_csv, contents, read, write
from training.cluster.inputs import log_files
from training.cluster.partitions import partition
from training.logs import read_hotels, read_log

LISTS = ("current_filters", "impressions", "prices")
TABLE = pa.Table.from_pylist(ROWS)
JSON_LINES = "\n".join(map(json.dumps, ROWS))


@pytest.fixture
def clean(tmp_path_factory):
    return contents(read(tmp_path_factory.mktemp("clean"), LOG))


def read_as_ray_does(paths, folder):
    return partition(log_files(paths), 2, folder, lambda _, task, numbers: map(task, numbers))


@pytest.fixture(params=["one machine", "--ray"])
def reader(request, tmp_path_factory):
    if request.param == "--ray":
        return lambda paths: read_as_ray_does(paths, tmp_path_factory.mktemp("ray"))
    return read_log


def packed(codec):
    return lambda path: path.write_bytes(pa.compress(LOG.encode(), codec, asbytes=True))


WRITERS = {
    "20240101_101010_00001_abcde_0a1b": lambda path: pq.write_table(TABLE, path),
    "part.parquet.gz": lambda path: pq.write_table(TABLE, path, compression="gzip"),
    "000000000000": lambda path: path.write_text(JSON_LINES),
    "firehose-1-2024": lambda path: path.write_text(JSON_LINES.replace("\n", "")),
    "20240101_abcde.gz": lambda path: path.write_bytes(gzip.compress(JSON_LINES.encode())),
    "0000_part_00": lambda path: path.write_text(as_csv(ROWS, delimiter="|")),
    "000000_0.deflate": lambda path: path.write_bytes(zlib.compress(LOG.encode())),
    "unpacked.csv.gz": lambda path: path.write_text(LOG),
    "export.txt": lambda path: path.write_text(LOG),
    "data_0_0_0.csv.zst": packed("zstd"),
    "part.csv.bz2": lambda path: path.write_bytes(bz2.compress(LOG.encode())),
    "part.csv.lz4": packed("lz4"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_part_is_read_by_what_it_holds(tmp_path, clean, name):
    WRITERS[name](tmp_path / name)
    write(tmp_path, HEADER, "empty.csv")
    assert contents(read_log([tmp_path])) == clean
    assert tmp_path / name in log_files([tmp_path])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("000001_0", LOG.partition("\n")[2], "no column is named session_id"),
        ("part-0.snappy.orc", b"ORC\x11", "is an ORC file"),
        ("part.avro", b"Obj\x01\x04", "is an Avro file"),
        ("part.csv.snappy", b"\0\0\1\xff", "not UTF-8"),
    ],
)
def test_a_part_that_cannot_be_read_is_not_skipped(tmp_path, reader, name, data, message):
    write(tmp_path, LOG)
    write(tmp_path, data, name)
    with pytest.raises(AhaError, match=rf"{name}.* {message}"):
        reader([tmp_path])


def test_what_is_passed_over_is_named_and_links_are_followed(tmp_path, clean, capsys):
    for name in ("logs", "elsewhere"):
        (tmp_path / name).mkdir()
    write(tmp_path, LOG, "elsewhere/log.csv")
    (tmp_path / "logs/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "logs/loop").symlink_to(tmp_path / "logs")
    others = {"README": "Notes", "log.csv.bak": LOG, "plot.png": b"\x89PNG", "q-manifest.csv": "s3://b/part"}
    for name, data in others.items():
        write(tmp_path / "logs", data, name)
    assert contents(load_log([tmp_path / "logs"])) == clean
    assert (
        f"passed over: {', '.join(str(tmp_path / 'logs' / n) for n in others)}\n" in capsys.readouterr().err
    )


def test_rows_lost_a_few_to_a_file_add_up(tmp_path, reader):
    for i in range(6):
        write(tmp_path, as_csv([ROWS[1], *[ROWS[2] | {"timestamp": "soon"}] * 4]), f"{i}.csv")
    with pytest.raises(AhaError, match=r"0\.csv, line 3: unreadable timestamp .* in 24 of 30 rows"):
        reader([tmp_path])


@pytest.mark.parametrize(
    ("mark", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/00001-ab.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_a_table_with_a_history_is_refused_however_it_is_named(tmp_path, reader, mark, kind):
    table = tmp_path / "table"
    for name in (mark, "data/old.csv", "data/new.csv"):
        (table / name).parent.mkdir(parents=True, exist_ok=True)
        write(table, LOG, name)
    for paths in ([tmp_path], [table], [table / "data"], list(table.glob("data/*"))):
        with pytest.raises(AhaError, match=rf"table is .*{kind}.* Export its current rows"):
            reader(paths)
    assert len(read_log([table / "data/new.csv"]).events) == len(ROWS)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_partitions_are_columns(tmp_path, form):
    rows = [row | {"user_id": row["user_id"] or None, "day": "1"} for row in ROWS]
    keys = ["user_id", "day", "action_type", "city"]
    table, folder = pa.Table.from_pylist(rows), tmp_path / "table"
    pa.dataset.write_dataset(table, folder, format=form, partitioning=keys, partitioning_flavor="hive")
    clean = contents(read(tmp_path, LOG))
    assert contents(read_log([folder])) == contents(read_log(log_files([folder]))) == clean


def test_a_files_own_column_goes_before_its_folders(tmp_path, clean):
    (tmp_path / "platform=FR").mkdir()
    assert contents(read(tmp_path / "platform=FR", LOG)) == clean


ARRAYS = {
    "Postgres": lambda values: "{" + ",".join(f'"{v}"' if " " in v else v or "NULL" for v in values) + "}",
    "Athena": lambda values: "[" + ", ".join(value or "null" for value in values) + "]",
    "ClickHouse": str,
    "Snowflake": lambda values: json.dumps(values, indent=2),
    "Spark": json.dumps,
}


@pytest.mark.parametrize("writer", ARRAYS)
def test_arrays_may_be_written_as_text(tmp_path, clean, writer):
    rows = [row | {n: ARRAYS[writer](row[n].split("|") if row[n] else []) for n in LISTS} for row in ROWS]
    text = as_csv(rows)
    text = text.replace('""', '\\"') if writer == "Spark" else text
    assert contents(read(tmp_path, text)) == clean
    assert contents(read(tmp_path, "\n".join(map(json.dumps, rows)), "log.jsonl")) == clean
    hotels = as_csv([{"item_id": 1, "properties": ARRAYS[writer](["4 Star", "Pool"])}])
    assert read_hotels(write(tmp_path, hotels, "hotels.csv")).names == ["4 star", "pool"]


def test_a_long_array_with_a_line_for_each_value_is_no_runaway_quote(tmp_path):
    row = ROWS[2] | {"impressions": json.dumps(list(range(100, 125)), indent=2), "prices": ""}
    assert len(read(tmp_path, as_csv([row])).impressions) == 25


def test_clickhouse_escapes_and_snowflake_nulls(tmp_path):
    row = ROWS[2] | {"city": "L\\'Aquila", "device": "\\\\N"}
    log = read(tmp_path, as_csv([row], delimiter="\t"))
    assert log.clickouts[["city", "device"]].item() == (hash_name("L'Aquila"), NONE)


@pytest.mark.parametrize("cells", [["Pool,Spa", "Spa"], ["Spa; 4 Star", "Pool; 4 Star"]])
def test_names_with_commas_between_them_are_refused(tmp_path, cells):
    with pytest.raises(AhaError, match=r"line 2: .* in current_filters could be one name or several"):
        read(tmp_path, as_csv([ROWS[2] | {"current_filters": cell} for cell in cells]))
    with pytest.raises(AhaError, match=r"line 2: .* in properties could be one name or several"):
        read_hotels(write(tmp_path, as_csv([{"item_id": 1, "properties": cell} for cell in cells])))


@pytest.mark.parametrize("other", ["Pool", "King|", "Under 2,000"])
def test_a_name_may_hold_a_comma(tmp_path, other):
    rows = [{"item_id": 1, "properties": cell} for cell in ("Bed, King", "Under 1,000", other)]
    assert "bed, king" in read_hotels(write(tmp_path, as_csv(rows))).names


def typed(values, kind):
    return pa.array(values).cast(kind)


UUIDS = [uuid.uuid5(uuid.NAMESPACE_DNS, row["session_id"]) for row in ROWS]
SECONDS = [int(row["timestamp"]) for row in ROWS]
COLUMNS = {
    "UUID": ("session_id", typed([own.bytes for own in UUIDS], pa.binary(16)).cast(pa.uuid())),
    "16 bytes": ("session_id", typed([own.bytes for own in UUIDS], pa.binary(16))),
    "bytes": ("session_id", pa.array([own.bytes for own in UUIDS])),
    "padded text": (
        "session_id",
        typed([str(own).encode().ljust(40, b"\0") for own in UUIDS], pa.binary(40)),
    ),
    "padded name": ("platform", typed([f"{row['platform']}\0".encode() for row in ROWS], pa.binary(3))),
    "JSON": (
        "prices",
        typed([json.dumps(r["prices"].split("|")) if r["prices"] else None for r in ROWS], pa.json_()),
    ),
    "decimal": ("step", typed([Decimal(int(row["step"]) - 1) for row in ROWS], pa.decimal128(38, 9))),
    "nanoseconds": ("timestamp", pa.array([second * 1e9 for second in SECONDS])),
    "INT96": ("timestamp", pa.array([datetime.fromtimestamp(second, UTC) for second in SECONDS])),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_typed_column_is_its_text(tmp_path, kind):
    rows = [
        r | {"session_id": str(own), "step": str(int(r["step"]) - 1)}
        for r, own in zip(ROWS, UUIDS, strict=True)
    ]
    name, column = COLUMNS[kind]
    table = pa.Table.from_pylist(rows).drop_columns(name).append_column(name, column)
    pq.write_table(table, tmp_path / "log.parquet", use_deprecated_int96_timestamps=True)
    assert contents(read_log([tmp_path / "log.parquet"])) == contents(read(tmp_path, as_csv(rows)))


def visitors(session_of, steps=True):
    rows = random_rows(120, users=10**6)
    for row in rows:
        row["session_id"] = session_of(int(row["session_id"][1:]))
        row["step"] = row["step"] if steps else ""
    return rows


@pytest.mark.parametrize(
    ("rows", "sign"),
    [
        (visitors(lambda i: 1_700_000_000 + 600 * max(i, 1), steps=False), "ga_session_id"),
        (visitors(lambda i: f"s{i % 90}"), "steps start again"),
        (visitors(lambda i: i % 3, steps=False), "changes again and again"),
    ],
    ids=range(3),
)
def test_a_session_id_that_strangers_share_is_refused(tmp_path, reader, rows, sign):
    with pytest.raises(AhaError, match=rf"Strangers share a session_id.*{sign}.*Join user_id and session_id"):
        reader([write_csv(tmp_path / "log.csv", rows)])


def test_every_visitor_may_log_in(tmp_path):
    rows = random_rows(120)
    for row in rows:
        row["user_id"] = {1: f"cookie-{row['session_id']}", 2: ""}.get(row["step"], row["user_id"])
    assert len(read_log([write_csv(tmp_path / "log.csv", rows)]).events) == len(rows)


@pytest.mark.parametrize(("users", "told"), [(2, True), (40, False)])
def test_a_user_who_has_a_great_share_of_the_sessions_is_pointed_out(tmp_path, capsys, users, told):
    load_log([write_csv(tmp_path / "log.csv", random_rows(120, users=users))])
    assert ("one user_id has" in capsys.readouterr().err) == told


def test_placeholders_are_nobody_and_no_event(tmp_path, clean):
    nil = str(uuid.UUID(int=0))
    rows = [row | {"user_id": row["user_id"] or nil, "event_id": nil} for row in ROWS]
    assert contents(read(tmp_path, as_csv(rows))) == clean


@pytest.mark.parametrize(
    ("name", "before"), [("log.csv.gz", ""), ("log.csv.gz", LOG), ("log.jsonl.gz", "{}\n")], ids=range(3)
)
def test_a_huge_line_is_refused_before_it_is_unpacked(tmp_path, name, before):
    path = write(tmp_path, gzip.compress(before.encode()) + gzip.compress(b"x" * 2**20) * 200, name)
    line = before.count("\n") + 1
    tracemalloc.start()
    try:
        with pytest.raises(AhaError, match=f"line {line}: the line is longer than 4,194,304 characters"):
            read_log([path])
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()
