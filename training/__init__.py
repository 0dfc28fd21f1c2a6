"""Logs in, bundle out; evaluation; the simulator."""
