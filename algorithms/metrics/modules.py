"""The scores as `evaluate` modules."""

import json
from collections.abc import Iterable
from typing import Any, ClassVar

import datasets
import evaluate

from contrasort.algorithms.metrics.clustering import clustering_scores, plain_label
from contrasort.algorithms.metrics.hierarchical import as_paths, hierarchical_scores


class _JsonMetric(evaluate.Metric):
    """Stores each row as JSON, because evaluate's Arrow columns allow only one fixed type."""

    summary: ClassVar[str]

    def _encode(self, row: Any) -> str:
        raise NotImplementedError

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features(
            predictions=datasets.Value("string"), references=datasets.Value("string")
        )
        return evaluate.MetricInfo(description=self.summary, citation="", features=features)

    def add_batch(self, *, predictions: Iterable[Any], references: Iterable[Any]) -> None:
        """Add rows, to be scored by `compute`."""
        super().add_batch(
            predictions=[self._encode(row) for row in predictions],
            references=[self._encode(row) for row in references],
        )

    def add(self, *, prediction: Any, reference: Any) -> None:
        """Add one row, to be scored by `compute`."""
        self.add_batch(predictions=[prediction], references=[reference])


class Clustering(_JsonMetric):
    summary = "ACC after optimal one-to-one matching, NMI and ARI."

    def _encode(self, row: Any) -> str:
        return json.dumps(plain_label(row), default=repr)

    def _compute(self, predictions: Iterable[str], references: Iterable[str]) -> dict[str, float]:
        return clustering_scores(references, predictions)


class Hierarchical(_JsonMetric):
    summary = "Micro- and Macro-F1, overall and by level; hierarchical F1; whole-path accuracy."

    def _encode(self, row: Any) -> str:
        return json.dumps(as_paths(row))

    def _compute(
        self, predictions: Iterable[str], references: Iterable[str], **options: Any
    ) -> dict[str, float]:
        truth, predicted = ([json.loads(row) for row in rows] for rows in (references, predictions))
        return hierarchical_scores(truth, predicted, **options)


METRICS = {"clustering": Clustering, "hierarchical": Hierarchical}
