"""Names the steps of one call of a function, and finds those that earlier calls have finished."""

import math
from dataclasses import dataclass
from typing import Any

from ._types import Json


@dataclass
class Finished:
    place: int
    result: Any
    text: str


class Journal:
    def __init__(self, steps: list[Json]) -> None:
        self._finished: dict[str, Finished] = {}
        self._counts: dict[str, int] = {}
        self._names: set[str] = set()
        for place, step in enumerate(steps):
            self._finished.setdefault(step["name"], Finished(place, step.get("result"), step.get("text", "")))

    @property
    def is_empty(self) -> bool:
        """Whether the function has come to all of them."""
        return not self._finished

    def number(self, base: str) -> str:
        """`name`, then `name#2`, and so on."""
        while True:
            count = self._counts[base] = self._counts.get(base, 0) + 1
            name = base if count == 1 else f"{base}#{count}"
            if name not in self._names:
                self._names.add(name)
                return name

    def take(self, name: str) -> Finished | None:
        return self._finished.pop(name, None)


def copy_of_json(value: Any) -> Any:
    """Raises `TypeError` for what would not read back from JSON as it is."""
    kind = type(value)
    if value is None or kind in (str, bool, int) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [copy_of_json(item) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {key: copy_of_json(member) for key, member in value.items()}
    if kind is dict:
        raise TypeError("it has a dict with a key that is no str")
    raise TypeError(f"it has the float {value}" if kind is float else f"it has an instance of {kind.__name__}")
