"""What a report is made from: arrays and texts, never models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL.Image import Image

from contrasort.algorithms.accuracy import Estimate
from contrasort.configuration.taxonomy import Path
from contrasort.files.examples import Suspect
from contrasort.files.facets import Facet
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
        facets: Columns to compare the groups by, with an entry for each item or each of `sorted_paths`.
        findings: What is more than chance in those, the most notable first.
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Level:
    """Broader or finer groups than the clusters, in which those nest or which nest in those.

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
        noun: What an item is called, if not a row or an image.
        sources: (items,); for parts of rows, a number for each one's row. The findings' charts count those.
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
    noun: str | None = None
    sources: np.ndarray | None = None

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
        sorted_rows: The number of rows of the whole sheet that the model puts at or under each node.
        sorted_paths: The paths of each row of the whole sheet, which `facets` describe.
        sources: For rows that are parts of longer ones, a number for each one's source.
        is_fitted: False if the categories or the rows have changed since the model was fitted.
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
    sorted_rows: Mapping[Path, int] | None = None
    sorted_paths: Sequence[Sequence[Path]] = ()
    sources: np.ndarray | None = None
    is_fitted: bool = True

    def __repr__(self) -> str:
        return f"<TaxonomyReport {self.title!r}: {len(self.nodes):,} categories>"
