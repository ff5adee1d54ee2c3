"""The frame that every report shares: templates, styles, scripts and data, as one file."""

import base64
import hashlib
import json
import math
import os
from collections.abc import Mapping, Sized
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


def write_page(
    path: str | os.PathLike[str], kind: str, report: Report, *, data: Mapping[str, Any], **context: Any
) -> None:
    """Fill `templates/{kind}.html` from `context`; `assets/{kind}.js` reads `data` in the browser."""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=percent, shorten=shorten, counted=counted)
    script = "\n".join(_asset(f"{name}.js") for name in ("common", "map", "map-controls", kind))
    keys = dict.fromkeys(key for scores in report.scores.values() for key in scores)
    page = environment.get_template(f"{kind}.html").render(
        report=report,
        style=_asset("page.css") + _asset("explorer.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=to_json(data),
        score_columns={key: _SCORES.get(key, (key, "")) for key in keys},
        training_charts=training_charts(report.history),
        **context,
    )
    require_replaceable(Path(path), REPORT)
    with atomic_file(path) as temporary:
        # A file name that is not valid Unicode must not cost the whole report.
        temporary.write_bytes(page.encode(errors="replace"))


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


def _asset(name: str) -> str:
    return (_FOLDER / "assets" / name).read_text(encoding="utf-8")
