"""The challenge's submission file."""

from training.evaluation.submission.scoring import score_submission
from training.evaluation.submission.writing import check_replaceable, write_submission

__all__ = ["check_replaceable", "score_submission", "write_submission"]
