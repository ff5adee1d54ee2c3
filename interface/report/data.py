"""What a report is made from: arrays and texts, never models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL.Image import Image

from contrasort.algorithms.accuracy import Estimate
from contrasort.configuration.taxonomy import Path
from contrasort.files.examples import Suspect
from contrasort.files.facets import Facet
from contrasort.results.answers import Label
from contrasort.results.group_keys import GroupKeys
from contrasort.steering.coding import Coding
from contrasort.steering.findings import Finding
from contrasort.steering.shares import Mean, Share
from contrasort.steering.waves import Comparison


@dataclass(frozen=True)
class Figures:
    """How good the sorting is, the shares of all rows, the means by group, and any last wave's changes."""

    estimate: Estimate
    shares: Sequence[Share] = ()
    means: Sequence[Mean] = ()
    comparison: Comparison | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    """What every report shows.

    Args:
        scores: A row label, such as "k-means on the untrained encoder", to scores as fractions.
        history: Trainer log rows, with "step", "loss" and named loss terms.
        facts: How the run was made: the encoder, the preset and so on.
        notes: Warnings, shown at the top.
        seed: Fixes the map and any sample.
        facets: Columns to compare the groups by, with an entry for each item.
        findings: The differences by those columns that are more than chance, the most notable first.
        noun: What an item is called, if not a row or an image.
        sources: (items,); for parts of rows, a number for each one's row. The findings' charts count rows.
        coding: Each item's label, and who gave it.
        doubts: By item, what the model would say in place of an answer that it doubts.
        cells: The user's own columns, by name, which the page shows and downloads with the rows.
        private: The columns of `cells` that identify people. A review shows them, and a file leaves them out.
        keys: The groups' permanent numbers, which give them their colours.
    """

    title: str
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    history: Sequence[Mapping[str, float]] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    seed: int = 0
    facets: Sequence[Facet] = ()
    findings: Sequence[Finding] = ()
    figures: Figures | None = None
    noun: str | None = None
    sources: np.ndarray | None = None
    coding: Coding | None = None
    doubts: Mapping[int, Label] = field(default_factory=dict)
    cells: Mapping[str, Sequence[str]] = field(default_factory=dict)
    private: Sequence[str] = ()
    keys: GroupKeys = field(default_factory=GroupKeys)


@dataclass(frozen=True, kw_only=True, eq=False)
class Level:
    """A grouping that is broader than the clusters and holds them, or is finer and divides them.

    Args:
        title: Such as "Broad" or "Fine".
        groups: (items,); an index into `names`, or -1 for an unassigned item.
    """

    title: str
    groups: np.ndarray
    names: Sequence[str]
    keywords: Sequence[Sequence[str]] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClusterReport(Report):
    """A clustering of texts or images. Its score keys are "acc", "nmi" and "ari".

    Args:
        items: Texts, or relative image paths.
        clusters: (items,); an index into `names`, or -1 for an unassigned item.
        confidence: (items,), from 0 to 1.
        embeddings: (items, dim). The rows of unassigned items are not read.
        keywords: A list for each cluster.
        embeddings_before: (items, any dim), from before training; adds a second view of the map.
        truth: A true label for each item.
        thumbnail: Set for images: an item's index to an upright RGB image, or None if it has none.
        reasons: An unassigned item's index to the cause.
        descriptions: A sentence or "" for each cluster.
        broader, finer: Other levels, each from the broadest to the finest.
        duplicate_of: (items,); the index of the first item that this one copies, or -1.
    """

    items: Sequence[str]
    clusters: np.ndarray
    confidence: np.ndarray
    names: Sequence[str]
    embeddings: np.ndarray
    keywords: Sequence[Sequence[str]] = ()
    embeddings_before: np.ndarray | None = None
    truth: Sequence[str] | None = None
    thumbnail: Callable[[int], Image | None] | None = None
    reasons: Mapping[int, str] = field(default_factory=dict)
    descriptions: Sequence[str] = ()
    broader: Sequence[Level] = ()
    finer: Sequence[Level] = ()
    duplicate_of: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<ClusterReport {self.title!r}: {len(self.items):,} items, {len(self.names):,} clusters>"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TaxonomyReport(Report):
    """A trained classifier. Its score keys are "micro_f1", "macro_f1", "path_accuracy", "calibration_error".

    Args:
        nodes: Every node of the taxonomy.
        support: The number of training rows at or under each node.
        texts, truth, predicted, confidence: The held-out rows. A row may have several paths.
        label_vectors: (nodes, dim); adds the label map.
        kept_tokens: Sample texts, as (a token with its leading space if any, whether it was kept).
        scored_noun, has_own_validation: What those rows are called, and whether the user gave them.
        descriptions: Of categories, by their written paths.
        items, embed: The texts that `coding` labels, and a function from some of their positions to their
            embeddings. Without `coding`, the page lists the held-out rows.
    """

    nodes: Sequence[Path]
    support: Mapping[Path, int]
    texts: Sequence[str]
    truth: Sequence[Sequence[Path]]
    predicted: Sequence[Sequence[Path]]
    confidence: np.ndarray
    suspects: Sequence[Suspect] = ()
    label_vectors: np.ndarray | None = None
    kept_tokens: Sequence[Sequence[tuple[str, bool]]] = ()
    scored_noun: str = "held-out row"
    has_own_validation: bool = False
    descriptions: Mapping[str, str] = field(default_factory=dict)
    items: Sequence[str] = ()
    embed: Callable[[np.ndarray], np.ndarray] | None = None

    def __repr__(self) -> str:
        return f"<TaxonomyReport {self.title!r}: {len(self.nodes):,} categories>"
