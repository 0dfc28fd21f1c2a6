"""The challenge's submission file."""

from training.submission.scoring import score_submission
from training.submission.writing import check_replaceable, write_submission

__all__ = ["check_replaceable", "score_submission", "write_submission"]
