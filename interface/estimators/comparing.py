"""The columns that an estimator's groups are compared by, and cutting texts into mentions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.configuration.text_cleaning import is_missing, require_column
from contrasort.files.facets import Facet, read_facets
from contrasort.files.mentions import TEXT_COLUMN, split_text

if TYPE_CHECKING:
    import pandas as pd

By: TypeAlias = "pd.DataFrame | pd.Series | Mapping[str, Sequence[object]] | Sequence[Facet]"


def facets_of(by: Any, rows: int, date_format: str | None) -> list[Facet]:
    """From a frame, a Series or a dict of columns. Entries go with the items by position."""
    if by is None or (isinstance(by, list | tuple) and all(isinstance(own, Facet) for own in by)):
        return list(by or ())
    if getattr(by, "ndim", 0) == 1 and hasattr(by, "iloc"):
        by = {"value" if by.name is None else by.name: by}
    if not hasattr(by, "items"):
        raise InputError(
            f'by must hold the columns themselves, as in by=rows[["date"]]; got a {type(by).__name__}.'
        )
    columns = {str(name): list(cells) for name, cells in by.items()}
    for name, cells in columns.items():
        if len(cells) != rows:
            raise InputError(
                f"by has {len(cells):,} entries in {name!r} for {rows:,} items. Give one an item."
            )
    return read_facets(columns, date_format=date_format)


def numbered_sources(sources: Iterable[object] | None, rows: int) -> np.ndarray | None:
    """A number for each item's source."""
    if sources is None:
        return None
    numbers: dict[object, int] = {}
    found = np.array([numbers.setdefault(source, len(numbers)) for source in sources], np.int64)
    if len(found) != rows:
        raise InputError(f"sources has {len(found):,} entries for {rows:,} items. Give one an item.")
    return found


def split_texts(texts: Any, per: str = "sentence", *, boilerplate: Sequence[str] = ()) -> "pd.Series":
    """Each `sentence` or `clause` of each text, under that text's index or position. A blank text stays.

    Args:
        boilerplate: What `TextClusterer.find_boilerplate` gave, to be left out.
    """
    import pandas as pd

    require_column(texts)
    given = (
        texts if isinstance(texts, pd.Series) else pd.Series(texts if isinstance(texts, str) else list(texts))
    )
    if not given.index.is_unique:
        raise InputError(
            "The texts' index repeats, so it cannot tell them apart. Use reset_index(drop=True)."
        )
    hashes = frozenset(boilerplate)
    pieces = [split_text("" if is_missing(text) else str(text), per, hashes) for text in given]
    index = given.index.repeat(list(map(len, pieces)))
    return pd.Series([piece for own in pieces for piece in own], index=index, name=TEXT_COLUMN, dtype=object)
