"""`aha demo` as a newcomer runs it: a process of its own, whose output is kept."""

import contextlib
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.service import PATIENCE, environment, stop, wait_for

COMMAND = [sys.executable, "-m", "aha", "demo"]


@dataclass
class Demo:
    process: subprocess.Popen
    output_path: Path

    @property
    def output(self):
        return self.output_path.read_text()

    @property
    def url(self):
        """Waits until it serves."""
        wait_for(lambda: "Ctrl+C" in self.output or self.process.poll() is not None, "the demo")
        assert "Ctrl+C" in self.output, self.output
        return re.search(r"(http://\S+)/demo", self.output)[1]


def run_demo(*arguments):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=PATIENCE)


@contextlib.contextmanager
def started_demo(folder, env=None):
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen(
            [*COMMAND, "--folder", str(folder), "--port", "0"],
            env=environment(env),
            stdout=output,
            stderr=output,
            start_new_session=True,  # so that a test can press Ctrl+C for its whole group
        )
        try:
            yield Demo(process, Path(output.name))
        finally:
            stop(process)
