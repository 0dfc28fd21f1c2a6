"""Every feature's name and meaning."""

from dataclasses import dataclass
from typing import Literal

# The network normalises a number, embeds a category, and may do both to a level.
Kind = Literal["number", "category", "level"]


@dataclass(frozen=True)
class Feature:
    column: int
    name: str
    meaning: str
    group: str
    paper: bool = False
    kind: Kind = "number"
    direction: int = 0  # 1 if more can only help a hotel, -1 if it can only hurt, else 0
    ordered: bool = False  # does it depend on the order of the list?
    source: str = ""  # the label of the site's column or action that it is derived from


FEATURES: dict[str, Feature] = {}


@dataclass(frozen=True)
class Group:
    name: str
    paper: bool = False

    def __call__(
        self, name: str, meaning: str, kind: Kind = "number", direction: int = 0, ordered: bool = False
    ) -> int:
        """Declare a feature. Returns its row in the `out` array that the compiled functions fill."""
        FEATURES[name] = Feature(
            len(FEATURES), name, meaning, self.name, self.paper, kind, direction, ordered
        )
        return FEATURES[name].column
