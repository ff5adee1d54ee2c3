"""Puts the page together from its templates, styles, scripts and data."""

import base64
import hashlib
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from contrasort.files.disk import atomic_file
from contrasort.files.ownership import REPORT, require_replaceable
from contrasort.report.contents import Contents, contents_of
from contrasort.report.data import Report
from contrasort.report.layout import Layout, lay_out
from contrasort.report.lettering import counted, percent, shorten, to_json
from contrasort.report.overview import overview_of

_FOLDER = Path(__file__).parent
_STYLES = ("page", "overview", "groups", "rows")
_SCRIPTS = (
    *("common", "search", "sorting", "similarity", "address", "map", "map-svg", "map-controls"),
    *("overview", "groups", "filters", "row-map", "rows", "row-view", "download"),
)


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    """Write a `ClusterReport` or a `TaxonomyReport` as one HTML file that needs no network."""
    require_replaceable(Path(path), REPORT)
    html = render_report(report)
    with atomic_file(path) as temporary:
        temporary.write_bytes(html)


def render_report(report: Report) -> bytes:
    contents = contents_of(report)
    layout = lay_out(contents)
    return render(layout, contents.sorting.to_json(layout.rows), render_overview(contents))


def render_overview(contents: Contents, *, served: bool = False) -> str:
    """The Overview's HTML. The other views are drawn in the browser."""
    return _environment().get_template("overview.html").render(served=served, **overview_of(contents))


def render(layout: Layout, sorting: Mapping[str, Any], overview: str, *, editor: Path | None = None) -> bytes:
    """The whole page.

    Args:
        editor: For a served page, the folder whose `templates/editor.html` extends the page, and whose
            `assets` are added to the page's, in the order of their names.
    """
    added = sorted((editor / "assets").iterdir()) if editor else []
    styles = [*(_FOLDER / "assets" / f"{name}.css" for name in _STYLES), *added]
    scripts = [*(_FOLDER / "assets" / f"{name}.js" for name in _SCRIPTS), *added, _FOLDER / "assets/start.js"]
    style, script = (
        "\n".join(file.read_text(encoding="utf-8") for file in files if file.suffix == suffix)
        for files, suffix in ((styles, ".css"), (scripts, ".js"))
    )
    template = _environment(editor).get_template("editor.html" if editor else "page.html")
    html = template.render(
        page=layout.data,
        served=editor is not None,
        overview=overview,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=to_json({"page": layout.data, "sorting": sorting}),
    )
    return html.encode(errors="replace")  # A file name that is not valid Unicode must not cost the report.


@cache
def _environment(editor: Path | None = None) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder / "templates" for folder in (_FOLDER, editor) if folder]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=percent, shorten=shorten, counted=counted)
    return environment
