import io
import signal
import threading
import time

import pytest

from ranker.bundle.manifest import read_manifest
from ranker.bundle.registry import MANIFEST
from tests.made_up import TINY, log_of, random_rows
from training import progress as shown
from training.dataset.vocabulary import NO_HOTELS
from training.models import job
from training.pipeline import executor, fit, prepare
from training.pipeline.side_by_side import side_by_side
from training.pipeline.train import train
from training.progress import progress
from training.settings import Recipe


def endless():
    with progress("Endless", 6000) as advance:
        for _ in range(6000):
            time.sleep(0.01)
            advance()


@pytest.mark.parametrize("place", range(3))
def test_an_error_in_any_task_stops_the_others_and_is_the_one_raised(place, capsys):
    tasks, threads = [endless, endless], threading.active_count()
    tasks.insert(place, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        side_by_side(tasks)
    assert threading.active_count() == threads
    assert "Endless" not in capsys.readouterr().err


@pytest.mark.parametrize("first", [endless, lambda: None], ids=["working", "waiting"])
def test_an_interrupt_stops_every_task(first, capsys):
    def interrupt():
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            side_by_side([first, endless, interrupt])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert "Endless" not in capsys.readouterr().err


def test_a_terminal_shows_a_bar_for_each_task_until_the_last_has_ended(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(shown.console, "_file", screen)
    monkeypatch.setattr(shown.console, "_force_terminal", True)
    monkeypatch.setattr(shown.console, "is_interactive", True)
    monkeypatch.setenv("TERM", "xterm")
    first, second = progress("First", 7), progress("Second", 9)
    first.__enter__(), second.__enter__()
    assert all(text in screen.getvalue() for text in ("0/7", "0/9"))
    first.__exit__(None, None, None)
    shown._bars.refresh()
    last_drawn = screen.getvalue().rpartition("\x1b[2K")[2]
    assert ("0/7" in last_drawn, "0/9" in last_drawn) == (False, True)
    second.__exit__(None, None, None)
    assert "\x1b[?25h" in screen.getvalue().rpartition("\x1b[?25l")[2]  # the cursor is back


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Trains on two cores, and gives the bundle's checksums and the number of fits made side by side."""
    monkeypatch.setattr("training.evaluation.report.write_report", lambda *_, **__: None)
    monkeypatch.setattr(executor, "cpu_count", lambda: 2)
    monkeypatch.delenv("OMP_THREAD_LIMIT", raising=False)
    log = log_of(tmp_path, random_rows(100))

    def run(*changes):
        calls = []
        monkeypatch.setattr(fit, "side_by_side", lambda tasks: calls.append(1) or side_by_side(tasks))
        bundle, _ = train(log, NO_HOTELS, Recipe(changes=(*TINY, *changes)), tmp_path / "models")
        return read_manifest(bundle).checksums | {MANIFEST: "names the settings"}, len(calls)

    return run


def test_models_trained_side_by_side_are_those_trained_in_turn(run):
    (together, fits), in_turn = run("refit=true"), run("refit=true", "threads=1")
    assert "xgboost.ubj" in together
    assert (fits, in_turn) == (2, (together, 0))


@pytest.mark.parametrize("reason", ["memory", "all cores busy", "macOS"])
def test_models_are_trained_in_turn_where_there_is_no_room(run, monkeypatch, reason):
    if reason == "memory":
        monkeypatch.setattr(job, "SMALL_BYTES", 1000)
    if reason == "all cores busy":
        monkeypatch.setattr(prepare, "THREADS_PAY_FROM", 1)
    if reason == "macOS":
        monkeypatch.setenv("OMP_THREAD_LIMIT", "1")
    assert run()[1] == 0
