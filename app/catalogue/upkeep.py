"""What follows a change and must not hold up the next: journaling it, and merging the copy's files."""

from collections import deque

from app.catalogue.copy import Copy
from app.catalogue.faults import Faults
from app.catalogue.history import History
from app.journal.threads import DiskThread
from app.metrics import Metrics
from ranker.catalogue.files import Part

MOST_WAITING = 200  # parts in memory, for a journal that does not take them
LAST_SECONDS = 5


class Upkeep:
    def __init__(self, copy: Copy, history: History | None, metrics: Metrics) -> None:
        self._copy, self._history = copy, history
        self._merging, self._journaling = DiskThread("catalogue"), DiskThread("catalogue history")
        self._merge_faults, self._journal_faults = Faults("copy", metrics), Faults("journal", metrics)
        self._waiting = deque(copy.parts)  # a worker may have died before it journaled them

    def tend(self, added: Part | None = None) -> None:
        if self._history:
            if len(self._waiting) > MOST_WAITING:  # the copy has them all, but for those replaced since
                self._waiting = deque(self._copy.parts)
            if added:
                self._waiting.append(added)
            if self._waiting and not self._journaling.behind:
                self._journaling.submit(self._journal, self._history)
        else:
            self._waiting.clear()
        if len(self._copy.parts) > 1 and not self._merging.behind:
            self._merging.submit(self._merge)

    def finish(self) -> None:
        self.tend()
        self._journaling.finish(LAST_SECONDS)
        self._merging.finish(LAST_SECONDS)

    def _journal(self, history: History) -> None:
        try:
            while waiting := self._waiting:
                history.add(waiting[0], self._copy.parts)
                waiting.popleft()
            self._journal_faults.end()
        except Exception as error:  # whatever it was, this thread must live to try again
            self._journal_faults.note(error)

    def _merge(self) -> None:
        try:
            self._copy.merge()
            self._merge_faults.end()
        except Exception as error:
            self._merge_faults.note(error)
