import pytest

from ranker.errors import AhaError
from ranker.journal import format as journal
from ranker.journal.entries import skim

LINE = b'{"kind":"event","at":1}\n'


def test_torn_and_damaged_lines_are_skipped_and_counted(tmp_path):
    path, reader = tmp_path / journal.new_name(), journal.Reader()
    path.write_bytes(journal.HEADER + LINE + b"\0\xff\n[]\n" + LINE + LINE[:-1])
    assert ([line for line, _ in reader.lines(path)], reader.torn) == ([LINE, LINE], 3)


def test_skimming_finds_each_line_of_its_kind_and_parses_no_other(tmp_path):
    path, found = tmp_path / journal.new_name(), []
    others = b'{"kind":"rank","at":2,"context":{"kind":"event","a":1}}\n{"at":3, "kind": "rank"}\n'
    path.write_bytes(journal.HEADER + LINE + others + LINE[:-3])
    skim([path], rank=lambda line: found.append(line["at"]))
    reader = journal.Reader(unwanted=["event"])
    assert (found, len(list(reader.lines(path))), reader.torn) == ([2, 3], 2, 0)
    path.write_bytes(LINE)
    with pytest.raises(AhaError, match="does not begin as a journal"):
        skim([path], rank=found.append)


def test_a_file_may_be_closed_or_deleted_after_it_was_listed(tmp_path):
    (tmp_path / journal.new_name()).write_bytes(journal.HEADER + LINE)
    (tmp_path / "notes.jsonl").touch()
    [listed] = journal.journal_files(tmp_path)
    closed = listed.rename(journal.closed_path(listed))
    assert list(journal.Reader().entries(listed)) == [{"kind": "event", "at": 1}]
    closed.unlink()
    assert list(journal.Reader().entries(listed)) == []
    with journal.claim(listed) as ours:
        assert not ours


def test_a_newer_format_is_refused(tmp_path):
    path = tmp_path / journal.new_name()
    path.write_bytes(b'{"kind":"journal","format":3}\n' + LINE)
    with pytest.raises(AhaError, match="Upgrade"):
        list(journal.Reader().entries(path))


@pytest.mark.parametrize("hashed", [0, 1, -1, 2**63 - 1, -(2**63)])
def test_a_hash_comes_back_from_its_sixteen_digits(hashed):
    assert (len(journal.to_hex(hashed)), journal.from_hex(journal.to_hex(hashed))) == (16, hashed)
