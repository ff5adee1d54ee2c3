"""What a fitted clusterer says: of new items, and of those that it last sorted."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from huggingface_hub import CommitInfo
from scipy import sparse
from scipy.special import softmax
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from contrasort.algorithms.calibration import DOUBTING_CONFIDENCE
from contrasort.algorithms.geometry import one_hot, unit
from contrasort.configuration.errors import InputError
from contrasort.estimators.base import Column, ContrasortEstimator
from contrasort.estimators.checking import Counting
from contrasort.estimators.cluster_columns import columns_of, summary_of
from contrasort.estimators.cluster_report import report_on, with_levels
from contrasort.estimators.comparing import By, facets_of, numbered_sources
from contrasort.files.facets import Facet
from contrasort.files.images import ImageCollection
from contrasort.inference.cluster_answers import head_chances
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.report import ClusterReport, write_report
from contrasort.results.answers import with_parents
from contrasort.steering.coding import Coding
from contrasort.steering.findings import Finding, Groups, find, finding_columns
from contrasort.steering.head_arrays import HeadArrays
from contrasort.steering.levels import BROAD, Grouping, levels_of
from contrasort.steering.observations import Observations
from contrasort.steering.share_estimates import Membership
from contrasort.trainers.clustering.corrections import corrected_items
from contrasort.trainers.clustering.describing import with_keywords
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.prototypes import read_prototypes
from contrasort.trainers.teaching.tutor import Tutor, ask_among, sample_items

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model", bound=ClusteringModel)
Items = Column | ImageCollection | os.PathLike[str]


@dataclass(eq=False, repr=False, kw_only=True)
class ClusterAnswers(Counting, ClusterMixin, TransformerMixin, ContrasortEstimator[Model]):
    """The half of a clusterer that changes no cluster.

    `sources` is for items that `split_texts` cut from longer texts: for each, which text it came from.
    """

    _result: Clustering = field(init=False)
    _levels: dict[str, Grouping] | None = field(init=False)
    _copies: np.ndarray | None = field(init=False)

    def _assign(self, X: Items, *, cache: bool = False) -> Clustering:
        """Embed `X`, and take the model's answers."""
        raise NotImplementedError

    def _origin(self) -> str:
        """How the number of clusters came about, as the end of a phrase. Only a fresh fit knows."""
        raise NotImplementedError

    def _last(self, what: str) -> Clustering:
        check_is_fitted(self)
        if not hasattr(self, "_result"):
            raise InputError(
                f"{what} needs the fitted items, which a saved model does not keep. Call fit first, or "
                "pass the items to assign, update, edit or tree."
            )
        return self._result

    def _described(self, what: str) -> Clustering:
        self._result = with_keywords(self._last(what))
        return self._result

    def _last_levels(self) -> Mapping[str, Grouping]:
        if self._levels is None:
            self._levels = levels_of(self._described("Levels"))
        return self._levels

    def _name_levels(self) -> None:
        """Their names are saved with the model, and need the items."""
        if hasattr(self, "_result") and self.model_.config.levels is None:
            self._last_levels()

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `AutoModel.from_pretrained(folder, trust_remote_code=True)` opens."""
        self._name_levels()
        super().save_pretrained(folder)

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> CommitInfo:
        """As `ContrasortEstimator.push_to_hub`. The names of all levels, and descriptions, are uploaded."""
        self._name_levels()
        return super().push_to_hub(repo_id, private=private, **options)

    @property
    def n_clusters_(self) -> int:
        return self.model_.config.num_clusters

    @property
    def cluster_names_(self) -> list[str]:
        return list(self.model_.config.names)

    @property
    def answers_(self) -> dict[int, str]:
        """A person's answers for the items that were last sorted, by position."""
        answers, names = self._result.answers if hasattr(self, "_result") else {}, self.cluster_names_
        return {row: names[cluster] for row, cluster in answers.items()}

    @property
    def keywords_(self) -> list[list[str]]:
        """Each cluster's, the most distinctive first, from the items that were last sorted."""
        if not hasattr(self, "_result"):
            raise AttributeError("keywords_ needs the items. Call fit first, or pass them to assign.")
        return [list(own) for own in self._described("keywords_").keywords]

    def predict(self, X: Items) -> np.ndarray:
        """Each item's cluster."""
        check_is_fitted(self)
        return self._assign(X).labels

    def predict_proba(self, X: Items) -> np.ndarray:
        """(items, clusters): the model's probabilities, of which `confidence` is the largest; 0 if blank."""
        check_is_fitted(self)
        result = self._assign(X)
        return result.inputs.by_row(head_chances(self.model_, result.exact_embeddings(), result.words), 0)

    def transform(self, X: Items) -> np.ndarray:
        """(items, clusters): the cosine distance from each cluster's mean; 1 if blank."""
        check_is_fitted(self)
        result, sums = self._assign(X), read_prototypes(self.model_.head).cluster_sums(self.n_clusters_)
        return result.inputs.by_row(1 - unit(result.features()) @ unit(sums).T, 1)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The clusters' names, which are `transform`'s columns."""
        check_is_fitted(self)
        return np.array(self.cluster_names_, dtype=object)

    def predict_columns(
        self, X: Items, *, flag_outliers: bool = False, top_k: int = 1, levels: bool = False
    ) -> dict[str, list[Any]]:
        """Each item's `cluster`, `cluster_name` and `confidence`, by column.

        Args:
            flag_outliers: Add `similarity`, the cosine with the nearest prototype, and `outlier`, which is
                true where that is lower than for 98% of the fitted items.
            top_k: Add the next best as `cluster_2`, `cluster_name_2`, `confidence_2` and so on.
            levels: Add `broad_name` and `fine_name`.
        """
        check_is_fitted(self)
        _check_top_k(top_k)
        result = self._assign(X)
        return columns_of(
            result, top_k=top_k, outliers=flag_outliers, levels=levels_of(result) if levels else None
        )

    def fitted_columns(
        self, *, top_k: int = 1, levels: bool = False, duplicates: bool = False, flag_outliers: bool = False
    ) -> dict[str, list[Any]]:
        """What `predict_columns` gives for the items of the last `fit`, `assign`, `update` or `edit`.

        Args:
            duplicates: Add `duplicate_of`: the number, from 1, of the first item that each copies, or None.
        """
        _check_top_k(top_k)
        result = self._last("fitted_columns")
        columns = columns_of(
            result, top_k=top_k, outliers=flag_outliers, levels=self._last_levels() if levels else None
        )
        if duplicates:
            columns["duplicate_of"] = [row + 1 or None for row in self.duplicates().tolist()]
        return columns

    def held_answers(self) -> dict[int, str]:
        """Those of the items last sorted that the model holds a person's answer for, with that answer."""
        result, held = self._last("held_answers"), self.model_.head.corrections
        items = [] if held is None else corrected_items(held, result.features()).tolist()
        rows = (int((result.inputs.item_of_row == item).argmax()) for item in items if item >= 0)
        return {row: self.cluster_names_[result.labels[row]] for row in rows}

    def doubts(self) -> dict[int, tuple[str, float]]:
        """The answered items that the model's scores would put elsewhere: where, and how surely."""
        result = self._last("doubts")
        if not result.answers or vars(self.model_.config).get("assignment") == "cluster_head":
            return {}
        items = result.inputs.item_of_row[list(result.answers)]
        words = None if result.words is None else result.words[items]
        scores = HeadArrays.of(self.model_).scores(self.model_, result.features()[items], words)
        return {
            row: (self.cluster_names_[chances.argmax()], float(chances.max()))
            for (row, cluster), chances in zip(result.answers.items(), softmax(scores, axis=1), strict=True)
            if chances.argmax() != cluster and chances.max() >= DOUBTING_CONFIDENCE
        }

    def likeliest(self, rows: Sequence[int], count: int) -> list[list[tuple[str, float]]]:
        """For some of the items last sorted, the `count` likeliest clusters, each with its probability."""
        result, names = self._last("likeliest"), self.cluster_names_
        items = result.inputs.item_of_row[list(rows)]
        words = None if result.words is None else result.words[items]
        chances = head_chances(self.model_, result.embeddings[items], words)
        best = np.argsort(-chances, axis=1, kind="stable")[:, :count].tolist()
        return [
            [(names[key], float(own[key])) for key in keys] for own, keys in zip(chances, best, strict=True)
        ]

    def tutor(self) -> Tutor:
        """Chooses which of the items last sorted to ask about, for many rounds of answers."""
        result = self._last("tutor")
        labels = [[("",)] * (row in result.answers) for row in range(len(result.labels))]
        with self._seeded() as seed:
            items, sampled = sample_items(result.inputs.items, labels, self.n_clusters_, seed)
        words = None if result.words is None else result.words[items]
        return Tutor(result.features()[items], words, sampled, seed=seed)

    def advise(self, count: int, checks: list[int]) -> dict[str, list[Any]]:
        """`ask` and `suggestion` for the items last sorted: `count` chosen ones beside these `checks`."""
        result, names = self._last("advise"), self.cluster_names_
        labels: list[list[tuple[str, ...]]] = [[] for _ in result.inputs.names]
        for row, cluster in result.answers.items():
            labels[row] = [(names[cluster],)]
        with self._seeded() as seed:
            items = (result.features(), result.words, result.inputs.item_of_row)
            places = ask_among(*items, labels, count=count, checks=checks, seed=seed).columns()["ask"]
        suggested = [names[own] if place else "" for place, own in zip(places, result.labels, strict=True)]
        return {"ask": places, "suggestion": suggested}

    def membership(self) -> Membership:
        names, nested = self.cluster_names_, self.model_.config.is_classifier
        return Membership(with_parents(names) if nested else names, nested=nested)

    def _coded_rows(self) -> Coding:
        result, labels = self._last("Counting"), [*((name,) for name in self.cluster_names_), ()]
        own, confidence = (
            [labels[key] for key in result.labels.tolist()],
            result.inputs.by_row(result.confidence, 0),
        )
        return Coding.of(
            self.membership(), result.inputs.names, result.inputs.items, own, confidence, result.answers
        )

    def duplicates(self) -> np.ndarray:
        """For each item last sorted, the position of the first that it copies, exactly or nearly; or -1."""
        from contrasort.steering.duplicates import find_duplicates

        result = self._last("Finding duplicates")
        if self._copies is None:
            self._copies = find_duplicates(result)
        return self._copies.copy()

    def summary(self, *, sources: Column | None = None) -> "pd.DataFrame":
        """A row a cluster, with its name, size, share, keywords and examples, as in `clusters.csv`."""
        import pandas as pd

        result = self._described("A summary")
        return pd.DataFrame(summary_of(result, numbered_sources(sources, len(result.labels)))).set_index(
            "cluster"
        )

    def findings(
        self, by: By, *, date_format: str | None = None, sources: Column | None = None
    ) -> "pd.DataFrame":
        """What is rising, and where, beyond chance: a row a finding, as in `findings.csv`.

        Args:
            by: Columns of dates, numbers or categories, with an entry for each item that was last sorted.
            date_format: Such as "%d/%m/%Y", for dates that do not show their order.
        """
        import pandas as pd

        facets = facets_of(by, len(self._last("Finding differences").labels), date_format)
        return pd.DataFrame(finding_columns(self._find(facets, sources)))

    def _find(self, facets: list[Facet], sources: Column | None) -> list[Finding]:
        if not facets:
            return []
        result, broad = self._result, self._last_levels().get(BROAD)
        clusters, groups = result.labels, Groups(self.cluster_names_)
        members = one_hot(clusters, self.n_clusters_)
        if broad:
            wider = one_hot(result.inputs.by_row(broad.groups, -1), len(broad.names))
            members, parents = sparse.hstack([members, wider], "csr"), np.full(self.n_clusters_, -1)
            parents[result.clusters] = self.n_clusters_ + broad.groups
            names = [*groups.names, *broad.names]
            groups = Groups(names, [*parents.tolist(), *[-1] * len(broad.names)], len(broad.names))
        is_text = result.inputs.images is None
        seen = Observations.of(
            members,
            items=result.inputs.names if is_text else result.inputs.item_of_row.tolist(),
            units=numbered_sources(sources, len(clusters)),
        )
        return find(
            seen, groups, facets, noun="answer" if sources is not None else "row" if is_text else "image"
        )

    def write_report(
        self,
        path: str | os.PathLike[str],
        *,
        truth: Column | None = None,
        title: str = "Clusters",
        **options: Any,
    ) -> dict[str, dict[str, float]]:
        """Write the HTML report of the last `fit`, `assign`, `update` or `edit`. The options are `report`'s.

        Returns:
            ACC, NMI and ARI, as fractions, of the model and of its baselines; empty without `truth`.
        """
        report = self.report(truth=truth, title=title, **options)
        write_report(path, report)
        return {method: dict(scores) for method, scores in report.scores.items()}

    def report(
        self,
        *,
        truth: Column | None = None,
        title: str = "Clusters",
        by: "By | None" = None,
        date_format: str | None = None,
        duplicates: bool = False,
        sources: Column | None = None,
        coding: Coding | None = None,
    ) -> ClusterReport:
        """What `write_report` writes, with any `findings` and `duplicates`. A notebook shows it.

        Args:
            truth: A true label for each fitted item. It only scores the result, here and in the card.
                Items that were `known` are left out.
            coding: `coding()`, with a results folder's checks and weights.
        """
        result = self._described("A report")
        facets = facets_of(by, len(result.labels), date_format)
        report = report_on(result, truth=truth, title=title, origin=self._origin())
        coding = coding or replace(self.coding(), sources=numbered_sources(sources, len(result.labels)))
        return replace(
            with_levels(report, result, self._last_levels()),
            facets=facets,
            figures=self._figures(coding, facets),
            findings=self._find(facets, sources),
            duplicate_of=self.duplicates() if duplicates else None,
            sources=coding.sources,
            coding=coding,
            doubts={row: (name,) for row, (name, _) in self.doubts().items()},
            noun=None if sources is None else "mention",
        )


def _check_top_k(top_k: int) -> None:
    if not isinstance(top_k, Integral) or top_k < 1:
        raise InputError(f"top_k must be a whole number of at least 1; got {top_k!r}.")
