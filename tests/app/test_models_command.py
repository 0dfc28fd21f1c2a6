import pytest
from typer.testing import CliRunner

from aha.cli.main import cli
from ranker.bundle import registry
from ranker.errors import AhaError


def aha_models(shelf, *arguments):
    return CliRunner().invoke(
        cli, ["models", *arguments], env={"AHA_MODELS": str(shelf)}, catch_exceptions=False
    )


def listed(shelf):
    return [line[:8].rstrip() for line in aha_models(shelf, "list").stdout.splitlines()]


def test_the_list_describes_each_bundle_even_beside_a_damaged_one(shelf, bundle):
    (shelf / "b" / registry.MANIFEST).write_text("{")
    a, b, *_ = aha_models(shelf, "list").stdout.splitlines()
    validation = bundle.manifest.validation
    at_click, before = (
        "{blend:.4f} (rule {last_touched:.4f}, as shown {as_shown:.4f})".format(**moment["mrr"])
        for moment in (validation, validation["before_browsing"])
    )
    assert a.endswith(f" clicks  validation MRR {at_click}  before browsing {before}  simulated")
    assert f" {bundle.manifest.data['clicks']:,} clicks" in a
    assert "damaged" in b


def test_a_promotion_that_replaced_the_rule_is_rolled_back_to_it(shelf):
    for name in (registry.CURRENT, registry.HISTORY):
        (shelf / name).unlink()
    for _ in range(2):
        assert "simulated" in aha_models(shelf, "promote", "b").stdout
        assert aha_models(shelf, "rollback").stdout == "The rule ranks again.\n"
        assert "The rule ranks" in aha_models(shelf, "list").stderr
        with pytest.raises(AhaError, match="no earlier bundle"):
            aha_models(shelf, "rollback")
    with pytest.raises(AhaError, match="is current"):
        registry.current_bundle(shelf)


def test_promotions_are_listed_and_rolled_back_past_a_broken_bundle(shelf):
    aha_models(shelf, "promote", "b/")
    registry.set_current(shelf, "broken")
    aha_models(shelf, "promote", "c")
    assert listed(shelf) == ["  a", "  b", "  broken", "* c"]
    assert "Skipping broken" in aha_models(shelf, "rollback").stderr
    assert registry.current_version(shelf) == "b"
    aha_models(shelf, "rollback")
    assert registry.current_version(shelf) == "a"


@pytest.mark.parametrize("history", ['{"format": 1, "versions": ["a"]}\n', None])
def test_the_first_bundle_is_rolled_back_to_the_rule_though_no_history_names_that(shelf, history):
    (shelf / registry.HISTORY).unlink()
    if history:
        (shelf / registry.HISTORY).write_text(history)
    assert aha_models(shelf, "rollback").stdout == "The rule ranks again.\n"
    assert registry.current_version(shelf) == registry.RULE
    with pytest.raises(AhaError, match="no earlier bundle"):
        aha_models(shelf, "rollback")


@pytest.mark.parametrize(
    ("version", "cause"), [("broken", "lightgbm.txt"), ("d", "no bundle"), ("../models/b", "no bundle")]
)
def test_only_a_sound_bundle_in_the_folder_is_promoted(shelf, version, cause):
    with pytest.raises(AhaError, match=cause):
        aha_models(shelf, "promote", version)
    assert registry.current_version(shelf) == "a"


def test_a_candidate_is_checked_listed_and_ends_by_promotion_or_unstaging(shelf):
    aha_models(shelf, "stage", "b/")
    with pytest.raises(AhaError, match=r"lightgbm\.txt"):
        aha_models(shelf, "stage", "broken")
    assert listed(shelf) == ["* a", "+ b", "  broken", "  c"]
    aha_models(shelf, "promote", "b")
    assert registry.candidate_version(shelf) is None
    aha_models(shelf, "stage", "c")
    aha_models(shelf, "unstage")
    assert (registry.current_version(shelf), registry.candidate_version(shelf)) == ("b", None)
