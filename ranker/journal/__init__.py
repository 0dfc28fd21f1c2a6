"""The journal's files, which the service writes and training reads."""
