"""What the text and image clusterers share."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.tables import canonical_labels
from contrasort.estimators.base import ContrasortEstimator

if TYPE_CHECKING:
    from contrasort.trainers.clustering.result import Clustering


@dataclass
class Fitted:
    """A finished run, as a subclass's `_fit` returns it.

    Attributes:
        item_of_row: Each input row's distinct item in `clustering`, or -1 if it is blank or unreadable.
        report_fields: The fields of `ClusterReport` that depend on the kind of item; at least `items`.
        extra_columns: Further output columns, with one value an input row.
    """

    clustering: "Clustering"
    item_of_row: np.ndarray
    report_fields: dict[str, Any]
    extra_columns: dict[str, list[Any]] = field(default_factory=dict)


@dataclass
class Embedded:
    """New items after the encoder, as a subclass's `_embed` returns them.

    Attributes:
        embeddings, words: One row a distinct item.
        item_of_row, extra_columns: As in `Fitted`.
    """

    embeddings: np.ndarray
    words: Any
    item_of_row: np.ndarray
    extra_columns: dict[str, list[Any]] = field(default_factory=dict)


def by_row(values: np.ndarray, item_of_row: np.ndarray, blank: Any) -> np.ndarray:
    """Spread one value an item over the input rows. Rows without an item get `blank`."""
    return np.append(values, np.array([blank], values.dtype))[item_of_row]


class Clusterer(ClusterMixin, ContrasortEstimator):
    """Sorts items into clusters, and keeps a model that sorts new ones.

    Args:
        n_clusters: A number, or "auto" to find one.
        preset: "fast", "full", "paper", or "auto" for "full" on a GPU and "fast" elsewhere.
        encoder: A Hub id or folder, in place of the preset's encoder.
        random_state: Fixes every random choice.
        quantize: Embed with int8 on a CPU: faster, but a few answers differ from the saved model's.
        training_args: `ContrastiveArguments` values for fine-tuning, such as `{"max_steps": 500}`.

    Attributes:
        labels_: Each item's cluster; 0 is the largest, and -1 marks a blank or unreadable item.
        confidence_: For each item, the estimated chance that a very similar one shares its cluster.
        model_: The Hugging Face model. `labels_` is what it predicts.
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        preset: str = "auto",
        encoder: str | None = None,
        random_state: Any = 0,
        quantize: bool = False,
        training_args: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.preset = preset
        self.encoder = encoder
        self.random_state = random_state
        self.quantize = quantize
        self.training_args = training_args

    def _fit(self, X: Any, **settings: Any) -> Fitted:
        """Run the recipe with `num_clusters`, `preset`, `encoder`, `seed`, `quantize` and `training`."""
        raise NotImplementedError

    def _embed(self, X: Any) -> Embedded:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster `X`. `y` is ignored."""
        if self.n_clusters != "auto" and not isinstance(self.n_clusters, Integral):
            raise InputError(f'n_clusters must be a whole number or "auto"; got {self.n_clusters!r}.')
        with self._seeded() as seed:
            self._fitted = fitted = self._fit(
                X,
                num_clusters=None if self.n_clusters == "auto" else int(self.n_clusters),
                preset=self.preset,
                encoder=None if self.encoder is None else os.fspath(self.encoder),
                seed=seed,
                quantize=self.quantize,
                training=dict(self.training_args or {}),
            )
        self.model_ = fitted.clustering.model
        self.labels_ = by_row(fitted.clustering.clusters, fitted.item_of_row, -1)
        self.confidence_ = by_row(fitted.clustering.confidence, fitted.item_of_row, 0)
        return self

    @property
    def n_clusters_(self) -> int:
        return self.model_.config.num_clusters

    @property
    def cluster_names_(self) -> list[str]:
        return list(self.model_.config.names)

    def predict(self, X: Any) -> np.ndarray:
        """Each item's cluster."""
        return np.array(self.predict_columns(X)["cluster"], np.int64)

    def predict_columns(self, X: Any, *, flag_outliers: bool = False) -> dict[str, list[Any]]:  # type: ignore[override]
        """Each item's `cluster`, `cluster_name` and `confidence`, by column.

        Args:
            flag_outliers: Add `similarity`, the cosine with the nearest cluster, and `outlier`, which is
                true where that is lower than for 98% of the fitted items.
        """
        from contrasort.trainers.clustering.head import head_answers, nearest_similarity

        check_is_fitted(self)
        found = self._embed(X)
        clusters, confidence = head_answers(self.model_, found.embeddings, found.words)
        columns = self._columns(
            by_row(clusters, found.item_of_row, -1), by_row(confidence, found.item_of_row, 0)
        )
        if flag_outliers:
            similarity = nearest_similarity(self.model_, found.embeddings)
            outlier = similarity < float(self.model_.head.outlier_similarity)
            columns["similarity"] = by_row(similarity.round(3), found.item_of_row, 0).tolist()
            columns["outlier"] = by_row(outlier, found.item_of_row, True).tolist()
        return columns | found.extra_columns

    def _columns(self, clusters: np.ndarray, confidence: np.ndarray) -> dict[str, list[Any]]:
        names = [*self.cluster_names_, ""]
        return {
            "cluster": clusters.tolist(),
            "cluster_name": [names[cluster] for cluster in clusters],
            "confidence": confidence.tolist(),
        }

    def _fitted_columns(self) -> dict[str, list[Any]]:
        return self._columns(self.labels_, self.confidence_) | self._fitted.extra_columns

    def write_report(
        self, path: str | os.PathLike[str], *, truth: Sequence[Any] | None = None, title: str = "Clusters"
    ) -> dict[str, dict[str, float]]:
        """Write the HTML report of the last `fit`.

        Args:
            truth: A true label for each fitted item. It only scores the result, here and in the card.
        Returns:
            ACC, NMI and ARI, as fractions, of the model and of its baselines; empty without `truth`.
        """
        from contrasort.report import ClusterReport, write_cluster_report
        from contrasort.trainers.clustering.head import adapted
        from contrasort.trainers.clustering.scoring import score_clustering

        check_is_fitted(self)
        if not hasattr(self, "_fitted"):
            raise InputError(
                "A report needs the fitted items, which a saved model does not keep. Call fit first."
            )
        clustering, item_of_row = self._fitted.clustering, self._fitted.item_of_row
        labels = None if truth is None else canonical_labels(truth)
        if labels is not None and len(labels) != len(item_of_row):
            raise InputError(
                f"truth has {len(labels)} labels for {len(item_of_row)} items. Give one an item."
            )
        scores = {} if labels is None else score_clustering(clustering, item_of_row, labels)
        report = ClusterReport(
            title=title,
            clusters=self.labels_,
            confidence=self.confidence_,
            names=self.cluster_names_,
            embeddings=adapted(self.model_, clustering.embeddings)[item_of_row],
            embeddings_before=clustering.untrained[item_of_row] if clustering.losses else None,
            truth=labels,
            scores=scores,
            history=clustering.history,
            facts=self._facts(),
            notes=clustering.notes,
            seed=self.model_.config.training_run["seed"],
            **self._fitted.report_fields,
        )
        write_cluster_report(path, report)
        return scores

    def _facts(self) -> dict[str, str]:
        config = self.model_.config
        run = config.training_run
        count = f"{config.num_clusters}, {'found from the data' if self.n_clusters == 'auto' else 'as asked'}"
        for name, other in self._fitted.clustering.partition.alternatives.items():
            count += f"; {name}: {other}"
        untrained = "None: training did not improve the clusters, and was undone"
        return {
            "Encoder": config.encoder_name or "trained from scratch",
            "Preset": run["preset"],
            "Clusters": count,
            "Losses that shaped the model": "; ".join(run["losses"]) or untrained,
            "Seed": str(run["seed"]),
        }
