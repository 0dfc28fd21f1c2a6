"""Whatever the user can fix leaves the API as an AhaError."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from ranker.disk import NO_ROOM, DiskFullError
from ranker.errors import AhaError

TRAIN_EXTRA = {"lightgbm", "matplotlib", "onnx", "pandas", "pyarrow", "scipy", "torch", "xgboost"}


@contextmanager
def fixable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise DiskFullError(error.filename or "the output") from error
        raise AhaError(str(error)) from error
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if package in TRAIN_EXTRA and isinstance(error, ModuleNotFoundError):
            raise AhaError(f"This needs {package}. In aha's checkout, run: pip install '.[train]'") from None
        if package == "training" and (stranger := _other_training()):
            raise AhaError(
                f"{stranger} hides aha's package `training`. Rename it, or use the `aha` command."
            ) from None
        raise


def _other_training() -> str | None:
    spec = find_spec("training")
    ours = Path(__file__).parents[1] / "training"
    return spec.origin if spec and spec.origin and Path(spec.origin).parent != ours else None
