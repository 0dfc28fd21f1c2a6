"""The whole of `aha train`: validate, refit, report and publish."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ranker.bundle.blend import PAPER_WEIGHTS
from ranker.bundle.bundle import Bundle, load_bundle
from ranker.bundle.folder import SESSIONS
from ranker.bundle.manifest import Manifest, write_manifest
from ranker.bundle.registry import RULE, live_version, set_current
from training.dataset.attention import Weighting
from training.dataset.bookings import count_bookings
from training.dataset.counts import total
from training.dataset.examples import Examples, examples_of
from training.dataset.goal import choose_goal
from training.dataset.lateness import AT_ONCE, estimate_lateness
from training.dataset.sample import sample_of
from training.dataset.schema import infer_schema
from training.dataset.split import Census, Split, claims, hold_out, split, whole
from training.evaluation.figures import summarise
from training.evaluation.gate import against_rules, objections
from training.evaluation.outcomes import OUTCOME, Outcomes, rank_clicks
from training.logs.log import Hotels, Log
from training.models.device import choose_device
from training.models.job import Trained
from training.pipeline.checkpoints import Checkpoints, code_digest, digest
from training.pipeline.executor import Executor, LocalExecutor
from training.pipeline.fit import fit
from training.pipeline.prepare import Fitting
from training.pipeline.workspace import CHECKPOINTS, draft_in, new_version, publish
from training.progress import console, print_schema
from training.settings import Recipe, Settings


@dataclass(frozen=True)
class Source:
    """What a bundle says of the log that it was trained on."""

    fingerprint: str  # of the log and the hotels
    events: int
    dropped: Counter[str]
    simulated: bool
    names: dict[int, str]
    bookings: int  # with those that follow no click
    census: Census


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    validation: Outcomes
    models: Mapping[str, Trained]  # as validated, before any refit


def train(log: Log, hotels: Hotels, recipe: Recipe, models: Path) -> tuple[Path, Manifest]:
    """Write a bundle into the models folder, resuming an interrupted run if there is one."""
    examples = examples_of(log).labelled()
    (census := Census.of(examples)).require_enough()
    device = choose_device(recipe.settings(len(examples)).network)
    executor, source = LocalExecutor(examples), _source(log, hotels, census)
    rankings = (*log.served.lists, *log.served[1:]) if log.served else ()
    data = digest(source.fingerprint, *rankings)
    with draft_in(models, run_key(data, recipe, executor.cpus, device)) as draft:
        return release(source, build_on(executor, source, hotels, recipe, draft), draft, models)


def run_key(data: str, recipe: Recipe, *hardware: object) -> str:
    """Stands for all that a bundle depends on, so that a run resumes only from stages of its own."""
    return digest(data, recipe.preset, list(recipe.changes), hardware, code_digest())[:32]


def release(source: Source, run: Run, draft: Path, models: Path) -> tuple[Path, Manifest]:
    """Seal and publish a bundle. The first one in the folder becomes current, if the gate lets it."""
    bundle = publish(draft, models / seal(source, run, draft))
    if live_version(models) is None and not objections(run.manifest.validation["gate"]):
        set_current(models, bundle.name, replacing=RULE)
    return bundle, run.manifest


def seal(log: Log | Source, run: Run, draft: Path) -> str:
    """Add the report and the manifest, and prove that the bundle loads. Returns its version."""
    from training.evaluation.report import write_report  # matplotlib is slow to import, and folds need none

    version = new_version()
    write_report(draft, version, run.manifest, run.validation, run.models, log.names)
    write_manifest(draft, run.manifest)
    load_bundle(draft, "cpu")
    return version


def build(log: Log, examples: Examples, hotels: Hotels, recipe: Recipe, draft: Path) -> Run:
    """Write everything that scores into `draft`, from these of the log's clicks."""
    choose_device(recipe.settings(len(examples)).network)  # refuse now, not after the features
    source = _source(log, hotels, Census.of(examples))
    return build_on(LocalExecutor(examples), source, hotels, recipe, draft)


def build_on(executor: Executor, source: Source, hotels: Hotels, recipe: Recipe, draft: Path) -> Run:
    """The stages go beside `draft`."""
    census = source.census
    census.require_enough()
    settings = recipe.settings(census.clicks)
    goal = choose_goal(settings, census)
    settings = settings.model_copy(update={"goal": goal})
    lateness = estimate_lateness(executor.map) if census.bookings else AT_ONCE
    sample = total(executor.map("Sampling columns", lambda _, examples: sample_of(examples, census.clicks)))
    schema = infer_schema(sample, hotels, source.names, settings)
    print_schema(schema)
    if source.bookings:
        console.print(
            f"Goal: {goal}. Of {source.bookings:,} bookings, {census.bookings:,} follow a click in training."
        )
    held_out = hold_out(
        executor.map("Splitting", lambda _, examples: claims(examples, settings)), census, settings
    )

    def divide(examples: Examples) -> Split:
        return split(examples, held_out, settings)

    def judge(_: int, examples: Examples) -> Outcomes:
        clicks = divide(examples).validation
        if not len(clicks):
            return np.zeros(0, OUTCOME)
        return rank_clicks(Bundle(draft, manifest, "auto"), clicks, lateness)

    checkpoints = draft.parent / CHECKPOINTS
    fitting = Fitting(
        executor, divide, hotels, schema, settings, Checkpoints(checkpoints / "validated"), lateness
    )
    models, weights, bias = fit(fitting, draft, PAPER_WEIGHTS if settings.loss == "binary" else None)
    manifest = Manifest(
        simulated=source.simulated,
        features=[feature.name for feature in settings.chosen_features(schema)],
        site=schema,
        clock=settings.clock,
        loss=settings.loss,
        goal=goal,
        blend=weights,
        settings={"preset": recipe.preset, "changes": list(recipe.changes), **settings.model_dump()},
        data={
            "fingerprint": source.fingerprint,
            "events": source.events,
            "clicks": census.clicks,
            "bookings": census.bookings,
            "bookings_logged": source.bookings,
            "booking_delay_ms": lateness.median_ms,
            "bounded_users": census.bounded_users,
            "position_bias": {"journaled": bias.journaled, "plain": bias.plain},
            "hotels_described": len(hotels.ids),
            "dropped": dict(source.dropped.most_common()),
        },
        validation={},
    )
    outcomes = np.concatenate(list(executor.map("Scoring", judge)))
    weighting = Weighting.of(manifest.settings)
    manifest.validation = {
        **summarise(outcomes, weighting),
        "gate": against_rules(outcomes, weighting),
        "steps": {name: model.steps for name, model in models.items()},
    }
    if settings.refit:
        again, stages = _with_rounds_of(models, settings), Checkpoints(checkpoints / "refit")
        fit(replace(fitting, divide=whole, settings=again, checkpoints=stages), draft, weights)
    sessions = executor.map(
        "Listing sessions", lambda _, examples: np.unique(examples.lists.contexts["session"])
    )
    np.save(draft / SESSIONS, np.sort(np.concatenate(list(sessions))))
    return Run(manifest, outcomes, models)


def _with_rounds_of(models: Mapping[str, Trained], settings: Settings) -> Settings:
    forests = {
        name: getattr(settings, name).model_copy(update={"rounds": models[name].steps})
        for name in ("lightgbm", "xgboost")
    }
    return settings.model_copy(update=forests)


def _source(log: Log, hotels: Hotels, census: Census) -> Source:
    lists = log.clickouts, log.impressions, log.prices, log.filters, log.columns, log.values
    fingerprint = digest(log.events, log.sessions, log.users, *lists, hotels_digest(hotels))
    bookings = count_bookings(log.events)
    return Source(fingerprint, len(log.events), log.dropped, log.simulated, log.names, bookings, census)


def hotels_digest(hotels: Hotels) -> str:
    properties = hotels.starts, hotels.properties, hotels.names, hotels.unnamed
    return digest(hotels.ids, *properties, *hotels.columns, *hotels.columns.values())
