"""Training from end to end: on a log, on a journal, or in folds."""
