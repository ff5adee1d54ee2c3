"""Settings and inputs for analyses (`--by`, `--weight`), and the rows' provenance. Light to import."""

import hashlib
import logging
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import digest
from contrasort.files.facets import Facet, read_facets
from contrasort.files.links import LINKS
from contrasort.files.ownership import CHANGES, FINDINGS, INDICATORS, MEANS, SUMMARY
from contrasort.files.weights import read_weights
from contrasort.results.rows import Rows
from contrasort.results.settings import Settings

logger = logging.getLogger(__name__)


def with_analysis(rows: Rows, settings: Settings, flags: Mapping[str, Any]) -> Settings:
    """Apply `--by` and `--weight` to `settings`, and refuse analyses that these rows cannot support."""
    if settings.links and not getattr(rows.items, "folder", None):
        if flags.get("links"):
            raise InputError("--links needs a folder of images to link to. Leave it out for this input.")
        settings = replace(settings, links=False)
    if settings.kind == "categories" and not settings.images:
        if flag := next(filter(flags.get, ("levels", "duplicates")), None):
            raise InputError(f"--{flag} is for clusters, and these are categories. Leave it out.")
        settings = replace(settings, levels=False, duplicates=False)
    if (weight := flags.get("weight")) is not None:
        settings = replace(
            settings, weight=rows.table.resolve([weight], option="--weight")[0] if weight else None
        )
    weights_of(rows, settings)
    if (by := flags.get("by")) is None:
        return settings
    is_folder = settings.images and by.strip().lower() == "folder"
    columns = ["folder"] if is_folder else rows.table.resolve(by, option="--by") if by else []
    _read(rows, columns, settings)
    return replace(settings, by=columns)


def weights_of(rows: Rows, settings: Settings, answered: Container[int] = ()) -> list[float] | None:
    """Any survey weights. A blank row needs none, unless it is `answered`."""
    if not settings.weight:
        return None
    if settings.weight not in rows.table.columns:
        raise InputError(
            f"{rows.table.name} has no column {settings.weight!r} of weights. Name another with --weight, or "
            'give --weight "".'
        )
    counted = [bool(name or settings.images) or row in answered for row, name in enumerate(rows.names)]
    return read_weights(rows.table.values(settings.weight), counted, place=rows.table.place)


def named_columns(flags: Mapping[str, Any]) -> dict[str, str | None]:
    """The flags that name columns to analyse, which are therefore not the text."""
    return {"--by": flags.get("by"), "--weight": flags.get("weight")}


def facets_of(rows: Rows, settings: Settings) -> list[Facet]:
    """Facets for the `--by` columns, skipping unusable ones, such as dates that are all the same day."""
    facets = []
    for name in settings.by:
        try:
            facets += _read(rows, [name], settings)
        except InputError as error:
            logger.warning("Nothing is compared by %r this time. %s", name, error)
    return facets


def _read(rows: Rows, columns: Sequence[str], settings: Settings) -> list[Facet]:
    """Read columns as facets. A response that was split into pieces counts once in choosing the bins."""
    sources: Sequence[object] = rows.sources or range(len(rows))
    firsts = list({source: row for row, source in enumerate(sources)}.values())
    place = {sources[row]: at for at, row in enumerate(firsts)}
    whole = {name: rows.column(name, "--by") for name in columns}
    cells = {name: [column[row] for row in firsts] for name, column in whole.items()}
    where, spread = (lambda at: rows.table.place(firsts[at])), [place[source] for source in sources]
    return [
        replace(
            own, codes=own.codes[spread], positions=None if own.positions is None else own.positions[spread]
        )
        for own in (
            read_facets(cells, date_format=settings.date_format or None, place=where) if cells else ()
        )
    ]


def extra_outputs(settings: Settings, *, is_wave: bool = False) -> list[str]:
    """The optional output files that these settings may produce."""
    has_summary = settings.kind == "clusters" or bool(settings.images)
    tables = [SUMMARY] * has_summary + [FINDINGS, MEANS] * bool(settings.by) + [CHANGES] * is_wave
    return tables + [INDICATORS] * settings.indicators + [LINKS] * settings.links


def source_facts(source: str, rows: Rows) -> dict[str, Any]:
    """An input's provenance, for the model card. A folder or Hub data set is hashed by its row ids."""
    path = Path(source).expanduser()
    return {
        "name": path.resolve().name if path.exists() else source,
        "rows": len(set(rows.sources or rows.ids)),
        "sha256": digest(path) or hashlib.sha256("".join(rows.ids).encode()).hexdigest(),
        "date": (date.fromtimestamp(path.stat().st_mtime) if path.exists() else date.today()).isoformat(),
    }
