"""A small sheet with a date, a region and findings about them, for either report."""

from dataclasses import replace

import numpy as np

from contrasort.files.facets import Facet
from contrasort.steering.findings import Finding
from support.reports import KETTLES, PANS, TOYS_OTHER, taxonomy_report

MONTHS = ["Jan 2025", "Feb 2025", "Mar 2025", "Apr 2025"]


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


def sheet_report(**changes):
    """Forty rows a month. Kettles take 4, 8, 12 and 16 of them, all in the North; toys take the South."""
    month, place = np.divmod(np.arange(160), 40)
    paths = [
        [TOYS_OTHER if at >= 20 else KETTLES if at < 4 * (now + 1) else PANS]
        for now, at in zip(month, place, strict=True)
    ]
    nodes = list(taxonomy_report().nodes)
    south = {"column": "region", "value": "South", "direction": "more", "sentence": "Toys sell in the South."}
    sheet = {
        "sorted_paths": paths,
        "facets": [
            Facet("date", "time", MONTHS, month),
            Facet("region", "category", ["North", "South"], place // 20),
        ],
        "findings": [finding(group=nodes.index(KETTLES)), finding(group=nodes.index(("Toys",)), **south)],
    }
    return taxonomy_report(**sheet | changes)
