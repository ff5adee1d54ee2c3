"""Clusters short texts."""

from typing import Any

from contrasort.estimators.base import as_texts
from contrasort.estimators.clustering import Clusterer, Embedded, Fitted


class TextClusterer(Clusterer):
    """Clusters short texts with SCCL. `X` is a list, array, pandas or `datasets` column of texts.

    Its arguments and attributes are those of `Clusterer`.
    """

    _model_type = "sccl"

    def _fit(self, X: Any, **settings: Any) -> Fitted:
        from contrasort.trainers.recipes.sccl import SCCLSettings, fit_sccl

        texts = as_texts(X)
        result = fit_sccl(texts, SCCLSettings(**settings))
        reasons = {row: "The text is blank." for row, text in enumerate(texts) if not text}
        fields = {"items": texts, "keywords": result.keywords, "reasons": reasons}
        return Fitted(result.clustering, result.item_of_row, fields)

    def _embed(self, X: Any) -> Embedded:
        from contrasort.trainers.embedding import distinct_texts, embed_rows
        from contrasort.trainers.words import word_matrix

        _, rows, item_of_row = distinct_texts(self.model_, as_texts(X))
        embeddings = embed_rows(self.model_, rows, quantize=self.quantize)
        return Embedded(embeddings, word_matrix(self.model_, rows) if rows else None, item_of_row)
