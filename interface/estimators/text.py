"""Clusters short texts."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from contrasort.estimators.base import as_texts
from contrasort.estimators.clustering import Clusterer
from contrasort.estimators.fitted import Embedded, Fitted


class TextClusterer(Clusterer):
    """Clusters short texts with SCCL. `X` is a list, array, pandas or `datasets` column of texts.

    Its other arguments and its attributes are those of `Clusterer`.

    Args:
        namer: The Hub id or folder of an instruction-tuned model that writes the names of new clusters.
            Without one, a name is made of keywords.
    """

    _model_type = "sccl"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        preset: str = "auto",
        encoder: str | None = None,
        namer: str | None = None,
        random_state: Any = 0,
        quantize: bool = False,
        training_args: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            preset=preset,
            encoder=encoder,
            random_state=random_state,
            quantize=quantize,
            training_args=training_args,
        )
        self.namer = namer

    def tree(self, X: Any = None, *, groups: int | None = None) -> list[tuple[str, ...]]:
        """Arrange the clusters in named groups, and return each cluster's path, which ends in its name.

        Args:
            X: Texts to name the groups from. By default, those that were last fitted.
            groups: How many groups to make, in one level. By default, their number and levels are found.
        """
        from contrasort.steering.layout import read_prototypes
        from contrasort.steering.tree import build_tree, check_groups

        check_is_fitted(self)
        check_groups(groups, self.n_clusters_)
        namer = self._load_namer()
        texts = self._last("A tree").report_fields["items"] if X is None else as_texts(X)
        clusters = self.labels_ if X is None else self.predict(texts)
        sums = read_prototypes(self.model_).cluster_sums(self.n_clusters_)
        return build_tree(sums, self.cluster_names_, texts, clusters, groups=groups, namer=namer)

    def _fit(self, X: Any, **settings: Any) -> Fitted:
        from contrasort.trainers.sccl.recipe import SCCLSettings, fit_sccl

        texts = as_texts(X)
        result = fit_sccl(texts, SCCLSettings(**settings))
        return Fitted(result.clustering, result.item_of_row, _fields(texts) | {"keywords": result.keywords})

    def _embed(self, X: Any, *, cache: bool = False) -> Embedded:
        from contrasort.inference.text_embedding import distinct_texts, embed_rows
        from contrasort.inference.words import word_matrix

        texts = as_texts(X)
        _, rows, item_of_row = distinct_texts(self.model_, texts)
        embeddings = embed_rows(self.model_, rows, cache=cache, quantize=self.quantize)
        words = word_matrix(self.model_, rows) if rows else None
        return Embedded(embeddings, words, item_of_row, _fields(texts))

    def _load_namer(self) -> Any:
        if self.namer is None:
            return None
        from contrasort.steering.namer import Namer

        return Namer(os.fspath(self.namer))

    def _name_clusters(self, wanted: Sequence[int], namer: Any) -> None:
        from contrasort.algorithms.keywords import describe_clusters
        from contrasort.trainers.clustering.names import set_names

        fields, names = self._fitted.report_fields, {}
        if not self._fitted.origin:  # A fit has found its own keywords, and names from them.
            found, fields["keywords"] = describe_clusters(fields["items"], self.labels_, self.n_clusters_)
            names = {cluster: found[cluster] for cluster in wanted}
        if namer is not None:
            names |= namer.name_groups(fields["items"], self.labels_, fields["keywords"], wanted)
        set_names(self.model_.config, names)


def _fields(texts: list[str]) -> dict[str, Any]:
    return {
        "items": texts,
        "reasons": {row: "The text is blank." for row, text in enumerate(texts) if not text},
    }
