"""Writes a folder's shares, its means by group, its changes since the last wave, and its 0/1 columns."""

from collections.abc import Sequence
from pathlib import Path

from contrasort.files.facets import Facet
from contrasort.files.ownership import CHANGES, INDICATORS, MEANS, SHARES
from contrasort.files.tables import RowWriter
from contrasort.files.tables.writing import write_columns
from contrasort.report.data import Figures
from contrasort.steering.coding import Coding
from contrasort.steering.shares import Mean, Share, as_columns, indicator_columns, share_table
from contrasort.steering.waves import Change
from contrasort.verbs.sorter import Sorter


def write_tables(
    sorter: Sorter, coding: Coding, folder: Path, figures: Figures, facets: Sequence[Facet]
) -> None:
    write_columns(folder / SHARES, as_columns(share_table(coding, facets), Share))
    if figures.means:
        write_columns(folder / MEANS, as_columns(figures.means, Mean))
    if figures.comparison:
        write_columns(folder / CHANGES, as_columns(figures.comparison.changes, Change))
    if sorter.settings.indicators:
        with RowWriter(folder / INDICATORS) as writer:
            writer.write(sorter.rows.table, indicator_columns(coding.labels, coding.members))
