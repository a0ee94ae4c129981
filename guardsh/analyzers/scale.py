"""Puts each tool's results on the one scale, by data/scores.toml and the user's overrides."""

import os
import tomllib
from collections.abc import Mapping
from functools import cache
from typing import Any

DATA = os.path.join(os.path.dirname(__file__), "data")


@cache
def tables() -> dict[str, dict[str, Any]]:
    with open(os.path.join(DATA, "scores.toml"), "rb") as file:
        return tomllib.load(file)


class Scale:
    """Each lookup takes keys from the most specific to the most general. A score of 0 drops the finding."""

    def __init__(self, overrides: Mapping[str, Mapping[str, int]]) -> None:
        self._overrides = overrides

    def entry(self, analyzer: str, *keys: str) -> dict[str, Any]:
        table, overrides = tables()[analyzer], self._overrides.get(analyzer, {})
        found = next(table[key] for key in keys if key in table)
        entry = dict(found) if isinstance(found, dict) else {"score": found}
        for key in keys:
            if key in overrides:
                return entry | dict.fromkeys(("score", "direct"), overrides[key]) | {"weak": ""}
            if key in table and ":" not in key:
                break
        return entry

    def score(self, analyzer: str, *keys: str) -> int:
        return int(self.entry(analyzer, *keys)["score"])
