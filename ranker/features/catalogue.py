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
    paper: bool
    kind: Kind
    direction: int  # 1 if more can only help a hotel, -1 if it can only hurt, else 0


FEATURES: dict[str, Feature] = {}


@dataclass(frozen=True)
class Group:
    name: str
    paper: bool = False

    def __call__(self, name: str, meaning: str, kind: Kind = "number", direction: int = 0) -> int:
        """Declare a feature. Returns its row in the `out` array that the compiled functions fill."""
        FEATURES[name] = Feature(len(FEATURES), name, meaning, self.name, self.paper, kind, direction)
        return FEATURES[name].column
