"""The rows that findings and their charts count, and which of those are copies of one message."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from contrasort.files.tables.columns import count_words

_FEWEST_WORDS = 4  # Different people do give the same short answer.


@dataclass(frozen=True, eq=False)
class Observations:
    """The rows that are in some group.

    Attributes:
        members: The 0/1 membership matrix, (observations, groups). Groups may overlap.
        rows: Each observation's sheet row; for a response split into pieces, the first piece's.
        messages: An id shared by copies of the same message.
    """

    members: sparse.csr_matrix
    rows: np.ndarray
    messages: np.ndarray

    @classmethod
    def of(
        cls, members: sparse.csr_matrix, *, items: Sequence[Hashable] = (), units: np.ndarray | None = None
    ) -> Self:
        """Build from a sheet's (rows, groups) membership matrix.

        Args:
            items: Each row's text, or anything else that is equal for copies.
            units: Each row's source response. If given, a response counts once per group that it mentions.
        """
        rows = np.arange(members.shape[0])
        _, firsts, sources = np.unique(
            rows if units is None else units, return_index=True, return_inverse=True
        )
        gather = sparse.csr_matrix((np.ones(len(rows)), (sources, rows)), (len(firsts), len(rows)))
        members = sparse.csr_matrix(gather @ members > 0, dtype=np.int64)
        pieces = defaultdict(list)
        for source, item in zip(sources.tolist(), items, strict=False):
            pieces[source].append(item.casefold() if type(item) is str else item)
        messages, first = np.arange(len(firsts)), dict[Hashable, int]()
        for source, own in pieces.items():
            earlier = first.setdefault(tuple(own), source)
            if earlier != source and not _is_short(own):
                messages[source] = earlier
        kept = members.getnnz(axis=1) > 0
        return cls(members[kept], firsts[kept], messages[kept])

    def without_copies(self, codes: np.ndarray) -> np.ndarray:
        """Indices of the observations that have a bin in `codes`, keeping one copy of a message per bin."""
        known = np.flatnonzero(codes >= 0)
        keys = self.messages[known] * (codes.max(initial=0) + 1) + codes[known]
        return known[np.sort(np.unique(keys, return_index=True)[1])]

    def counts(self, codes: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        """Observations per group and bin, shaped (groups, bins), and the total per bin."""
        known = np.flatnonzero(codes >= 0)
        table = sparse.csr_matrix((np.ones(len(known)), (codes[known], known)), (bins, len(codes)))
        return (table @ self.members).T.toarray(), table.getnnz(axis=1).astype(float)


def _is_short(pieces: Sequence[Hashable]) -> bool:
    return all(type(own) is str for own in pieces) and count_words(" ".join(map(str, pieces))) < _FEWEST_WORDS
