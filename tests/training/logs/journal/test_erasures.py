import errno
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from ranker.errors import AhaError
from ranker.events import Action
from ranker.ids import hash_id
from ranker.journal import erasures
from ranker.journal.entries import clicks_of
from ranker.journal.erasures import remove_erased
from ranker.journal.format import Reader, claim, closing_request, journal_files, new_name, to_hex
from ranker.journal.ledger import LEDGER, removal_is_due
from tests.journals import clickout, erasure, event, ranking, write
from tests.made_up import aha, click, row, write_csv
from training.dataset.examples import examples_of
from training.logs import read_log


def visit(session, **fields):
    return ranking(session, 1, "ab", **fields), clickout(session, 2, "b")


def sessions(*paths):
    return set(read_log(paths).sessions.tolist())


@pytest.fixture
def journal(tmp_path):
    """Only `kept` is not erased. Its list saw a click of `gone`, and one of `older`."""
    folder = tmp_path / "journal"
    earlier = [click(0, "a", session=hash_id("gone")), click(0, "b", session=hash_id("older"))]
    write(folder, *visit("kept", user_id="stays", clicks=earlier), *visit("gone"), *visit("anonymous"))
    write(folder, event("anonymous", 3, Action.IMAGE, "a", user_id="leaves"))
    write(folder, *visit("ranked", user_id="leaves"))
    write(folder, erasure(session="gone"), erasure(user="leaves"))
    return folder


def test_erased_visitors_are_left_out_even_of_other_lines_and_when_one_file_is_named(journal):
    assert sessions(journal) == sessions(journal_files(journal)[0]) == {hash_id("kept")}
    lists = examples_of(read_log([journal])).lists
    ((start, stop),) = lists.contexts[["clicks_start", "clicks_stop"]].tolist()
    assert lists.clicks["session"][start:stop].tolist() == [hash_id("older")]


def test_they_are_left_out_of_plain_logs_even_after_the_erasures_have_expired(journal, tmp_path):
    rows = [row(name, 1, Action.CLICKOUT, "a", "ab") for name in ("gone", "ranked", "plain", "theirs")]
    plain = write_csv(tmp_path / "log.csv", [*rows, row("theirs", 2, Action.IMAGE, "a", user_id="leaves")])
    assert sessions(plain, journal) == {hash_id("kept"), hash_id("plain")}
    remove_erased(journal)
    journal_files(journal)[-1].unlink()
    assert sessions(plain, journal) == {hash_id("kept"), hash_id("plain")}


def test_retrain_removes_their_lines_though_it_has_too_few_clicks(journal, tmp_path):
    files = journal_files(journal)
    files[0].write_bytes(files[0].read_bytes() + b'{"kind":"event","session_id":"gone","ref')
    before = [(path.stat().st_mtime_ns, path.stat().st_mode) for path in files]
    ran = aha("retrain", "--journal", journal, "--models", tmp_path)
    assert not ran.failed
    assert "from 9 journal lines" in ran.out
    assert "Too few clicks so far" in ran.out
    text = b"".join(path.read_bytes() for path in journal.iterdir())
    assert not any(name in text for name in (b"gone", b"anonymous", b"ranked", b"leaves"))
    listed, clicked = Reader().entries(files[0])
    assert (clicks_of(listed)["session"].tolist(), clicked["reference"]) == ([hash_id("older")], "b")
    assert [(path.stat().st_mtime_ns, path.stat().st_mode) for path in journal_files(journal)] == before
    assert remove_erased(journal) == (0, 0)


def test_a_file_being_written_waits_and_its_anonymous_lines_stay_erased(journal):
    live = write(journal, *visit("anonymous"), closed=False)
    text = live.read_bytes()
    with claim(live):
        assert remove_erased(journal).waiting == 1
        assert (live.read_bytes(), closing_request(live).exists()) == (text, True)
        assert sessions(journal) == {hash_id("kept")}  # though the line that named its user is gone
    assert removal_is_due(journal)
    assert remove_erased(journal) == (2, 0)  # its worker has died
    assert not list(journal.glob(".*"))


def test_expiry_cannot_take_a_file_during_its_rewrite_nor_is_it_undone(journal, monkeypatch):
    expired, replace, count = journal_files(journal)[1], erasures._replace, erasures._count_faulty

    def count_then_expire(path, erased):
        faulty = count(path, erased)
        if path == expired:
            path.unlink()
        return faulty

    def replace_while_held(path, lines, like=None):
        if like:
            with claim(path) as held:
                assert not held
        return replace(path, lines, like)

    monkeypatch.setattr(erasures, "_count_faulty", count_then_expire)
    monkeypatch.setattr(erasures, "_replace", replace_while_held)
    assert remove_erased(journal) == (7, 0)
    assert not expired.exists()


def test_removals_at_once_do_the_work_of_one(journal):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(remove_erased, [journal] * 4)) == [(0, 0)] * 3 + [(8, 0)]


def test_a_failed_rewrite_leaves_every_file_whole(journal, monkeypatch):
    before = {path: path.read_bytes() for path in journal_files(journal)}

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(erasures.shutil, "copystat", full)
    with pytest.raises(AhaError, match=f"no room left to write to {journal}"):
        remove_erased(journal)
    assert {path: path.read_bytes() for path in journal_files(journal)} == before
    assert not (journal / erasures.DRAFT).exists()


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ('{"format": 2}', "Upgrade")])
def test_an_unreadable_ledger_stops_training(journal, text, message):
    (journal / LEDGER).write_text(text)
    with pytest.raises(AhaError, match=message):
        read_log([journal])


def test_only_new_files_are_read_unless_somebody_was_newly_erased(journal, monkeypatch):
    remove_erased(journal)
    read, lines = set(), Reader.lines
    monkeypatch.setattr(Reader, "lines", lambda reader, path: read.add(path) or lines(reader, path))
    growing = write(journal, *visit("kept"), closed=False)
    assert not removal_is_due(journal)
    late = write(journal, *visit("gone"), *visit("kept"))
    assert removal_is_due(journal)
    assert (remove_erased(journal), read, removal_is_due(journal)) == ((2, 0), {late, growing}, False)

    write(journal, erasure(session="gone")).rename(journal / new_name(erasures=True))
    assert removal_is_due(journal)
    assert (remove_erased(journal), len(read)) == ((0, 0), 3)

    write(journal, ranking("kept", 9, "ab", user_id="leaves"))  # which makes all of that session theirs
    assert remove_erased(journal) == (7, 0)


def test_a_tie_that_arrives_during_a_removal_is_not_lost_with_its_line(journal, monkeypatch):
    dying, count = write(journal, *visit("gone"), closed=False), erasures._count_faulty
    tied = orjson.dumps(ranking("kept", 9, "ab", user_id="leaves")) + b"\n"

    def append_then_count(path, erased):
        if path == dying:
            path.write_bytes(path.read_bytes() + tied)
        return count(path, erased)

    with monkeypatch.context() as patch:
        patch.setattr(erasures, "_count_faulty", append_then_count)
        remove_erased(journal)
    assert hash_id("kept") in erasures.find_erased([journal]).sessions


def test_a_ledger_that_lists_no_clean_files_is_taken_up(journal):
    stored = {"format": 1, "users": [], "sessions": [to_hex(hash_id("kept"))]}
    (journal / LEDGER).write_bytes(orjson.dumps(stored))
    assert removal_is_due(journal)
    assert remove_erased(journal) == (9, 0)
