import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.tables import pages
from tests.made_up import sets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_generated_tables_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "Run: python scripts/tables.py"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_commands_that_open_the_guide_run(tmp_path):
    demo, activate, block = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/start.md").read_text(), re.DOTALL)
    assert (demo, activate) == (
        "scripts/demo\n",
        "source .venv/bin/activate\n",
    )  # tests/app/demo runs the demo
    for line in block.splitlines():
        quick = sets("lightgbm.rounds=20", "xgboost.rounds=20", "network.epochs=1") * ("aha train" in line)
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(line), *quick], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert "blend" in done.stdout and "overlaps" not in done.stderr
