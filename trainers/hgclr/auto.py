"""Whether `auto` goes on from `fast` to fine-tune: where that was measured to gain, and is soon done."""

import numpy as np

from contrasort.runtime.processes import default_device
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.tuning import BATCH, planned_steps

_LEAST_LABELS = 300
_LONGEST_MEAN = 32  # In tokens.
# Below this, the guesses for unlabelled rows are too often wrong to learn from.
_LEAST_GUESSED_RIGHT = 0.6
# Operations, not seconds, so that a busy machine makes the same choice. On two cores this is four minutes.
_CPU_OPERATIONS = 2e13
_GPU_OPERATIONS = 100 * _CPU_OPERATIONS


def is_worth_tuning(fast: HGCLRRun, *, taught: bool, unlabelled: int) -> bool:
    """Whether to fine-tune after `fast`, which leaves so many `unlabelled` rows to embed again."""
    labelled = fast.train if taught else fast.train + fast.validation
    if len(labelled) < _LEAST_LABELS:
        return False
    if taught and (fast.estimate is None or fast.estimate.accuracy < _LEAST_GUESSED_RIGHT):
        return False
    if not taught and fast.to_beat is None:
        return False
    encoder, length = fast.model.encoder, np.mean([len(row) for row in labelled.tokens])
    weights = encoder.num_parameters() - encoder.get_input_embeddings().weight.numel()
    trained, embedded = BATCH * planned_steps(len(labelled) * (1 + taught)), 2 * len(labelled) + unlabelled
    operations = weights * length * (6 * trained + 2 * embedded)
    most = _CPU_OPERATIONS if default_device().type == "cpu" else _GPU_OPERATIONS
    return bool(length <= _LONGEST_MEAN and operations <= most)
