"""`aha replay`"""

import json
from typing import Annotated

import typer

from aha.cli.options import Json, Logs


def replay(
    logs: Logs,
    url: Annotated[str, typer.Option(help="The running service.")] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="AHA_API_KEY", help="One of its API keys.")] = None,
    as_json: Json = False,
) -> None:
    """Play a log against a running service, and give its MRR and latency."""
    import numpy as np

    from aha.cli.inputs import load_log
    from training.evaluation.evaluate import labelled_examples
    from training.evaluation.figures import SIMULATED, reciprocal
    from training.evaluation.replay import Client, replay

    client, log = Client(url, key), load_log(logs, keep_text=True)
    labelled_examples(log)
    answers = [(answer.rank, answer.seconds, answer.body["degraded"]) for answer in replay(log, client)]
    ranks, seconds, degraded = np.array(answers).T
    mrr, (median, p99) = float(reciprocal(ranks).mean()), 1000 * np.quantile(seconds, [0.5, 0.99])
    if as_json:
        counts = {"clicks": len(ranks), "degraded": int(degraded.sum()), "simulated": log.simulated}
        print(json.dumps({"mrr": mrr, "latency_ms": {"median": median, "p99": p99}, **counts}, indent=2))
        return
    print(f"MRR {mrr:.4f} on {len(ranks):,} clicks; {degraded.sum():,.0f} answers were degraded")
    print(f"/rank latency: median {median:.2f} ms, p99 {p99:.2f} ms")
    if log.simulated:
        print(SIMULATED)
