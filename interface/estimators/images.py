"""Clusters images."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from sklearn.base import clone

from contrasort.configuration.errors import InputError
from contrasort.estimators.base import Column
from contrasort.estimators.checking import ask_with_checks, checks_in, folds_of, pending_of
from contrasort.estimators.clustering import Clusterer, Items
from contrasort.files.images import as_images
from contrasort.files.labelled import parse_some_paths
from contrasort.inference.image_embedding import distinct_images, embed_images
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.results.checks import Guess, how_many
from contrasort.runtime.console import silently
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering.result import Clustering, Inputs
from contrasort.trainers.clustering.seeds import read_seeds
from contrasort.trainers.teaching.tutor import ask_among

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

    def fit_categories(self, X: Items, y: Column, *, checks: Column | None = None) -> Self:
        """Learn to give each image one of the labels in `y`, which is blank where unknown.

        The clusters are then those categories and no others, and the columns have a `label` in their place.

        Args:
            checks: The `check` that `ask` gave. `estimate_` and `shares` rest on those images' labels.
        """
        labels = list(y)
        seeds, drawn = (
            read_seeds(labels, None, num_clusters=None, preset=self.preset, images=True),
            checks_in(checks, len(labels)),
        )
        assert seeds is not None
        if len(seeds.names) < 2:
            raise InputError(f"Every label is {seeds.names[0]!r}. Give examples of at least two categories.")
        self._fit_seeds(X, len(seeds.names), replace(seeds, are_categories=True))
        self.model_.config.is_classifier = True
        answers, guesses = self.answers_, dict[int, Guess]()
        checked = [row for row in map(int, drawn.drawn) if row in answers]
        for fold, hidden in folds_of(checked, self._result.inputs.items):
            rest = ["" if row in hidden else answers.get(row, "") for row in range(len(labels))]
            guesses |= dict.fromkeys(fold, Guess((), 0.0))
            with silently(), suppress(InputError):  # The rest may be of one category.
                other = clone(self).set_params(preset="fast", namer=None).fit_categories(X, rest)
                names = other.cluster_names_
                guesses |= {
                    row: Guess((names[other.labels_[row]],), float(other.confidence_[row])) for row in fold
                }
        self._adopt_guesses(drawn, guesses)
        return self

    def ask(
        self,
        X: Items,
        y: Column | None = None,
        *,
        rows: int = 50,
        check: int | None = None,
        checks: Column | None = None,
    ) -> dict[str, list[Any]]:
        """As `HierarchicalClassifier.ask`. It needs no `fit`, and changes nothing."""
        from contrasort.trainers.cc.recipe import open_image_model

        counts, given = how_many(rows, check), as_images(X)
        labels = [[] for _ in given.names] if y is None else parse_some_paths(y)
        earlier = checks_in(checks, len(labels))
        with self._seeded() as seed:
            model = open_image_model(self.encoder and os.fspath(self.encoder))  # type: ignore[arg-type]
            distinct = distinct_images(given.images)
            found, vectors = embed_images(model, distinct, cache=True, quantize=self.quantize)

            def advise(count: int, drawn: list[int]) -> dict[str, list[Any]]:
                return ask_among(
                    vectors, None, found.inverse, labels, count=count, checks=drawn, seed=seed
                ).columns()

            pending = pending_of([None if item < 0 else item for item in found.inverse.tolist()], labels)
            return ask_with_checks(advise, earlier, pending, counts, seed)[0]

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
