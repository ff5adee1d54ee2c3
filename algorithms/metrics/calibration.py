"""How far confidences are from observed accuracy."""

import numpy as np
from numpy.typing import ArrayLike


def calibration_error(confidence: ArrayLike, correct: ArrayLike, *, bins: int = 15) -> float:
    """Expected calibration error: |accuracy - mean confidence| in equal-width bins, weighted by rows."""
    stated, right = np.asarray(confidence, dtype=float), np.asarray(correct, dtype=float)
    if stated.ndim != 1 or stated.shape != right.shape or not stated.size:
        raise ValueError(f"Need one confidence an outcome, got shapes {stated.shape} and {right.shape}.")
    if bins < 1 or not np.all((stated >= 0) & (stated <= 1 + 1e-5)):
        raise ValueError("Confidences must lie between 0 and 1, and bins must be at least 1.")
    which = np.clip(np.ceil(stated * bins).astype(int) - 1, 0, bins - 1)
    return float(np.abs(np.bincount(which, weights=right - stated)).sum() / len(stated))
