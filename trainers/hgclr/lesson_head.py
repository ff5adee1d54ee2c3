"""Distils a tutor's lesson into a path head, and cross-validates that head on the answers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse

from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.several_labels import (
    Blend,
    further_labels,
    linear_signals,
    log_odds,
    matching_threshold,
)
from contrasort.algorithms.teaching import Lesson, distil
from contrasort.inference.words import saved_part, word_matrix
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import WHOLE_NAME
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.hgclr.evidence import copy_into, fill_names, fill_votes
from contrasort.trainers.hgclr.solving import ENDS_PER_TERM, MIX_CELLS, name_tokens
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import RULED_OUT, Taught


def _centred(values: np.ndarray, axis: int = 0) -> np.ndarray:
    return values - values.mean(axis=axis, keepdims=True)


@dataclass(frozen=True, eq=False)
class LessonHead:
    """A lesson, with all else that is needed to distil it into a path head.

    Attributes:
        words, names: The pool's word features as the model has them, and each term's share of each name.
        blend, further: If multi-label, the signals' weights, and the mean number of extra labels per row.
        scale, beside: The logits to distil are `scale * (the lesson's + beside)`, where `beside` ensembles.
    """

    tutor: TextTutor
    taught: Taught
    words: sparse.csr_matrix
    names: sparse.csr_matrix
    blend: Blend | None = None
    further: float = 0.0
    scale: float = 1.0
    beside: np.ndarray | float = 0.0

    @classmethod
    def of(cls, tutor: TextTutor, taught: Taught) -> Self:
        model = tutor.model
        if (words := saved_part(tutor.pool.words, model)) is None:
            none = (
                sparse.csr_matrix((size, 0), dtype=np.float32) for size in (len(tutor.pool), len(taught.ends))
            )
            return cls(tutor, taught, *none)
        names = word_matrix(model, name_tokens(model))
        assert names is not None
        return cls(tutor, taught, words, names.power(2))

    def blended(self) -> tuple[Self, np.ndarray, np.ndarray]:
        """Fit the multi-label blend. Also returns a mask of the answers used, and their held-out scores."""
        taught = self.taught
        order = np.random.default_rng(self.tutor.seed).permutation(len(taught.rows))
        wanted = order < max(1, MIX_CELLS // len(taught.ends))
        signals = self._held_out_signals(wanted)
        blend = Blend.fit(signals, taught.targets[wanted])
        scores = signals @ blend.weights
        # Actively chosen rows may have more or fewer labels than others. Correct by the predicted ratio.
        held_out, others = (
            further_labels(log_odds(own, blend.competition))
            for own in (scores, self._signals(taught, self._some_items()) @ blend.weights)
        )
        further = (taught.targets[wanted].sum(axis=1).mean() - 1) * others / max(held_out, 1e-9)
        return replace(self, blend=blend, further=float(further)), wanted, scores

    def _some_items(self) -> np.ndarray:
        """A sample of the pool's unlabelled items."""
        items = np.setdiff1d(np.arange(len(self.tutor.pool)), self.taught.items)
        return (
            items[:: 1 + len(items) * len(self.taught.ends) // MIX_CELLS] if len(items) else self.taught.items
        )

    def _lesson(self, taught: Taught) -> Lesson:
        return replace(taught.lesson, logits=taught.lesson.logits + self.beside).times(self.scale)

    def _rules(self, taught: Taught) -> list[LinearRule]:
        answers = (taught.items, taught.targets, taught.names, self._lesson(taught).logits)
        return linear_signals(self.tutor.pool.plain, self.words, *answers)

    def _signals(self, taught: Taught, items: np.ndarray) -> np.ndarray:
        """(items, ends, signals)."""
        features, words = self.tutor.pool.plain[items], self.words[items]
        linear = (rule.scores(features, words) for rule in self._rules(taught))
        return np.stack(
            [_centred(self._lesson(taught).logits[items], 1), self._named(items), *linear],
            -1,
            dtype=np.float32,
        )

    def _named(self, items: np.ndarray) -> np.ndarray:
        return ((self.words[items] > 0) @ self.names.T).toarray() > WHOLE_NAME

    def _held_out_signals(self, wanted: np.ndarray) -> np.ndarray:
        folds = self.tutor.folds(self.taught, wanted)
        parts = [(held, self._signals(without, self.taught.items[held])) for held, without in folds]
        order = np.argsort(np.concatenate([held for held, _ in parts]))
        return np.concatenate([signals for _, signals in parts])[order]

    def held_out(self, wanted: np.ndarray, *, listed: bool) -> np.ndarray:
        """(wanted answers, ends): scores by cross-validation.

        Args:
            listed: Whether a taxonomy was given. If not, a fold masks categories that it has no answer for.
        """
        scores = np.zeros(self.taught.targets.shape, np.float32)
        for held, without in self.tutor.folds(self.taught, wanted):
            items = self.taught.items[held]
            own = (
                self._signals(without, items) @ self.blend.weights
                if self.blend
                else self._lesson(without).logits[items]
            )
            scores[held] = np.where(listed | without.targets.any(axis=0), own, RULED_OUT)
        return scores[wanted]

    @torch.no_grad()
    def install(self, model: Model) -> None:
        config, pool, blend = model.config, self.tutor.pool, self.blend
        rule = on_main_process(self._rule)
        config.ends_per_term = min(len(rule.bias), ENDS_PER_TERM)
        config.name_terms = max(1, int(self.names.getnnz(axis=1).max())) if blend else 1
        model.build_heads()
        head = model.path_head
        assert head is not None
        for tensor, values in (
            (head.centre, pool.centre),
            (head.linear.weight, rule.weight),
            (head.linear.bias, rule.bias),
        ):
            copy_into(tensor, values)
        if model.words is not None and rule.word_weight is not None:
            fill_votes(head, rule.word_weight.T, lambda votes: votes)
        if blend:
            fill_names(head, self.names, float(blend.weights[1]))
            head.rivalry.fill_(blend.competition)
            items = self._some_items()
            scores = rule.scores(pool.plain[items], self.words[items]) + blend.weights[1] * self._named(items)
            config.threshold = matching_threshold(log_odds(scores, blend.competition), self.further)

    def _rule(self) -> LinearRule:
        lesson = distil(self._lesson(self.taught), self.tutor.pool.plain, self.words)
        assert lesson.word_weight is not None
        rule = LinearRule(_centred(lesson.weight), _centred(lesson.bias), _centred(lesson.word_weight))
        if self.blend is None:
            return replace(rule, word_weight=lesson.word_weight)
        parts = list(zip(np.delete(self.blend.weights, 1), [rule, *self._rules(self.taught)], strict=True))
        summed = (
            np.sum(
                [weight * values for weight, own in parts if (values := getattr(own, name)) is not None],
                axis=0,
            )
            for name in ("weight", "bias", "word_weight")
        )
        return LinearRule(*summed)
