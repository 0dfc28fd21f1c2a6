import gzip
import tracemalloc

import numpy as np
import pytest

from ranker.errors import AhaError
from ranker.events import CLICK, EVENT, Action
from ranker.ids import hash_hotel, hash_id
from tests import made_up
from tests.journals import clickout, event, ranking, records, visits, write
from tests.made_up import milliseconds, row, write_csv
from training.dataset.attention import Weighting, count_places
from training.dataset.examples import examples_of
from training.evaluation.figures import click_weights
from training.evaluation.outcomes import rank_clicks
from training.logs import read_log
from training.logs.journal.clicks import CLICKED_AGAIN, TORN, UNJOINED
from training.logs.journal.reading import DEGRADED


def clicks(*paths):
    """Each example as its list, with the hotel clicked in capitals."""
    examples, letters = examples_of(read_log(paths)), {hash_hotel(letter): letter for letter in "abcdefgh"}
    return [
        "".join(
            letters[hotel].upper() if i == batch.labels[0] else letters[hotel]
            for i, hotel in enumerate(batch.lists.impressions[batch.rows()])
        )
        for batch in examples.batches(1)
    ]


def history(examples, i, part="events"):
    context = examples.lists.contexts[i]
    return getattr(examples.lists, part)[context[f"{part}_start"] : context[f"{part}_stop"]]


def test_a_clickout_joins_the_latest_earlier_list_that_held_its_hotel_on_any_replica(tmp_path):
    write(tmp_path, ranking("s", 2, "cba", "abc"), ranking("s", 3, "de"), ranking("other", 3, "af"))
    write(tmp_path, clickout("s", 4, "a"), ranking("s", 5, "ag"), closed=False)
    write(tmp_path, ranking("s", 1, "ab"))
    assert clicks(tmp_path) == ["cbA"]  # as given: the order served is no input


def test_a_request_id_names_a_list_but_only_of_its_own_session(tmp_path):
    lists = ranking("s", 1, "ab", request_id="mine"), ranking("s", 2, "bca")
    theirs = ranking("other", 2, "bd", request_id="theirs")
    named = clickout("s", 3, "a", request_id="mine"), clickout("s", 4, "b", request_id="theirs")
    write(tmp_path, *lists, theirs, *named)
    assert clicks(tmp_path) == ["Ab", "Bca"]


@pytest.mark.parametrize("timed", [False, True])
def test_a_late_clickout_does_not_join_a_list_from_after_it(tmp_path, timed):
    late = clickout("s", 5, "a", at=milliseconds(20))
    write(tmp_path, ranking("s", 1, "ab", timed=timed), ranking("s", 10, "ca", timed=timed), late)
    assert clicks(tmp_path) == ["Ab"]


def test_a_callers_clock_that_is_behind_ours_loses_no_click(tmp_path):
    write(tmp_path, ranking("s", 100, "ab"), clickout("s", 5, "a", at=milliseconds(105)))
    assert clicks(tmp_path) == ["Ab"]


def test_a_list_that_saw_the_click_is_never_its_list_whatever_the_clocks_say(tmp_path):
    record = milliseconds(5), -1, hash_id("e"), hash_hotel("a"), np.nan, -1, Action.CLICKOUT
    lists = ranking("s", 1, "ab"), ranking("s", 4, "ca", events=[record])
    write(tmp_path, *lists, clickout("s", 5, "a", event_id="e"))
    assert clicks(tmp_path) == ["Ab"]


def test_a_retried_clickout_counts_once_as_it_first_arrived(tmp_path):
    first = clickout("s", 2, "a", event_id="e")
    write(tmp_path, ranking("s", 3, "ca", events=records(first)), clickout("s", 4, "a", event_id="e"))
    write(tmp_path, ranking("s", 1, "ab"), first)
    assert clicks(tmp_path) == ["Ab"]
    log = read_log([tmp_path])
    assert (log.events["timestamp"].tolist(), log.dropped) == ([milliseconds(2)], {"repeated event": 1})


def test_each_hotel_clicked_on_a_ranking_counts_once_and_the_rest_is_accounted_for(tmp_path):
    twice = ranking("s", 1, "abc"), clickout("s", 2, "b"), clickout("s", 3, "b"), clickout("s", 4, "c")
    degraded = ranking("t", 1, "ab", degraded=True), clickout("t", 2, "a", impressions=["a", "b"])
    path = write(tmp_path, *twice, *degraded, clickout("s", 5, "h"), clickout("s", 6, None), closed=False)
    path.write_bytes(path.read_bytes() + b'{"kind":"event","at":17')
    assert clicks(tmp_path) == ["aBc", "abC"]
    assert read_log([tmp_path]).dropped == {CLICKED_AGAIN: 1, DEGRADED: 1, UNJOINED: 2, TORN: 1}


def test_training_sees_what_the_ranking_saw_and_nothing_that_came_later(tmp_path):
    seen, before = [made_up.event(1, Action.IMAGE, "b")], [made_up.click(0, "c")]
    late = event("s", 0, Action.INFO, "a", at=milliseconds(3))
    listed = ranking("s", 2, "ab", events=seen, clicks=before, user_id="u", device="Mobile")
    write(tmp_path, listed, late, event("s", 4, Action.DEALS, "a"), clickout("s", 5, "a"))
    log = read_log([tmp_path])
    examples = examples_of(log)
    assert history(examples, 0).tobytes() == np.array(seen, EVENT).tobytes()
    assert history(examples, 0, "clicks").tobytes() == np.array(before, CLICK).tobytes()
    assert examples.lists.contexts[["timestamp", "timed"]].tolist() == [(milliseconds(2), 0)]
    assert examples.owners.tolist() == [hash_id("u")]
    assert (list(log.names.values()), log.simulated) == (["Mobile"], False)


def test_a_clickout_that_joins_nothing_but_carries_its_list_is_used_like_a_logs(tmp_path):
    listing = clickout("sim-1", 2, "b", impressions=["a", "b"], prices=[10, None])
    write(tmp_path, listing, event("sim-1", 1, Action.IMAGE, "a"), event("sim-1", 3, Action.IMAGE, "b"))
    log = read_log([tmp_path])
    assert clicks(tmp_path) == ["aB"]
    assert history(examples_of(log), 0)["reference"].tolist() == [hash_hotel("a")]
    assert log.simulated


def test_with_a_plain_log_each_click_counts_once_by_session_then_time(tmp_path):
    journal = tmp_path / "journal"
    write(journal, ranking("s", 2, "ab", "ba"), clickout("s", 3, "a", event_id="both"))
    write(journal, clickout("s", 5, "g", event_id="bare"))
    rows = [
        row("s", 1, Action.CLICKOUT, "d", "cd", current_filters="Pool"),
        row("s", 3, Action.CLICKOUT, "a", "ba", event_id="both"),
        row("s", 5, Action.CLICKOUT, "g", "fg", event_id="bare"),
    ]
    plain = write_csv(tmp_path / "log.csv", rows)
    assert clicks(plain, journal) == clicks(tmp_path) == clicks(*journal.iterdir(), tmp_path)
    assert clicks(tmp_path) == ["cD", "Ab", "fG"]


def test_a_file_may_be_named_as_open_after_it_was_closed(tmp_path):
    path = write(tmp_path, ranking("s", 1, "ab"), clickout("s", 2, "b"))
    assert clicks(path.with_suffix(".open.jsonl")) == ["aB"]


def test_the_place_shown_sets_a_clipped_weight_whose_mean_is_a_plain_clicks(tmp_path, bundle):
    lines = [ranking("s", 1, "abcdefgh", "hgfedcba"), *(clickout("s", 2 + i, h) for i, h in enumerate("hga"))]
    write(tmp_path, *lines, clickout("s", 9, "x", impressions=["y", "x"]))
    outcomes = rank_clicks(bundle, examples_of(read_log([tmp_path])))
    weights = click_weights(outcomes, "at_click", Weighting(position_bias=1, weight_clip=6))
    assert weights == pytest.approx([1 / 3, 2 / 3, 6 / 3, 1])
    weights = click_weights(outcomes, "at_click", Weighting(), plain_too=True)
    assert weights / weights[0] == pytest.approx(np.array([1, 2, 8, 2]) ** 0.7)


@pytest.mark.parametrize(("true", "used"), [(1.5, 0.7), (0.7, 0.7), (0.3, 0.3), (0, 0)])
def test_no_more_bias_is_assumed_than_the_clicks_allow(true, used):
    chances = np.arange(1, 26.0) ** -true
    ranks = np.random.default_rng(0).choice(25, 5000, p=chances / chances.sum()) + 1
    assert Weighting().within(count_places(ranks, np.full(5000, 25))).position_bias == pytest.approx(
        used, abs=0.05
    )


def test_lists_that_were_not_clicked_take_no_memory(tmp_path):
    write(tmp_path, *visits(5, lambda *_: 0))
    hotels = [str(i) for i in range(200)]
    size = write(tmp_path, *(ranking("s1", 60.5, hotels) for _ in range(1000))).stat().st_size
    tracemalloc.start()
    log = read_log([tmp_path])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(log.clickouts) == 5
    assert peak < size / 4


def test_what_cannot_be_read_rightly_is_refused(tmp_path):
    path = write(tmp_path, ranking("s", 1, "ab"), clickout("s", 2, "b"))
    with pytest.raises(AhaError, match="reads plain logs"):
        read_log([tmp_path], keep_text=True)
    (tmp_path / "copy.jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(AhaError, match="original name"):
        read_log([tmp_path / "copy.jsonl.gz"])
    edited = write(tmp_path, {"kind": "event", "at": 1})
    with pytest.raises(AhaError, match=f"{edited.name} has a line that the service did not write"):
        read_log([edited])
    path.write_bytes(path.read_bytes().replace(b'"format":2', b'"format":3'))
    with pytest.raises(AhaError, match="Upgrade aha"):
        read_log([path])


def test_a_click_joins_its_list_however_the_ids_are_spelt(tmp_path):
    write(tmp_path, ranking("7", 1, ["a", "b "]), clickout("7.0", 2, " b"))
    assert clicks(tmp_path) == ["aB"]
