"""Score a submission against the truth."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ranker.errors import AhaError
from ranker.events import Action
from ranker.ids import plain_name
from ranker.site import NO_SITE, Site
from training.evaluation.submission.format import KEYS, Entry, Key, read_answers, read_keys
from training.logs.cells import read_ids, read_text
from training.logs.formats import read_rows
from training.logs.layouts import TRUTH


class Score(NamedTuple):
    mrr: float
    targets: int
    missing: int  # targets that the submission lacks; each counts as zero


def score_submission(submission: Path, truth: Path, site: Site = NO_SITE) -> Score:
    """The mean over the truth's targets of 1 / (rank of the clicked hotel), or 0 where it has no rank."""
    answers, targets = list(read_answers(submission)), list(_read_targets(truth, site))
    if not targets:
        raise AhaError(f"{truth} holds no target. Give the clickouts with the hotels that were clicked.")
    targets = list(_index(targets, range(len(KEYS))).values())
    if not answers:
        return Score(0.0, len(targets), len(targets))
    shared = sorted(_filled(answers) & _filled(targets))
    answered = _index(answers, shared)
    total, missing = 0.0, 0
    for key, target in _index(targets, shared).items():
        if key not in answered:
            missing += 1
        elif target.value in (hotels := answered[key].value.split()):
            total += 1 / (hotels.index(target.value) + 1)
    return Score(total / len(targets), len(targets), missing)


def _filled(entries: list[Entry]) -> set[int]:
    return {i for i in range(len(KEYS)) if any(entry.key[i] is not None for entry in entries)}


def _index(entries: list[Entry], parts: Sequence[int]) -> dict[Key, Entry]:
    """Entries by these parts of their keys. An exact copy counts once."""
    index: dict[Key, Entry] = {}
    for entry in entries:
        first = index.setdefault(tuple(entry.key[i] for i in parts), entry)
        if (first.key, first.value) != (entry.key, entry.value):
            names = ", ".join(KEYS[i] for i in parts)
            raise AhaError(
                f"{entry.where} and {first.where} differ, but have the same {names}. "
                "Give each target one row, with its timestamp and step in both files."
            )
    return index


def _read_targets(path: Path, site: Site) -> Iterator[Entry]:
    clickouts = {name for name, deed in site.deeds.items() if deed.action is Action.CLICKOUT}
    for rows in read_rows([path], TRUTH.under(site)):
        # A whole log may be the truth, and then only its clickouts are targets.
        actions = read_text(rows, "action_type")
        clicks = ~actions.given | actions.map(lambda name: plain_name(name or "") in clickouts, bool)
        hotels = read_ids(rows, "reference", hotels=clicks).text().to_pylist()
        for line, key, hotel, click in zip(rows.lines, read_keys(rows), hotels, clicks, strict=True):
            if click and (key[1] is None) != (hotel is None):
                rows.source.fail(
                    line, "a target needs a session_id and, as its reference, the hotel clicked."
                )
            if click and hotel:
                yield Entry(key, hotel, rows.source.where(line))
