"""The whole of `aha train`: validate, refit, report and publish."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ranker.blend import WEIGHTS
from ranker.bundle import SESSIONS, Bundle, load_bundle
from ranker.manifest import Manifest, write_manifest
from ranker.registry import current_version, set_current
from training.evaluation.figures import summarise
from training.evaluation.outcomes import Outcomes, rank_clicks
from training.examples import Examples, examples_of
from training.fit import fit
from training.logs.log import Hotels, Log
from training.models.job import Trained
from training.models.network import choose_device
from training.settings import Recipe, Settings
from training.split import require_enough, split, whole
from training.staging import draft_in, publish


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    validation: Outcomes
    models: Mapping[str, Trained]  # as validated, before any refit


def train(log: Log, hotels: Hotels, recipe: Recipe, models: Path) -> tuple[Path, Manifest]:
    """Write a bundle into the models folder. The first one there becomes current."""
    examples = examples_of(log).labelled()
    require_enough(examples)
    with draft_in(models) as draft:
        run = build(log, examples, hotels, recipe, draft)
        seal(log, run, draft)
        bundle = publish(draft, models)
    if current_version(models) is None:
        set_current(models, bundle.name)
    return bundle, run.manifest


def seal(log: Log, run: Run, draft: Path) -> None:
    """Add the report and the manifest, and prove that the bundle loads."""
    from training.report import write_report  # matplotlib is slow to import, and folds need no report

    write_report(draft / "report.html", run.manifest, run.validation, run.models, log.names)
    write_manifest(draft, run.manifest)
    load_bundle(draft, "cpu")


def build(log: Log, examples: Examples, hotels: Hotels, recipe: Recipe, draft: Path) -> Run:
    """Write everything that scores into `draft`, from these of the log's clicks."""
    settings = recipe.settings(len(examples))
    choose_device(settings.network)  # refuse now, not after the features
    parts = split(examples, settings)
    models = fit(parts, hotels, settings, draft)
    manifest = Manifest(
        simulated=log.simulated,
        features=[feature.name for feature in settings.chosen_features()],
        clock=settings.clock,
        blend=WEIGHTS,
        settings={"preset": recipe.preset, "changes": list(recipe.changes), **settings.model_dump()},
        data={
            "fingerprint": _fingerprint(log, hotels),
            "events": len(log.events),
            "clicks": len(examples),
            "hotels_described": len(hotels.ids),
            "dropped": dict(log.dropped.most_common()),
        },
        validation={},
    )
    outcomes = rank_clicks(Bundle(draft, manifest, "auto"), parts.validation)
    manifest.validation = {**summarise(outcomes), "steps": {name: own.steps for name, own in models.items()}}
    if settings.refit:
        fit(whole(examples), hotels, _with_rounds_of(models, settings), draft)
    np.save(draft / SESSIONS, np.unique(examples.lists.contexts["session"]))
    return Run(manifest, outcomes, models)


def _with_rounds_of(models: Mapping[str, Trained], settings: Settings) -> Settings:
    forests = {
        name: getattr(settings, name).model_copy(update={"rounds": models[name].steps})
        for name in ("lightgbm", "xgboost")
    }
    return settings.model_copy(update=forests)


def _fingerprint(log: Log, hotels: Hotels) -> str:
    digest = hashlib.sha256()
    lists = log.clickouts, log.impressions, log.prices, log.filters
    for array in (log.events, log.sessions, log.users, *lists, hotels.ids, hotels.starts, hotels.properties):
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()
