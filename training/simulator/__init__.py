"""Made-up click logs in trivago's format, for the demo, the tests and the benchmarks."""

from training.simulator.writing import HOTELS_FILE, LOG_FILE, Summary, simulate

__all__ = ["HOTELS_FILE", "LOG_FILE", "Summary", "simulate"]
