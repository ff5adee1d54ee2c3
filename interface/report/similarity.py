"""Short codes for embeddings, among which the page finds a row's nearest neighbours.

Each row is projected on the strongest directions, turned at random so that all coordinates vary alike, and
rounded to a few bits a coordinate. The cosine of two codes is then near that of their rows.
"""

from dataclasses import dataclass

import numpy as np

from contrasort.report.projection import CHUNK, unit

BUDGET = 1_500_000  # Bytes, which base64 makes 2 MB.
MOST_COORDINATES = 192
ROWS_FITTED = 1_500
# By bits, the even spacing that rounds a standard normal variable with least error (Max, 1960).
_SPACING = {2: 0.996, 4: 0.335}


@dataclass(frozen=True, eq=False)
class Codes:
    """`packed` is (rows, bytes). Each byte holds coordinates of `bits` bits, the first in its lowest."""

    packed: np.ndarray
    bits: int

    def unpacked(self) -> np.ndarray:
        """(rows, coordinates), centred on zero: what `assets/similar.js` compares."""
        steps = self.packed[:, :, None] >> np.arange(0, 8, self.bits, dtype=np.uint8) & (2**self.bits - 1)
        return steps.reshape(len(steps), -1).astype(np.float32) * 2 - (2**self.bits - 1)


def encode(embeddings: np.ndarray, *, seed: int = 0) -> Codes:
    """Codes for (rows, dim) embeddings, of at most `BUDGET` bytes in all."""
    rows, dim = embeddings.shape
    room = max(1, BUDGET // max(rows, 1))
    # With little room, more coordinates are worth more than finer ones.
    bits = 4 if 4 * room >= min(dim, MOST_COORDINATES) else 2
    per_byte = 8 // bits
    width = min(room, -(-min(dim, MOST_COORDINATES) // per_byte))
    packed = np.zeros((rows, width), dtype=np.uint8)
    if not rows:
        return Codes(packed, bits)

    rng = np.random.default_rng(seed)
    sample = unit(embeddings[np.sort(rng.permutation(rows)[:ROWS_FITTED])])
    mean = sample.mean(axis=0)
    axes = _mixed_axes(sample - mean, width * per_byte, rng)
    scale, half = np.float32(np.sqrt(axes.shape[1]) / _SPACING[bits]), 2 ** (bits - 1)
    for begin in range(0, rows, CHUNK):
        coordinates = unit((unit(embeddings[begin : begin + CHUNK]) - mean) @ axes)
        steps = np.clip(coordinates * scale + half, 0, 2 * half - 1).astype(np.uint8)
        for place in range(per_byte):
            packed[begin : begin + CHUNK] |= steps[:, place::per_byte] << (place * bits)
    return Codes(packed, bits)


def _mixed_axes(centred: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(dim, count); about the principal subspace, by subspace iteration, in a random orthonormal basis."""
    axes = rng.standard_normal((centred.shape[1], count), dtype=np.float32)
    for _ in range(2):
        axes = centred.T @ (centred @ axes)
    axes = np.linalg.qr(axes)[0]
    turn = np.linalg.qr(rng.standard_normal((count, count), dtype=np.float32))[0]
    return axes @ turn[: axes.shape[1]]
