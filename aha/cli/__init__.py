"""The `aha` command: one file for each, which parses its options, calls the Python API and prints."""
