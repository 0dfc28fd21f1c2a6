"""`aha predict`"""

from pathlib import Path
from typing import Annotated

import typer

from aha.cli.options import Device, Logs, Models
from ranker.errors import AhaError


def predict(
    logs: Logs,
    out: Annotated[Path, typer.Option(help="The submission file to write.")],
    models: Models = Path("models"),
    device: Device = "auto",
) -> None:
    """Write a submission for the clickouts whose reference is empty."""
    from aha.cli.inputs import load_log, print_price_shift
    from ranker.bundle.bundle import load_bundle
    from ranker.bundle.registry import current_bundle
    from training.evaluation.evaluate import predict
    from training.evaluation.submission import check_replaceable

    if any(out.resolve().is_relative_to(log.resolve()) for log in logs):
        raise AhaError(f"--out {out} would overwrite the log or become part of it. Name a file elsewhere.")
    check_replaceable(out)
    bundle, log = load_bundle(current_bundle(models), device), load_log(logs, keep_text=True)
    print_price_shift(log, bundle.tables)
    count = predict(bundle, log, out)
    print(f"Wrote {count:,} ranked lists to {out}.")
