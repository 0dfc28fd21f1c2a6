"""Rewrite the docs' tables of features and training settings from their declarations."""

import itertools
import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from ranker.features import FEATURES
from training.settings import LARGEST, SMALLEST, Recipe, declared

DOCS = Path(__file__).parents[1] / "docs"
ARROWS = {0: "", 1: "↑", -1: "↓"}


def features() -> Iterator[str]:
    for group, members in itertools.groupby(FEATURES.values(), lambda feature: feature.group):
        grouped = list(members)
        yield f"\n### `{group}`{', from the paper' if grouped[0].paper else ''}\n"
        for feature in grouped:
            yield f"- `{feature.name}`{ARROWS[feature.direction]}: {feature.meaning}"


def settings() -> Iterator[str]:
    columns = Recipe().settings(SMALLEST), Recipe().settings(LARGEST), Recipe("paper").settings(LARGEST)
    yield f"\n| setting | meaning | {SMALLEST} clicks | {LARGEST:,} clicks | paper |\n|---|---|---|---|---|"
    for name, meaning in declared():
        values = (reduce(getattr, name.split("."), column) for column in columns)
        cells = (re.sub(r"[\[\] ]|\.0$", "", str(value).lower()) for value in values)
        yield f"| `{name}` | {meaning} | {' | '.join(cells)} |"


def pages() -> dict[Path, str]:
    """Each page as it should be. All that follows its marker is generated."""
    marker = "<!-- Written by scripts/tables.py from here on. -->\n"
    return {
        DOCS / name: (DOCS / name).read_text().partition(marker)[0] + marker + "\n".join(lines) + "\n"
        for name, lines in (("features.md", features()), ("training.md", settings()))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
