"""Applies a user's edits to a model. In a merge or split, no other cluster gains or loses an item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.linear_rule import LinearRule, inverse_temperature
from contrasort.algorithms.partition import find_partition
from contrasort.algorithms.sampling import SAMPLE_ROWS
from contrasort.algorithms.self_training import self_train
from contrasort.configuration.errors import InputError
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.steering.head_arrays import HeadArrays
from contrasort.steering.moving import Moved, apply_moves, is_at_hand
from contrasort.steering.requests import Edits, name_bearer
from contrasort.trainers.clustering.corrections import corrected_items
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.prototypes import prototypes_of


@dataclass(frozen=True)
class Edited:
    """How an edit changed the cluster ids.

    Attributes:
        new_ids: The new id of each old cluster (-1 if removed), then of each cluster that a move opened.
        halves: For each split cluster, by its earlier id, the id of its smaller half.
        emptied: Old clusters that lost all their rows, each merged into the cluster that took most of them.
    """

    new_ids: list[int]
    halves: dict[int, int]
    moved: Moved | None
    emptied: list[int]

    def describe(self, edits: Edits, before: Sequence[str], after: Sequence[str]) -> list[str]:
        """One sentence a change, given the names from before and after."""

        def now(cluster: int) -> str:
            return f"{cluster} {after[cluster]!r}"

        merged = {member for group in edits.merge for member in group} | set(self.emptied)
        lines = (
            [self.moved.describe()] if self.moved and (self.moved.corrected or self.moved.followed) else []
        )
        lines += [f"Opened {now(self.new_ids[cluster])}." for cluster in edits.opened]
        lines += [
            f"Merged {', '.join(map(str, group))} into {now(self.new_ids[group[0]])}."
            for group in edits.merge
        ]
        lines += [f"Removed {old} {before[old]!r}." for old in edits.remove]
        lines += [f"Cluster {old} {before[old]!r} has no rows left, so it is gone." for old in self.emptied]
        lines += [
            f"Split {old} {before[old]!r} into {now(self.new_ids[old])} and {now(half)}."
            for old, half in self.halves.items()
        ]
        lines += [
            f"Renamed {old} from {before[old]!r} to {name!r}."
            for old, name in edits.rename.items()
            if old not in merged and old not in self.halves and name != before[old]
        ]
        return lines + [
            f"Cluster {old} is now {now(new)}, so that the ids have no gap."
            for old, new in enumerate(self.new_ids[: len(before)])
            if new not in (old, -1) and old not in merged
        ]


def apply_edits(model: ClusteringModel, edits: Edits, items: Clustering | None, *, seed: int) -> Edited:
    """Change `model` in place; after an error it is as it was. Moves and splits need `items`."""
    head, moved = HeadArrays.of(model), None
    if edits.move:
        assert items is not None
        moved = apply_moves(head, items, edits, seed=seed)
    count, halves = len(head.names), {}
    for cluster, name in edits.rename.items():
        head.names[cluster] = name
    if edits.split:
        assert items is not None
        features, words = items.features(), items.words
        clusters = items.clusters if moved is None else moved.clusters
        for cluster in edits.split:
            members = np.random.default_rng(seed).permutation(np.flatnonzero(clusters == cluster))
            members = np.sort(members[:SAMPLE_ROWS])
            if len(members) < 2:
                raise InputError(
                    f"Cluster {cluster} has {len(members)} of these distinct items, too few to split. "
                    "Give the rows that the model was fitted on."
                )
            own = features[members]
            gate, upper = _fit_gate(model, own, None if words is None else words[members], seed)
            halves[cluster] = _split(head, cluster, gate, unit(own), upper, among=unit(features))
            _divide_corrections(head, own, upper, cluster, halves[cluster])
    targets = np.arange(len(head.names))
    for group in edits.merge:
        targets[group] = group[0]
        head.names[group[0]] = head.names[name_bearer(group, edits)]
    targets[edits.remove] = -1
    emptied = [] if items is None or moved is None else _absorb_emptied(head, targets, items, moved, edits)
    new_ids = _close_gaps(targets)
    head.renumber(new_ids)
    head.write(model)
    halves = {old: int(new_ids[half]) for old, half in halves.items()}
    return Edited(new_ids[:count].tolist(), halves, moved, emptied)


def _absorb_emptied(
    head: HeadArrays, targets: np.ndarray, items: Clustering, moved: Moved, edits: Edits
) -> list[int]:
    """Merge, in `targets`, each cluster that has lost all its items into the one that took most of them."""
    used = {*moved.clusters.tolist(), *{**items.answers, **edits.move}.values(), *edits.remove}
    emptied = []
    for cluster in sorted(set(items.clusters.tolist()) - used.union(*edits.merge)):
        heir = targets[np.bincount(moved.clusters[items.clusters == cluster]).argmax()]
        if heir >= 0 and len(set(targets) - {-1}) > 2 and is_at_hand(items, cluster):
            targets[cluster], head.names[cluster] = heir, head.names[heir]
            emptied.append(cluster)
    return emptied


def answers_after(answers: Mapping[int, int], edited: Edited, items: Clustering) -> dict[int, int]:
    """Map `answers` to the ids after an edit. A row in a split cluster gets the id of its half."""
    found = {}
    for row, cluster in answers.items():
        now = int(items.clusters[items.inputs.item_of_row[row]])
        if cluster >= 0 and edited.new_ids[cluster] >= 0:
            found[row] = now if now == edited.halves.get(cluster) else edited.new_ids[cluster]
    return found


def _close_gaps(targets: np.ndarray) -> np.ndarray:
    """Move the highest ids into those that merging freed, so that as few as possible change."""
    used = np.unique(targets[targets >= 0])
    moved = np.arange(len(targets))
    moved[used[used >= len(used)]] = np.setdiff1d(np.arange(len(used)), used)
    return np.where(targets < 0, -1, moved[targets])


def _fit_gate(
    model: ClusteringModel, features: np.ndarray, words: sparse.csr_matrix | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Split the rows in two. Returns a linear gate, positive on the larger part, and that part's mask."""
    partition = find_partition(features, None, 2, seed=seed)
    if model.head.normalize:
        vectors, rule = unit(features), self_train(features, words, partition)
    else:  # The paper's head takes the nearest centroid of unnormalised embeddings.
        means = np.stack([features[partition.clusters == part].mean(axis=0) for part in (0, 1)])
        vectors, rule = features, LinearRule.nearest_centroid(means)
    scores = np.column_stack(
        [part for part in (rule.weight, rule.word_weight, rule.bias) if part is not None]
    )
    gate, size = scores[0] - scores[1], vectors.shape[1]
    margins = vectors @ gate[:size] + gate[-1] + (0 if words is None else words @ gate[size:-1])
    if margins.min() >= 0 or margins.max() <= 0:  # All rows fell on one side: force a split at the midpoint.
        middle = (margins.min() + margins.max()) / 2
        gate[-1], margins = gate[-1] - middle, margins - middle
    if (margins > 0).mean() < 0.5:
        gate, margins = -gate, -margins
    scale = inverse_temperature(np.column_stack([margins, np.zeros_like(margins)]), partition.neighbours)
    return scale * gate, margins >= 0


def _divide_corrections(
    head: HeadArrays, features: np.ndarray, upper: np.ndarray, cluster: int, half: int
) -> None:
    """Move stored corrections to their half of a split cluster. Items absent from `features` keep the id."""
    if head.corrections is not None:
        items, owner = corrected_items(head.corrections, features), head.corrections.owner
        owner[(owner == cluster) & torch.from_numpy((items >= 0) & ~upper[items])] = half


def _split(
    head: HeadArrays,
    cluster: int,
    gate: np.ndarray,
    vectors: np.ndarray,
    upper: np.ndarray,
    *,
    among: np.ndarray,
) -> int:
    """Move the part of `cluster` on the negative side of `gate` to a new cluster, and return its id."""
    if upper.all():
        raise InputError(f"The model cannot tell the items of cluster {cluster} apart. Leave it whole.")
    own = head.owner == cluster
    half = head.add_cluster(head.centres[own], head.gate_sides[own], source=cluster)
    head.gates = np.vstack([head.gates, gate])
    sides = (head.owner == cluster).astype(np.float32) - (head.owner == half)
    head.gate_sides = np.column_stack([head.gate_sides, sides])
    parts = np.where(upper, cluster, half)
    fresh = prototypes_of(vectors, parts, among=among)
    old = head.prototypes.owner == cluster
    if len(vectors) >= head.prototypes.sizes[old].sum():
        head.prototypes = head.prototypes.take(~old) + fresh
        return half
    # The old prototypes summarise more items than are here, so keep them, each in the nearer half.
    owners = fresh.owner[fresh.nearest(unit(head.prototypes.means[old]))[0]]
    head.prototypes.owner[old] = owners
    head.prototypes += fresh.take(~np.isin(fresh.owner, owners))
    return half
