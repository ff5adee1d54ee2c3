"""The frame that every report shares: templates, styles, scripts and data, as one file."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from contrasort.files.disk import atomic_file
from contrasort.files.ownership import REPORT, require_replaceable
from contrasort.report.charts import training_charts
from contrasort.report.data import Report

_FOLDER = Path(__file__).parent
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
MAP_UNITS = 10_000
_SHARED_SCRIPTS = ("common", "search", "map", "map-svg", "map-controls", "findings")
_PARTS = {"clusters": ("columns", "similar", "view", "filters", "legend", "cards", "sizes")}

# A score's key, its heading and its meaning.
_SCORES = {
    "acc": ("ACC", "the share of items placed correctly, once each cluster is matched to one true label"),
    "nmi": ("NMI", "how much the clusters and the true labels tell about each other"),
    "ari": ("ARI", "agreement on which pairs belong together, where chance scores 0"),
    "micro_f1": ("Micro-F1", "F1 over all decisions, so large categories weigh most"),
    "macro_f1": ("Macro-F1", "the mean of each category's F1, so rare ones count equally"),
    "path_accuracy": ("Path accuracy", "the share of rows whose whole answer is right"),
    "calibration_error": (
        "Calibration error",
        "the mean gap between confidence and accuracy; lower is better",
    ),
}


@dataclass(frozen=True)
class Page:
    """`templates/{kind}.html` is filled from `context`; `assets/{kind}.js` reads `data` in the browser."""

    kind: str
    report: Report
    data: Mapping[str, Any]
    context: Mapping[str, Any]


def render(page: Page, *, editor: Path | None = None) -> bytes:
    """The page as one HTML file.

    Args:
        editor: For a page that is served: a folder whose `templates/edit-{kind}.html` extends the report's,
            and whose `assets/edit.css`, `edit.js` and `edit-{kind}.js` come after the report's.
    """
    report, kind = page.report, page.kind
    scripts = [_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, *_PARTS.get(kind, ()), kind)]
    styles = [_asset("page.css"), _asset("explorer.css"), _asset("findings.css")]
    styles += [_asset("clusters.css")] * (kind == "clusters")
    if editor:
        scripts += [_asset("edit.js", editor), _asset(f"edit-{kind}.js", editor)]
        styles.append(_asset("edit.css", editor))
    script = "\n".join(scripts)
    keys = dict.fromkeys(key for scores in report.scores.values() for key in scores)
    template = _environment(editor).get_template(f"edit-{kind}.html" if editor else f"{kind}.html")
    html = template.render(
        report=report,
        served=editor is not None,
        style="".join(styles),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=to_json(page.data),
        score_columns={key: _SCORES.get(key, (key, "")) for key in keys},
        training_charts=training_charts(report.history),
        **page.context,
    )
    return html.encode(errors="replace")  # A file name that is not valid Unicode must not cost the report.


def write_page(path: str | os.PathLike[str], page: Page) -> None:
    html = render(page)
    require_replaceable(Path(path), REPORT)
    with atomic_file(path) as temporary:
        temporary.write_bytes(html)


@cache
def _environment(editor: Path | None) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder / "templates" for folder in (_FOLDER, editor) if folder]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=percent, shorten=shorten, counted=counted)
    return environment


def to_json(value: object) -> str:
    """JSON that cannot end the script element that holds it, or open a comment there."""
    return _JSON.encode(value).replace("<", "\\u003c")


def map_coordinates(positions: np.ndarray) -> list[int]:
    """Positions in the unit square as x, y, x, y… in whole `MAP_UNITS`; -1 where there is none."""
    return np.nan_to_num(np.rint(positions * MAP_UNITS), nan=-1).astype(int).ravel().tolist()


def rounded(confidence: np.ndarray) -> list[float]:
    return np.nan_to_num(np.asarray(confidence, dtype=float)).clip(0, 1).round(3).tolist()


def require_length(expected: int, each: str, /, **columns: Sized | np.ndarray | None) -> None:
    for name, column in columns.items():
        if column is not None and len(column) != expected:
            raise ValueError(f"{name} needs one entry for each {each}: {expected}, not {len(column)}.")


def percent(fraction: float | None, digits: int = 0) -> str:
    return "–" if fraction is None or not math.isfinite(fraction) else f"{fraction:.{digits}%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _asset(name: str, folder: Path = _FOLDER) -> str:
    return (folder / "assets" / name).read_text(encoding="utf-8")
