"""The rankings that led to a journal's clicks, each with the order in which it was shown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ranker.arrays import Array, Doubles, Ints, Records, offsets
from ranker.events import CLICK, EVENT, MAX_EVENTS
from ranker.lists import Lists, one_list, with_columns
from training.logs.journal.clicks import Click
from training.logs.journal.rankings import Ranking
from training.logs.journal.shown import Moves, places_of
from training.logs.log import NO_RANKING, Served


class Packed(NamedTuple):
    """A list without its histories, as the bytes of its arrays, which take far less memory than they do."""

    contexts: bytes
    impressions: bytes
    prices: bytes
    filters: bytes
    columns: bytes
    values: bytes

    @classmethod
    def of(cls, lists: Lists) -> "Packed":
        return cls(*(getattr(lists, name).tobytes() for name in cls._fields))

    @property
    def hotels(self) -> list[int]:
        return list(memoryview(self.impressions).cast("q"))

    def values_in(self, columns: Ints) -> Doubles:
        sent = np.frombuffer(self.columns, np.int64)
        return with_columns(np.frombuffer(self.values).reshape(-1, len(sent)), sent, columns)


def stack(packed: Sequence[Packed], columns: Ints) -> Lists:
    """As one batch with these columns, whose histories are left for the caller to fill in."""
    blank = one_list([], [])
    lists = blank._replace(
        **{
            name: np.frombuffer(
                bytearray().join(getattr(one, name) for one in packed), getattr(blank, name).dtype
            )
            for name in ("contexts", "impressions", "prices", "filters")
        }
    )
    for part in ("hotels", "filters"):
        edges = offsets(lists.contexts[f"{part}_stop"])
        lists.contexts[f"{part}_start"], lists.contexts[f"{part}_stop"] = edges[:-1], edges[1:]
    values = np.full((len(lists.impressions), len(columns)), np.nan)
    for one, start, stop in zip(
        packed, lists.contexts["hotels_start"], lists.contexts["hotels_stop"], strict=True
    ):
        if one.columns:
            values[start:stop] = one.values_in(columns)
    return lists._replace(columns=columns, values=values)


class _Histories:
    """What each session's rankings saw. Where one continues another, only the rest is added."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype = dtype
        self._sessions: dict[int, bytearray] = {}

    def add(self, session: int, records: Records) -> tuple[int, int]:
        """Where they start and stop among the session's."""
        kept, new, size = self._sessions.setdefault(session, bytearray()), records.tobytes(), records.itemsize
        start = kept.rfind(new[:size], max(len(kept) - 2 * MAX_EVENTS * size, 0))
        if start < 0 or start % size or not new.startswith(kept[start : start + len(new)]):
            start = len(kept)
        kept += new[len(kept) - start :]
        return start // size, start // size + len(records)

    def stacked(self, sessions: Ints) -> tuple[Records, Ints]:
        """Every session's records, and where those of each of `sessions` start."""
        lengths = np.array(list(map(len, self._sessions.values())), np.int64) // self._dtype.itemsize
        starts = dict(zip(self._sessions, offsets(lengths).tolist(), strict=False))
        records = np.frombuffer(bytearray().join(self._sessions.values()), self._dtype)
        return records, np.array([starts[session] for session in sessions.tolist()], np.int64)


class ServedRankings:
    """Add each ranking that led to a click, and then ask for what was `served`."""

    def __init__(self) -> None:
        self.lists: dict[Ranking, Packed] = {}
        self._answers: dict[Ranking, Ints] = {}
        self._histories = {"events": _Histories(EVENT), "clicks": _Histories(CLICK)}

    def add(self, ranking: Ranking, lists: Lists, answer: Sequence[int]) -> None:
        contexts = lists.contexts
        for part, histories in self._histories.items():
            span = histories.add(contexts["session"].item(), getattr(lists, part))
            contexts[f"{part}_start"], contexts[f"{part}_stop"] = span
        self.lists[ranking], self._answers[ranking] = Packed.of(lists), np.array(answer, np.int64)

    def served(self, clicks: Sequence[Click], columns: Ints) -> Served:
        numbers: dict[tuple[Ranking, bytes], int] = {}  # of each ranking, in each order that it was shown in

        def number(ranking: Ranking, shown: Sequence[int]) -> int:
            places = np.array(places_of(self.lists[ranking].hotels, shown), np.int16)
            return numbers.setdefault((ranking, places.tobytes()), len(numbers))

        moves, reported = self._reports(clicks)
        clicked, found = np.full((2, len(clicks)), NO_RANKING)
        for i, click in enumerate(clicks):
            if click.clicked_on is None:
                continue
            answer = self._answers[click.clicked_on].tolist()
            shown = answer if click.shown is None else click.shown.tolist()
            clicked[i] = number(click.clicked_on, shown)
            if click.found_in is click.clicked_on:
                found[i] = clicked[i]
            elif click.found_in in reported and click.hotel in reported[click.found_in]:
                found[i] = number(click.found_in, reported[click.found_in].tolist())
            elif click.found_in:
                earlier = self._answers[click.found_in].tolist()
                if click.shown is not None:
                    earlier = moves.repeated(earlier, answer, shown)
                    if len(shown) < len(answer) and click.hotel in earlier[: len(shown)]:
                        earlier = earlier[: len(shown)]  # the caller shows only so many
                found[i] = number(click.found_in, earlier)
        places: Array = np.frombuffer(bytearray().join(places for _, places in numbers), np.int16)
        return Served(self._stacked([ranking for ranking, _ in numbers], columns), places, clicked, found)

    def _reports(self, clicks: Iterable[Click]) -> tuple[Moves, dict[Ranking, Ints]]:
        """What clickouts tell of the caller's habits, and of the order in which each ranking was shown."""
        moves, reported = Moves(), {}
        for click in clicks:
            if click.clicked_on and click.shown is not None:
                moves.note(self._answers[click.clicked_on].tolist(), click.shown.tolist())
                reported[click.clicked_on] = click.shown
        return moves, reported

    def _stacked(self, rankings: Iterable[Ranking], columns: Ints) -> Lists:
        lists = stack([self.lists[ranking] for ranking in rankings], columns)
        for part, histories in self._histories.items():
            records, starts = histories.stacked(lists.contexts["session"])
            lists.contexts[f"{part}_start"] += starts
            lists.contexts[f"{part}_stop"] += starts
            lists = lists._replace(**{part: records})
        return lists
