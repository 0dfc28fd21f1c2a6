"""Compile with numba, behind a cache that is never stale and may be read-only.

Numba's own cache watches only the file that defines a function, so it would keep old machine code
after a callee or a constant in another file had changed. It also refuses a folder that it cannot
write to. This one is keyed on the neighbouring files too, and reads wherever it can.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])
CONSTANTS = ("ids.py", "schema.py", "values.py")  # files without compiled code, whose constants it uses


def cache_folder() -> Path:
    """`NUMBA_CACHE_DIR` if it is set, or else `aha` in the user's cache folder."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache / "aha")


@functools.cache
def _digest(folder: Path) -> str:
    """Of what compiled code may use: its own folder, and all the ranker's compiled code, records and ids."""
    digest, ranker = hashlib.sha256(), Path(__file__).parent
    for path in sorted({*folder.glob("*.py"), *ranker.rglob("*.py")}):
        source = path.read_bytes()
        compiled_in = path.name in CONSTANTS or b"ranker.jit" in source or b"np.dtype(" in source
        if compiled_in or path.parent == folder != ranker:
            digest.update(source)
    return digest.hexdigest()[:16]


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._stamp = _digest(Path(function.__code__.co_filename).parent)

    @classmethod
    def from_function(cls, function: Callable[..., Any], _source_file: str) -> "_Locator":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(cache_folder() / self._stamp / self._function.__module__)

    def get_source_stamp(self) -> str:
        return self._stamp

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _Layout(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Layout

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # read-only: the next start compiles again
            super().save_overload(signature, result)


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and 0/0 is NaN."""
    dispatcher = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code may call, which takes far less time."""
    return cast(Function, njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))
