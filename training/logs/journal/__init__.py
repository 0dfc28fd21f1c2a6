"""A journal as a log: each click joined to the rankings that led to it."""
