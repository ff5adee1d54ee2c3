"""Names groups of images by the labels that an image classifier gives a sample of each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageClassification

from contrasort.algorithms.privacy import is_publishable
from contrasort.configuration.errors import InputError, first_line
from contrasort.configuration.text_cleaning import clean_text
from contrasort.inference.arithmetic import accelerated, is_possible
from contrasort.inference.embedding_cache import content_key
from contrasort.modeling.image_decoding import UnreadableImage, decode_image
from contrasort.modeling.modeling_image import ImageModel, read_ahead
from contrasort.modeling.pretrained import load_weights
from contrasort.naming.base import IMAGE_NAMER, Named, Namer, Outcome
from contrasort.runtime.console import progress_bar
from contrasort.runtime.processes import default_device

_SAMPLE = 16
_SAMPLE_OF_OTHERS = 4  # Groups that need no name are only there to be told apart from.
_KEYWORDS = 6
_LEAST_SHARE = 0.02  # More than two certain images in a sample give.
_SIDE = 768
_UNNAMED_CLASS = re.compile(r"LABEL \d+")


class ImageNamer(Namer):
    def __init__(self, name: str) -> None:
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            if not any(
                "ImageClassification" in kind for kind in config.architectures or ["ImageClassification"]
            ):
                raise ValueError(f"it is a {config.architectures[0]}, which does not classify images")
            words = [_first_synonym(config.id2label[index]) for index in range(config.num_labels)]
            if all(map(_UNNAMED_CLASS.fullmatch, words)):
                raise ValueError("its classes have no names")
            self._processor = ImageModel.load_preprocessor(name)
            model = load_weights(AutoModelForImageClassification, name, dtype=torch.float32)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, ImportError, SafetensorError) as error:
            raise InputError(
                f"Cannot load the namer {name!r} ({first_line(error)}). For images, give the Hub id or "
                f"folder of a transformers image classifier with safetensors weights, such as {IMAGE_NAMER}."
            ) from error
        # Classes with one name, such as ImageNet's two cranes, are one label.
        labels, self._label_of_class = np.unique(words, return_inverse=True)
        self._labels: list[str] = labels.tolist()
        self._usable = np.array([bool(label) and is_publishable(label) for label in self._labels])
        self._device = default_device()
        self._rounds = is_possible("bfloat16", self._device)
        self._model = accelerated(model.to(self._device).eval(), "bfloat16" if self._rounds else "float32")
        self._known: dict[bytes, np.ndarray] = {}

    def _outcomes(
        self,
        items: Sequence[Any],
        rows: Mapping[int, np.ndarray],
        keywords: Sequence[Sequence[str]],
        wanted: Sequence[int],
    ) -> Iterator[Outcome]:
        # With one order for all, a broader level's samples are among those of the finer, and known already.
        order = np.random.default_rng(0).permutation(len(items))
        samples = [
            (place, row)
            for place, (group, own) in enumerate(rows.items())
            for row in own[np.argsort(order[own])][
                : _SAMPLE if group in wanted else _SAMPLE_OF_OTHERS
            ].tolist()
        ]
        sums, counts = np.zeros((len(rows), len(self._labels))), np.zeros((len(rows), 1))
        with progress_bar("Classifying", total=len(samples), unit="image") as bar:
            prepared = read_ahead(self._pixels, (items[row] for _, row in samples), window=8)
            for (place, _), pixels in zip(samples, prepared, strict=True):
                if pixels is not None:
                    sums[place] += np.sqrt(self._probabilities(pixels))
                    counts[place] += 1
                bar.update()
        # In a mean of square roots, a label must recur. In a plain mean, one photo of a dog names the tulips.
        shares = (sums / np.maximum(counts, 1)) ** 2 * self._usable
        places = {group: place for place, group in enumerate(rows)}
        for labels in telling_labels(shares, [places[group] for group in wanted]):
            words = tuple(self._labels[label] for label in labels)
            yield Named(words[0], keywords=words) if words else "the classifier has no label that fits"

    def _pixels(self, item: Any) -> np.ndarray | None:
        try:
            image = decode_image(item, draft_side=_SIDE)
        except UnreadableImage:
            return None
        # Processors scale the short side up, which for a sliver would take gigabytes.
        image = image.resize((min(image.width, 4 * image.height), min(image.height, 4 * image.width)))
        image.thumbnail((_SIDE, _SIDE))
        return np.asarray(self._processor(image)["pixel_values"], np.float32)

    def _probabilities(self, pixels: np.ndarray) -> np.ndarray:
        key = content_key(pixels.tobytes())
        if key not in self._known:
            with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=self._rounds):
                logits = self._model(pixel_values=torch.from_numpy(pixels).to(self._device)).logits[0]
            self._known[key] = np.bincount(self._label_of_class, logits.float().softmax(0).cpu().numpy())
        return self._known[key]


def telling_labels(shares: np.ndarray, wanted: Sequence[int]) -> list[list[int]]:
    """For each wanted group, its name and then further labels; or none. No two get the same name.

    A label scores P(label | group) * P(group | label), so it must be both common in a group and rare outside.

    Args:
        shares: (groups, labels); each label's mean probability in each group.
    """
    scores = (shares**2 / np.maximum(shares.sum(axis=0), 1e-12))[list(wanted)]
    shares = shares[list(wanted)]
    free = np.where(shares >= _LEAST_SHARE, scores, 0)
    found: list[list[int]] = [[] for _ in wanted]
    while free.any():
        group, name = map(int, np.unravel_index(free.argmax(), free.shape))
        free[group], free[:, name] = 0, 0
        ranked = np.argsort(-scores[group], kind="stable")
        further = ranked[(shares[group, ranked] >= _LEAST_SHARE) & (ranked != name)]
        found[group] = [name, *further[: _KEYWORDS - 1].tolist()]
    return found


def _first_synonym(label: str) -> str:
    return clean_text(str(label).partition(",")[0].replace("_", " "))
