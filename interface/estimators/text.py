"""Clusters short texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from contrasort.configuration.errors import InputError
from contrasort.estimators.base import Column, ReadsTexts, as_texts, index_of
from contrasort.estimators.clustering import Clusterer, Items
from contrasort.inference.reading import open_reader
from contrasort.inference.text_embedding import distinct_texts, embed_tokens
from contrasort.inference.words import word_matrix
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.steering.tree import build_tree
from contrasort.trainers.clustering.result import Clustering, Inputs
from contrasort.trainers.prototypes import read_prototypes
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

if TYPE_CHECKING:
    from contrasort.trainers.clustering.full import Train


@dataclass(eq=False, repr=False, kw_only=True)
class TextClusterer(ReadsTexts, Clusterer[SCCLModel]):
    """Clusters short texts with SCCL. `X` is a list, array, pandas or `datasets` column of texts, or vectors.

    Its other arguments and its attributes are those of `Clusterer` and `ReadsTexts`.
    """

    _model_type = "sccl"

    def fit(
        self,
        X: Items,
        y: object = None,
        *,
        known: Column | None = None,
        names: Sequence[str] | None = None,
        vectors: ArrayLike | None = None,
    ) -> Self:
        """As `Clusterer.fit`. Given `vectors`, it clusters those, and the texts give names and the report."""
        super().fit(X if vectors is None else as_texts(X, vectors), y, known=known, names=names)
        self._index = index_of(vectors if X is None else X)
        return self

    def find_boilerplate(self, X: Column) -> list[str]:
        """The hashes of the signatures and disclaimers in `X`, for `split_texts`. It needs no `fit`."""
        if self.keep_boilerplate:
            return []
        with self._seeded() as seed:
            settings = SCCLSettings(**self._settings(seed), **self._reading())
            return (
                open_reader(SCCLModel, as_texts(X), settings, {}, task="clustering")[0].config.boilerplate
                or []
            )

    def tree(
        self, X: Column | None = None, *, groups: int | None = None, labels: ArrayLike | None = None
    ) -> list[tuple[str, ...]]:
        """Arrange the clusters in named groups, and return each cluster's path, which ends in its name.

        Args:
            X: Texts to name the groups from. By default, those that were last fitted.
            groups: How many groups to make, in one level. By default, their number and levels are found.
            labels: Each text's cluster or -1, which spares predicting them.
        """
        check_is_fitted(self)
        namer = self._load_namer()
        texts = self._last("A tree").inputs.names if X is None else as_texts(X)
        if labels is None:
            labels = self.labels_ if X is None else self.predict(texts)
        elif np.shape(labels) != (len(texts),) or not np.isin(labels, range(-1, self.n_clusters_)).all():
            raise InputError(f"labels must hold a cluster from -1 to {self.n_clusters_ - 1} for each text.")
        sums = read_prototypes(self.model_.head).cluster_sums(self.n_clusters_)
        texts = self.model_.main_texts(texts)
        return build_tree(
            sums, self.cluster_names_, texts, np.asarray(labels, np.int64), groups=groups, namer=namer
        )

    def _fit(self, X: Items, **settings: Any) -> Clustering:
        return fit_sccl(as_texts(X), SCCLSettings(**settings, **self._reading()))

    def _training(self, items: list[Any], **settings: Any) -> "Train":
        if self.model_.config.takes_vectors:
            raise InputError("This model sorts vectors, so it has no encoder to fine-tune.")
        from contrasort.trainers.sccl.presets import train_on_pairs

        return partial(train_on_pairs, items=items, settings=SCCLSettings(**settings))

    def _assign(self, X: Items, *, cache: bool = False) -> Clustering:
        self.model_.require_readable(texts := as_texts(X))
        _, token_ids, item_of_row = distinct_texts(self.model_, texts)
        embeddings = embed_tokens(self.model_, token_ids, cache=cache, quantize=self.quantize)
        words = word_matrix(self.model_, token_ids) if token_ids else None
        inputs = Inputs.of_texts(texts, item_of_row, quantized=self.quantize)
        return Clustering.assigned(self.model_, inputs, embeddings, words)
