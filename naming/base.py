"""What every namer does."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from contrasort.runtime.console import progress_bar

logger = logging.getLogger(__name__)

IMAGE_NAMER = "google/vit-base-patch16-224"


@dataclass(frozen=True)
class Named:
    """What a namer says of a group. Only an image classifier gives `keywords`."""

    name: str
    description: str = ""
    keywords: tuple[str, ...] = ()


# A name, or why there is none.
Outcome = Named | str


class Namer(ABC):
    def name_groups(
        self,
        items: Sequence[Any],
        groups: np.ndarray,
        keywords: Sequence[Sequence[str]],
        wanted: Sequence[int],
    ) -> dict[int, Named]:
        """Names for the `wanted` groups. Those without a usable answer are left out, with one warning.

        Args:
            items: Each row's text, or its image.
            groups: Each row's group, or -1.
            keywords: Each group's. Images need none.
        """
        rows = {int(group): np.flatnonzero(groups == group) for group in np.unique(groups) if group >= 0}
        filled = [group for group in wanted if group in rows]
        if not filled:
            return {}
        names: dict[int, Named] = {}
        reasons: Counter[str] = Counter()
        with progress_bar("Naming", total=len(filled), unit="name") as bar:
            for group, outcome in zip(filled, self._outcomes(items, rows, keywords, filled), strict=True):
                if isinstance(outcome, Named):
                    names[group] = outcome
                else:
                    reasons[outcome] += 1
                bar.update()
        if reasons:
            logger.warning(
                "The namer gave no name for %s of %s groups, which keep their built-in names: %s.",
                reasons.total(),
                len(filled),
                "; ".join(f"{why} ({n})" if len(reasons) > 1 else why for why, n in reasons.most_common()),
            )
        return names

    @abstractmethod
    def _outcomes(
        self,
        items: Sequence[Any],
        rows: Mapping[int, np.ndarray],
        keywords: Sequence[Sequence[str]],
        wanted: Sequence[int],
    ) -> Iterator[Outcome]:
        """One for each of `wanted`, in order. `rows` holds every group that has any."""
