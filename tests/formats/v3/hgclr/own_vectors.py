"""Items that bring their own embedding. They travel as texts, so that every later step treats both alike."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .errors import InputError

NO_TEXT = "(no text)"


class OwnVector(str):
    """A row's text, to be shown, and its vector, which alone the model reads and which tells rows apart."""

    content: bytes

    def __new__(cls, text: str, content: bytes) -> Self:
        item = super().__new__(cls, text or NO_TEXT)
        item.content = content
        return item

    @property
    def vector(self) -> np.ndarray:
        return np.frombuffer(self.content, np.float32)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnVector) and self.content == other.content

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.content)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.content)


def vector_size(items: Sequence[str]) -> int:
    """The length of the items' own vectors; 0 if they are plain texts."""
    first = next(filter(None, items), None)
    return len(first.vector) if isinstance(first, OwnVector) else 0


def holds_vectors(values: Any) -> bool:
    """Whether `values` is a matrix of floats with several columns, or a list or column of such rows."""
    if len(getattr(values, "shape", ())) == 2:
        kinds = getattr(values, "dtypes", [getattr(values, "dtype", "")])
        is_dense = not hasattr(values, "toarray")
        return is_dense and values.shape[1] > 1 and all("float" in str(kind).lower() for kind in kinds)
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__len__"):
        return False
    first = next((row for row in values if row is not None and not isinstance(row, float)), None)
    if isinstance(first, list | tuple):
        return len(first) > 1 and any(isinstance(number, float | np.floating) for number in first)
    return getattr(first, "ndim", 0) == 1 and "float" in str(getattr(first, "dtype", ""))


def with_vectors(
    vectors: Any, texts: Sequence[str] | None = None, *, place: Any = "item {}".format
) -> list[str]:
    """An `OwnVector` for each row, or "" where the row is None or wholly NaN.

    Args:
        place: Words for where the user finds a row, given its index.
    """
    if hasattr(vectors, "detach"):
        vectors = vectors.detach().float().cpu().numpy()
    rows = vectors.to_numpy(na_value=np.nan) if hasattr(vectors, "iloc") and vectors.ndim == 2 else vectors
    if texts is not None and len(texts) != len(rows):
        raise InputError(f"There are {len(texts):,} texts and {len(rows):,} vectors. Give one vector a text.")
    items, size = [], 0
    for index, row in enumerate(rows):
        try:
            with np.errstate(over="ignore"):
                vector = np.asarray(row, np.float32)
        except (TypeError, ValueError):
            raise InputError(f"The vector of {place(index)} is not a list of numbers. Correct it.") from None
        if np.isnan(vector).all():
            items.append("")
            continue
        size = size or vector.size
        if vector.ndim != 1 or vector.size < 2 or not np.isfinite(vector).all():
            raise InputError(
                f"The vector of {place(index)} is not a list of several finite numbers. Correct it, or "
                "leave it blank."
            )
        if vector.size != size:
            raise InputError(
                f"The vector of {place(index)} has {vector.size:,} numbers, and the first has {size:,}. "
                "Make them all with one encoder."
            )
        items.append(OwnVector("" if texts is None else texts[index], vector.tobytes()))
    return items
