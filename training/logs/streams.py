"""What kind of file this is, by its first bytes, and its text a bounded line at a time."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NoReturn, TextIO

import pyarrow as pa

from training.logs.rows import Source

MAX_LINE = 4 << 20  # characters, with its line break
HEAD = 64  # bytes, which are enough to tell

DELIMITED = (".csv", ".tsv")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
PACKED = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".lz4", ".deflate", ".xz", ".snappy", ".br", ".lzo")

# First bytes. Warehouses write parts with no suffix, or a misleading one.
PARQUET_START = b"PAR1"
CODECS = {
    b"\x1f\x8b": "gzip",
    b"x\x9c": "gzip",  # Hadoop's .deflate, which the same codec reads
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
}
UNREAD = {
    b"ORC": "an ORC file",  # Arrow's reader crashes the process on a damaged one
    b"ARROW1": "an Arrow file",
    b"Obj\x01": "an Avro file",
    b"SEQ\x06": "a Hadoop sequence file",
    b"\xfd7zXZ": "packed by xz",
}


def kind_of(head: bytes, kinds: Mapping[bytes, str]) -> str | None:
    return next((kind for start, kind in kinds.items() if head.startswith(start)), None)


def suffix_of(path: Path) -> str:
    """Without that of its compression."""
    return (Path(path.stem) if path.suffix.lower() in PACKED else path).suffix.lower()


def is_plain_text(path: Path) -> bool:
    with path.open("rb") as file:
        return not file.read(HEAD).startswith((PARQUET_START, *CODECS, *UNREAD))


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedReader]:
    """Opened only once, since it may be a pipe."""
    with path.open("rb") as file:
        if codec := kind_of(file.peek(HEAD), CODECS):
            with io.BufferedReader(pa.CompressedInputStream(file, codec)) as stream:
                yield stream
        else:
            yield file


def as_text(stream: io.BufferedReader, errors: Literal["strict", "replace"] = "strict") -> TextIO:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors)


def read_lines(source: Source, file: TextIO) -> Iterator[tuple[int, str]]:
    """Each with its number."""
    for line, text in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(text) > MAX_LINE:
            refuse_line(source, line)
        yield line, text


def refuse_line(source: Source, line: int) -> NoReturn:
    source.fail(line, f"the line is longer than {MAX_LINE:,} characters. Give each row a line of its own.")
