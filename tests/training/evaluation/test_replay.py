"""The service, on either store, scores every click of a log as training does."""

import contextlib
import json
import socket

import numpy as np
import pytest

from ranker.bundle.blend import best_first
from ranker.events import Action
from tests.made_up import DAY, aha, log_of, random_rows, read_csv, row, write_csv
from tests.redis_servers import RedisServer
from tests.service import running_service
from training.dataset.examples import examples_of
from training.evaluation.evaluate import evaluate
from training.evaluation.replay import Client, replay
from training.logs import read_log

KEY = "a-key-for-these-tests-only"


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def url(request, models):
    with contextlib.ExitStack() as stack:
        variables = {"AHA_DEVICE": "cpu", "AHA_API_KEYS": KEY}
        if request.param == "redis":
            variables["AHA_REDIS_URL"] = stack.enter_context(RedisServer()).url
        yield stack.enter_context(running_service(models, variables)).url


def assert_served_as_offline(url, bundle, log):
    examples = examples_of(log).labelled()
    scores = np.split(bundle.score(examples.lists).blend, examples.lists.lengths.cumsum()[:-1])
    offline = dict(zip(examples.clickouts.tolist(), scores, strict=True))
    shown = log.text["impressions"].take(log.clickouts["event"]).to_pylist()
    for answer in replay(log, Client(url, KEY)):
        expected, items = offline.pop(answer.clickout), answer.body["items"]
        order = best_first(expected)
        assert not answer.body["degraded"]
        np.testing.assert_allclose([item["score"] for item in items], expected[order], rtol=0, atol=1e-5)
        assert [item["item_id"] for item in items] == [shown[answer.clickout][i] for i in order]
    assert not offline


def test_a_simulated_log_with_returning_users(url, bundle, simulated, tmp_path):
    rows, sessions = read_csv(simulated / "train.csv"), {}
    for own in rows:
        sessions.setdefault(own["user_id"], set()).add(own["session_id"])
    users = set(sorted(sessions, key=lambda user: -len(sessions[user]))[:120])
    assert sum(len(sessions[user]) for user in users) > 200
    log = log_of(tmp_path, [own for own in rows if own["user_id"] in users], keep_text=True)
    assert_served_as_offline(url, bundle, log)


def test_the_real_sample(url, bundle, real_data):
    assert_served_as_offline(url, bundle, read_log([real_data / "train_sample.csv"], keep_text=True))


def test_a_log_past_every_bound_and_with_every_oddity(url, bundle, tmp_path):
    def clickout(session, second, hotel, listed="ABC", prices=(50, 80, 20)):
        return row(session, second, Action.CLICKOUT, hotel, listed, prices, user_id="u")

    rows = [row("long", i // 3, Action.IMAGE, "ABC"[i % 7 % 3], user_id="u") for i in range(520)]
    rows += [clickout("long", 200, "B"), clickout("long", 200 + DAY + 1, "C")]
    rows += [clickout(f"short-{i % 9}", 2 * DAY + i // 2, "ABC"[i % 3]) for i in range(60)]
    rows += [
        clickout("odd", 3 * DAY, "X"),
        clickout("odd", 3 * DAY, ""),
        clickout("odd", 3 * DAY, "A", "", ()),
        clickout("odd", 3 * DAY + 0.25, "A", ["unknown", "A", "A"], ["", 0, 7]),
        clickout("odd", 3 * DAY + 1, "B", prices=()) | {"user_id": ""},
        clickout("odd", 3 * DAY + 2, "7", ["007", "7"], [1, 2]) | {"user_id": "v"},
        clickout("month", 32.5 * DAY, "A"),
        clickout("year", 400 * DAY, "A"),
    ]
    assert_served_as_offline(url, bundle, log_of(tmp_path, rows, keep_text=True))


def test_a_log_with_only_the_required_columns(url, bundle, tmp_path):
    columns = ["session_id", "action_type", "reference", "impressions"]
    assert_served_as_offline(url, bundle, log_of(tmp_path, random_rows(15), columns, keep_text=True))


def test_the_command_gives_the_offline_mrr_every_time(url, bundle, tmp_path):
    path = write_csv(tmp_path / "log.csv", random_rows(20))
    offline = evaluate(bundle, read_log([path]))
    for _ in range(2):
        figures = json.loads(aha("replay", path, "--url", url, "--key", KEY, "--json").out)
        assert figures["mrr"] == pytest.approx(offline["mrr"]["blend"])
        assert (figures["clicks"], figures["degraded"]) == (offline["clicks"], 0)
    refused = aha("replay", path, "--url", url)
    assert refused.failed
    assert "--key" in refused.err


def test_a_service_that_is_not_there_is_a_clear_error(tmp_path):
    path = write_csv(tmp_path / "log.csv", random_rows(4))
    with socket.socket() as ours:  # bound, so that the port is no one else's, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        assert "Is `aha serve` running" in aha("replay", path, "--url", f"http://{address}").err
        assert "Write the service's URL like" in aha("replay", path, "--url", address).err
