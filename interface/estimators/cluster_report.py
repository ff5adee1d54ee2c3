"""Scores a clusterer's last result, and turns it into a report."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PIL.Image import Image

from contrasort.configuration.errors import InputError
from contrasort.files.tables import true_labels
from contrasort.modeling.image_decoding import UnreadableImage, decode_image
from contrasort.report import ClusterReport
from contrasort.report.data import Level
from contrasort.report.notebook import InlineClusterReport
from contrasort.steering.head_arrays import training_run
from contrasort.steering.levels import BROAD, FINE, Grouping
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.clustering.scoring import score_clustering

logger = logging.getLogger(__name__)

_THUMBNAIL_SIDE = 512


def report_on(
    result: Clustering, *, truth: Iterable[object] | None, title: str, origin: str
) -> ClusterReport:
    """`origin` says how the number of clusters came about."""
    inputs, config, untrained = result.inputs, result.model.config, result.untrained
    labels = None if truth is None else true_labels(truth)
    if labels is not None and len(labels) != len(inputs.names):
        raise InputError(f"truth has {len(labels)} labels for {len(inputs.names)} items. Give one an item.")
    if labels is not None and result.answers:
        logger.info("The answered rows are left out of the scores.")
        labels = ["" if row in result.answers else label for row, label in enumerate(labels)]
    scores = {} if labels is None else score_clustering(result, labels)
    run = training_run(config)
    return InlineClusterReport(
        title=title,
        items=inputs.names,
        clusters=result.labels,
        confidence=inputs.by_row(result.confidence, 0),
        names=config.names,
        keywords=result.keywords,
        descriptions=[(config.descriptions or {}).get(name, "") for name in config.names],
        embeddings=result.features()[inputs.item_of_row],
        embeddings_before=untrained[inputs.item_of_row]
        if untrained is not None and result.log.losses
        else None,
        truth=labels,
        thumbnail=None if inputs.images is None else partial(_thumbnail, inputs.images),
        reasons=inputs.reasons,
        scores=scores,
        history=result.log.history,
        facts={
            "Encoder": config.encoder_name or "trained from scratch",
            "Preset": run["preset"],
            "Clusters": f"{config.num_clusters}{origin}",
            "Trained with": "; ".join(run["losses"]) or "No training: the encoder is unchanged",
            "Seed": str(run["seed"]),
        },
        notes=result.log.notes,
        seed=run["seed"],
    )


def with_levels(report: ClusterReport, result: Clustering, levels: Mapping[str, Grouping]) -> ClusterReport:
    shown = {}
    for title, level in levels.items():
        keywords, vocabulary = [], result.vocabulary
        if vocabulary:
            keywords = list(map(vocabulary.keywords, vocabulary.terms(level.groups, len(level.names))))
        groups = result.inputs.by_row(level.groups, -1)
        shown[title] = [Level(title=title.capitalize(), groups=groups, names=level.names, keywords=keywords)]
    return replace(report, broader=shown.get(BROAD, ()), finer=shown.get(FINE, ()))


def _thumbnail(images: Sequence[Any], row: int) -> Image | None:
    try:
        image = decode_image(images[int(row)], draft_side=_THUMBNAIL_SIDE)
    except UnreadableImage:
        return None
    image.thumbnail((2 * _THUMBNAIL_SIDE, 2 * _THUMBNAIL_SIDE))
    return image
