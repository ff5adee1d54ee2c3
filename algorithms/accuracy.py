"""Estimates a model's accuracy from randomly drawn rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from contrasort.algorithms.calibration import calibrated, with_mean

LEAST_SCORED = 10
_FEW_COPIES = 0.05
_TAIL = 0.05
_SUREST = 0.98  # Confidences are clipped here: higher ones are no more often right.


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Estimate:
    """The accuracy of the model's labels, with a 90% interval. These are None if too few rows are scored.

    Attributes:
        scored, right: The checks or held-out rows that it rests on, and how many the model got right.
        rows: The number of unanswered rows, which the estimate describes.
        is_held_out: Whether it rests on held-out labels, and not on checks.
        copies: Unanswered rows that repeat an answered item. Only the upper bound assumes they are right.
        skipped: Checks left unanswered. The interval allows for their being all wrong or all right.
        stranded: The answered checks that do not count, as too many before them are unanswered.
        teacher, right_beside_teacher: A teacher's accuracy on the checks that it has labelled, and how many
            of those the model got right.
    """

    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    scored: int = 0
    right: int = 0
    rows: int = 0
    copies: int = 0
    skipped: int = 0
    stranded: int = 0
    is_held_out: bool = False
    teacher: "Estimate | None" = None
    right_beside_teacher: int = 0

    @classmethod
    def of(cls, right: ArrayLike, *, skipped: int = 0) -> Self:
        """From whether each scored row is right. The interval is Clopper and Pearson's."""
        hits, scored = int(np.sum(right)), int(np.size(right))
        if scored < LEAST_SCORED:
            return cls(scored=scored, right=hits, skipped=skipped)
        misses = scored - hits
        low = special.betaincinv(hits, misses + skipped + 1, _TAIL) if hits else 0.0
        high = special.betaincinv(hits + skipped + 1, misses, 1 - _TAIL) if misses else 1.0
        return cls(hits / scored, float(low), float(high), scored, hits, skipped=skipped)

    def carried_over(self, scored: ArrayLike, others: ArrayLike) -> Self:
        """Transfer the estimate from rows with the confidences `scored` to rows with `others`.

        Uncertain rows are answered first, so the rest are easier than the checks were. For each figure, find
        the log-odds shift that gives `scored` that mean, then apply it to `others` and average.
        """
        scored, others = (np.clip(own, 1 - _SUREST, _SUREST) for own in (scored, others))

        def moved(share: float | None) -> float | None:
            if share is None or not 0 < share < 1:
                return share
            return float(calibrated(others, with_mean(scored, 1.0, share)).mean())

        return replace(self, accuracy=moved(self.accuracy), low=moved(self.low), high=moved(self.high))

    @property
    def needed(self) -> int:
        """How many more scored rows are needed for an estimate."""
        return max(0, LEAST_SCORED - self.scored)

    def describe(self) -> str:
        teacher = self.teacher
        if teacher is None or self.accuracy is None:
            return self._describe_model()
        if teacher.accuracy is None:
            return f"{self._describe_model()} The teacher has labelled too few of the checks to be scored."
        return (
            f"{self._describe_model()} Of the {teacher.scored:,} checks that the teacher labelled too, the "
            f"model got {self.right_beside_teacher:,} right and the teacher {teacher.right:,}, which is "
            f"{teacher.accuracy:.0%} ({teacher.low:.0%} to {teacher.high:.0%})."
        )

    def _describe_model(self) -> str:
        interval = "" if self.accuracy is None else f"(90% interval: {self.low:.0%} to {self.high:.0%})"
        if (self.is_held_out or not self.rows) and interval:
            return (
                f"{self.right:,} of {self.scored:,} held-out rows are right: {self.accuracy:.0%} {interval}."
            )
        if not self.rows:
            return f"Too few rows are held out to tell the accuracy: it takes {self.needed} more."
        if interval:
            said = (
                f"About {self.accuracy:.0%} of the {_counted(self.rows, 'row')} without an answer should be "
                f"right {interval}. Before it learnt them, the model got {self.right:,} of {self.scored:,} "
                "random checks right."
            )
            if self.copies > _FEW_COPIES * self.rows:
                said += f" The {self.copies:,} copies of answered rows may well do better."
        else:
            more = _counted(self.needed, "more random check" if self.scored else "random check")
            said = f"Nothing tells yet how many rows are right. That takes {more}."
        if self.stranded:
            checks = (
                "1 answered check does" if self.stranded == 1 else f"{self.stranded:,} answered checks do"
            )
            said += f" {checks} not count until those drawn earlier are answered too, right or wrong."
        return said
