"""In every funnel the default wins clicks, and `aha compare` says how many: benchmarks/funnels.py, small."""

import pytest

from benchmarks import funnels
from tests.made_up import aha
from training.simulator.live import Funnel, Habits

QUICK = "lightgbm.rounds=80", "xgboost.rounds=80", "lightgbm.rate=0.15", "xgboost.rate=0.15", "refit=false"


def in_this_process(*arguments):
    """A new process would spend most of its time importing torch."""
    ran = aha(*arguments)
    assert not ran.failed, ran
    return ran.out


@pytest.fixture(scope="module")
def trained(request, tmp_path_factory):
    funnel, source = request.param.split("-")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(funnels, "aha", in_this_process)
        trial = funnels.Trial(tmp_path_factory.mktemp(funnel), Habits(Funnel(funnel)))
        printed = trial.train(source, visitors=2000, changes=QUICK)
        assert trial.is_live, printed
        yield trial


@pytest.mark.parametrize("trained", ["return-journal", "list-log", "page-log"], indirect=True)
def test_the_bundle_wins_most_of_what_the_true_order_would(trained):
    """So few visitors cannot prove the target, but they can rule it out."""
    share = trained.judge(trained.arrivals(1000)).share
    assert share.high >= funnels.TARGET, share
    assert share.low >= 0.5, share


@pytest.mark.parametrize("trained", ["return-journal"], indirect=True)
def test_compare_gives_the_counted_difference_when_only_one_arm_ranks_again(trained):
    counted, reported = trained.split(150, both_rank_again=False)
    assert reported.value == pytest.approx(counted)
