"""Train a model on a log, or a better one on the service's journal."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aha.arguments import AnyPath, Data, Logs, Preset, SiteFile, path_of, site_of
from aha.errors import fixable
from aha.model import Model, load
from aha.retraining import Retraining
from ranker.bundle import registry
from ranker.disk import writing_to
from ranker.errors import AhaError

if TYPE_CHECKING:
    from ranker.site import Site
    from training.logs.log import Hotels
    from training.settings import Recipe


@fixable()
def train(
    log: Logs,
    items: Data | None = None,
    models: AnyPath = "models",
    *,
    site: SiteFile | None = None,
    preset: Preset = "default",
    ray: str | None = None,
    changes: Sequence[str] = (),
    **settings: Any,
) -> Model:
    """Train on a log, and write the model into the folder `models`. An interrupted run resumes.

    The first model in a folder becomes current, unless it has `objections`. Settings are keywords, such as
    `seed=1` and `lightgbm={"rounds": 200}`, or else `changes`, each written as for `--set`.
    """
    from aha import inputs
    from aha.recipes import changes_of
    from training.settings import Recipe

    folder, site_file = path_of(models, "models"), site_of(site)
    recipe = Recipe(preset, changes_of(site_file, changes, settings))
    registry.refuse_bundle(folder)
    hotels = inputs.load_hotels(items, site_file)
    with writing_to(folder):
        if ray is None:
            events, hotels = inputs.load_with_hotels(log, hotels, site_file)
            inputs.print_hotels_found(events, hotels, items)
            from training.pipeline import train as pipeline  # slow to import, so bad input is refused first

            bundle, _ = pipeline.train(events, hotels, recipe, folder)
        else:
            bundle = _train_on_ray(ray, log, hotels, site_file, recipe, folder)
    return load(bundle, site=site, device="cpu")


def _train_on_ray(
    ray: str, log: Logs, hotels: "Hotels", site: "Site", recipe: "Recipe", models: Path
) -> Path:
    from aha.frames import named_parts, paths_among
    from ranker.cpus import cpu_count
    from training.cluster.inputs import log_files
    from training.cluster.local import local_ray

    if find_spec("ray") is None:
        raise AhaError("Training on Ray needs Ray. In aha's checkout, run: pip install '.[train,ray]'")
    if len(paths := paths_among(log)) < len(named_parts(log, "log")):
        raise AhaError("Ray's workers read files. Write the DataFrame as Parquet where they all can read it.")
    files = log_files(paths, site)
    with local_ray([cpu_count()]) if ray == "local" else nullcontext(ray) as address:
        from training.cluster.train import train_on_ray

        return train_on_ray(address, files, hotels, recipe, models, site)[0]


@fixable()
def retrain(
    journal: AnyPath,
    models: AnyPath = "models",
    *,
    items: Data | None = None,
    site: SiteFile | None = None,
    keep: int = 5,
    changes: Sequence[str] = (),
    **settings: Any,
) -> Retraining:
    """Train on a journal with the live model's hotels and settings, and promote only a better model.

    It first removes erased visitors from the journal, and last deletes all but the `keep` newest models
    and those in use. Too few clicks are no error.
    """
    from aha import inputs
    from aha.recipes import changes_of
    from ranker.journal.erasures import remove_erased
    from training.dataset.hotels import with_journals_catalogue
    from training.logs.journal.draws import read_draws
    from training.pipeline import retrain as pipeline

    journal, folder = path_of(journal, "journal"), path_of(models, "models")
    with writing_to(folder):
        removal = remove_erased(journal)  # first, as it is owed whatever becomes of the rest
        if keep < 1:
            raise AhaError(f"keep={keep} would delete the new model. Keep 1 or more.")
        registry.check_folder(folder)
        version, site_file = registry.live_version(folder) or registry.RULE, site_of(site)
        live = None if version == registry.RULE else load(folder, version, device="cpu").bundle
        recipe = pipeline.recipe_after(live, changes_of(site_file, changes, settings))
        hotels = inputs.hotels_after(live, items, site_file)
        log, hotels = with_journals_catalogue(inputs.load_journal(journal), hotels, [journal])
        inputs.print_hotels_found(log, hotels, items)
        known = {"has_hotels": len(hotels.ids) > 0, "simulated": log.simulated}
        try:
            verdict = pipeline.retrain(log, hotels, recipe, folder, live, read_draws(journal))
        except pipeline.TooFewClicksError as error:
            return Retraining(removal, str(error), [], **known)
        return Retraining(removal, verdict, registry.prune(folder, keep), **known)
