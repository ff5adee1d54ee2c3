"""Clusters images."""

import logging
from typing import TYPE_CHECKING, Any

from contrasort.estimators.clustering import Clusterer, Items
from contrasort.files.images import as_images
from contrasort.inference.image_embedding import distinct_images, embed_images
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering.result import Clustering, Inputs

if TYPE_CHECKING:
    from contrasort.trainers.clustering.full import Train

logger = logging.getLogger(__name__)

_LOGGED_REASONS = 5
# For fewer images, finding the encoder's cache takes about as long as embedding them.
_LEAST_TO_CACHE = 8


class ImageClusterer(Clusterer[ContrastiveClusteringModel]):
    """Clusters images with Contrastive Clustering.

    `X` is a folder, a Parquet file or a Hub data set; or a list, array, pandas or `datasets` column of
    paths, encoded bytes, PIL images or arrays. The arguments and other attributes are those of `Clusterer`.

    Attributes:
        paths_: What each fitted image is called. For a folder, its path within it, in the order of `labels_`.
        unreadable_: The index of each image that got cluster -1, to the reason.
    """

    _model_type = "contrastive-clustering"

    def _fit(self, X: Items, **settings: Any) -> Clustering:
        from contrasort.trainers.cc.recipe import fit_cc  # Predicting need not import the Trainer.

        return _log_unreadable(fit_cc(as_images(X), CCSettings(**settings)))

    def _training(self, items: list[Any], **settings: Any) -> "Train":
        from contrasort.trainers.cc.recipe import ImageTraining

        return ImageTraining(distinct_images(items), CCSettings(**settings)).on_pairs

    def _assign(self, X: Items, *, cache: bool = False) -> Clustering:
        given = as_images(X)
        cache = cache or len(given) >= _LEAST_TO_CACHE
        found, vectors = embed_images(
            self.model_, distinct_images(given.images), cache=cache, quantize=self.quantize
        )
        inputs = Inputs(given.names, found.inverse, found.reasons, given.images, quantized=self.quantize)
        return _log_unreadable(Clustering.assigned(self.model_, inputs, vectors, None))

    def _adopt(self, result: Clustering, X: Items | None = None) -> None:
        super()._adopt(result, X)
        self.paths_, self.unreadable_ = list(result.inputs.names), dict(result.inputs.reasons)


def _log_unreadable(result: Clustering) -> Clustering:
    reasons = result.inputs.reasons
    for row, reason in list(reasons.items())[:_LOGGED_REASONS]:
        logger.warning("Cannot use %r: %s.", result.inputs.names[row], reason)
    if len(reasons) > _LOGGED_REASONS:
        logger.warning("%s more images cannot be used.", f"{len(reasons) - _LOGGED_REASONS:,}")
    return result
