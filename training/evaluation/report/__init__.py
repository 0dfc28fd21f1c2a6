"""`report.html`: what a data scientist needs in order to trust a bundle, in one file."""

from training.evaluation.report.page import write_report

__all__ = ["write_report"]
