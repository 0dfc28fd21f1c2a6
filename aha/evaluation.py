"""A model on a log: its figures, its features, and a submission for the challenge."""

import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aha.arguments import AnyPath, Data, Logs, Preset, SiteFile, path_of, site_of
from aha.errors import fixable
from aha.figures import Figures
from aha.model import Model, load
from ranker.disk import writing_to
from ranker.errors import AhaError

if TYPE_CHECKING:
    import pandas as pd

    from training.evaluation.submission.scoring import Score
    from training.logs.log import Log


@fixable()
def evaluate(
    model: Model | AnyPath | None,
    log: Logs,
    *,
    folds: int | None = None,
    items: Data | None = None,
    site: SiteFile | None = None,
    preset: Preset | None = None,
    changes: Sequence[str] = (),
    **settings: Any,
) -> Figures:
    """How well each of the three models, their blend and two rules rank the log's clicks.

    Without `folds`, `items` are as for `Model.with_items`. With them, it trains and tests within the log, so
    that no click is ranked by a model that saw its user. `items`, `preset` and the settings are then as for
    `train`. Those not given are the model's, which may be None.
    """
    from training.evaluation import evaluate as judging
    from training.progress import console

    if folds is not None:
        base = None if model is None else _loaded(model, site)
        return _cross_validate(base, log, folds, items, site, preset, changes, settings)
    if model is None or preset or changes or settings:
        raise AhaError(
            "Without folds, give a model, and no preset or settings: those are for training. "
            "Or add --folds 5, which is folds=5 in Python."
        )
    model = _loaded(model, site, items)
    events = _read_for(model, log)
    figures = judging.evaluate(model.bundle, events)
    if figures["overlap"]:
        console.print(
            f"The log overlaps what the bundle was trained on in {figures['overlap']:,} of its "
            "clicks, so the models' figures are too high. Use a later log, or --folds 5."
        )
    simulated = events.simulated or model.bundle.manifest.simulated
    return Figures(f"Bundle {model.version}", figures | {"simulated": simulated, "dropped": events.dropped})


def _cross_validate(
    model: Model | None,
    log: Logs,
    folds: int,
    items: Data | None,
    site: SiteFile | None,
    preset: Preset | None,
    changes: Sequence[str],
    settings: dict[str, Any],
) -> Figures:
    from aha import inputs
    from aha.recipes import changes_of
    from training.dataset.attention import Weighting
    from training.evaluation.figures import summarise
    from training.pipeline.retrain import recipe_after
    from training.settings import Recipe

    if not isinstance(folds, int) or folds < 2:
        raise AhaError(f"folds={folds!r}: give a whole number from 2.")
    bundle = model.bundle if model else None
    site_file = model.site if model else site_of(site)
    inherited = recipe_after(bundle, changes_of(site_file, changes, settings))
    recipe = Recipe(preset or inherited.preset, inherited.changes)
    events, hotels = inputs.load_with_hotels(log, inputs.hotels_after(bundle, items, site_file), site_file)
    inputs.print_hotels_found(events, hotels, items)
    from training.pipeline.folds import cross_validate  # slow to import, so bad input is refused first

    with writing_to(Path(tempfile.gettempdir())):
        outcomes = cross_validate(events, hotels, recipe, folds)
    figures = summarise(outcomes, Weighting.of(recipe.settings(len(outcomes)).model_dump()))
    about = {"folds": folds, "simulated": events.simulated, "dropped": events.dropped}
    return Figures(f"{folds} folds by user", figures | about)


@fixable()
def features(model: Model | AnyPath, log: Logs, *, site: SiteFile | None = None) -> "pd.DataFrame":
    """What the model knew of each hotel shown at each clickout, and the score that it gave.

    `list` numbers the clickouts. `clicked` is missing where the log hides the hotel clicked. In a
    table of hotels shown that has no outcomes, each search counts as such a clickout.
    """
    from aha.feature_table import feature_table

    model = _loaded(model, site)
    return feature_table(model.bundle, _read_for(model, log, keep_text=True))


@fixable()
def predict(model: Model | AnyPath, log: Logs, out: AnyPath, *, site: SiteFile | None = None) -> int:
    """Write a submission for the clickouts whose reference is empty, and say how many there were."""
    from aha.frames import paths_among
    from training.evaluation import evaluate as judging
    from training.evaluation.submission import check_replaceable

    path = path_of(out, "out")
    if any(path.resolve().is_relative_to(given.resolve()) for given in paths_among(log)):
        raise AhaError(f"Writing {path} would overwrite the log or add to it. Name a file elsewhere.")
    check_replaceable(path)
    model = _loaded(model, site)
    return judging.predict(model.bundle, _read_for(model, log, keep_text=True), path)


@fixable()
def score(submission: Data, truth: Data, *, site: SiteFile | None = None) -> "Score":
    """A submission's `mrr`, over so many `targets`, of which the `missing` count as zero."""
    from aha.frames import as_file
    from training.evaluation.submission import score_submission

    with as_file(submission, "submission") as answers, as_file(truth, "truth") as targets:
        return score_submission(answers, targets, site_of(site))


def _loaded(model: Model | AnyPath, site: SiteFile | None, items: Data | None = None) -> Model:
    if not isinstance(model, Model | str | PathLike):
        raise AhaError(f"`model` is of type {type(model).__name__}. Give the model first, and then the log.")
    if not isinstance(model, Model):
        return load(model, items=items, site=site)

    model = model if site is None else Model(model.bundle, site_of(site))
    return model if items is None else model.with_items(items)


def _read_for(model: Model, log: Logs, *, keep_text: bool = False) -> "Log":
    from aha import inputs
    from aha.frames import paths_among
    from training.dataset.hotels import hotels_of, with_journals_catalogue

    events = inputs.load_log(log, model.site, keep_text=keep_text)
    if events.served:  # a journal, whose lists are judged with the hotels as they then were
        hotels = hotels_of(model.bundle.tables, model.bundle.schema)
        events, _ = with_journals_catalogue(events, hotels, paths_among(log))
    inputs.print_price_shift(events, model.bundle.tables)
    return events
