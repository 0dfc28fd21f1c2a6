"""A trained model, which ranks in this process as the service does."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args, overload

from aha.arguments import AnyPath, Data, Device, Frame, SiteFile, path_of, site_of
from aha.display import Displayed, Table
from aha.errors import fixable
from aha.figures import Figures
from aha.ranking import Explained, Ranked, Ranking
from ranker.bundle import registry
from ranker.errors import AhaError, BundleError

if TYPE_CHECKING:
    from datetime import datetime

    from ranker.bundle.bundle import Bundle
    from ranker.site import Site

Id = str | int
Items = Data | list[dict[str, Any]]


class Visit(TypedDict, total=False):
    """The optional fields of /rank, and the events that the service would have been sent."""

    events: Iterable[Mapping[str, Any]] | Frame | None
    context: Mapping[str, Any] | None
    fields: Mapping[str, Iterable[Any]] | Frame | None
    seen: Iterable[Id] | None
    pinned: Mapping[Any, int] | None
    limit: int | None
    session_id: Id | None
    user_id: Id | None
    timestamp: "float | str | datetime | None"
    platform: str | None
    city: str | None
    device: str | None
    current_filters: Iterable[str] | None


class Model(Displayed):
    """`aha.train` and `aha.load` give one. It keeps nothing of a visitor, and threads may share it."""

    def __init__(self, bundle: "Bundle", site: "Site") -> None:
        from ranker.bundle.explain import Explainer

        self.bundle, self.site = bundle, site.knowing(bundle.schema)
        self.version: str = bundle.version
        self.path: Path = bundle.folder
        self.settings: dict[str, Any] = bundle.manifest.settings
        self._explainer = Explainer(bundle)

    @overload
    def rank(
        self,
        impressions: Iterable[Id],
        prices: Iterable[float | None],
        *,
        explain: Literal[False] = False,
        **visit: Unpack[Visit],
    ) -> Ranking[Ranked]: ...

    @overload
    def rank(
        self,
        impressions: Iterable[Id],
        prices: Iterable[float | None],
        *,
        explain: Literal[True],
        **visit: Unpack[Visit],
    ) -> Ranking[Explained]: ...

    def rank(
        self,
        impressions: Iterable[Id],
        prices: Iterable[float | None],
        *,
        explain: bool = False,
        **visit: Unpack[Visit],
    ) -> Ranking[Any]:
        """The hotels as (item_id, score), best first. With `explain`, each has its reasons too.

        It takes the fields of /rank: `context`, `fields`, `seen`, `pinned`, `limit`, `session_id`,
        `user_id`, `timestamp`, `platform`, `city`, `device` and `current_filters`.

        `events` are what /events would have been sent. They belong to this session and user, unless they
        name others. Clickouts of the user's other sessions are the user's history.
        """
        from aha.requests import rank

        if unknown := sorted(visit.keys() - Visit.__optional_keys__):
            raise AhaError(f"`rank` has no {unknown[0]}. It takes {', '.join(Visit.__annotations__)}.")
        body = {"impressions": impressions, "prices": prices, "explain": explain, **visit}
        return rank(self.bundle, self._explainer, self.site, body)

    @fixable()
    def with_items(self, items: Items) -> "Model":
        """The same model, with these hotels' details in place of those that it was trained with.

        `items` is a hotel file, a DataFrame, or a list of dicts as for POST /hotels. Only the list can be
        read on a plain install.
        """
        bundle = copy.copy(self.bundle)
        if isinstance(items, list):
            from aha.requests import with_rows

            bundle.tables = with_rows(bundle, self.site, items)
        else:
            from aha.inputs import load_hotels
            from training.dataset.hotels import with_hotels

            bundle.tables = with_hotels(bundle.tables, load_hotels(items, self.site))
        return Model(bundle, self.site)

    @cached_property
    def validation(self) -> Figures:
        """Its figures on the clicks that training held out."""
        return Figures.validation_of(self.bundle.manifest)

    @property
    def is_current(self) -> bool:
        return registry.current_version(self.path.parent) == self.version

    @property
    @fixable()
    def objections(self) -> list[str]:
        """Where validation found it behind a rule. With any, it does not become current by itself."""
        from training.evaluation.gate import objections

        return objections(self.bundle.manifest.validation.get("gate", {}))

    @property
    @fixable()
    def notes(self) -> list[str]:
        """What else to know of how it was trained."""
        from training.dataset.visitors import bound_note

        refit = ["The models were then trained again, on these clicks too."] if self.settings["refit"] else []
        bounded = self.bundle.manifest.data.get("bounded_users")
        return [*refit, bound_note(bounded)] if bounded else refit

    def _parts(self) -> Iterator[str | Table]:
        manifest = self.bundle.manifest
        facts = [
            ("folder", str(self.path)),
            ("current", "yes" if self.is_current else "no"),
            ("trained on", f"{manifest.data['clicks']:,} {'simulated ' * manifest.simulated}clicks"),
            ("goal", manifest.goal),
            ("features", str(len(manifest.features))),
            *((column.label, column.kind) for column in self.bundle.schema.columns),
        ]
        yield Table(("model", self.version), facts)

    def __repr__(self) -> str:
        return f"<aha.Model {self.path}>"


@fixable()
def load(
    models: AnyPath = "models",
    version: str | None = None,
    *,
    items: Items | None = None,
    site: SiteFile | None = None,
    device: Device = "auto",
) -> Model:
    """The current model of a models folder, or the one in a bundle's own folder.

    `version` chooses another in the models folder: one by its name, or `candidate`. For `items`, see
    `Model.with_items`.
    """
    from ranker.bundle.bundle import load_bundle

    if device not in get_args(Device):
        raise AhaError(f"device={device!r}: choose one of {', '.join(get_args(Device))}.")
    site_file = site_of(site)
    model = Model(load_bundle(_bundle_in(path_of(models, "models"), version), device), site_file)
    return model if items is None else model.with_items(items)


def _bundle_in(models: Path, version: str | None) -> Path:
    if version is None and registry.is_bundle(models):
        return models.resolve() if models.name in ("", "..") else models
    if version is None or version == registry.CURRENT:
        return registry.current_bundle(models)
    if version == registry.CANDIDATE and not (version := registry.candidate_version(models)):
        raise BundleError(f"No bundle in {models} is the candidate. Run `aha models stage`.")
    return registry.bundle_path(models, version)
