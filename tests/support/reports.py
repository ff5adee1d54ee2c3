"""Small inputs for reports, and a way to read a written one without a browser."""

import html
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np

from contrasort.files.facets import Facet
from contrasort.report import ClusterReport, TaxonomyReport
from contrasort.report.contents import contents_of
from contrasort.report.data import Level
from contrasort.report.page import render_overview

KETTLES, PANS = ("Home", "Kitchen", "Kettles"), ("Home", "Kitchen", "Pans")
HOME_OTHER, TOYS_OTHER = ("Home", "Other"), ("Toys", "Other")


def blobs(rows, groups, *, dim=16, noise=0.1, seed=0):
    """Embeddings around `groups` random centres; row i belongs to group i % groups."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % groups
    return rng.normal(size=(groups, dim))[labels] + noise * rng.normal(size=(rows, dim)), labels


def cluster_report(rows=120, groups=3, **changes):
    embeddings, clusters = blobs(rows, groups)
    report = ClusterReport(
        title="Tickets",
        items=[f"ticket {row} about topic{cluster}" for row, cluster in enumerate(clusters)],
        clusters=clusters,
        confidence=np.linspace(0, 1, rows),
        names=[f"name {cluster}" for cluster in range(groups)],
        embeddings=embeddings,
    )
    return replace(report, **changes)


def with_everything(report):
    """Adds levels, facets and copies. Rows 4 and 8 copy row 0.

    Broad group g holds clusters 2g and 2g + 1. The first half of the rows are in their cluster's fine group
    2c, and the rest in 2c + 1. Months pass with the rows, and regions and ratings take turns.
    """
    rows, count, clusters = np.arange(len(report.items)), len(report.names), report.clusters

    def level(title, groups, size):
        names = [f"{title.lower()} {group}" for group in range(size)]
        return [Level(title=title, groups=np.where(clusters < 0, -1, groups), names=names)]

    return replace(
        report,
        broader=level("Broad", clusters // 2, (count + 1) // 2),
        finer=level("Fine", 2 * clusters + 2 * rows // len(rows), 2 * count),
        facets=[
            Facet("date", "time", [f"month {month}" for month in range(24)], 24 * rows // len(rows)),
            Facet("region", "category", ["North", "South"], rows % 3 - 1),
            Facet("rating", "number", list("12345"), rows % 5),
        ],
        duplicate_of=np.where(np.isin(rows, [4, 8]), 0, -1),
    )


def taxonomy_report(**changes):
    """Six held-out rows: two kettles taken for pans, one toy taken for a home item, three right."""
    ends = [KETTLES, PANS, HOME_OTHER, TOYS_OTHER]
    support = Counter(end[:depth] for end in 10 * ends for depth in range(1, len(end) + 1))
    report = TaxonomyReport(
        title="Products",
        nodes=list(support),
        support=support,
        texts=["steel kettle", "copper kettle", "tea pot", "wok", "kite", "yo-yo"],
        truth=[[KETTLES], [KETTLES], [KETTLES], [PANS], [TOYS_OTHER], [TOYS_OTHER]],
        predicted=[[KETTLES], [PANS], [PANS], [PANS], [HOME_OTHER], [TOYS_OTHER]],
        confidence=np.array([0.99, 0.6, 0.4, 0.9, 0.2, 0.85]),
    )
    return replace(report, **changes)


def five_times(report):
    """With each held-out row five times, so that every category has enough to be scored."""
    rows = {name: getattr(report, name) * 5 for name in ("texts", "truth", "predicted")}
    return replace(report, confidence=np.tile(report.confidence, 5), **rows)


def embedded_data(path):
    page = path.read_text(encoding="utf-8")
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page)[1])


def overview_words(report):
    """The Overview's text, with one space in place of each run of tags and spaces."""
    return html.unescape(" ".join(re.sub(r"<[^>]*>", " ", render_overview(contents_of(report))).split()))
