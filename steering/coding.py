"""A sheet's labels, their sources and its random checks: the input to accuracy and share estimates."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from contrasort.algorithms.accuracy import LEAST_SCORED, Estimate
from contrasort.configuration.text_cleaning import NonAnswer
from contrasort.results.answers import Answer, Label
from contrasort.results.checks import Checks, Guess, Pending
from contrasort.results.counts import Counts, Pair, Total
from contrasort.steering.share_estimates import Membership

_WIDEST = 1.645  # A 90% interval for a share of n rows is at most this wide, over the root of n.


class Check(NamedTuple):
    """A usable check: its row, its held-out prediction, and the index of the scoring that made it."""

    row: int
    guess: Guess
    scoring: int


@dataclass(frozen=True, eq=False)
class Coding:
    """A sheet's labels ("coding", in survey terms). Each sequence has one entry per row.

    Attributes:
        items: A value that only a row's copies share.
        labels: As in the sheet. Empty for a blank row or a non-answer, unless a person labelled it.
        answered: Whether the label is a person's.
        non_answers: Whether the text is a non-answer, such as "NA".
        weight, weights: The name and values of the survey weight column, if any.
        sources: For sentences or clauses, the index of the response that each was split from.
        replies: A teacher's labels, by row.
    """

    members: Membership
    items: Sequence[Hashable]
    labels: Sequence[Label]
    confidence: np.ndarray
    answered: np.ndarray
    non_answers: np.ndarray
    ids: Sequence[str]
    checks: Checks = field(default_factory=Checks)
    weight: str = ""
    weights: np.ndarray | None = None
    sources: np.ndarray | None = None
    replies: Mapping[int, Answer] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        members: Membership,
        texts: Sequence[str],
        items: Sequence[Hashable],
        labels: Sequence[Label],
        confidence: ArrayLike,
        answered: Iterable[int],
    ) -> Self:
        """Build a coding with no checks or weights, using row positions as ids."""
        non_answers = np.array([isinstance(text, NonAnswer) for text in texts], bool)
        is_answered, ids = np.isin(np.arange(len(texts)), list(answered)), list(map(str, range(len(texts))))
        return cls(members, items, labels, np.asarray(confidence, float), is_answered, non_answers, ids)

    @cached_property
    def guessed(self) -> np.ndarray:
        return np.fromiter(map(bool, self.labels), bool, len(self.labels)) & ~self.answered

    @cached_property
    def _waiting(self) -> np.ndarray:
        """A mask of the rows that checks represent: model-labelled, and not copies of answered rows."""
        rows = Pending(self.ids, self.items, np.flatnonzero(self.answered).tolist()).waiting.values()
        return self.guessed & np.isin(np.arange(len(self.ids)), list(rows))

    @cached_property
    def _sample(self) -> tuple[list[Check], int, int]:
        """The usable checks, the number skipped, and the number answered beyond the usable prefix."""
        drawn = set(self.checks.drawn)
        rows = {key: row for row, key in enumerate(self.ids) if key in drawn}
        scored = {
            key: Check(rows[key], guess, at)
            for at, scoring in enumerate(self.checks.scorings)
            for key, guess in scoring.guesses.items()
            if key in rows and self.answered[rows[key]]
        }
        sample = self.checks.sample(scored, {key for key, row in rows.items() if self._waiting[row]})
        counted = [scored[key] for key in sample if key in scored]
        return counted, len(sample) - len(counted), len(scored) - len(counted)

    @property
    def counted(self) -> list[Check]:
        """The checks that estimates may use. Empty while there are too few."""
        return self._sample[0] if len(self._sample[0]) >= LEAST_SCORED else []

    @cached_property
    def _coded(self) -> tuple[list[Label], np.ndarray, list[np.ndarray]]:
        """The distinct labels; and each row's index among them, now and at each scoring."""
        distinct: dict[Label, int] = {}

        def indices(labels: Sequence[Label]) -> np.ndarray:
            return np.array([distinct.setdefault(label, len(distinct)) for label in labels], np.int64)

        now, earlier = indices(self.labels), []
        place = {key: at for at, key in enumerate(self.checks.ids)}
        places = np.array([place.get(key, len(place)) for key in self.ids], np.int64)
        for scoring in self.checks.scorings:
            indices([guess.label for guess in scoring.guesses.values()])
            known, then = places < len(scoring.places), now.copy()
            then[known] = indices(scoring.labels)[np.array(scoring.places)[places[known]]]
            earlier.append(then)
        return list(distinct), now, earlier

    @cached_property
    def _moved(self) -> list[float]:
        """For each scoring, the share of the model's labels that have changed since."""
        _, now, earlier = self._coded
        return [float((then != now)[self._waiting].mean()) for then in earlier]

    def estimate(self) -> Estimate:
        """Estimate accuracy, from all checks or, if the model has changed much since, from the later ones.

        The choice goes by their number and by how far the model has moved. It must not go by the interval
        itself, which is narrowest for a lucky streak.
        """
        checks, skipped, stranded = self._sample

        def expected_width(some: list[Check]) -> float:
            return _WIDEST / np.sqrt(len(some)) + float(np.mean([self._moved[own.scoring] for own in some]))

        starts = sorted({own.scoring for own in checks}) if self._waiting.any() else []
        later = ([own for own in checks if own.scoring >= start] for start in starts)
        chosen = min(
            (some for some in later if len(some) >= LEAST_SCORED), key=expected_width, default=checks
        )
        best = self._estimate(chosen, skipped)
        return self._with_teacher(replace(best, rows=int(self.guessed.sum()), stranded=stranded), checks)

    def _with_teacher(self, estimate: Estimate, checks: list[Check]) -> Estimate:
        """Add the teacher's accuracy, from rows sent to it as checks. Its other rows are not random."""
        if not self.replies:
            return estimate
        both = [own for own in checks if own.row in self.replies and self.replies[own.row].checked]
        teacher = Estimate.of([self.labels[own.row] == self.replies[own.row].label for own in both])
        beside = sum(self.labels[own.row] == own.guess.label for own in both)
        return replace(estimate, teacher=teacher, right_beside_teacher=beside)

    def disputed(self) -> list[int]:
        """Unanswered rows on which the model and a teacher disagree, least confident first."""
        rows = [row for row, own in self.replies.items() if own.label and own.label != self.labels[row]]
        return sorted((row for row in rows if self._waiting[row]), key=lambda row: self.confidence[row])

    def _estimate(self, checks: list[Check], skipped: int) -> Estimate:
        estimate = Estimate.of([self.labels[own.row] == own.guess.label for own in checks], skipped=skipped)
        if estimate.high is None or not self._waiting.any():
            return estimate
        estimate = replace(
            estimate, high=min(1.0, estimate.high + np.mean([self._moved[own.scoring] for own in checks]))
        )
        estimate = estimate.carried_over(
            [own.guess.confidence for own in checks], self.confidence[self._waiting]
        )
        assert estimate.high is not None
        copies = int(self.guessed.sum() - self._waiting.sum())
        high = estimate.high + copies / self.guessed.sum() * (1 - estimate.high)
        return replace(estimate, high=float(high), copies=copies)

    def counts(self, among: np.ndarray | None = None) -> Counts:
        """Per-label totals of all rows, or of those in the mask `among`."""
        among = np.ones(len(self.labels), bool) if among is None else among
        (labels, now, earlier), weights = self._coded, self.row_weights
        guessed, answered = among & self._waiting, among & (self.answered | self.guessed) & ~self._waiting
        based, checks = guessed | answered, [own for own in self.counted if among[own.row]]

        def summed(rows: np.ndarray, values: np.ndarray, codes: np.ndarray = now) -> np.ndarray:
            return np.bincount(codes[rows], values[rows], len(labels))

        by_model, drift = summed(guessed, weights), np.zeros(len(labels))
        parts = np.bincount([own.scoring for own in checks], [weights[own.row] for own in checks])
        for at in np.flatnonzero(parts):
            drift += parts[at] / parts.sum() * (summed(guessed, weights, earlier[at]) - by_model)
        sizes, wanted = np.bincount(now[based], minlength=len(labels)), {own.guess.label for own in checks}
        columns = (
            sizes,
            summed(answered, weights),
            by_model,
            summed(answered & self.guessed, weights),
            summed(based, weights**2),
            drift,
        )
        totals = map(Total, labels, *(column.tolist() for column in columns))
        answers = sizes.sum() if self.sources is None else len(np.unique(self.sources[based]))
        return Counts(
            [own for own in totals if own.rows or own.drift or own.label in wanted],
            [Pair(self.labels[own.row], own.guess.label, float(weights[own.row])) for own in checks],
            blank=int((among & ~based & ~self.non_answers).sum()),
            non_answers=int((among & ~based & self.non_answers).sum()),
            pieces=float(sizes.sum() / answers) if answers else 1.0,
            weight=self.weight,
        )

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def indicators(self) -> sparse.csr_matrix:
        """The 0/1 membership matrix, shaped (rows, groups)."""
        labels, now, _ = self._coded
        return self.members(labels)[now]
