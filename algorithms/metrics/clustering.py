"""Agreement between clusters and true labels."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def clustering_scores(truth: Iterable[Hashable], clusters: Iterable[Hashable]) -> dict[str, float]:
    """Score clusters against labels of any type and count.

    Returns:
        `acc`, the share of rows that agree under the best one-to-one matching of clusters to labels;
        `nmi`, normalised by the arithmetic mean of the entropies; and `ari`. A perfect score is 1.
    """
    expected, found = _number(truth), _number(clusters)
    if len(expected) != len(found) or not len(found):
        raise ValueError(f"Scoring needs one cluster a label, got {len(found)} for {len(expected)} labels.")
    counts = contingency_matrix(expected, found)
    return {
        "acc": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(found)),
        "nmi": float(normalized_mutual_info_score(expected, found, average_method="arithmetic")),
        "ari": float(adjusted_rand_score(expected, found)),
    }


def plain_label(label: Hashable) -> Hashable:
    """Unwrap a NumPy or torch scalar (tensors hash by identity), and make all NaNs one label."""
    value = label.item() if hasattr(label, "item") else label
    return None if isinstance(value, float) and np.isnan(value) else value


def _number(labels: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(plain_label(label), len(numbers)) for label in labels])
