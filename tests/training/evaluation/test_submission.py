import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from aha.cli.main import cli
from ranker.errors import AhaError
from tests.training.logs.samples import LOG, ROWS, as_csv, read, write
from training.evaluation.submission import score_submission, write_submission

TRUTH = """user_id,session_id,timestamp,step,reference
u,a,1700000000,1,2
u,a,1700000000,2,1
u,b,1700000000,1,9
u,c,1700000000,1,1
"""
SUBMISSION = """user_id,session_id,timestamp,step,item_recommendations
u,a,1700000000,2,1 2
u,a,1700000000,1,4 3 1 2
u,b,1700000000,1,1 2
u,z,1700000000,1,1
"""


def score(folder, submission=SUBMISSION, truth=TRUTH):
    return score_submission(write(folder, submission, "submission.csv"), write(folder, truth, "truth.csv"))


def submit(folder, *changes):
    """Write a submission that reverses each list."""
    lines = "\n".join(json.dumps(ROWS[2] | {"prices": ""} | change) for change in changes)
    log = read(folder, lines, "log.jsonl", keep_text=True)
    orders = [np.arange(c["hotels_stop"] - c["hotels_start"])[::-1] for c in log.clickouts]
    write_submission(folder / "out.csv", log, np.arange(len(orders)), orders)
    return folder / "out.csv"


def test_unranked_and_missing_targets_count_as_zero(tmp_path):
    assert score(tmp_path) == ((1 / 4 + 1 + 0 + 0) / 4, 4, 1)
    assert score(tmp_path, SUBMISSION.splitlines()[0]) == (0, 4, 4)


def test_the_command_prints_the_score_and_what_was_missing(tmp_path):
    score(tmp_path)
    result = CliRunner().invoke(cli, ["score", str(tmp_path / "submission.csv"), str(tmp_path / "truth.csv")])
    assert result.output == "MRR 0.3125\nTargets: 4. Missing from the submission, and counted as zero: 1.\n"


@pytest.mark.parametrize(
    "truth",
    [
        "Truth\n" + TRUTH.replace(",", ";"),
        TRUTH.replace("1700000000", "2023-11-14T22:13:20Z"),
        TRUTH.replace("user_id,", "").replace("u,", ""),
        TRUTH + TRUTH,
    ],
    ids=["semicolons", "ISO 8601", "no users", "twice"],
)
def test_targets_match_however_they_are_written(tmp_path, truth):
    assert score(tmp_path, truth=truth) == (0.3125, 4, 1)


@pytest.mark.parametrize(
    ("submission", "truth", "message"),
    [
        (SUBMISSION + "u,a,1700000000,2,2 1", TRUTH, "line 6 and .*line 2 differ"),
        (SUBMISSION + "u,c,soon,1,1", TRUTH, "line 6: unreadable timestamp"),
        (SUBMISSION + "u,,1700000000,1,1", TRUTH, "line 6: no session id"),
        (SUBMISSION.replace("1 2", "1|2"), TRUTH, "line 2: .* looks like a list"),
        (SUBMISSION.replace(",1 2", ',"1, 2"'), TRUTH, "line 2: .* looks like a list"),
        ("session_id,item_recommendations\na,1 2", TRUTH, "have the same session_id"),
        ("", TRUTH, "the file is empty"),
        (SUBMISSION, TRUTH.replace(",9", ","), "line 4: a target needs"),
        (SUBMISSION, TRUTH.replace(",9", ',"9,000"'), "line 4: .* formatted as a number"),
        (SUBMISSION, TRUTH.splitlines()[0], "holds no target"),
        (TRUTH, SUBMISSION, "no column is named item_recommendations"),
    ],
    ids=range(11),
)
def test_nothing_is_scored_by_guessing(tmp_path, submission, truth, message):
    with pytest.raises(AhaError, match=message):
        score(tmp_path, submission, truth)


def test_a_submission_has_the_challenges_format(tmp_path):
    log = read(tmp_path, LOG, keep_text=True)
    write_submission(
        tmp_path / "out.csv", log, np.flatnonzero(log.clickouts["hidden"]), [np.array([2, 0, 1])]
    )
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "user_id,session_id,timestamp,step,item_recommendations",
        ",s3,1700000200,1,007 301 7",
    ]


def test_a_whole_log_can_be_the_truth(tmp_path):
    assert score_submission(submit(tmp_path, {}), write(tmp_path, as_csv(ROWS[:3]))) == (0.5, 1, 0)


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "'=a", "'a", "-5", 'a,"b"', "ホテル"])
def test_ids_read_back_exactly_and_none_is_a_formula(tmp_path, name):
    change = {"user_id": name, "session_id": name, "reference": name, "impressions": ["1", name]}
    submission = submit(tmp_path, change)
    cells = list(csv.reader(submission.read_text(encoding="utf-8").splitlines()))[1]
    assert not [cell for cell in cells if cell[0] in "=+-@" and cell != "-5"]
    assert score_submission(submission, tmp_path / "log.jsonl") == (1, 1, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"impressions": ["102", "Grand Hotel"]}], "'Grand Hotel' holds a space"),
        ([{"step": None}, {"step": None}], "cannot tell them apart"),
        ([{"user_id": "a\rb"}], "cannot carry these ids"),
        ([{"session_id": "1E+5"}], "cannot carry these ids"),
    ],
)
def test_what_the_format_cannot_carry_is_refused_and_nothing_is_lost(tmp_path, changes, message):
    earlier = write(tmp_path, "earlier", "out.csv")
    with pytest.raises(AhaError, match=message):
        submit(tmp_path, *changes)
    assert earlier.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"log.jsonl", "out.csv"}
