"""What a command is asked to work out beside the groups. A folder remembers it for the next command."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.files.facets import Facet, read_facets
from contrasort.files.ownership import FINDINGS, is_own
from contrasort.files.tables import RowWriter, Table

logger = logging.getLogger(__name__)

_ASKED = ("by", "date_format", "duplicates", "levels", "top_k")


@dataclass(frozen=True)
class Analysis:
    """The flags of the same names.

    Attributes:
        facets: The columns `by`, once they have been read.
    """

    by: Sequence[str] = ()
    date_format: str | None = None
    duplicates: bool = False
    levels: bool = False
    top_k: int = 1
    facets: Sequence[Facet] = field(default=(), compare=False)

    @classmethod
    def of(cls, table: Table, flags: Mapping[str, Any], earlier: Mapping[str, Any] | None = None) -> Self:
        """What `flags` ask of `table`. Where they are silent, an `earlier` command's `as_asked` holds."""
        given = {name: flags[name] for name in _ASKED if flags.get(name) or flags.get(name) == ""}
        asked = cls(**{name: value for name, value in (earlier or {}).items() if name in _ASKED} | given)
        if "by" in given:
            columns = table.resolve(given["by"], option="--by") if given["by"] else []
            return replace(asked, by=columns, facets=asked._read(table, columns))
        facets = []
        for name in asked.by:  # These rows may be one day's, or one region's.
            try:
                facets += asked._read(table, [f"input_{name}" if f"input_{name}" in table.columns else name])
            except InputError as error:
                logger.warning("Nothing is compared by %r this time. %s", name, error)
        return replace(asked, facets=facets)

    def _read(self, table: Table, columns: list[str]) -> list[Facet]:
        cells = {name: table.values(name) for name in columns}
        return read_facets(cells, date_format=self.date_format or None, place=table.place) if cells else []

    def take(self, rows: list[int]) -> Self:
        """The same, of these rows of the table."""
        facets = [
            replace(
                own, codes=own.codes[rows], positions=None if own.positions is None else own.positions[rows]
            )
            for own in self.facets
        ]
        return replace(self, facets=facets)

    def as_asked(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ASKED}

    def outputs(self, out: Path) -> list[str]:
        """The names in `out` that a run may replace with findings, or as an earlier run's findings."""
        return [FINDINGS] if self.facets or is_own(out / FINDINGS) else []


def write_columns(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    with RowWriter(path) as writer:
        writer.write(Table([], [[]] * len(next(iter(columns.values())))), columns)
