"""What a part is asked to measure, and its finished steps, which an interrupted part does not repeat."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchmarks.results import Row, write_text

Value = TypeVar("Value")
SIZES = ("quick", "reduced", "whole")


@dataclass(frozen=True)
class Plan:
    """The inputs of one part.

    Attributes:
        size: `quick` only shows that a part runs. `reduced` shortens fine-tuning to suit a CPU, and
            `whole` does not. Parts that fine-tune nothing are the same for both.
    """

    part: str
    data: Path
    out: Path
    seeds: Sequence[int]
    size: str

    @property
    def quick(self) -> bool:
        return self.size == "quick"

    def by_size(self, *, quick: Value, reduced: Value, whole: Value) -> Value:
        return {"quick": quick, "reduced": reduced, "whole": whole}[self.size]

    def step(self, measure: Callable[..., Iterable[Row]], *arguments: object) -> list[Row]:
        """`measure(self, *arguments)`, or its rows from an earlier run with the same arguments and size."""
        key = hashlib.sha256(repr((self.size, measure.__name__, arguments)).encode()).hexdigest()[:16]
        path = self.out / "steps" / self.part / f"{key}.json"
        if not path.is_file():
            write_text(path, json.dumps(list(measure(self, *arguments))))
        return json.loads(path.read_bytes())

    @property
    def figure(self) -> Path:
        return self.out / "figures" / f"{self.part}.png"
