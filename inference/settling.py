"""Makes bfloat16 predictions match the saved model's, by embedding near ties again in float32."""

import logging
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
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
    error: Callable[[np.ndarray, np.ndarray], ArrayLike],
) -> tuple[np.ndarray, np.ndarray]:
    """The items whose answers rounding might have changed, and their float32 embeddings.

    The rounding error is measured on the closest ties, then on every item within twice the largest error.

    Args:
        slack: How far each item's scores may move without changing its answer. Below 0 forces a recheck.
            Scores that rounding moves by different amounts get a column each, and so their own tolerance.
        exact: Embeds the items with these indices in float32.
        error: The largest change in these items' scores, for each column, given their float32 embeddings.
    """
    slack = np.column_stack([slack])
    doubted = np.any(slack < 0, axis=1)
    doubted[np.argsort(np.where(slack < 0, np.inf, slack), axis=0, kind="stable")[:_PROBED]] = True
    done, found, tolerance = np.arange(0), [embeddings[:0]], np.zeros(slack.shape[1])
    while len(items := np.setdiff1d(np.flatnonzero(doubted), done)):
        found.append(exact(items))
        tolerance = np.maximum(tolerance, np.multiply(_SAFETY, error(items, found[-1])))
        done, doubted = np.concatenate([done, items]), np.any(slack < tolerance, axis=1)
    logger.debug("Embedded %s of %s items again, for a tolerance of %s.", len(done), len(slack), tolerance)
    return done, np.concatenate(found)


def ceiling_slack(ceiling: Tensor, confidence: np.ndarray) -> np.ndarray:
    """How far a ceiling's log-odds may move: down to the `confidence` under it, then by that one's slack."""
    headroom = ceiling.logit(_STEADY).cpu().numpy() - logit(confidence)
    return headroom.clip(0) + confidence_slack(confidence)


def ceiling_error(rounded: Tensor, true: Tensor) -> np.ndarray:
    """How far the log-odds of each item's ceiling have moved."""
    return (true.logit(_STEADY) - rounded.logit(_STEADY)).abs().cpu().numpy()


def confidence_slack(confidence: np.ndarray) -> np.ndarray:
    """How far a confidence's log-odds may move before it changes by `CONFIDENCE_SLACK`."""
    doubt = np.minimum(confidence, 1 - confidence).clip(1e-12)
    moved = doubt + CONFIDENCE_SLACK
    return np.log(moved / doubt * (1 - doubt) / (1 - moved))
