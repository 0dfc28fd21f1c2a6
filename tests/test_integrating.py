"""The parts of the guide that share one service, run as they are written."""

import json
import re
import subprocess
from pathlib import Path

from ranker.bundle.manifest import read_manifest
from ranker.bundle.registry import current_bundle
from tests.service import PATIENT, serve_as_a_reader, wait_for
from training.evaluation.replay import Client

PARTS = ("integrating.md", "going-live.md", "operations.md")


def test_the_commands_lead_from_the_first_event_to_a_promoted_model(tmp_path):
    page = "".join((Path(__file__).parents[1] / "docs" / part).read_text() for part in PARTS)
    serve, *steps = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    service, shell = serve_as_a_reader(serve, tmp_path, PATIENT)
    try:
        wait_for(lambda: service.entries("serving") or service.process.poll() is not None, "the service")
        url, said = service.entries("serving")[0]["url"], ""
        for step in steps:
            command = ["sh", "-ec", step.replace("http://127.0.0.1:8000", url)]
            ran = subprocess.run(command, capture_output=True, text=True, **shell)
            assert ran.returncode == 0, step + ran.stderr
            said += ran.stdout
            if "aha retrain" in step:  # a reader takes a moment here too
                assert "Promoted" in ran.stdout
                bundle = current_bundle(tmp_path / "models")
                empty = {"session_id": "sim-probe", "impressions": [], "prices": []}
                wait_for(
                    lambda empty=empty: Client(url).post("/rank", empty)["model"] != "rule", "the bundle"
                )
    finally:
        service.process.terminate()
        service.process.wait(60)
    shown = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    assert json.dumps(shown["items"], separators=(",", ":")) in said
    assert read_manifest(bundle).simulated
    assert f"current: {bundle.name}" in said
    assert f"current: {bundle.name} against given: " in said
    assert "<img" in (tmp_path / "comparison.html").read_text()
    assert "current: rule" not in said  # those lists came before --since
    assert "The rule ranks again." in said
