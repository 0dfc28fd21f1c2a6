import json
import os
import re
import signal
import socket
from types import SimpleNamespace

import httpx
import pytest

from ranker.bundle.manifest import read_manifest
from ranker.bundle.registry import current_bundle, versions
from tests.app.demo.running import run_demo, started_demo


@pytest.fixture(scope="module")
def visit(demo_folder, tmp_path_factory):
    """A later run, in a shell that is set up for a real service, up to and including Ctrl+C."""
    theirs = tmp_path_factory.mktemp("theirs")
    with socket.create_server(("127.0.0.1", 0)) as redis:
        variables = {
            "AHA_REDIS_URL": f"redis://127.0.0.1:{redis.getsockname()[1]}",
            "AHA_API_KEYS": "their-key",
            "AHA_LOG_LEVEL": "info",
            "AHA_MODELS": theirs / "models",
            "AHA_JOURNAL": theirs / "journal",
            "aha_data_dir": theirs / "state",
        }
        with started_demo(demo_folder, variables) as demo, httpx.Client(trust_env=False) as client:
            statuses = [client.get(demo.url + path).status_code for path in ("/demo", "/nothing")]
            os.killpg(demo.process.pid, signal.SIGINT)
            code = demo.process.wait(60)
            yield SimpleNamespace(
                output=demo.output, statuses=statuses, code=code, theirs=theirs, redis=redis
            )


def test_a_killed_first_run_is_made_good_by_the_next(demo_folder):
    assert read_manifest(current_bundle(demo_folder / "models")).simulated
    assert not list((demo_folder / "models").glob(".*"))


def test_the_hotel_that_was_looked_at_rises_to_the_top(visit):
    opened = re.search(r"photos of (\w+ \w+)", visit.output)[1]
    names = re.findall(r"^  \d  (\w+ \w+)", visit.output, re.MULTILINE)
    before, after = names[:8], names[8:]
    assert sorted(before) == sorted(after)
    assert (before.index(opened), after.index(opened)) == (6, 0)
    assert "up from 7" in visit.output


def test_it_serves_the_page_until_ctrl_c_and_then_ends_quietly(visit):
    assert visit.statuses == [200, 404]
    assert visit.code == 0
    assert visit.output.endswith("Press Ctrl+C to stop.\n")


def test_its_output_is_short_says_simulated_and_holds_no_json(visit):
    assert "simulated" in visit.output.splitlines()[0]
    assert len(visit.output.splitlines()) <= 30
    assert "{" not in visit.output


def test_it_trains_only_once(visit, demo_folder):
    assert "Training" not in visit.output
    assert len(versions(demo_folder / "models")) == 1


def test_it_leaves_the_users_own_redis_and_folders_alone(visit, demo_folder):
    assert not list(visit.theirs.iterdir())
    assert list((demo_folder / "state").iterdir())
    visit.redis.setblocking(False)
    with pytest.raises(BlockingIOError):
        visit.redis.accept()


def test_a_taken_port_is_refused_before_anything_is_written(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run_demo("--folder", tmp_path / "demo", "--port", port)
    assert done.returncode == 1
    assert f"port {port}" in done.stderr and "--port" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["models/current", "data/train.csv", "catalogue.json"])
def test_a_folder_with_somebody_elses_files_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("theirs")
    done = run_demo("--folder", tmp_path, "--no-serve")
    assert done.returncode == 1 and "--folder" in done.stderr
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["theirs"]


def test_the_catalogue_shows_the_hotels_that_were_trained_on(demo_folder):
    log = (demo_folder / "data" / "train.csv").read_text().splitlines()
    lines = (demo_folder / "data" / "item_metadata.csv").read_text().splitlines()
    properties = dict(line.split(",", 1) for line in lines)
    for city in json.loads((demo_folder / "catalogue.json").read_text())["cities"]:
        rows = "".join(line for line in log if city["name"] in line)
        assert len({hotel["name"] for hotel in city["hotels"]}) == len(city["hotels"]) == 12
        for hotel in city["hotels"]:
            assert hotel["id"] in rows
            has = properties[hotel["id"]].split("|")
            assert hotel["kind"] in has
            assert (f"{hotel['stars']} Star" in has) == (hotel["stars"] > 0)
