"""Names groups with a model that the user chooses. Each kind is imported only when it is asked for."""

import logging
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from contrasort.configuration.errors import InputError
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


def open_namer(
    spec: str | os.PathLike[str] | Callable[[str], str],
    *,
    model: str | None = None,
    instruction: str | None = None,
    images: bool = False,
) -> Namer:
    """The namer that `spec` stands for. Nothing is sent yet.

    Args:
        spec: A Hub id or folder, an OpenAI-compatible endpoint's URL, or a function from prompt to reply.
        model: The model's name at the endpoint.
        instruction: Added to each prompt, such as "Answer in Spanish".
        images: Whether the groups are of images, which only an image classifier can name.
    """
    if not (callable(spec) or isinstance(spec, str | os.PathLike)):
        raise InputError(
            f"--namer must be a Hub id, a folder, a URL or a function; got {type(spec).__name__}."
        )
    if not isinstance(model, str | None) or not isinstance(instruction, str | None):
        raise InputError("--namer-model and --namer-instruction must each be one string.")
    is_url = isinstance(spec, str) and "://" in spec
    if images and (callable(spec) or is_url or model or instruction):
        raise InputError(
            f"Only an image classifier can name images. Give --namer its Hub id or folder, such as "
            f"{IMAGE_NAMER}, without --namer-model or --namer-instruction."
        )
    if model and not is_url:
        raise InputError(
            "--namer-model chooses a model at an endpoint. Give --namer its URL, or leave it out."
        )
    if callable(spec):
        from contrasort.steering.namer_chat import FunctionNamer

        return FunctionNamer(spec, instruction or "")
    if is_url:
        from contrasort.steering.namer_endpoint import EndpointNamer

        return EndpointNamer(os.fspath(spec), model or None, instruction or "")
    if images:
        from contrasort.steering.namer_images import ImageNamer

        return ImageNamer(os.fspath(spec))
    from contrasort.steering.namer_local import LocalNamer

    return LocalNamer(os.fspath(spec), instruction or "")
