"""Fail if pytest's JUnit report has a skipped test. Only an absent trivago sample excuses one."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

SAMPLE = Path(__file__).resolve().parents[2] / "shared" / "data"
NEEDS_SAMPLE = re.compile(r"real sample|shared/data")


def unexcused(report: Path, sample: Path) -> list[str]:
    return [
        f"{case.get('classname')}::{case.get('name')}: {reason}"
        for case in ElementTree.parse(report).iter("testcase")
        for reason in (f"{skip.get('message')} {skip.text}" for skip in case.iter("skipped"))
        if sample.is_dir() or not NEEDS_SAMPLE.search(reason)
    ]


if __name__ == "__main__":
    if skipped := unexcused(Path(sys.argv[1]), SAMPLE):
        sys.exit("\n".join(["Every test has to run here, but these were skipped:", *skipped]))
