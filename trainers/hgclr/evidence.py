"""Computes closed-form scores ("signals") per end point, and folds their weighted sum into a `PathHead`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from contrasort.algorithms.geometry import multi_hot
from contrasort.algorithms.ridge import Design, Ridge, blocks
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.modeling.path_scoring import WHOLE_NAME, PathHead

SIGNALS = (
    "ridge",  # Ridge regression on the embedding and the words.
    "lineage",  # The mean of ridge regression for the end point's ancestors.
    "prototype",  # Cosine with the sum of the examples and the name.
    "count",  # log(1 + examples).
    "whole_name",  # Whether the text holds all of the name's terms.
    "constant",
    "empty",  # Whether the end point has no example.
    "empty_prototype",  # `prototype`, for such an end point.
)
_PENALTY = 0.3
_EMBEDDING_SCALE = 0.55
_INTERCEPT_SCALE = 0.3
_NAME_WORTH = 2.0  # In examples.


@dataclass(frozen=True)
class Names:
    """Zero-shot features of the end points, from their names alone.

    Attributes:
        own: (ends, d) unit embeddings of the last name.
        shares: (ends, terms): each term's share of the name.
    """

    tree: Taxonomy
    ends: list[int]
    own: np.ndarray
    shares: sparse.csr_matrix

    @cached_property
    def _lineages(self) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
        lineages, leaves = [self.tree.lineage(end) for end in self.ends], set(self.tree.leaves)
        # A leaf at the top level stands in for its own ancestors, or it would start behind deeper ones.
        above = [nodes[:-1] if nodes[-1] in leaves and len(nodes) > 1 else nodes for nodes in lineages]
        return multi_hot(lineages, len(self.tree)), normalize(multi_hot(above, len(self.tree)), "l1")

    def along_lineage(self, values: np.ndarray) -> np.ndarray:
        """Sum (rows, ends) values up the tree, and give each end point the mean over its ancestors."""
        summing, averaging = self._lineages
        return (averaging @ (summing.T @ values.T)).T


class Evidence:
    """Every end point's signals, fitted on a set of examples.

    Args:
        unit: (rows, d) unit embeddings.
        words: (rows, terms) TF-IDF.
        targets: (rows, ends), multi-hot.
        groups: Rows with the same targets that are held out together. Without them, only `fill` works.
    """

    def __init__(
        self,
        unit: np.ndarray,
        words: sparse.csr_matrix,
        targets: sparse.csr_matrix,
        names: Names,
        groups: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.unit, self.words, self.targets, self.names = unit, words, targets, names
        self.ridge = Ridge(_design(unit, words), targets, penalty=_PENALTY, groups=groups)
        self.sums = targets.T @ unit + _NAME_WORTH * names.own
        self.counts = np.log1p(targets.getnnz(axis=0)).astype(np.float32)
        if groups is not None:
            membership = multi_hot(groups, len(unit))
            self._group_sums = membership.T @ (membership @ unit)

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), ends, signals) for training rows, as if each row's group had not been seen."""
        unit, ridge = self.unit[rows], self.ridge.held_out(rows)
        prototype = unit @ normalize(self.sums).T
        row, end = self.targets[rows].nonzero()
        prototype[row, end] = (unit[row] * normalize(self.sums[end] - self._group_sums[rows][row])).sum(1)
        return self._signals(unit, self.words[rows], ridge, prototype)

    def of(self, unit: np.ndarray, words: sparse.csr_matrix) -> np.ndarray:
        """(rows, ends, signals) for new texts."""
        return self._signals(
            unit, words, _design(unit, words) @ self.ridge.weights, unit @ normalize(self.sums).T
        )

    def _signals(
        self, unit: np.ndarray, words: sparse.csr_matrix, ridge: np.ndarray, prototype: np.ndarray
    ) -> np.ndarray:
        coverage = ((words > 0) @ self.names.shares.T).toarray()
        signals = {
            "ridge": ridge,
            "lineage": self.names.along_lineage(ridge),
            "prototype": prototype,
            "count": self.counts,
            "whole_name": coverage > WHOLE_NAME,
            "constant": 1,
            "empty": self.counts == 0,
            "empty_prototype": prototype * (self.counts == 0),
        }
        return np.stack(
            [np.broadcast_to(signals[name], ridge.shape) for name in SIGNALS], -1, dtype=np.float32
        )

    def held_out_scores(self, rows: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """(len(rows), ends): the weighted sum of `held_out`."""
        parts = blocks(len(rows), len(self.counts) * len(SIGNALS))
        return np.vstack([self.held_out(rows[part]) @ mix for part in parts])

    def fill(self, head: PathHead, mix: np.ndarray) -> None:
        """Make `head` compute the signals' sum, weighted by `mix`. A term keeps only its largest weights."""
        weight = dict(zip(SIGNALS, mix.tolist(), strict=True))
        empty, width = self.counts == 0, self.unit.shape[1]

        def blend(ridge: np.ndarray) -> np.ndarray:
            return weight["ridge"] * ridge + weight["lineage"] * self.names.along_lineage(ridge)

        dense, terms = blend(self.ridge.weights[: width + 1]), self.ridge.weights[width + 1 :]
        prototypes = normalize(self.sums) * (weight["prototype"] + weight["empty_prototype"] * empty)[:, None]
        linear = _EMBEDDING_SCALE * dense[:-1].T + prototypes
        bias = weight["count"] * self.counts + weight["constant"] + weight["empty"] * empty
        copy_into(head.linear.weight, linear)
        copy_into(head.linear.bias, bias + _INTERCEPT_SCALE * dense[-1])
        fill_votes(head, terms, blend)
        fill_names(head, self.names.shares, weight["whole_name"])


def fill_names(head: PathHead, shares: sparse.csr_matrix, weight: float) -> None:
    """Make `head` add `weight` for a text that holds a whole name, given each term's share of each."""
    copy_into(head.name_weights, np.array([0, weight]))
    end = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
    place = np.arange(shares.nnz) - shares.indptr[end]
    for buffer, values in ((head.name_terms, shares.indices + 1), (head.name_shares, shares.data)):
        table = np.zeros(buffer.shape)
        table[end, place] = values
        copy_into(buffer, table)


def fill_votes(head: PathHead, terms: np.ndarray, votes_of: Callable[[np.ndarray], np.ndarray]) -> None:
    """Store each term's largest weights in `head`. `votes_of` maps rows of `terms` to all their weights."""
    kept = head.term_ends.shape[1]
    for part in blocks(*terms.shape):
        votes = votes_of(terms[part])
        ends = np.argpartition(-np.abs(votes), kept - 1, axis=1)[:, :kept]
        copy_into(head.term_ends[1:][part], ends)
        copy_into(head.term_weights[1:][part], np.take_along_axis(votes, ends, 1))


def _design(unit: np.ndarray, words: sparse.csr_matrix) -> Design:
    intercept = np.full((len(unit), 1), _INTERCEPT_SCALE, np.float32)
    return Design(np.hstack([_EMBEDDING_SCALE * unit, intercept]), words)


def copy_into(tensor: torch.Tensor, values: np.ndarray) -> None:
    tensor.detach().copy_(torch.from_numpy(values))
