"""Threads for work that a volume may hold up for ever."""

import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue


class DiskThread:
    """Runs calls in order. Unlike an executor's thread, it cannot keep the process from ending."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def behind(self) -> bool:
        return not self._calls.empty()

    def submit(self, call: Callable[..., object], *arguments: object) -> None:
        """The call handles its own errors."""
        self._calls.put(partial(call, *arguments))

    def finish(self, seconds: float) -> None:
        self._calls.put(None)
        self._thread.join(seconds)

    def _run(self) -> None:
        for call in iter(self._calls.get, None):
            call()
