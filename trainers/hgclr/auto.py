"""Decides whether `auto` fine-tunes after `fast`: only if a gain is likely and fits the time budget."""

import numpy as np

from contrasort.inference.taxonomy_answers import answer_texts
from contrasort.trainers.economy import LEAST_GUESSED_RIGHT, is_soon_done
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.tuning import planned_steps

LEAST_LABELS = 300


def is_worth_tuning(fast: HGCLRRun, *, taught: bool, unlabelled: list[str]) -> bool:
    """Whether to fine-tune after `fast`. The cost includes embedding the `unlabelled` texts again."""
    labelled = fast.train if taught else fast.train + fast.validation
    replied = [text for text in dict.fromkeys(unlabelled) if text in fast.replies] if taught else []
    if (count := len(labelled) + len(replied)) < LEAST_LABELS:
        return False
    if taught:
        answers = answer_texts(fast.model, unlabelled, cache=True, quantize=fast.settings.quantize)
        if np.mean([answer.confidence for answer in answers]) < LEAST_GUESSED_RIGHT:
            return False
    if not taught and fast.to_beat is None:
        return False
    tokens = labelled.tokens + (fast.model.tokenize(replied) if replied else [])
    return is_soon_done(
        fast.model,
        length=float(np.mean([len(row) for row in tokens])),
        steps=planned_steps(count * (1 + taught)),
        embedded=2 * count + len(unlabelled),
    )
