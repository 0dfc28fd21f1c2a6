"""Which position bias a retraining uses."""

from dataclasses import dataclass

from ranker.bundle.manifest import Manifest
from training.evaluation.position_bias import Json, is_precise, measure
from training.logs.journal.draws import Draws
from training.settings import Recipe, Settings


@dataclass(frozen=True)
class _MeasuredRecipe(Recipe):
    """A measure is no change: the next retraining would inherit that, and take it for the user's own."""

    position_bias: float = 0

    def settings(self, clicks: int) -> Settings:
        return super().settings(clicks).model_copy(update={"position_bias": self.position_bias})


def with_measured_bias(recipe: Recipe, draws: Draws, live: Manifest | None) -> tuple[Recipe, Json]:
    """The user's own comes first, then a precise measure, then the live bundle's, and last the assumption.

    The second part is for the manifest: what was measured, and the `source` of what is used.
    """
    measured = measure(draws)
    if any(change.partition("=")[0].strip() == "position_bias" for change in recipe.changes):
        return recipe, measured | {"source": "set"}
    if is_precise(measured):
        bias, source = measured["bias"]["value"], "measured"
    elif live and live.data.get("exploration", {}).get("source") in ("measured", "earlier"):
        bias, source = live.settings["position_bias"], "earlier"
    else:
        return recipe, measured | {"source": "assumed"}
    return _MeasuredRecipe(recipe.preset, recipe.changes, bias), measured | {"source": source}
