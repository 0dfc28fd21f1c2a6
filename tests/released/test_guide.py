"""The commands of 0.1.0's guide still run.

To save time, an `aha` command that today's guide still has, word for word, is not run again here.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import aha
from tests.service import serve_as_a_reader, wait_for

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def blocks_of(page):
    return [
        re.sub(r" +# .*", "", block) for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    ]


def test_the_released_guides_commands_still_run(tmp_path):
    serve, *steps, scripts, set_up, requests = blocks_of(HERE / "guide.md")
    assert all(os.access(ROOT / script, os.X_OK) for script in scripts.split())
    _activate, train, _serve = set_up.splitlines()
    today = {
        line
        for page in ("README.md", "docs/integrating.md", "docs/going-live.md")
        for line in "".join(blocks_of(ROOT / page)).splitlines()
        if line.startswith("aha ")
    }
    lines = "".join([*steps, f"{train}\n", requests.replace("curl ", "curl --fail ")]).splitlines()
    script = "\n".join(line for line in lines if line not in today)
    script = re.sub(r"visitors\.py \d+", "visitors.py 40", script)

    aha.simulate(tmp_path, 60)
    service, shell = serve_as_a_reader(serve, tmp_path)
    try:
        wait_for(lambda: service.entries("serving") or service.process.poll() is not None, "the service")
        # So few visitors are too few to retrain on, and the later steps need a bundle.
        shutil.copytree(HERE / "bundle", tmp_path / "models/released")
        aha.ModelsFolder(tmp_path / "models").promote("released")
        wait_for(lambda: "released" in service.log, "the bundle")
        script = re.sub(r"(http://127\.0\.0\.1|localhost):8000", service.entries("serving")[0]["url"], script)
        ran = subprocess.run(["sh", "-exc", script], capture_output=True, text=True, **shell)
    finally:
        service.process.terminate()
        service.process.wait(60)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count('"model":"released"') >= 2
