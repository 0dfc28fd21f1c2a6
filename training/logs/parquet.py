"""Parquet, whose typed columns become the text that a CSV file would hold."""

import uuid
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ranker.arrays import offsets
from ranker.errors import AhaError
from training.logs.layouts import AMOUNTS, MEASURES, NUMBERS, TRUTHS, is_learnt
from training.logs.rows import Arrow, Rows, Source

BLOCK_ROWS = 50_000
BINARY_IDS = ("user_id", "session_id", "event_id", "search_id", "item_id", "reference", "impressions")


def read_parquet(source: Source) -> Iterator[Rows]:
    source.unit = "row"
    # Spark and Athena write timestamps as INT96, whose range is too wide for nanoseconds.
    with pa.parquet.ParquetFile(source.path, coerce_int96_timestamp_unit="us") as file:
        header = file.schema_arrow.names
        places = source.locate(header, str(source.path))
        done = 0
        for batch in file.iter_batches(BLOCK_ROWS, columns=[header[i] for i in places.values()]):
            batch.validate(full=True)  # Parquet's reader lets through text that is not UTF-8
            columns = {name: _column_text(source, name, batch[header[i]]) for name, i in places.items()}
            yield Rows(source, columns, np.arange(len(batch)) + done + 1)
            done += len(batch)


def _column_text(source: Source, name: str, array: Arrow) -> Arrow:
    is_list = source.layout.separator(name)
    if is_list and hasattr(array, "value_lengths") and not pa.types.is_map(array.type):
        source.separators.proven.add(name)
        lengths = array.value_lengths().fill_null(0).to_numpy()
        return pa.LargeListArray.from_arrays(offsets(lengths), _array_text(source, name, array.flatten()))
    is_number = pa.types.is_integer(array.type) or pa.types.is_float64(array.type)
    if is_number and not is_list and (is_learnt(name) or name in (*TRUTHS, "position")):
        return array  # `columns.read_column` needs no text
    return _array_text(source, name, array)


def _array_text(source: Source, name: str, array: Arrow) -> Arrow:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array.type, pa.UuidType):
        return _each_distinct(array.storage, lambda value: str(uuid.UUID(bytes=value)))
    if isinstance(array.type, pa.BaseExtensionType):  # such as JSON, which is text
        array = array.storage
    if pa.types.is_decimal(array.type):  # as warehouses export numbers: 7.000000000, and 0E-9
        return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$|^(0)E-\d+$", r"\1")
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp(array.type.unit))  # UTC, whatever zone it is shown in
    if is_learnt(name) and (pa.types.is_duration(array.type) or pa.types.is_time(array.type)):
        return _unreadable(source, name, array, "No request could send that, so make it a number.")
    if pa.types.is_floating(array.type) and name not in AMOUNTS and not is_learnt(name):
        return _float_text(source, name, array)
    try:
        return _plain_text(name, array)
    except (pa.ArrowException, UnicodeError):
        if name == "value":  # which may be anything, but on a booking
            return pc.if_else(array.is_valid(), str(array.type), None)
        return _unreadable(source, name, array, "Export it as UTF-8 text or as numbers.")


def _unreadable(source: Source, name: str, array: Arrow, fix: str) -> Arrow:
    """An error, or else an empty column, where the layout can do without it."""
    source.unreadable(1, name, f"{source.name_of(name)} holds {array.type}. {fix}")
    return pa.nulls(len(array), pa.string())


def _float_text(source: Source, name: str, array: Arrow) -> Arrow:
    digits = np.finfo(array.type.to_pandas_dtype()).nmant + 1
    exact = 2.0 ** (63 if name in MEASURES and pa.types.is_float64(array.type) else digits)
    wide = array.cast(pa.float64())
    if pc.any(pc.greater_equal(pc.abs(wide), exact)).as_py():
        raise AhaError(f"{source.path}: {name} has lost digits as {array.type}. Export it as text or int64.")
    whole = pc.equal(pc.floor(wide), wide)
    if name not in NUMBERS and pc.any(pc.less(pc.floor(wide), wide)).as_py():
        raise AhaError(f"{source.path}: {name} holds fractions. Export it as text or int64.")
    return pc.if_else(whole, wide.cast(pa.int64(), safe=False).cast(pa.string()), array.cast(pa.string()))


def _plain_text(name: str, array: Arrow) -> Arrow:
    kinds = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    if name in BINARY_IDS and any(is_kind(array.type) for is_kind in kinds):
        return _each_distinct(array, _id_text)
    return array.cast(pa.string())


def _id_text(value: bytes) -> str:
    """Bytes hold text, which ClickHouse pads with zeros, or else a UUID or a hash."""
    text = value.rstrip(b"\0").decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()


def _each_distinct(array: Arrow, to_text: Callable[[bytes], str]) -> Arrow:
    encoded = array.dictionary_encode()
    return pa.array(map(to_text, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
