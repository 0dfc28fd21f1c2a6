"""Notice session ids that strangers share, as where an id is unique only within its user.

One visitor may log in, and so change users once. Anything more is a sign of several visitors.
"""

from dataclasses import astuple, dataclass

import numpy as np

from ranker.arrays import Ints
from ranker.errors import AhaError
from ranker.events import NO_STEP, SESSION_LIFETIME_MS
from ranker.ids import NONE
from training.logs.cells import Cells
from training.logs.log import Log
from training.logs.rows import STRAY_ROWS

RESTART_SHARE = 0.05  # of sessions
CROWDED_SHARE = 0.5  # of events


def are_clock_times(sessions: Cells, timestamps: Ints) -> bool:
    """Whether the ids are Unix seconds, as Google Analytics' are. Visitors who come at once share one."""
    for row in np.flatnonzero(sessions.given & (timestamps > 0))[:1]:
        text = sessions.values[sessions.codes[row]].as_py()
        if len(text) == 10 and text.isdecimal():
            return bool(abs(timestamps[row] - int(text) * 1000) < SESSION_LIFETIME_MS)
    return False


@dataclass(frozen=True)
class Sharing:
    """Counts that add up over the parts of a log, each of whole sessions."""

    sessions: int = 0
    events: int = 0
    shared: int = 0  # sessions with several users
    changes: int = 0  # of user, within a session
    restarts: int = 0  # changes at which the steps go back
    crowded: int = 0  # the events of sessions whose user changes more than once

    @classmethod
    def of(cls, log: Log) -> "Sharing":
        sessions, users, steps = log.sessions, log.users, log.events["step"]
        if not len(sessions):
            return cls()
        begins = np.r_[True, sessions[1:] != sessions[:-1]]
        starts = np.flatnonzero(begins | np.r_[True, users[1:] != users[:-1]])  # of each run of one user
        known = users[starts] != NONE
        before, after = np.r_[starts[1:], len(users)][known][:-1] - 1, starts[known][1:]
        changed = (sessions[before] == sessions[after]) & (users[before] != users[after])
        before, after = before[changed], after[changed]
        shared, changes = np.unique(sessions[after], return_counts=True)
        crowded = shared[changes > 1]
        return cls(
            sessions=int(begins.sum()),
            events=len(sessions),
            shared=len(shared),
            changes=len(after),
            restarts=int(((steps[after] < steps[before]) & (steps[after] != NO_STEP)).sum()),
            crowded=int((sessions.searchsorted(crowded, "right") - sessions.searchsorted(crowded)).sum()),
        )

    def __add__(self, other: "Sharing") -> "Sharing":
        return Sharing(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def require_own_sessions(self, *, clock_ids: bool) -> None:
        if clock_ids and self.shared:
            sign = "the ids are the seconds at which sessions began, as Google Analytics' ga_session_id is"
        elif self.restarts > max(STRAY_ROWS, RESTART_SHARE * self.sessions):
            sign = "their steps start again with each user"
        elif self.changes > STRAY_ROWS and self.crowded > CROWDED_SHARE * self.events:
            sign = "most events are in sessions whose user changes again and again"
        else:
            return
        raise AhaError(
            f"Strangers share a session_id: {self.shared:,} of {self.sessions:,} sessions have more than one "
            f"user_id, and {sign}. A session_id must be unique among all visitors. Join user_id and "
            "session_id into one, in the log and in requests alike."
        )
