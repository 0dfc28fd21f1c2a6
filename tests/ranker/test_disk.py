import numpy as np
import pytest

from ranker.disk import DiskFullError, writing_to
from tests.disks import fill, small_disk


def test_a_full_disk_is_told_from_other_faults_whatever_a_library_calls_it(tmp_path):
    with small_disk(tmp_path / "small", "2m") as folder:
        with pytest.raises(DiskFullError, match=str(folder)), writing_to(folder):
            try:
                np.save(folder / "large.npy", np.zeros(1 << 20))
            finally:
                (folder / "large.npy").unlink()
        with pytest.raises(RuntimeError), writing_to(folder):
            raise RuntimeError("The model cannot be saved.")
        fill(folder)
        with pytest.raises(DiskFullError), writing_to(folder):
            raise RuntimeError("The model cannot be saved.")
        with pytest.raises(FileNotFoundError), writing_to(folder):
            (folder / "missing").read_bytes()
