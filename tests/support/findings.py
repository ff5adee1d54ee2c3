"""One small sheet with dates, regions and findings about them, sorted into clusters or into categories."""

from dataclasses import replace

import numpy as np

from contrasort.configuration.taxonomy import read_path
from contrasort.files.facets import Facet
from contrasort.report import ClusterReport, TaxonomyReport
from contrasort.report.data import Figures, Level
from contrasort.steering.coding import Coding
from contrasort.steering.findings import Finding
from contrasort.steering.share_estimates import Membership
from contrasort.steering.shares import share_table

MONTHS = ["Jan 2025", "Feb 2025", "Mar 2025", "Apr 2025"]
NAMES = ["Kettles", "Pans", "Kites", "Dolls"]
PARENTS = ["Kitchen", "Toys"]
PATHS = ["Kitchen > Kettles", "Kitchen > Pans", "Toys > Kites", "Toys > Dolls"]

# Forty rows a month. Kettles take 4, 8, 12 and 16 of them, and pans the rest of the first 24. Kites take 12
# and dolls 4. So the sizes are 40, 56, 48 and 16. The second half of each month's rows are from the South.
ROWS = np.arange(160)
MONTH, _PLACE = np.divmod(ROWS, 40)
GROUP = np.select([_PLACE < 4 * (MONTH + 1), _PLACE < 24, _PLACE < 36], [0, 1, 2], 3)
TEXTS = [f"ticket {row} about {NAMES[group].lower()}" for row, group in enumerate(GROUP)]
CONFIDENCE = (20 + ROWS // 2) / 100
ANSWERED = [3, 30]
CELLS = {
    "id": [f"{row:05}" for row in ROWS],
    "message": TEXTS,
    "date": [f"2025-{month + 1:02}-{row % 28 + 1:02}" for row, month in enumerate(MONTH)],
    "amount": [f"{row}.50" for row in ROWS],
    "Confidence": ["high"] * 160,
}


def finding(**changes):
    found = Finding(
        group=0,
        name="Kettles",
        column="date",
        value="",
        direction="rising",
        rows=16,
        total=40,
        baseline_rows=4,
        baseline_total=40,
        share=0.4,
        baseline=0.1,
        ratio=4,
        low=2,
        high=8,
        q_value=0.001,
        sentence="Kettles are rising.",
    )
    return replace(found, **changes)


def _held_out():
    """The first two months. Four of their eight dolls are taken for kites."""
    given = np.where((GROUP == 3) & (MONTH == 0), 2, GROUP)
    truth, predicted = ([[read_path(PATHS[group])] for group in groups[:80]] for groups in (GROUP, given))
    rows = {"texts": TEXTS[:80], "truth": truth, "predicted": predicted, "confidence": CONFIDENCE[:80]}
    return {"nodes": list(map(read_path, PARENTS + PATHS)), "support": {}, **rows}


def sheet_report(kind, **changes):
    """The sheet as "clusters" or as "categories". The first's broad groups are the second's parents."""
    nested = kind == "categories"
    names = PATHS if nested else NAMES
    members = Membership(sorted(PARENTS + PATHS) if nested else NAMES, nested=nested)
    coding = Coding.of(members, TEXTS, TEXTS, [(names[group],) for group in GROUP], CONFIDENCE, ANSWERED)
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(4, 16))[GROUP] + 0.3 * rng.normal(size=(160, 16))
    south = {"column": "region", "value": "South", "direction": "more"}
    shared = {
        "title": "Tickets",
        "items": TEXTS,
        "coding": coding,
        "cells": CELLS,
        "doubts": {3: (names[1],)},
        "figures": Figures(coding.estimate(), share_table(coding)),
        "facets": [
            Facet("date", "time", MONTHS, MONTH),
            Facet("region", "category", ["North", "South"], _PLACE // 20),
            Facet("shop", "category", ["Online", "High street"], ROWS % 3 - 1),
        ],
        "findings": [
            finding(name=names[0]),
            finding(name=names[2], sentence="Kites sell in the South.", **south),
            finding(name="Toys", level="" if nested else "broad", sentence="So do all toys.", **south),
        ],
    }
    if nested:
        return TaxonomyReport(**_held_out() | {"embed": embeddings.__getitem__} | shared | changes)
    halves = [f"{half} {name.lower()}" for name in NAMES for half in ("Early", "Late")]
    own = {
        "clusters": GROUP,
        "confidence": CONFIDENCE,
        "names": NAMES,
        "embeddings": embeddings,
        "keywords": [["steam"], ["frying"], ["string"], ["porcelain"]],
        "broader": [Level(title="Broad", groups=GROUP // 2, names=PARENTS)],
        "finer": [Level(title="Fine", groups=2 * GROUP + MONTH // 2, names=halves)],
    }
    return ClusterReport(**own | shared | changes)
