"""Semi-supervised learning on frozen embeddings, and active learning: which rows to label next."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
from scipy import sparse, special

from contrasort.algorithms.calibration import WIDE, calibrated, fit_calibration
from contrasort.algorithms.choosing import choose_rows, doubt
from contrasort.algorithms.geometry import multi_hot
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.sampling import SAMPLE_ROWS
from contrasort.algorithms.teaching import MOST_ANSWERS, Lesson, lone_rows
from contrasort.algorithms.weighing import teach_with_teacher
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, Path, Taxonomy, end_points, write_paths
from contrasort.results.checks import FOLDS, interleaved

Item = TypeVar("Item")
Labels = Sequence[Sequence[Path]]

# Prior for Platt scaling. The softmax is overconfident, as some rows belong to classes without examples.
EXPECTED_CALIBRATION = (0.75, -0.5)
POOL_CELLS = 20_000_000  # This bounds the memory of the pool's scores.
_LEAST_POOL = 500
RULED_OUT = -1e4


@dataclass(frozen=True, eq=False)
class Taught:
    """A `Lesson` (the semi-supervised fit), with the labels that it was fitted on.

    Attributes:
        ends: The lesson's classes.
        rows, items, targets: The labelled rows of the sheet, their places in the pool, and their classes.
        names: (ends, d) unit embeddings.
        answers, replies: A person's and a teacher's labels, shaped like `targets`. A person's override.
        trust: The teacher's weight. Below 1, its `targets` are soft and may differ from its `replies`.
        is_weighed: Whether the `replies` are already soft targets, and must not be weighed again.
    """

    lesson: Lesson
    ends: list[Path]
    rows: np.ndarray
    items: np.ndarray
    targets: np.ndarray
    names: np.ndarray
    answers: np.ndarray
    replies: np.ndarray
    trust: float = 1.0
    is_weighed: bool = False

    @property
    def by_teacher(self) -> np.ndarray:
        return self.answers.sum(axis=1) == 0

    @property
    def overruled(self) -> np.ndarray:
        """Which rows have a teacher's reply that is not the likeliest class of their soft target."""
        return self.by_teacher & (self.replies[np.arange(len(self.rows)), self.targets.argmax(axis=1)] == 0)

    @property
    def believed(self) -> np.ndarray:
        """Mask of the labels that count as ground truth: a person's, and a fully trusted teacher's."""
        return ~self.by_teacher | (self.trust == 1)

    @property
    def held_out(self) -> np.ndarray:
        """Leave-one-out logits. If every class has labels, mask a singleton class for its own row."""
        counts = self.targets.sum(axis=0)
        if not counts.all():
            return self.lesson.held_out
        return np.where((self.targets > 0) & (counts == 1), np.float32(RULED_OUT), self.lesson.held_out)

    @property
    def right_if_held_out(self) -> np.ndarray:
        return self.targets[np.arange(len(self.rows)), self.held_out.argmax(axis=1)] > 0


@dataclass(frozen=True, eq=False)
class Advice:
    """The rows to label next: those `chosen`, the most useful first, and the random `checks`."""

    chosen: list[int]
    checks: list[int]
    _ends: list[Path]
    _probabilities: np.ndarray
    _item_of_row: np.ndarray

    def likeliest(self, row: int, count: int) -> list[tuple[Path, float]]:
        """The top `count` classes and their probabilities. Empty for a blank or unsampled row."""
        if self._item_of_row[row] < 0:
            return []
        own = self._probabilities[self._item_of_row[row]]
        return [(self._ends[end], float(own[end])) for end in np.argsort(-own, kind="stable")[:count]]

    def columns(self) -> dict[str, list[Any]]:
        """The sheet's columns `ask` (a row's rank, or None) and `suggestion` (for rows that are asked)."""
        size = len(self._item_of_row)
        columns: dict[str, list[Any]] = {"ask": [None] * size, "suggestion": [""] * size}
        for place, row in enumerate(interleaved(self.chosen, self.checks), 1):
            columns["ask"][row] = place
            columns["suggestion"][row] = write_paths(path for path, _ in self.likeliest(row, 1))
        return columns


def sample_items(
    items: Sequence[Item | None], labels: Labels, classes: int, seed: int, checks: Sequence[int] = ()
) -> tuple[list[Item], np.ndarray]:
    """The distinct `items` of a sheet's rows, or a sample of them; and each row's index among those, or -1.

    Args:
        labels: Each row's paths so far. The sample takes `checks` and such rows first, up to half of it.
        classes: The approximate number of classes. Thousands of them shrink the sample, to bound memory.
    """
    size = int(np.clip(POOL_CELLS // max(classes, 1), _LEAST_POOL, SAMPLE_ROWS))
    order = np.random.default_rng(seed).permutation(len(items))
    first = [*checks, *(row for row in order if labels[row])][: size // 2]
    sampled = set([*dict.fromkeys(items[row] for row in (*first, *order) if items[row] is not None)][:size])
    kept = list(dict.fromkeys(item for item in items if item is not None and item in sampled))
    place: dict[Item | None, int] = {item: at for at, item in enumerate(kept)}
    return kept, np.array([place.get(item, -1) for item in items], np.int64)


class Tutor:
    """Learns over the embeddings and any word features of a sheet's items, which may be texts or images.

    Args:
        item_of_row: Each row's index among them, or -1.
    """

    def __init__(
        self, embeddings: np.ndarray, words: sparse.csr_matrix | None, item_of_row: np.ndarray, *, seed: int
    ) -> None:
        self.pool, self.item_of_row, self.seed = Pool(embeddings, words), item_of_row, seed

    def teach(
        self, labels: Labels, tree: Taxonomy, *, ends: Sequence[Path] | None = None, replies: Labels = ()
    ) -> Taught:
        """Fit on a person's `labels` and any `replies` of a teacher. Each has one entry per row.

        The `ends` are by default the leaves of `tree`, and wherever a label ends.
        """
        answered: dict[tuple[int, frozenset[Path]], int] = {}
        for row, paths in enumerate(labels):
            if paths and self.item_of_row[row] >= 0:
                answered.setdefault((self.item_of_row[row], frozenset(end_points(paths))), row)
        replied = {self.item_of_row[row]: row for row, paths in enumerate(replies) if paths}
        replied.pop(-1, None)
        said = {item: replies[row] for item, row in replied.items()}
        if ends is None:
            leaves = {tree.nodes[leaf] for leaf in tree.leaves}
            ends = sorted(leaves.union(*(own for _, own in answered), *said.values()))
        done, shuffled = {item for item, _ in answered}, np.random.default_rng(self.seed).permutation
        kinds = ([*answered.values()], [row for item, row in replied.items() if item not in done])
        rows = np.sort(np.concatenate([shuffled(own)[:MOST_ANSWERS] for own in kinds])).astype(np.int64)
        items, column = self.item_of_row[rows], {path: at for at, path in enumerate(ends)}
        answers, given = (
            multi_hot([[column[path] for path in end_points(paths)] for paths in own], len(ends)).toarray()
            for own in ([labels[row] for row in rows], [said.get(item, ()) for item in items])
        )
        return self._taught(list(ends), rows, self._names(ends, tree), answers, given)

    def _taught(
        self,
        ends: list[Path],
        rows: np.ndarray,
        names: np.ndarray,
        answers: np.ndarray,
        replies: np.ndarray,
        is_weighed: bool = False,
    ) -> Taught:
        none = ends.index((NONE,)) if (NONE,) in ends else None
        items, by_teacher = self.item_of_row[rows], answers.sum(axis=1) == 0
        given = np.where(by_teacher[:, None], replies, answers)
        lesson, targets, trust = teach_with_teacher(
            self.pool, items, given, names, by_teacher & (not is_weighed), none=none
        )
        return Taught(lesson, ends, rows, items, targets, names, answers, replies, trust, is_weighed)

    def without(self, taught: Taught, held: np.ndarray) -> Taught:
        """Refit without the `held` labels. A held-out answer falls back to the teacher's reply, if any."""
        if not held.any():
            return taught
        kept = ~held | (~taught.by_teacher & taught.replies.any(axis=1))
        answers, replies = (taught.answers * ~held[:, None])[kept], taught.replies[kept]
        return self._taught(taught.ends, taught.rows[kept], taught.names, answers, replies, taught.is_weighed)

    def again(self, taught: Taught, weighed: Taught, tree: Taxonomy) -> Taught:
        """Refit another tutor's `taught` labels on these embeddings, with the soft targets of `weighed`.

        The replies are not weighed again, as an encoder that was trained on them would agree with them.
        """
        replies, theirs = taught.replies.copy(), weighed.by_teacher
        replies[np.isin(taught.rows, weighed.rows[theirs])] = weighed.targets[theirs]
        names = self._names(taught.ends, tree)
        learnt = self._taught(taught.ends, taught.rows, names, taught.answers, replies, is_weighed=True)
        return replace(learnt, trust=weighed.trust)

    def folds(self, taught: Taught, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, Taught]]:
        """Cross-validation folds: the positions of some `wanted` answers, and a fit without their items."""
        items = np.random.default_rng(self.seed).permutation(np.unique(taught.items[wanted]))
        for fold in range(min(FOLDS, len(items))):
            held = np.isin(taught.items, items[fold::FOLDS])
            yield np.flatnonzero(held & wanted), self.without(taught, held)

    def _names(self, ends: Sequence[Path], tree: Taxonomy) -> np.ndarray:
        """(ends, d) unit embeddings of the names; zeros, unless a subclass can read them."""
        return np.zeros((len(ends), self.pool.vectors.shape[1]), np.float32)

    def advise(
        self,
        labels: Labels,
        taxonomy: Taxonomy | None,
        *,
        count: int,
        checks: Sequence[int] = (),
        skip: Collection[int] = (),
        replies: Labels = (),
    ) -> Advice:
        """Choose up to `count` unlabelled rows outside `skip`, no two of which have the same text.

        Selection favours representative, diverse rows. Once there are labels, uncertain rows weigh more.

        Args:
            checks: Rows that will be asked about anyway, so that the others need not cover them.
        """
        present = self.item_of_row >= 0
        labelled = np.array([bool(paths) for paths in labels])
        open_rows = np.flatnonzero(present & ~labelled)
        worth = np.bincount(self.item_of_row[open_rows], minlength=len(self.pool)).astype(np.float32)
        worth[self.item_of_row[[row for row in (*skip, *np.flatnonzero(labelled)) if present[row]]]] = 0
        ends, known = [], self.item_of_row[[row for row in checks if present[row]]]
        chances = np.zeros((len(self.pool), 0), np.float32)
        if taxonomy is not None:
            taught = self.teach(labels, taxonomy, replies=replies)
            ends, chances = taught.ends, _chances(taught)
            known = np.append(taught.items[~taught.by_teacher], known)
            if (~lone_rows(taught.targets)).any() and len(ends) > 1:
                worth *= np.maximum(doubt(special.softmax(taught.lesson.logits, axis=1)), 1e-9)
        row_of_item = dict(zip(self.item_of_row[open_rows[::-1]], open_rows[::-1].tolist(), strict=True))
        chosen = choose_rows(self.pool, count, known=known, worth=worth, seed=self.seed)
        return Advice([row_of_item[item] for item in chosen], list(checks), ends, chances, self.item_of_row)


def either(labels: Labels, replies: Labels) -> Labels:
    """Each row's label, or else the teacher's reply. Sampling takes rows that have either first."""
    return [own or other for own, other in zip_longest(labels, replies, fillvalue=())]


def ask_among(
    embeddings: np.ndarray,
    words: sparse.csr_matrix | None,
    item_of_row: np.ndarray,
    labels: Labels,
    *,
    count: int,
    checks: Sequence[int],
    seed: int,
) -> Advice:
    """Choose `count` rows whose items are already embedded. The categories are those in the `labels`."""
    paths = {path for own in labels for path in own}
    rows = [None if item < 0 else item for item in item_of_row.tolist()]
    items, sampled = sample_items(rows, labels, len(paths), seed, checks)
    if not items:
        raise InputError("Every item is blank or unreadable. Check the input.")
    tutor = Tutor(embeddings[items], None if words is None else words[items], sampled, seed=seed)
    return tutor.advise(labels, Taxonomy(paths) if paths else None, count=count, checks=checks)


def _chances(taught: Taught) -> np.ndarray:
    """The pool's class probabilities, with the top one calibrated."""
    held_out = special.softmax(taught.held_out, axis=1) if len(taught.rows) else taught.held_out
    confidence, right = held_out.max(axis=1)[taught.believed], taught.right_if_held_out[taught.believed]
    calibration = fit_calibration(confidence, right, expected=EXPECTED_CALIBRATION, spread=WIDE)
    chances = special.softmax(taught.lesson.logits, axis=1)
    best = chances.max(axis=1)
    sure = calibrated(best, calibration).astype(np.float32)
    # Rescale the other classes to the remaining mass, but keep them below the top one.
    ratio = (1 - sure) / np.maximum(1 - best, 1e-6)
    chances = np.minimum(chances * ratio[:, None], 0.999 * sure[:, None])
    chances[np.arange(len(best)), taught.lesson.logits.argmax(axis=1)] = sure
    return chances
