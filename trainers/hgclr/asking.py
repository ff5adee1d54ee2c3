"""Opens a tutor on a sheet, for `ask` and `review`."""

import logging

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import Examples
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.inference.reading import open_reader, token_warnings
from contrasort.modeling.modeling_text import TextModel
from contrasort.trainers.hgclr.outline import likely_typos
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import Advice, Tutor

logger = logging.getLogger(__name__)

_CHECKED_TEXTS = 2000


def open_tutor(sheet: Examples, tree: Taxonomy | None, settings: HGCLRSettings) -> Tutor:
    model, _ = open_reader(TextModel, sheet.texts, settings, {}, task="classification", labels=sheet.paths)
    if len(texts := list(filter(None, sheet.texts))) <= _CHECKED_TEXTS:
        token_warnings(model, texts, model.tokenize(texts))
    classes = len(tree.leaves) if tree else 1
    return TextTutor(
        model, sheet.texts, sheet.paths, classes=classes, seed=settings.seed, quantize=settings.quantize
    )


def ask_about(sheet: Examples, tree: Taxonomy | None, settings: HGCLRSettings, *, count: int) -> Advice:
    """Choose `count` unlabelled rows. Without a `tree`, the categories are those in the labels."""
    labels = sheet.paths
    answered = {text for text, paths in zip(sheet.texts, labels, strict=True) if paths}
    if not set(sheet.texts) - answered - {""}:
        raise InputError("Every text has a label, so there is nothing to ask. Train on them.")
    if tree:
        labels = place_in_taxonomy(labels, tree.nodes, sheet.places, tree.codes)
    elif answered:
        tree = Taxonomy(sheet.end_counts())
        for note in likely_typos(sheet):
            logger.warning(note)
    advice = open_tutor(sheet, tree, settings).advise(labels, tree, count=count)
    if advice.estimate:
        logger.info(advice.estimate.describe())
    if len(advice.asked) < count:
        logger.warning("There are only %s distinct unlabelled texts to ask about.", f"{len(advice.asked):,}")
    return advice
