"""Ridge regression in closed form, with what it would predict for each row had it not seen that row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

_BLOCK_CELLS = 1 << 24
# Columns that most rows use are multiplied faster as a dense block.
_DENSE_COLUMNS = 600


@dataclass(frozen=True)
class Design:
    """A (rows, width) float32 matrix, whose first columns are `dense` and whose others are `words`."""

    dense: np.ndarray
    words: sparse.csr_matrix

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: np.ndarray | slice) -> "Design":
        return Design(self.dense[rows], self.words[rows])

    def __matmul__(self, matrix: np.ndarray) -> np.ndarray:
        return self.dense @ matrix[: self.dense.shape[1]] + self.words @ matrix[self.dense.shape[1] :]

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.words.shape[1]

    def transposed_times(self, matrix: np.ndarray | sparse.csr_matrix) -> np.ndarray:
        words = self.words.T @ matrix
        return np.vstack([self.dense.T @ matrix, words.toarray() if sparse.issparse(words) else words])


def blocks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows, few enough at a time that a dense block of that width stays small."""
    size = max(1, _BLOCK_CELLS // max(width, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


class Ridge:
    """Solves over rows or over columns, whichever are fewer.

    Args:
        targets: (rows, outputs).
        groups: A partition of the rows. If given, `held_out` works, at about twice the cost.
    Attributes:
        weights: (width, outputs).
    """

    def __init__(
        self,
        design: Design,
        targets: sparse.csr_matrix,
        *,
        penalty: float,
        groups: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.design, self.targets = design, targets
        over_rows = len(design) <= design.width
        gram = _row_gram(design) if over_rows else _column_gram(design)
        gram[np.diag_indices_from(gram)] += penalty
        factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        self.weights = np.empty((design.width, targets.shape[1]), np.float32)
        for outputs in blocks(targets.shape[1], design.width):
            some = targets[:, outputs]
            known = some.toarray() if over_rows else design.transposed_times(some)
            solved = linalg.cho_solve(factor, known, check_finite=False)
            self.weights[:, outputs] = design.transposed_times(solved) if over_rows else solved
        if groups is not None:
            inverse = inverse_from_factor(factor[0])
            if over_rows:
                parts = [penalty * inverse[np.ix_(rows, rows)] for rows in groups]
            else:
                parts = _unexplained(design, inverse, groups)
            self._inflation = _block_diagonal([np.linalg.inv(part) for part in parts], groups)

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """(len(rows), outputs): each row's prediction by the solution without that row's group.

        With H the hat matrix, a group's residuals then grow by the inverse of its block of I - H.
        """
        inflation = self._inflation[rows]
        mixed = Design(inflation @ self.design.dense, inflation @ self.design.words)
        return (self.targets[rows] - inflation @ self.targets).toarray() + mixed @ self.weights


def _row_gram(design: Design) -> np.ndarray:
    order = np.argsort(-design.words.getnnz(axis=0), kind="stable")
    dense = np.hstack([design.dense, design.words[:, order[:_DENSE_COLUMNS]].toarray()])
    rare = design.words[:, order[_DENSE_COLUMNS:]]
    gram, transposed = dense @ dense.T, rare.T.tocsr()
    for rows in blocks(len(design), len(design)):
        gram[rows] += (rare[rows] @ transposed).toarray()
    return gram


def _column_gram(design: Design) -> np.ndarray:
    gram, split = np.empty((design.width, design.width), np.float32), design.dense.shape[1]
    gram[:, :split] = design.transposed_times(design.dense)
    gram[:split, split:] = gram[split:, :split].T
    transposed = design.words.T.tocsr()
    for terms in blocks(transposed.shape[0], design.width):
        gram[split:, split:][terms] = (transposed[terms] @ design.words).toarray()
    return gram


def inverse_from_factor(upper_factor: np.ndarray) -> np.ndarray:
    """The inverse of a matrix from its Cholesky factor, in the factor's own memory."""
    inverse = linalg.lapack.spotri(upper_factor, overwrite_c=True)[0].T
    for rows in blocks(len(inverse), 8 * len(inverse)):  # LAPACK fills only one triangle.
        corner = np.tril(inverse[rows, rows])
        inverse[rows, rows] = corner + np.tril(corner, -1).T
        inverse[rows, rows.stop :] = inverse[rows.stop :, rows].T
    return inverse


def _unexplained(design: Design, inverse: np.ndarray, groups: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Each group's block of I - H, from the inverse over columns."""
    parts = []
    for some in blocks(len(groups), design.width * max(map(len, groups))):
        members = design[np.concatenate(groups[some])]
        solved, start = members @ inverse, 0
        plain = np.hstack([members.dense, members.words.toarray()])
        for rows in groups[some]:
            own = slice(start, start := start + len(rows))
            parts.append(np.eye(len(rows), dtype=np.float32) - solved[own] @ plain[own].T)
    return parts


def _block_diagonal(parts: Sequence[np.ndarray], groups: Sequence[Sequence[int]]) -> sparse.csr_matrix:
    rows = np.concatenate([np.repeat(group, len(group)) for group in groups])
    columns = np.concatenate([np.tile(group, len(group)) for group in groups])
    return sparse.csr_matrix((np.concatenate([part.ravel() for part in parts]), (rows, columns)))
