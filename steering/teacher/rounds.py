"""Active learning with a teacher: the labels of earlier rounds choose each round's rows."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import special

from contrasort.algorithms.choosing import choose_rows, doubt
from contrasort.algorithms.teaching import MOST_ANSWERS
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, Path, Taxonomy, end_points
from contrasort.files.examples import Examples
from contrasort.results.answers import Answer, label_of, stored_text
from contrasort.steering.teacher.base import LIKELIEST, Brief, Question, Teacher
from contrasort.trainers.hgclr.asking import open_tutor
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.teaching.tutor import Taught, Tutor

logger = logging.getLogger(__name__)

Replies = Mapping[str, Answer]
"""A teacher's replies, by the row's text."""
_ONE_IN, _USUAL_ROWS = 10, (300, 1000)
_FIRST_ROUND, _GROWTH = 150, 1.5
_LEAST_CHANGE = 0.01  # Stop once a round changes a smaller share of the predictions.
_CHECKS_ONE_IN = 3
_OWN_GROUP = 3.0  # Logit bonus for a row's current group, multiplied by its confidence.
_EXAMPLES, _SAMPLED = 20, 100


def rows_to_teach(texts: Sequence[str], most: int | None) -> int:
    """How many rows a teacher may label in all: by default a tenth of the distinct ones, within bounds."""
    if most is None:
        return int(np.clip(len(set(texts)) // _ONE_IN, *_USUAL_ROWS))
    if not isinstance(most, Integral) or most < 1:
        raise InputError(f"--teacher-rows must be a whole number of at least 1; got {most!r}.")
    return min(int(most), MOST_ANSWERS)


def reply_paths(texts: Sequence[str], replies: Replies) -> list[list[Path]]:
    """For each text, the teacher's label, if it has one."""
    return [replies[text].paths if text in replies else [] for text in texts]


@dataclass(eq=False)
class Consultation:
    """A sheet, and the state of a teacher's labelling of it.

    Attributes:
        sheet: With a person's labels, as `tree` spells them.
        checks: The rows that were drawn at random, in order, whether or not they are answered.
        replies: The teacher's replies so far. `ask` adds to them in place.
        several: Whether the teacher may give several labels, even if no answer has.
    """

    sheet: Examples
    tree: Taxonomy
    settings: HGCLRSettings
    checks: Sequence[int]
    replies: dict[str, Answer]
    several: bool = False

    def __post_init__(self) -> None:
        replies = reply_paths(self.sheet.texts, self.replies)
        self.tutor: Tutor = open_tutor(self.sheet, self.tree, self.settings, self.checks, replies, quiet=True)

    def taught(self) -> Taught:
        return self.tutor.teach(
            self.sheet.paths, self.tree, replies=reply_paths(self.sheet.texts, self.replies)
        )

    def ask(self, teacher: Teacher, most: int) -> None:
        """Go on until `most` of the sheet's texts have a reply, or a round changes little."""
        texts, brief, taught = self.sheet.texts, self._brief(), self.taught()
        done = len(self.replies.keys() & set(texts))
        checks = self._distinct(self.checks[: most // _CHECKS_ONE_IN])[: max(0, most - done)]
        waiting = self._distinct([*checks, *self._open_rows()])
        if not (room := min(most - done, len(waiting))) > 0:
            why = "For more, raise --teacher-rows" if waiting else "No other row is without an answer"
            logger.warning("The teacher has labelled %s rows, and is not asked again. %s.", f"{done:,}", why)
            return
        sample = waiting[:: 1 + len(waiting) // _SAMPLED]
        teacher.announce(brief, self._questions(sample, taught, brief), room)
        most = done + room
        try:
            while done < most:
                size = min(most, max(_FIRST_ROUND, int(_GROWTH * done))) - done
                checks = checks[: most - done]
                if not (
                    rows := [*checks, *self._choose(taught, size - len(checks), checks, doubting=done > 0)]
                ):
                    break
                labels = teacher.label(brief, self._questions(rows, taught, brief))
                for row, paths in zip(rows, labels, strict=True):
                    reply = Answer(label_of(paths), stored_text(texts[row]), "teacher", checked=row in checks)
                    self.replies[texts[row]] = reply
                if (done := done + len(rows)) < most:
                    before, taught, checks = taught, self.taught(), []
                    if (change := _changed(before, taught)) < _LEAST_CHANGE and done > _FIRST_ROUND:
                        message = "Stopped after %s rows, as the last %s changed only %.1f%% of the labels."
                        logger.info(message, f"{done:,}", f"{len(rows):,}", 100 * change)
                        break
        finally:
            teacher.finish()

    def regrouped(self, groups: Mapping[int, Path], confidence: np.ndarray) -> dict[int, Path]:
        """Reassign unanswered rows by the lesson's logits, with a bonus for their current `groups`.

        Replies to random checks are left out, so that the checks stay held out.
        """
        texts, item_of_row = self.sheet.texts, self.tutor.item_of_row
        replies = {text: own for text, own in self.replies.items() if not own.checked}
        taught = self.tutor.teach(self.sheet.paths, self.tree, replies=reply_paths(texts, replies))
        column = {path: at for at, path in enumerate(taught.ends)}
        rows = [row for row in self._open_rows() if groups.get(row) in column]
        logits = taught.lesson.logits[item_of_row[rows]]
        logits[np.arange(len(rows)), [column[groups[row]] for row in rows]] += _OWN_GROUP * confidence[rows]
        return {row: taught.ends[end] for row, end in zip(rows, logits.argmax(axis=1), strict=True)}

    def _open_rows(self) -> list[int]:
        """The rows of the tutor's sample whose text has no answer from a person."""
        texts, labels = self.sheet.texts, self.sheet.paths
        answered = {text for text, paths in zip(texts, labels, strict=True) if paths}
        return [
            row for row in np.flatnonzero(self.tutor.item_of_row >= 0).tolist() if texts[row] not in answered
        ]

    def _distinct(self, rows: Sequence[int]) -> list[int]:
        """The first row of each text that has no reply."""
        first: dict[str, int] = {}
        for row in rows:
            if self.tutor.item_of_row[row] >= 0 and self.sheet.texts[row] not in self.replies:
                first.setdefault(self.sheet.texts[row], row)
        return list(first.values())

    def _choose(self, taught: Taught, count: int, checks: Sequence[int], *, doubting: bool) -> list[int]:
        """Uncertainty is only half of a row's weight, as a teacher also errs most on uncertain rows."""
        if count <= 0:
            return []
        item_of_row, rows = self.tutor.item_of_row, self._open_rows()
        row_of_item = {int(item_of_row[row]): row for row in self._distinct(rows)}
        worth = np.bincount(item_of_row[rows], minlength=len(self.tutor.pool)).astype(np.float32)
        worth[np.setdiff1d(np.arange(len(worth)), list(row_of_item))] = 0
        if doubting:
            doubts = doubt(special.softmax(taught.lesson.logits, axis=1))
            worth *= doubts + doubts.mean() + 1e-9
        known = np.append(taught.items, item_of_row[list(checks)])
        chosen = choose_rows(self.tutor.pool, count, known=known, worth=worth, seed=self.settings.seed)
        return [row_of_item[item] for item in chosen.tolist()]

    def _questions(self, rows: Sequence[int], taught: Taught, brief: Brief) -> list[Question]:
        listed = set(brief.categories)
        ranks = np.argsort(-taught.lesson.logits[self.tutor.item_of_row[list(rows)]], axis=1)[:, :LIKELIEST]
        return [
            Question(self.sheet.texts[row], [taught.ends[end] for end in own if taught.ends[end] in listed])
            for row, own in zip(rows, ranks, strict=True)
        ]

    def _brief(self) -> Brief:
        """The few-shot examples cover as many labels as possible, and exclude the random checks."""
        sheet, tree = self.sheet, self.tree
        ends = {*(tree.nodes[leaf] for leaf in tree.leaves), *sheet.end_counts()} - {(NONE,)}
        checks, seen, ranked = {sheet.texts[row] for row in self.checks}, Counter[object](), []
        for row in sheet.distinct_rows():
            if sheet.paths[row] and sheet.texts[row] and sheet.texts[row] not in checks:
                seen[label := frozenset(sheet.paths[row])] += 1
                ranked.append((seen[label], row))
        examples = [(sheet.texts[row], end_points(sheet.paths[row])) for _, row in sorted(ranked)[:_EXAMPLES]]
        several = self.several or any(len(end_points(paths)) > 1 for paths in sheet.paths)
        return Brief(sorted(ends), tree.descriptions, examples, several)


def _changed(before: Taught, after: Taught) -> float:
    """The share of the pool whose likeliest label differs."""
    place = {path: at for at, path in enumerate(after.ends)}
    earlier = np.array([place[path] for path in before.ends])[before.lesson.logits.argmax(axis=1)]
    return float((earlier != after.lesson.logits.argmax(axis=1)).mean())


def replies_to_learn(sheet: Examples, replies: Replies, seed: int) -> dict[str, list[Path]]:
    """The paths of each reply, by text.

    A check is scored without the person's answer, but with any reply. The teacher labels checks first, which
    would inflate accuracy, so their replies are subsampled to the rate at which other rows have one.
    """
    texts = set(filter(None, sheet.texts))
    answered = {text for text, paths in zip(sheet.texts, sheet.paths, strict=True) if paths}
    share = len((texts - answered) & replies.keys()) / max(len(texts - answered), 1)
    coins = np.random.default_rng(seed).random(len(replies))
    return {
        text: [] if reply.checked and text in answered and coin >= share else reply.paths
        for (text, reply), coin in zip(replies.items(), coins, strict=True)
        if text in texts
    }
