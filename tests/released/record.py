"""How `journal/`, `calls.jsonl` and `answers.json` were made. Run it in a checkout of 0.1.0 (359b910):

PYTHONPATH=. python path/to/tests/released/record.py

Simulated visitors use that version's service, with `bundle/` as its model.
"""

import csv
import itertools
import json
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from tests.service import running_service

HERE = Path(__file__).parent
JOURNAL = HERE / "journal"
SESSIONS, EVENTS, HOTELS = 70, 6, 8  # the most, to keep the files small
VISIT = ("session_id", "user_id", "platform", "city", "device", "current_filters")


def aha(*arguments):
    return subprocess.check_output([sys.executable, "-m", "aha", *map(str, arguments)])


def sessions_of(log):
    """Whole users, so that some have earlier sessions."""
    with log.open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (row["user_id"], row["session_id"]))
    sessions = [list(group)[-EVENTS:] for _, group in itertools.groupby(rows, lambda row: row["session_id"])]
    return sorted(sessions[:SESSIONS], key=lambda session: int(session[0]["timestamp"]))


def visit(url, session, calls):
    def post(route, body):
        headers = {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(url + route, json.dumps(body).encode(), headers)
        ) as r:
            calls.append({"route": route, "body": body, "answer": json.load(r)})
        return calls[-1]["answer"]

    arm = random.Random(session[0]["user_id"]).choice(["current", "current", "given"])
    for row in session:
        who = {name: row[name] for name in VISIT if row[name]} | {"timestamp": int(row["timestamp"])}
        event = {name: row[name] for name in ("step", "action_type", "reference")}
        if row["reference"] in (hotels := row["impressions"].split("|")):
            start = max(0, hotels.index(row["reference"]) - random.randrange(HOTELS))
            prices = list(map(int, row["prices"].split("|")))
            shown = {"impressions": hotels[start : start + HOTELS], "prices": prices[start : start + HOTELS]}
            answer = post("/rank", who | shown | {"model": arm})
            if random.random() < 0.2:  # the visitor does not click
                continue
            order = [item["item_id"] for item in answer["items"]]
            served = {"impressions": order, "prices": [prices[hotels.index(hotel)] for hotel in order]}
            event |= random.choice([served, {"request_id": answer["request_id"]}, {}])
        for _ in range(random.choice([1] * 9 + [2])):  # some are retried
            post("/events", {name: who[name] for name in ("session_id", "user_id", "timestamp")} | event)


def main(folder):
    random.seed(0)
    shutil.rmtree(JOURNAL, ignore_errors=True)
    shutil.copytree(HERE / "bundle", folder / "models/released")
    aha("models", "promote", "released", "--models", folder / "models")
    aha("simulate", "--sessions", 150, "--seed", 1, "--out", folder)
    sessions, calls, erased = sessions_of(folder / "train.csv"), [], []
    settings = {"AHA_JOURNAL": JOURNAL, "AHA_DATA_DIR": folder / "state", "AHA_READ_TIMEOUT_MS": 5_000}
    for whom, half in (("user", sessions[: SESSIONS // 2]), ("session", sessions[SESSIONS // 2 :])):
        with running_service(folder / "models", settings) as service:
            for session in half:
                visit(service.url, session, calls)
            erased.append(half[-1][0][f"{whom}_id"])
            urllib.request.urlopen(
                urllib.request.Request(f"{service.url}/{whom}s/{erased[-1]}", method="DELETE")
            )
        if whom == "user":  # this erasure is carried out, and the next is left as a line
            aha("retrain", "--journal", JOURNAL, "--models", folder / "models")
    (JOURNAL / ".erasing.lock").unlink()
    for path in list(JOURNAL.iterdir()):
        path.rename(path.with_name(path.name.replace(socket.gethostname(), "host")))
    answers = {
        "erased": erased,
        "compare": json.loads(aha("compare", JOURNAL, "--json")),
        "evaluate": json.loads(aha("evaluate", JOURNAL, "--models", folder / "models", "--json")),
    }
    (HERE / "answers.json").write_text(json.dumps(answers) + "\n")
    (HERE / "calls.jsonl").write_text(
        "".join(json.dumps(call, separators=(",", ":")) + "\n" for call in calls)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
