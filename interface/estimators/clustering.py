"""What the text and image clusterers share."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from contrasort.configuration.errors import InputError
from contrasort.estimators.base import ContrasortEstimator
from contrasort.estimators.fitted import Embedded, Fitted, by_row
from contrasort.steering.requests import check_reshapable, read_edits
from contrasort.trainers.clustering.seeds import read_seeds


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
        labels_: Each item's cluster; -1 marks a blank or unreadable item. After `fit`, 0 is the largest.
        confidence_: For each item, the estimated chance that a very similar one shares its cluster.
        model_: The Hugging Face model. `labels_` is what it predicts.
        changes_: What the last `update` or `edit` did, one sentence a change.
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
        """Run the recipe with these of its settings."""
        raise NotImplementedError

    def _embed(self, X: Any, *, cache: bool = False) -> Embedded:
        raise NotImplementedError

    def _load_namer(self) -> Any:
        return None

    def _name_clusters(self, wanted: Sequence[int], namer: Any) -> None:
        """Name the `wanted` clusters from the last items, if items of this kind can give names."""

    def fit(self, X: Any, y: Any = None, *, known: Any = None, names: Sequence[str] | None = None) -> Self:
        """Cluster `X`. `y` is ignored.

        Args:
            known: A label for each item: None, NaN, "" or -1 where unknown. Each label gets a cluster.
            names: For texts, the names of clusters to look for. `n_clusters` may allow for others too.
        """
        if self.n_clusters != "auto" and not isinstance(self.n_clusters, Integral):
            raise InputError(f'n_clusters must be a whole number or "auto"; got {self.n_clusters!r}.')
        count = None if self.n_clusters == "auto" else int(self.n_clusters)
        images = self._model_type != "sccl"
        seeds = read_seeds(known, names, num_clusters=count, preset=self.preset, images=images)
        with self._seeded() as seed:
            namer = self._load_namer()
            fitted = self._fit(
                X,
                num_clusters=count,
                seeds=seeds,
                preset=self.preset,
                encoder=None if self.encoder is None else os.fspath(self.encoder),
                seed=seed,
                quantize=self.quantize,
                training=dict(self.training_args or {}),
            )
        fitted.origin = "found from the data" if count is None else "as asked"
        self._adopt(fitted)
        self.__dict__.pop("changes_", None)
        given = set(seeds.names if seeds else ())
        self._name_clusters([key for key, name in enumerate(self.cluster_names_) if name not in given], namer)
        return self

    def update(self, X: Any) -> Self:
        """Sort `X`, which may hold the old items too, and open a cluster for each new topic in it.

        The existing clusters keep their ids and names, and lose items only to new ones. `labels_` then
        describes `X`.
        """
        from contrasort.inference.cluster_answers import head_answers
        from contrasort.steering.updating import describe_update, open_clusters

        check_is_fitted(self)
        check_reshapable(vars(self.model_.config))
        with self._seeded() as seed:
            namer, found = self._load_namer(), self._embed_usable(X)
            before = head_answers(self.model_, found.embeddings, found.words)[0]
            opened = open_clusters(self.model_, found.embeddings, found.words, seed=seed)
        self._after_change(found, opened, namer, {"new clusters": len(opened)})
        earlier = by_row(before, found.item_of_row, -1)
        self.changes_ = describe_update(opened, earlier, self.labels_, self.cluster_names_)
        return self

    def edit(
        self,
        X: Any = None,
        *,
        rename: Mapping[int, str] | None = None,
        merge: Sequence[Sequence[int]] = (),
        split: Sequence[int] = (),
    ) -> Self:
        """Rename, merge and split clusters. Every id is one from before the call.

        Args:
            X: The items, which a split needs. By default, those that were last fitted, if any.
            merge: Groups of ids. Each takes its lowest id, and the highest ids move into the gaps.
            split: Clusters to divide in two. The larger half keeps the id.
        """
        from contrasort.steering.editing import apply_edits

        check_is_fitted(self)
        before = self.cluster_names_
        edits = read_edits(rename, merge, split, names=before)
        if edits.merge or edits.split:
            check_reshapable(vars(self.model_.config))
        with self._seeded() as seed:
            namer = self._load_namer() if edits.split else None
            found = None if X is None else self._embed_usable(X)
            if found is None and (edits.split or hasattr(self, "_fitted")):
                found = self._last("A split").embedded()
            arrays = (None, None) if found is None else (found.embeddings, found.words)
            edited = apply_edits(self.model_, edits, *arrays, seed=seed)
        unnamed = [edited.new_ids[cluster] for cluster in edits.split if cluster not in edits.rename]
        counts = {"merges": len(edits.merge), "splits": len(edits.split)}
        self._after_change(found, [*unnamed, *edited.halves.values()], namer, counts)
        self.changes_ = edited.describe(edits, before, self.cluster_names_)
        return self

    def _embed_usable(self, X: Any) -> Embedded:
        found = self._embed(X, cache=True)
        if not len(found.embeddings):
            raise InputError("Every item is blank or unreadable. Check the input.")
        return found

    def _after_change(
        self, found: Embedded | None, new: list[int], namer: Any, counts: dict[str, int]
    ) -> None:
        from contrasort.steering.layout import record_changes

        record_changes(self.model_.config, counts)
        if found is not None:
            self._adopt(found.sorted_by(self.model_))
            self._name_clusters(new, namer)

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted, self.model_ = fitted, fitted.clustering.model
        self.labels_ = by_row(fitted.clustering.clusters, fitted.item_of_row, -1)
        self.confidence_ = by_row(fitted.clustering.confidence, fitted.item_of_row, 0)

    def _last(self, what: str) -> Fitted:
        if not hasattr(self, "_fitted"):
            raise InputError(
                f"{what} needs the fitted items, which a saved model does not keep. Call fit first, or "
                "pass the items to update, edit or tree."
            )
        return self._fitted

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
            flag_outliers: Add `similarity`, the cosine with the nearest prototype, and `outlier`, which is
                true where that is lower than for 98% of the fitted items.
        """
        from contrasort.inference.cluster_answers import head_answers, nearest_similarity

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
        """Write the HTML report of the last `fit`, `update` or `edit`.

        Args:
            truth: A true label for each fitted item. It only scores the result, here and in the card.
        Returns:
            ACC, NMI and ARI, as fractions, of the model and of its baselines; empty without `truth`.
        """
        check_is_fitted(self)
        return self._last("A report").write_report(path, truth=truth, title=title)
