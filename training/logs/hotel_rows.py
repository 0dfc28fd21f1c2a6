"""A hotel file as the rows that `POST /hotels` takes, which it reads to the very same values."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ranker.errors import AhaError
from ranker.ids import hash_hotel, plain_name
from ranker.requests.limits import MAX_TEXT_LENGTH
from ranker.site import NO_SITE, Site
from ranker.values import EPOCH, FALSE, FIRST_DATE, FIRST_TEXT, TRUE, forms_of, read_value
from training.logs.cells import read_ids, read_text
from training.logs.formats import read_rows
from training.logs.hotels import read_hotels
from training.logs.layouts import HOTELS, LOG, in_scope
from training.logs.rows import Tally

Row = dict[str, Any]
BLOCK = 10_000  # hotels


class HotelRows:
    """`read_hotels` says what the file means. It keeps only hashes, so a second pass finds their text."""

    def __init__(self, path: Path, site: Site = NO_SITE) -> None:
        tally = Tally()
        self._hotels = read_hotels(path, tally, site=site)
        # Training can do without a row or a column, but here it would be taken from hotels that are live.
        tally.require_stray(strict=True)
        for reason in tally.left_out.values():
            raise AhaError(reason)
        self._ids: dict[int, str] = {}
        self._texts: dict[float, Any] = {}
        spellings: dict[str, str] = {}
        for rows in read_rows([path], HOTELS.under(site), beside=LOG.under(site)):
            ids = read_ids(rows, "item_id", hotels=True).values.drop_null().to_pylist()
            self._ids.update(zip(map(hash_hotel.__wrapped__, ids), ids, strict=True))
            for name in read_text(rows, "properties").values.drop_null().to_pylist():
                spellings.setdefault(plain_name(name), name)
            for label in in_scope(rows.columns, "hotel"):
                if (self._hotels.columns[label.removeprefix("hotel.")] >= FIRST_TEXT).any():
                    is_text = pa.types.is_string(rows[label].type)
                    self._note_texts(read_text(rows, label).values if is_text else rows[label].unique())
        self._names = np.array([spellings[name] for name in self._hotels.names], object)
        long = [value for value, text in self._texts.items() if len(str(text)) > MAX_TEXT_LENGTH]
        self.prose = [name for name, values in self._hotels.columns.items() if np.isin(values, long).any()]
        self._columns = {name: one for name, one in self._hotels.columns.items() if name not in self.prose}

    def _note_texts(self, distinct: Any) -> None:
        for text in distinct.to_pylist():
            with suppress(ValueError):  # it stands in a row without a hotel
                if (value := read_value(text)) >= FIRST_TEXT:
                    self._texts.setdefault(value, text)

    def __len__(self) -> int:
        return len(self._hotels.ids)

    def __iter__(self) -> Iterator[Row]:
        for first in range(0, len(self), BLOCK):
            yield from self._rows(np.arange(first, min(first + BLOCK, len(self))))

    def extremes(self) -> list[Row]:
        """A few hotels. A service that takes these takes all: they have each form of each column, and the
        longest of everything that has a limit.
        """
        hotels = self._hotels
        chosen = [
            np.argmax([len(self._ids[hotel]) for hotel in hotels.ids.tolist()]),
            np.argmax(np.diff(hotels.starts)),
        ]
        if hotels.names:
            longest = np.argmax(hotels.properties == np.argmax(list(map(len, self._names))))
            chosen.append(hotels.starts.searchsorted(longest, "right") - 1)
        for values in self._columns.values():
            chosen.extend(np.unique(forms_of(values), return_index=True)[1])
        return list(self._rows(np.unique(chosen)))

    def _rows(self, which: Any) -> Iterator[Row]:
        hotels = self._hotels
        columns = {name: list(map(self._written, one[which].tolist())) for name, one in self._columns.items()}
        spans = zip(hotels.ids[which].tolist(), hotels.starts[which], hotels.starts[which + 1], strict=True)
        for i, (hotel, start, stop) in enumerate(spans):
            row = {
                "item_id": self._ids[hotel],
                "properties": self._names[hotels.properties[start:stop]].tolist(),
            }
            yield row | {name: values[i] for name, values in columns.items() if values[i] is not None}

    def _written(self, value: float) -> Any:
        """What `read_value` reads as this."""
        if value < FALSE:
            return int(value) if value.is_integer() and value else value  # 0.0 may have a sign
        if math.isnan(value):
            return None
        if value < FIRST_DATE:
            return value == TRUE
        if value < FIRST_TEXT:
            moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value - EPOCH)
            return moment.isoformat().removesuffix("T00:00:00+00:00")
        return self._texts[value]
