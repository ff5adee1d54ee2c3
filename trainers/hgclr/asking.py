"""Opens a tutor on a sheet, for `ask` and `review`."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import Examples
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.inference.reading import open_reader, token_warnings
from contrasort.modeling.modeling_text import TextModel
from contrasort.runtime.console import silently
from contrasort.trainers.hgclr.outline import likely_typos
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import Advice, Labels, Tutor, either

logger = logging.getLogger(__name__)

_CHECKED_TEXTS = 2000


def open_tutor(
    sheet: Examples,
    tree: Taxonomy | None,
    settings: HGCLRSettings,
    checks: Sequence[int] = (),
    replies: Labels = (),
    *,
    quiet: bool = False,
) -> Tutor:
    """Embed the sheet. `quiet` suppresses the messages on reading, which a later fit would repeat."""
    with silently() if quiet else nullcontext():
        model, _ = open_reader(
            TextModel, sheet.texts, settings, {}, task="classification", labels=sheet.paths
        )
        if len(texts := list(filter(None, sheet.texts))) <= _CHECKED_TEXTS:
            token_warnings(model, texts, model.tokenize(texts))
    classes = len(tree.leaves) if tree else 1
    return TextTutor(
        model,
        sheet.texts,
        either(sheet.paths, replies),
        classes=classes,
        seed=settings.seed,
        quantize=settings.quantize,
        checks=checks,
    )


def ask_about(
    sheet: Examples,
    tree: Taxonomy | None,
    settings: HGCLRSettings,
    *,
    count: int,
    checks: Sequence[int],
    replies: Labels = (),
) -> Advice:
    """Choose `count` unlabelled rows beside the `checks`. Without a `tree`, the labels give one."""
    labels = sheet.paths
    answered = {text for text, paths in zip(sheet.texts, labels, strict=True) if paths}
    if not (checks or set(sheet.texts) - answered - {""}):
        raise InputError("Every text has a label, so there is nothing to ask. Train on them.")
    if tree:
        labels = place_in_taxonomy(labels, tree.nodes, sheet.places, tree.codes)
    elif answered:
        tree = Taxonomy(sheet.end_counts())
        for note in likely_typos(sheet):
            logger.warning(note)
    tutor = open_tutor(sheet, tree, settings, checks, replies)
    advice = tutor.advise(labels, tree, count=count, checks=checks, replies=replies)
    if len(advice.chosen) < count:
        asked = len(advice.chosen) + len(checks)
        logger.warning("There are only %s distinct unlabelled texts to ask about.", f"{asked:,}")
    return advice
