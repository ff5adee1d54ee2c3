"""Makes bfloat16 predictions match the saved model's, by embedding near ties again in float32."""

import logging
from collections.abc import Callable

import numpy as np
from torch import Tensor

logger = logging.getLogger(__name__)

# How far rounding may move a confidence, before it is written with three digits.
CONFIDENCE_SLACK = 0.018
_PROBED = 16
# The tolerance, as a multiple of the largest error that was seen.
_SAFETY = 2.0
# Nearer to 0 or 1 than this, a ceiling cannot move enough to matter.
_STEADY = 0.002


def settle(
    embeddings: np.ndarray,
    slack: np.ndarray,
    exact: Callable[[np.ndarray], np.ndarray],
    error: Callable[[np.ndarray, np.ndarray], float],
) -> tuple[np.ndarray, np.ndarray]:
    """The items whose answers rounding might have changed, and their float32 embeddings.

    The rounding error is measured on the closest ties, then on every item within twice the largest error.

    Args:
        slack: How far each item's scores may move without changing its answer. Below 0 forces a recheck.
        exact: Embeds the items with these indices in float32.
        error: The largest change in these items' scores, given their float32 embeddings.
    """
    order, found, tolerance = np.argsort(slack, kind="stable"), [embeddings[:0]], 0.0
    done, doubted = 0, min(_PROBED + int((slack < 0).sum()), len(order))
    while done < doubted:
        found.append(exact(order[done:doubted]))
        tolerance = max(tolerance, _SAFETY * error(order[done:doubted], found[-1]))
        done, doubted = doubted, int((slack < tolerance).sum())
    logger.debug("Embedded %s of %s items again, for a tolerance of %.3g.", done, len(order), tolerance)
    return order[:done], np.concatenate(found)


def ceiling_error(rounded: Tensor, true: Tensor) -> np.ndarray:
    """How far the log-odds of each item's ceiling have moved."""
    return (true.logit(_STEADY) - rounded.logit(_STEADY)).abs().cpu().numpy()


def confidence_slack(confidence: np.ndarray) -> np.ndarray:
    """How far a confidence's log-odds may move before it changes by `CONFIDENCE_SLACK`."""
    doubt = np.minimum(confidence, 1 - confidence).clip(1e-12)
    moved = doubt + CONFIDENCE_SLACK
    return np.log(moved / doubt * (1 - doubt) / (1 - moved))
