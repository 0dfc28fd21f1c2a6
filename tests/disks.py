"""A real disk that can be filled."""

import itertools
import subprocess
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def small_disk(folder, size="64k"):
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size},nr_inodes=999", "none", folder]
    ).returncode:
        pytest.skip("mounting is not allowed here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, inodes=False):
    """Deleting `filler` frees the bytes again. With `inodes`, not even an empty file can be made."""
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))
    with suppress(OSError):
        for number in itertools.count() if inodes else ():
            (folder / f"filler-{number}").touch()
