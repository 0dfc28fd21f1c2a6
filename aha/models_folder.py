"""Choose which model of a folder is live, and which is the candidate."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from aha.arguments import AnyPath, path_of
from aha.display import Displayed, Table
from aha.errors import fixable
from aha.figures import Figures, Moment
from ranker.bundle import registry
from ranker.errors import AhaError, BundleError

if TYPE_CHECKING:
    from ranker.bundle.manifest import Manifest


class Listed(NamedTuple):
    version: str
    clicks: int  # that it was trained on
    validation: Figures | None  # None if it is damaged, or in a newer format

    @property
    def summary(self) -> str:
        if not (figures := self.validation):
            return "damaged, or in a newer format"
        return (
            f"{self.clicks:>9,} clicks  validation MRR {_beside_the_rules(figures.at_click)}  "
            f"before browsing {_beside_the_rules(figures.before_browsing)}{'  simulated' * figures.simulated}"
        )


def _beside_the_rules(moment: Moment) -> str:
    blend, rule, as_shown = (moment.mrr[ranker].value for ranker in ("blend", "last_touched", "as_shown"))
    return f"{blend:.4f} (rule {rule:.4f}, as shown {as_shown:.4f})"


class Promotion(NamedTuple):
    version: str
    simulated: bool
    was_candidate: bool


class Rollback(NamedTuple):
    version: str  # or `rule`
    skipped: dict[str, str]  # what is wrong with each model that was passed over


class ModelsFolder(Displayed):
    """Running services follow a change within seconds."""

    def __init__(self, path: AnyPath = "models") -> None:
        self.path = path_of(path, "path")
        registry.check_folder(self.path)

    @property
    def current(self) -> str | None:
        """A version, or `rule` after a rollback to the rule."""
        return registry.current_version(self.path)

    @property
    def candidate(self) -> str | None:
        return registry.candidate_version(self.path)

    def list(self) -> list[Listed]:
        """Oldest first, from the manifests alone: checking the other files takes seconds."""
        return [_listed(self.path / version) for version in registry.versions(self.path)]

    @fixable()
    def promote(self, version: str) -> Promotion:
        """Check a model and make it current."""
        simulated = self._check(version).simulated
        registry.promote(self.path, version)
        return Promotion(version, simulated, registry.set_candidate(self.path, None, replacing=version))

    @fixable()
    def stage(self, version: str) -> None:
        """Check a model and make it the candidate, which ranks the requests that ask for it."""
        self._check(version)
        registry.set_candidate(self.path, version)

    @fixable()
    def unstage(self) -> str | None:
        """Have no candidate, and give the version that was one."""
        version = self.candidate
        registry.set_candidate(self.path, None)
        return version

    @fixable()
    def rollback(self) -> Rollback:
        """Go back to the model, or the rule, that ranked before this one. Repeat it to go further."""
        live, skipped = registry.live_version(self.path), {}
        for version in registry.way_back(self.path):
            try:
                if version != registry.RULE:
                    self._check(version)
            except BundleError as error:
                skipped[version] = str(error)
                continue
            if not registry.return_to(self.path, version, replacing=live):
                raise AhaError("Somebody changed the current bundle meanwhile. See `aha models list`.")
            return Rollback(version, skipped)
        raise AhaError("The rule ranks, so there is no earlier bundle. Choose one with `aha models promote`.")

    def _check(self, version: str) -> "Manifest":
        path = registry.bundle_path(self.path, version)
        from ranker.bundle.bundle import load_bundle  # slow to import, so a wrong name is refused first

        return load_bundle(path, "cpu").manifest

    def _parts(self) -> Iterator[str | Table]:
        roles = {self.candidate: "candidate", self.current: "current"}
        rows = [(listed.version, roles.get(listed.version, ""), listed.summary) for listed in self.list()]
        yield Table(("version", "role", "training"), rows)


def _listed(bundle: Path) -> Listed:
    from ranker.bundle.manifest import read_manifest

    try:
        manifest = read_manifest(bundle)
        return Listed(bundle.name, manifest.data["clicks"], Figures.validation_of(manifest))
    except (BundleError, KeyError):
        return Listed(bundle.name, 0, None)
