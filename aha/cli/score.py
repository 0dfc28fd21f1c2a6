"""`aha score`"""

from pathlib import Path
from typing import Annotated

import typer

import aha
from aha.cli.options import Site


def score(
    submission: Annotated[Path, typer.Argument(help="What `aha predict` wrote.")],
    truth: Annotated[Path, typer.Argument(help="The same clickouts, with the hotel clicked as `reference`.")],
    site: Site = None,
) -> None:
    """Print a submission's mean reciprocal rank."""
    mrr, targets, missing = aha.score(submission, truth, site=site)
    print(f"MRR {mrr:.4f}")
    print(f"Targets: {targets:,}. Missing from the submission, and counted as zero: {missing:,}.")
