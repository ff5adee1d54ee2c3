"""Starts clusters from a few labelled rows or from names, and keeps those rows in them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from contrasort.algorithms.geometry import membership, unit
from contrasort.algorithms.partition import Partition, evenness_of, find_partition
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.spelling import spell_out
from contrasort.algorithms.teaching import Lesson, as_sure, teach
from contrasort.configuration.errors import InputError
from contrasort.inference.cluster_answers import adapted
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.trainers.clustering.corrections import with_corrections
from contrasort.trainers.clustering.counts import MAX_CLUSTERS
from contrasort.trainers.clustering.names import set_names
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.seeds import Seeds
from contrasort.trainers.clustering.state import FitState

_MOST_EXAMPLES = 2000
_SHARPNESS = 15.0  # Logits for a cosine, about as in a lesson.
# A found cluster is covered by a seed that is this near to it, as a share of how near a seed usually is to
# its own: the first if there are as many seeds as clusters, rising to the second if there are few.
_COVERED = (0.3, 0.7)
# It is also covered if it holds known items at this share of their density in the seeds' own clusters.
_HELD = 0.35
# Self-training mends a lesson in which this share of the items' nearest neighbours are in their own class.
# Where classes cut across neighbourhoods, it drifts back to the clusters that are found without seeds.
_OWN_TOPICS = 0.8
_NEAREST = 10
_REGRESSION_WEIGHT = 2.5


@dataclass(frozen=True, eq=False)
class Seeding:
    """Seeds, by distinct item.

    Attributes:
        items, labels: The known items, and each one's index in `names`.
        name_vectors: (names, d) unit embeddings; zeros for a name that the encoder cannot read.
        are_categories: As in `Seeds`.
    """

    names: list[str]
    items: np.ndarray
    labels: np.ndarray
    name_vectors: np.ndarray
    are_categories: bool = False

    @classmethod
    def of(cls, seeds: Seeds, model: ClusteringModel, item_of_row: np.ndarray) -> "Seeding":
        """Copies of an item that are labelled differently take their commonest label."""
        seeds.check_rows(len(item_of_row))
        count, distinct = len(seeds.names), int(item_of_row.max()) + 1
        if count > distinct:
            raise InputError(
                f"{count} clusters are named, but the input has only {distinct} distinct items. Name fewer."
            )
        given = np.array(seeds.name_of_row, np.int64)
        rows = np.flatnonzero((given >= 0) & (item_of_row[: len(given)] >= 0))
        votes = sparse.csr_matrix((np.ones(len(rows)), (item_of_row[rows], given[rows])), (distinct, count))
        items = np.unique(item_of_row[rows])
        labels = np.asarray(votes[items].argmax(axis=1)).ravel() if len(items) else items
        bare = np.setdiff1d(np.arange(count), labels).tolist()
        if bare and not hasattr(model, "tokenize"):
            raise InputError(
                f"No readable image is labelled {seeds.names[bare[0]]!r} alone. Label another, or drop it."
            )
        if bare and model.config.takes_vectors:
            raise InputError(
                f"No row is known to be {seeds.names[bare[0]]!r}, and without an encoder its name says "
                "nothing. Label a few rows for --known."
            )
        vectors = np.zeros((count, model.config.embedding_size), np.float32)
        read = [key for key, name in enumerate(seeds.names) if key in bare or any(map(str.isalpha, name))]
        if read and hasattr(model, "tokenize"):
            vectors[read] = _embed_names(model, [seeds.names[key] for key in read])
        return cls(seeds.names, items, labels, vectors, seeds.are_categories)

    def read_by(self, model: ClusteringModel) -> "Seeding":
        """The same seeds, with their names as a fine-tuned `model` embeds them."""
        vectors, read = self.name_vectors.copy(), np.flatnonzero(self.name_vectors.any(axis=1))
        if len(read):
            vectors[read] = _embed_names(model, [self.names[key] for key in read])
        return replace(self, name_vectors=vectors)

    def partition(
        self,
        embeddings: np.ndarray,
        words: sparse.csr_matrix | None,
        count: int | None,
        *,
        sample: np.ndarray,
        seed: int,
    ) -> tuple[Partition, Lesson | None]:
        """As `find_partition` on the items in `sample`, where cluster k is that of name k; and its lesson.

        The clusters that are found without seeds, and that no seed covers, join the lesson as they are.
        There is no lesson to hold to if the seeds are the data's own topics.
        """
        named, present = len(self.names), np.isin(self.items, sample)
        rows, labels = np.searchsorted(sample, self.items[present]), self.labels[present]
        found, pool = find_partition(embeddings, words, count, seed=seed), Pool(embeddings, words)
        centres = unit(membership(found.clusters, found.count) @ pool.vectors)
        cover = self._cover(pool, found.clusters, centres, rows, labels)
        if count is None:
            least = np.interp(named / found.count, (0, 1), _COVERED[::-1])
            count = int(np.clip(named + (cover < least).sum(), 2, min(len(pool), MAX_CLUSTERS)))
        taught = _evenly(labels, max(_MOST_EXAMPLES, named), seed)
        lesson = teach(pool, rows[taught], labels[taught, None] == np.arange(named), self.name_vectors)
        lesson = _with_regression(lesson, unit(embeddings), rows[taught], labels[taught])
        if count > named:
            lesson = _with_others(lesson, pool, centres[np.argsort(cover, kind="stable")], count - named)
        clusters = lesson.logits.argmax(axis=1)
        clusters[rows] = labels
        for empty in np.setdiff1d(np.arange(count), clusters):
            spare = np.flatnonzero(np.bincount(clusters)[clusters] > 1)
            leads = lesson.logits[spare, empty] - lesson.logits[spare, clusters[spare]]
            clusters[spare[leads.argmax()]] = empty
        agreement = np.mean(clusters[found.neighbours[:, :_NEAREST]] == clusters[:, None])
        evenness = min(found.evenness, evenness_of([clusters], count))
        seeded = replace(found, clusters=clusters, count=count, evenness=evenness)
        return seeded, lesson if self.are_categories or agreement < _OWN_TOPICS else None

    def _cover(
        self, pool: Pool, clusters: np.ndarray, centres: np.ndarray, rows: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """How near each found cluster is to a seed: 1 if as near as is usual for a seed's own cluster."""
        means = unit(membership(labels, len(self.names)) @ pool.vectors[rows])
        has_rows, cover = means.any(axis=1), np.zeros(len(centres))
        own = np.zeros(len(centres), np.bool_)
        for seeds in (means[has_rows], self.name_vectors[~has_rows]):  # A name is never as near as a mean.
            if len(seeds):
                cosines = centres @ seeds.T
                cover = np.maximum(cover, cosines.max(axis=1) / max(np.median(cosines.max(axis=0)), 1e-6))
                own[cosines.argmax(axis=0)] = True
        held, sizes = (np.bincount(part, minlength=len(centres)) for part in (clusters[rows], clusters))
        return cover + own + (held > _HELD * sizes * held[own].sum() / sizes[own].sum())

    def hold(self, state: FitState) -> None:
        """Make the model give the known items their labels, whatever its scores say."""
        model, centre = state.model, unit(adapted(state.model, state.sample_embeddings)).mean(axis=0)
        if len(self.items):
            features = adapted(model, state.embeddings[self.items])
            held = with_corrections(None, features, np.arange(len(features)), self.labels, centre)
            model.head.corrections = held and held.to(model.device)
            model.config.num_corrections = len(features)

    def name(self, state: FitState, ids: np.ndarray) -> FitState:
        """Name the seeded clusters, which now have these `ids`."""
        set_names(state.model.config, dict(zip(ids.tolist(), self.names, strict=False)), firm=True)
        summary = f"{len(self.names)} clusters, {len(self.items)} labelled items"
        return state.with_log(TrainingLog(settings={"seeds": summary}))


def _embed_names(model: Any, names: list[str]) -> np.ndarray:
    """Of a path such as `Cards > Lost`, the mean of its last part and the whole."""
    paths = [[spell_out(part.strip()) for part in reversed(name.split(" > "))] for name in names]
    phrases = [phrase for path in paths for phrase in (path[0], ", ".join(path))]
    vectors = unit(embed_tokens(model, model.tokenize(phrases)))
    return unit(vectors[::2] + vectors[1::2])


def _with_regression(lesson: Lesson, vectors: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> Lesson:
    """Add a logistic regression's logits. It sees fine distinctions that the lesson's smoothing blurs.

    It also follows noise, so it counts as far as the known rows predict each other.
    """
    classes = np.unique(labels)
    if not 2 <= len(classes) <= len(labels) / 2:
        return lesson
    fitted = LogisticRegression(C=100, max_iter=300).fit(vectors[rows], labels)
    weights = np.column_stack([fitted.coef_, fitted.intercept_])
    weights = (np.vstack([-weights, weights]) / 2 if len(classes) == 2 else weights).astype(np.float32)
    weights *= _REGRESSION_WEIGHT * np.mean(lesson.held_out.argmax(axis=1) == labels)
    logits, directions = lesson.logits.copy(), lesson.directions.copy()
    own = logits[:, classes] + vectors @ weights[:, :-1].T + weights[:, -1]
    # A class that has only a name keeps its standing against the best of the others.
    logits[:, classes] = own + (logits[:, classes].max(axis=1) - own.max(axis=1))[:, None]
    directions[classes] += weights[:, :-1]
    return Lesson(logits, lesson.held_out, directions).times(as_sure(logits, lesson.logits))


def _with_others(lesson: Lesson, pool: Pool, centres: np.ndarray, others: int) -> Lesson:
    """Add a class for each of the first `centres`. The lesson keeps the rows that are nearer to the rest."""
    nearness = np.float32(_SHARPNESS) * pool.vectors @ centres.T
    seeded = lesson.logits - lesson.logits.max(axis=1, keepdims=True)
    seeded += nearness[:, others:].max(axis=1, keepdims=True, initial=-_SHARPNESS)
    directions = np.vstack([lesson.directions, _SHARPNESS * centres[:others]])
    return replace(lesson, logits=np.hstack([seeded, nearness[:, :others]]), directions=directions)


def _evenly(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The indices of at most `most` of `labels`, taken from each in turn."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])
