"""docs/your-data.md, run as it is written on made-up tables."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

from ranker.bundle.manifest import read_manifest
from ranker.bundle.registry import current_bundle
from tests.made_up import aha, read_csv, write_csv
from tests.service import Service, environment, wait_for
from tests.training.logs.tables import random_tables, renamed

PAGE = (Path(__file__).parents[1] / "docs/your-data.md").read_text()
ACTIONS = {"interaction item image": "photo_view", "clickout item": "hotel_click", "booking": "purchase"}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def write_tables(folder):
    """With the columns that the page shows."""
    rows, events = random_tables(600)
    for row in (*rows, *events):
        row["timestamp"] = f"{datetime.fromtimestamp(row['timestamp'], UTC):%F %T}"
    for event in events:
        event["action_type"] = ACTIONS.get(event["action_type"], "add_to_wishlist")
    names = {"item_id": "hotel_id", "position": "rank", "price": "price_eur", "km": "km_to_centre"}
    names |= {"city": "destination", "action_type": "event_name", "value": "commission"}
    hotels = [
        {
            "hotel_id": f"h{i}",
            "review_score": 6 + i / 10,
            "brand": "AB"[i % 2],
            "lat": 38 + i / 99,
            "lon": i / 99,
        }
        for i in range(40)
    ]
    tables = {
        "searches.csv": renamed(rows, timestamp="searched_at", **names),
        "events.csv": renamed(events, timestamp="event_time", **names),
        "hotels.csv": hotels,
    }
    for (name, table), sample in zip(tables.items(), blocks("csv"), strict=True):
        write_csv(folder / name, table, sample.splitlines()[0].split(","))


def assert_other_commands_take_the_tables(folder):
    """Here, since they need a model of such tables."""
    events = read_csv(folder / "events.csv")
    clicks = [event for event in events if event["event_name"] == "hotel_click"][:1]
    write_csv(folder / "targets.csv", [click | {"hotel_id": ""} for click in clicks])
    predicted = aha("predict", "searches.csv", "targets.csv", "--out", "out.csv", "--site", "site.toml")
    assert "Wrote 1 ranked" in predicted.out
    [answer] = read_csv(folder / "out.csv")
    assert clicks[0]["hotel_id"] in answer["item_recommendations"].split()
    truth = clicks[0] | {"session_id": answer["session_id"], "reference": clicks[0]["hotel_id"]}
    scored = aha("score", "out.csv", write_csv(folder / "truth.csv", [truth]), "--site", "site.toml")
    assert "Targets: 1. Missing from the submission, and counted as zero: 0" in scored.out
    assert (
        "plays only logs in trivago's"
        in aha("replay", "searches.csv", "events.csv", "--site", "site.toml").err
    )


def test_the_commands_lead_from_a_sites_tables_to_a_served_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path)
    *commands, serve, requests = blocks("sh")
    for command in commands:
        ran = aha(*shlex.split(command)[1:])
        assert not ran.failed, ran.err
    written = tomllib.loads((tmp_path / "site.toml").read_text())
    assert written["learn"].pop("categories") == [] and written == tomllib.loads(blocks("toml")[0])
    schema = read_manifest(current_bundle(tmp_path / "models")).site
    assert {"context.nights", "fields.board", "hotel.review_score"} <= {
        column.label for column in schema.columns
    }

    assert_other_commands_take_the_tables(tmp_path)

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment(
        {"PATH": path, "AHA_PORT": 0, "AHA_WORKERS": 1, "AHA_DATA_DIR": tmp_path / "data"}
    )
    shell = {"env": variables, "stdin": subprocess.DEVNULL}
    with (tmp_path / "log").open("wb") as log:
        process = subprocess.Popen(["sh", "-ec", f"exec {serve}"], stdout=log, stderr=log, **shell)
    try:
        service = Service(process, tmp_path / "log")
        wait_for(lambda: service.entries("serving") or process.poll() is not None, "the service")
        script = requests.replace("http://127.0.0.1:8000", service.entries("serving")[0]["url"])
        said = subprocess.run(
            ["sh", "-ec", script], capture_output=True, text=True, check=True, **shell
        ).stdout
    finally:
        process.terminate()
        process.wait(60)
    answer = json.loads(said[said.index("}") + 1 :])
    order = [item["item_id"] for item in answer["items"]]
    assert answer["model"] != "rule" and order.index("h17") < order.index("h4")  # it is nearer
