"""A real service's metrics, under the shipped alerts and the dashboard's queries."""

import json
import subprocess
from contextlib import contextmanager
from itertools import cycle, islice

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.health.sampling import ONE_IN
from benchmarks.launch.ports import free_port
from ranker.bundle import registry
from ranker.bundle.bundle import Bundle
from ranker.bundle.folder import PROBE_SCORES, PROBES, snapshot_arrays
from ranker.bundle.manifest import read_manifest, write_manifest
from ranker.lists import one_list
from tests.app.health.promtool import MONITORING, RULES, assert_passes, scenario
from tests.app.probing import PHOTO, versions_served
from tests.made_up import read_csv
from tests.redis_servers import require
from tests.service import running_service, wait_for
from training.evaluation.replay import Client

VISITS, MINUTES = 20 * ONE_IN, 10  # in each stretch of traffic, and the time that it stands for


@pytest.fixture(scope="module")
def searches(simulated):
    """Lists from the log that the bundle was trained on."""
    rows = [row for row in read_csv(simulated / "train.csv") if row["impressions"]]
    return [
        {name: row[name] for name in ("platform", "city", "device")}
        | {"impressions": row["impressions"].split("|"), "prices": list(map(int, row["prices"].split("|")))}
        for row in islice(cycle(rows), VISITS)
    ]


def visit(service, searches, name, unit=1):
    """Each visitor has looked at a hotel. All click if it is near the top, and otherwise every second one."""
    client, clickouts = Client(service.url), []
    visits = [search | {"session_id": f"{name}{i}"} for i, search in enumerate(searches)]
    liked = [search["impressions"][len(search["impressions"]) // 2] for search in searches]
    looks = (
        PHOTO | {"session_id": v["session_id"], "reference": h} for v, h in zip(visits, liked, strict=True)
    )
    client.post("/events", list(looks))
    for i, (request, hotel) in enumerate(zip(visits, liked, strict=True)):
        answer = client.post("/rank", request | {"prices": [unit * price for price in request["prices"]]})
        shown = [item["item_id"] for item in answer["items"]]
        if hotel in shown[:5] or i % 2:
            clickout = {"action_type": "clickout item", "reference": hotel, "impressions": shown}
            clickouts.append(
                clickout | {"session_id": request["session_id"], "request_id": answer["request_id"]}
            )
    client.post("/events", clickouts)
    return len(clickouts)


def counters(service):
    """But for the times, which are this machine's."""
    families = text_string_to_metric_families(httpx.get(f"{service.url}/metrics", timeout=60).text)
    return {
        sample.name
        + "{"
        + ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
        + "}": sample.value
        for family in families
        if family.type == "counter"
        for sample in family.samples
        if sample.value or "input" in sample.labels
    }


def measured(service, *traffic):
    """The clickouts of a stretch of traffic, and each counter's increase in a minute of it."""
    before, clickouts = counters(service), visit(service, *traffic)
    rates = {key: (value - before.get(key, 0)) / MINUTES for key, value in counters(service).items()}
    return clickouts, rates | {"aha_model_workers": 1}


def reverse(folder):
    """Make a sound bundle that puts the best hotel last."""
    manifest = read_manifest(folder)
    manifest.blend = {model: -weight for model, weight in manifest.blend.items()}
    scores = Bundle(folder, manifest, "cpu").score(snapshot_arrays(folder / PROBES, one_list([], [])))
    np.save(folder / PROBE_SCORES, scores[:4])
    write_manifest(folder, manifest)


def test_prices_in_cents_and_a_bundle_that_halves_the_clicks_each_fire_an_alert(shelf, searches, tmp_path):
    reverse(shelf / "b")
    with running_service(shelf) as service:
        clickouts, healthy = measured(service, searches, "healthy")
        _, in_cents = measured(service, searches, "cents", 100)
        registry.set_current(shelf, "b")
        wait_for(lambda: versions_served(service) == {"b": 1})
        fewer, reversed_order = measured(service, searches, "reversed")
    assert fewer / clickouts == pytest.approx(0.5, abs=0.05)
    assert_passes(
        tmp_path,
        scenario("cents", healthy, in_cents, ["AhaInputDrifted"]),
        scenario("half the clicks", healthy, reversed_order, ["AhaClicksFell"]),
    )


@contextmanager
def prometheus(folder, service):
    """Yields a function that gives a query's values."""
    require("prometheus")
    job = {
        "job_name": "aha",
        "authorization": {"credentials": "key"},
        "static_configs": [{"targets": [service.url.removeprefix("http://")]}],
    }
    every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": every, "rule_files": [str(RULES)], "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"

    def query(expression):
        answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, timeout=60)
        assert answer.status_code == 200, answer.text
        return [float(series["value"][1]) for series in answer.json()["data"]["result"]]

    command = ["prometheus", f"--web.listen-address={address}", *flags]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            wait_for(lambda: "ready to receive" in (folder / "log").read_text(), "Prometheus")
            yield query
        finally:
            process.kill()


def test_every_query_of_the_dashboard_gives_a_number_on_a_real_prometheus(models, searches, tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    waiting = [expression.replace("$__rate_interval", "5m") for expression in queries]
    assert len(waiting) > 20
    with (
        running_service(models, {"AHA_API_KEYS": "key"}) as service,
        prometheus(tmp_path, service) as query,
        httpx.Client(base_url=service.url, headers={"Authorization": "Bearer key"}, timeout=60) as client,
    ):

        def all_answered():
            request = searches[0] | {"session_id": "s", "context": {"nights": 2}}
            ranking = client.post("/rank", json=request).json()
            event = request | {"reference": request["impressions"][0], "request_id": ranking["request_id"]}
            for action in ("clickout item", "booking", "no such action"):
                client.post("/events", json=event | {"action_type": action, "value": 30})
            while waiting and np.isfinite(query(waiting[-1])).any():
                waiting.pop()
            return not waiting

        try:
            wait_for(all_answered, seconds=60)
        finally:
            assert not waiting, waiting[-1]
