"""Checking an augmenter's spec, running its steps, and caching the result."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file, cache_folder
from contrasort.trainers.augmentation.resources import check_model, find_wordnet, fingerprint

if TYPE_CHECKING:
    from contrasort.trainers.augmentation.words import Step

logger = logging.getLogger(__name__)

AUGMENTERS = (
    "contextual",
    "contextual-insert",
    "wordnet",
    "back-translation",
    "deletion",
    "char-swap",
    "dropout",
)

_MASKED_MODELS = ("FacebookAI/roberta-base", "google-bert/bert-base-uncased")
_DEFAULT_MODELS = {
    "contextual": _MASKED_MODELS,
    "contextual-insert": _MASKED_MODELS,
    "back-translation": ("Helsinki-NLP/opus-mt-en-fr", "Helsinki-NLP/opus-mt-fr-en"),
}
_CACHE_VERSION = 1  # Raise it when a step's output changes.


def check_augmenter(spec: str) -> None:
    """Raise `InputError` if `spec` is not valid or needs something that is not installed. Loads no model."""
    if "wordnet" in _steps(spec):
        find_wordnet()


def make_views(
    texts: Sequence[str], spec: str, *, rate: float = 0.2, seed: int = 0, models: Sequence[str] | None = None
) -> tuple[list[str], list[str]]:
    """Return two views of every text, in order. The same arguments give the same views.

    Args:
        spec: One of `AUGMENTERS`, or several joined by `+` and applied from left to right.
        rate: Each step changes ceil(rate * words) words, at least 1 and at most 10.
        models: For contextual steps, a masked language model for each view. For back-translation, the
            model there and the model back. A single name serves as both.
    """
    check_augmenter(spec)
    if not 0 < rate <= 1:
        raise InputError(f"The augmentation rate must be above 0 and at most 1, got {rate}.")
    texts = list(texts)
    steps = _with_models([step for step in _steps(spec) if step != "dropout"], models)
    if not steps or not texts:
        return texts, list(texts)

    def made() -> tuple[list[str], list[str]]:
        for step, names in steps:
            for name in dict.fromkeys(names):
                check_model(name, translates=step == "back-translation")
        return _make_view(texts, steps, 0, rate, seed), _make_view(texts, steps, 1, rate, seed)

    if not any(names for _, names in steps):  # Without a model, they take seconds.
        return made()
    settings = [_CACHE_VERSION, float(rate), int(seed), [(s, *map(fingerprint, names)) for s, names in steps]]
    secret = json.dumps([settings, texts]).encode()
    path = cache_folder("views") / f"{hashlib.sha256(secret).hexdigest()}.sealed"
    with suppress(OSError, ValueError):
        first, second = json.loads(_sealed(path.read_bytes(), secret))
        return first, second
    views = made()
    try:
        with atomic_file(path) as temporary:
            temporary.write_bytes(_sealed(json.dumps(views).encode(), secret))
    except OSError as error:
        logger.warning("The views could not be cached in %s: %s.", path.parent, error.strerror)
    return views


def _sealed(content: bytes, secret: bytes) -> bytes:
    """Encrypt or decrypt. Views are near copies of the texts, so only those texts themselves open them."""
    pad = hashlib.shake_256(secret).digest(len(content))
    return (int.from_bytes(content) ^ int.from_bytes(pad)).to_bytes(len(content))


def _steps(spec: str) -> list[str]:
    steps = [step.strip().lower().replace("_", "-") for step in spec.split("+")]
    for step in steps:
        if step not in AUGMENTERS:
            raise InputError(
                f"No augmenter is named {step!r}. "
                f"Choose from {', '.join(AUGMENTERS)}, or join several with '+'."
            )
    return steps


def _with_models(steps: list[str], models: Sequence[str] | None) -> list[tuple[str, tuple[str, ...]]]:
    if not models:
        return [(step, _DEFAULT_MODELS.get(step, ())) for step in steps]
    names = [models] if isinstance(models, str) else [str(name) for name in models]
    if len(names) > 2:
        raise InputError(f"An augmenter takes one or two models, got {len(names)}.")
    if len({_DEFAULT_MODELS[step] for step in steps if step in _DEFAULT_MODELS}) > 1:
        raise InputError(
            "Contextual steps and back-translation need different kinds of model. "
            "Use their default models, or only one of the two."
        )
    return [(step, (names[0], names[-1]) if step in _DEFAULT_MODELS else ()) for step in steps]


def _make_view(
    texts: list[str], steps: list[tuple[str, tuple[str, ...]]], view: int, rate: float, seed: int
) -> list[str]:
    from tqdm.auto import tqdm

    texts = list(texts)
    for position, (name, models) in enumerate(steps):
        step = _build(name, models, view, rate)
        step.random.seed(f"{seed} {view} {position}")
        # Texts of similar length share a batch, so little work goes on padding.
        order = sorted((i for i, text in enumerate(texts) if text.strip()), key=lambda i: -len(texts[i]))
        with tqdm(
            total=len(order), desc=f"View {view + 1}: {name}", unit="text", delay=1, disable=None
        ) as bar:
            start = 0
            while start < len(order):
                batch = order[start : start + step.batch_size(len(texts[order[start]]))]
                for index, text in zip(batch, step.change([texts[i] for i in batch]), strict=True):
                    texts[index] = text if text.strip() else texts[index]
                start += len(batch)
                bar.update(len(batch))
    return texts


def _build(name: str, models: tuple[str, ...], view: int, rate: float) -> "Step":
    if name == "wordnet":
        from contrasort.trainers.augmentation.wordnet import Synonyms

        return Synonyms(rate)
    if not models:
        from contrasort.trainers.augmentation.words import CharacterSwap, Deletion

        return Deletion(rate) if name == "deletion" else CharacterSwap(rate)
    from contrasort.trainers.augmentation.language_models import BackTranslation, Contextual

    if name == "back-translation":
        return BackTranslation(*models)
    return Contextual(models[view], rate, insert=name == "contextual-insert")
