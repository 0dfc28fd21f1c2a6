import csv
from dataclasses import asdict

import pytest
import typer
from typer.testing import CliRunner

from aha.cli.simulate import simulate as command
from ranker.errors import AhaError
from training.logs.log import SIMULATED_PREFIX
from training.simulator import HOTELS_FILE, LOG_FILE, simulate
from training.simulator import writing as files


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    simulate(tmp_path / "a", 200, 1)
    simulate(tmp_path / "b", 200, 1)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert set(contents(tmp_path / "a")) == {LOG_FILE, HOTELS_FILE}


def test_another_seed_gives_other_visitors_to_the_same_hotels(tmp_path):
    simulate(tmp_path / "a", 200, 1)
    simulate(tmp_path / "b", 200, 11)
    assert contents(tmp_path / "a")[HOTELS_FILE] == contents(tmp_path / "b")[HOTELS_FILE]
    for column in ("user_id", "session_id"):
        a, b = ({row[column] for row in read(tmp_path / name / LOG_FILE)} for name in "ab")
        assert a.isdisjoint(b)


def test_a_small_catalogue_begins_a_larger_one(tmp_path):
    simulate(tmp_path / "small", 10, 0)
    simulate(tmp_path / "large", 3_000, 0)
    small, large = (contents(tmp_path / name)[HOTELS_FILE] for name in ("small", "large"))
    assert large.startswith(small) and len(large) > len(small)


@pytest.mark.parametrize(("sessions", "seed"), [*((1, seed) for seed in range(12)), (2, 0), (701, 0)])
def test_the_summary_counts_what_was_written_across_chunks(tmp_path, monkeypatch, sessions, seed):
    monkeypatch.setattr(files, "CHUNK", 350)
    summary = simulate(tmp_path, sessions, seed)
    rows = read(tmp_path / LOG_FILE)
    assert asdict(summary) == {
        "rows": len(rows),
        "sessions": len({row["session_id"] for row in rows}),
        "clickouts": sum(row["action_type"] == "clickout item" for row in rows),
        "hotels": len({row["item_id"] for row in read(tmp_path / HOTELS_FILE)}),
    }
    assert all(row["session_id"].startswith(SIMULATED_PREFIX) for row in rows)
    habits = {(row["user_id"], row["platform"], row["device"]) for row in rows}
    assert len(habits) == len({row["user_id"] for row in rows})


def test_simulated_files_are_replaced(tmp_path):
    simulate(tmp_path, 50, 0)
    summary = simulate(tmp_path, 20, 1)
    assert len(read(tmp_path / LOG_FILE)) == summary.rows


@pytest.mark.parametrize("name", [LOG_FILE, HOTELS_FILE])
@pytest.mark.parametrize("kept_lines", [0, 1, None], ids=["another header", "same header", "appended"])
def test_a_file_with_real_lines_is_never_replaced(tmp_path, name, kept_lines):
    simulate(tmp_path, 20, 0)
    lines = (tmp_path / name).read_bytes().splitlines(keepends=True)[:kept_lines]
    (tmp_path / name).write_bytes(b"".join(lines) + b"7,ours\n")
    before = contents(tmp_path)
    with pytest.raises(AhaError, match=f"{name} is not simulated"):
        simulate(tmp_path, 20, 1)
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    simulate(tmp_path, 20, 0)
    before = contents(tmp_path)
    monkeypatch.setattr(files, "hotel_lines", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, 30, 1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("sessions", "seed", "cause"), [(0, 0, "sessions"), (10**9, 0, "sessions"), (5, -1, "seed")]
)
def test_numbers_out_of_range_are_refused(tmp_path, sessions, seed, cause):
    with pytest.raises(AhaError, match=cause):
        simulate(tmp_path / "out", sessions, seed)
    assert not (tmp_path / "out").exists()


def test_a_file_is_refused_as_the_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(AhaError, match="is a file"):
        simulate(tmp_path / "out", 5, 0)


def test_the_command_prints_the_counts_and_says_that_they_are_simulated(tmp_path):
    cli = typer.Typer()
    cli.command()(command)
    result = CliRunner().invoke(cli, ["--sessions", "30", "--seed", "2", "--out", str(tmp_path)])
    assert f"{len(read(tmp_path / LOG_FILE)):,} rows, 30 sessions" in result.output
    assert "is simulated" in result.output
