from concurrent.futures import ThreadPoolExecutor

import pytest

from ranker.errors import AhaError
from ranker.events import Action
from ranker.ids import hash_id
from ranker.journal import Reader, claim, journal_files
from tests.journals import clickout, erasure, event, ranking, write
from tests.made_up import aha, click, row, write_csv
from training.examples import examples_of
from training.journal import erasures
from training.journal.entries import clicks_of
from training.journal.erasures import LEDGER, remove_erased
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
        assert live.read_bytes() == text
        assert sessions(journal) == {hash_id("kept")}  # though the line that named its user is gone
    assert remove_erased(journal) == (2, 0)  # its worker has died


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
        replace(path, lines, like)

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
        raise OSError("No space left on device")

    monkeypatch.setattr(erasures.shutil, "copystat", full)
    with pytest.raises(OSError, match="No space"):
        remove_erased(journal)
    assert {path: path.read_bytes() for path in journal_files(journal)} == before
    assert not (journal / erasures.DRAFT).exists()


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ('{"format": 2}', "Upgrade")])
def test_an_unreadable_ledger_stops_training(journal, text, message):
    (journal / LEDGER).write_text(text)
    with pytest.raises(AhaError, match=message):
        read_log([journal])
