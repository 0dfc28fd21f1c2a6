import json

import pytest

from tests.made_up import aha, random_rows, read_csv, write_csv


def hidden(rows):
    return [own | {"reference": ""} if own["impressions"] else own for own in rows]


def test_a_submission_scores_what_evaluate_gives(simulated, models, tmp_path):
    rows, done = [], set()  # each user up to their first clickout, so that hiding it changes no history
    for own in read_csv(simulated / "train.csv"):
        if own["user_id"] not in done:
            rows.append(own)
            if own["impressions"]:
                done.add(own["user_id"])
    rows = [
        own for own in rows if not own["impressions"] or own["reference"] in own["impressions"].split("|")
    ]
    truth, test = write_csv(tmp_path / "truth.csv", rows), write_csv(tmp_path / "test.csv", hidden(rows))
    figures = json.loads(aha("evaluate", truth, "--models", models, "--json").out)
    assert figures["clicks"] > 500
    assert not aha("predict", test, "--models", models, "--out", tmp_path / "out.csv").failed
    assert len(read_csv(tmp_path / "out.csv")) == figures["clicks"]
    assert f"MRR {figures['mrr']['blend']:.4f}" in aha("score", tmp_path / "out.csv", truth).out


def test_a_log_without_targets_is_refused(models, tmp_path):
    path = write_csv(tmp_path / "log.csv", random_rows(4))
    assert "no target" in aha("predict", path, "--models", models, "--out", tmp_path / "out.csv").err
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("given", ["log.csv", "."], ids=["as a file", "as a folder"])
def test_the_log_is_never_overwritten(models, tmp_path, given):
    path = write_csv(tmp_path / "log.csv", hidden(random_rows(4)))
    before = path.read_bytes()
    ran = aha("predict", tmp_path / given, "--models", models, "--out", path)
    assert path.read_bytes() == before
    assert ran.failed


def test_only_a_submission_or_an_empty_file_is_written_over(models, tmp_path):
    log, out = write_csv(tmp_path / "log.csv", hidden(random_rows(4))), tmp_path / "truth.csv"
    before = write_csv(out, random_rows(4)).read_bytes()
    ran = aha("predict", log, "--models", models, "--out", out)
    assert (ran.failed, out.read_bytes()) == (True, before)
    assert "not a submission" in ran.err and "Reading" not in ran.err
    out.write_text("")
    for _ in range(2):
        assert not aha("predict", log, "--models", models, "--out", out).failed
