"""The items that a clusterer last sorted, kept in memory for its report. They are never saved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.files.tables import canonical_labels

if TYPE_CHECKING:
    from contrasort.trainers.clustering.result import Clustering


def by_row(values: np.ndarray, item_of_row: np.ndarray, blank: Any) -> np.ndarray:
    """Spread one value an item over the input rows. Rows without an item get `blank`."""
    return np.append(values, np.array([blank], values.dtype))[item_of_row]


@dataclass
class Fitted:
    """A finished run, as a subclass's `_fit` returns it.

    Attributes:
        item_of_row: Each input row's distinct item in `clustering`, or -1 if it is blank or unreadable.
        report_fields: The fields of `ClusterReport` that depend on the kind of item; at least `items`.
        extra_columns: Further output columns, with one value an input row.
        origin: How the number of clusters came about. Empty if the model was changed after fitting.
    """

    clustering: "Clustering"
    item_of_row: np.ndarray
    report_fields: dict[str, Any]
    extra_columns: dict[str, list[Any]] = field(default_factory=dict)
    origin: str = ""

    def embedded(self) -> "Embedded":
        arrays = self.clustering.embeddings, self.clustering.words, self.item_of_row
        return Embedded(*arrays, self.report_fields, self.extra_columns)

    def write_report(
        self, path: str | os.PathLike[str], *, truth: Sequence[Any] | None, title: str
    ) -> dict[str, dict[str, float]]:
        from contrasort.inference.cluster_answers import adapted
        from contrasort.report import ClusterReport, write_cluster_report
        from contrasort.trainers.clustering.result import UNTRAINED_ROW
        from contrasort.trainers.clustering.scoring import score_clustering

        clustering, item_of_row, config = self.clustering, self.item_of_row, self.clustering.model.config
        labels = None if truth is None else canonical_labels(truth)
        if labels is not None and len(labels) != len(item_of_row):
            raise InputError(
                f"truth has {len(labels)} labels for {len(item_of_row)} items. Give one an item."
            )
        scores = {} if labels is None else score_clustering(clustering, item_of_row, labels)
        if not self.origin and config.training_run.get("preset") != "fast":
            scores.pop(UNTRAINED_ROW, None)  # A fine-tuned model no longer has that encoder.
        report = ClusterReport(
            title=title,
            clusters=by_row(clustering.clusters, item_of_row, -1),
            confidence=by_row(clustering.confidence, item_of_row, 0),
            names=config.names,
            embeddings=adapted(clustering.model, clustering.embeddings)[item_of_row],
            embeddings_before=clustering.untrained[item_of_row] if clustering.losses else None,
            truth=labels,
            scores=scores,
            history=clustering.history,
            facts=self._facts(),
            notes=clustering.notes,
            seed=config.training_run["seed"],
            **self.report_fields,
        )
        write_cluster_report(path, report)
        return scores

    def _facts(self) -> dict[str, str]:
        config = self.clustering.model.config
        run = config.training_run
        count = f"{config.num_clusters}, {self.origin or 'as changed after fitting'}"
        for name, other in self.clustering.partition.alternatives.items():
            count += f"; {name}: {other}"
        untrained = "None: training did not improve the clusters, and was undone"
        return {
            "Encoder": config.encoder_name or "trained from scratch",
            "Preset": run["preset"],
            "Clusters": count,
            "Losses that shaped the model": "; ".join(run["losses"]) or untrained,
            "Seed": str(run["seed"]),
        }


@dataclass
class Embedded:
    """New items after the encoder, as a subclass's `_embed` returns them.

    Attributes:
        embeddings, words: One row a distinct item.
        item_of_row, report_fields, extra_columns: As in `Fitted`.
    """

    embeddings: np.ndarray
    words: Any
    item_of_row: np.ndarray
    report_fields: dict[str, Any]
    extra_columns: dict[str, list[Any]] = field(default_factory=dict)

    def sorted_by(self, model: Any) -> Fitted:
        """These items, with the answers that `model` now gives."""
        from contrasort.algorithms.partition import Partition
        from contrasort.inference.cluster_answers import head_answers
        from contrasort.trainers.clustering.result import Clustering
        from contrasort.trainers.clustering.stages import SAMPLE_ROWS

        clusters, confidence = head_answers(model, self.embeddings, self.words)
        sample = np.arange(0, len(clusters), 1 + len(clusters) // SAMPLE_ROWS)
        partition = Partition(
            clusters=clusters[sample], count=model.config.num_clusters, neighbours=sample[:, None][:, :0]
        )
        clustering = Clustering(
            model=model,
            embeddings=self.embeddings,
            untrained=self.embeddings,
            words=self.words,
            sample=sample,
            partition=partition,
            clusters=clusters,
            confidence=confidence,
        )
        return Fitted(clustering, self.item_of_row, self.report_fields, self.extra_columns)
