"""The command line: one file per command, wiring the other packages together."""
