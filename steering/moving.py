"""Moves the items that a user corrected, and teaches the head so that similar ones follow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from contrasort.algorithms.following import fit_change, followers
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes
from contrasort.configuration.errors import InputError
from contrasort.steering.head_arrays import HeadArrays, read_prototypes
from contrasort.steering.requests import Edits
from contrasort.trainers.clustering.corrections import given_clusters, with_corrections
from contrasort.trainers.clustering.head import FEWEST_AVERAGED, prototypes_of
from contrasort.trainers.clustering.result import Clustering, Inputs

_KEEPERS = 3000
_CORRECTED_WEIGHT = 3.0
# How much a cluster's scores may change, as a multiple of the usual lead of an item's best score.
_SPREAD = 0.5
_NEW_SPREAD = 2.0


@dataclass(frozen=True)
class Moved:
    """What the corrections did.

    Attributes:
        clusters: Each item's cluster now.
        corrected, followed: How many rows the user moved, with their copies, and how many others moved.
    """

    clusters: np.ndarray
    corrected: int
    followed: int

    def describe(self) -> str:
        corrected, followed = (
            f"{n:,} {kind}row{'s' * (n != 1)}"
            for n, kind in ((self.corrected, ""), (self.followed, "other "))
        )
        return f"Corrected {corrected}, and {followed} followed."


def with_renames(edits: Edits, items: Clustering) -> Edits:
    """Take a new name on every item of a cluster as its name, unless most of the cluster is not at hand."""
    move, known = items_to_move(items.inputs, edits.move), read_prototypes(items.model)
    count = items.model.config.num_clusters
    wanted, rename = items.clusters.copy(), dict(edits.rename)
    ids: dict[int, int] = {}
    wanted[list(move)] = list(move.values())
    for cluster in sorted(set(items.clusters[list(move)].tolist()) - set(rename).union(*edits.merge)):
        first, *others = wanted[items.clusters == cluster].tolist()
        is_whole = 2 * (1 + len(others)) > known.sizes[known.owner == cluster].sum()
        if is_whole and set(others) <= {first} and first in edits.opened.keys() - ids.keys():
            rename[cluster], ids[first] = edits.opened[first], cluster
    opened = {new: count + place for place, new in enumerate(key for key in edits.opened if key not in ids)}
    labels = items.labels
    return replace(
        edits,
        rename=rename,
        move={
            row: (ids | opened).get(to, to) for row, to in edits.move.items() if ids.get(to) != labels[row]
        },
        opened={opened[key]: edits.opened[key] for key in opened},
    )


def items_to_move(inputs: Inputs, move: Mapping[int, int]) -> dict[int, int]:
    """`move`, which is by row, by distinct item."""
    first_rows: dict[int, int] = {}
    for row, cluster in move.items():
        if row >= len(inputs.names):
            raise InputError(f"There is no row {row:,} to move. The rows are 0 to {len(inputs.names) - 1:,}.")
        if (item := int(inputs.item_of_row[row])) < 0:
            raise InputError(f"Row {row:,} is blank or unreadable, so it can be in no cluster. Leave it out.")
        if move[first := first_rows.setdefault(item, row)] != cluster:
            raise _alike(inputs, first, row)
    return {item: move[row] for item, row in first_rows.items()}


def _alike(inputs: Inputs, *rows: int) -> InputError:
    first, second = (repr(inputs.names[row][:80]) for row in rows)
    return InputError(
        f"The model cannot tell {first} from {second}, but they are sent to different clusters. "
        "Send both to one."
    )


def apply_moves(
    head: HeadArrays, items: Clustering, move: Mapping[int, int], opened: Mapping[int, str], *, seed: int
) -> Moved:
    """Change `head`, so that each item in `move` gets its cluster.

    Args:
        opened: The names of the new clusters, by their ids, which go on from the last.
    """
    features, before = items.features(), items.clusters
    corrected, wanted = np.fromiter(move, np.int64), before.copy()
    wanted[corrected] = list(move.values())
    known = head.prototypes
    centre = known.sizes @ known.means / known.sizes.sum()
    head.corrections = with_corrections(head.corrections, features, corrected, wanted[corrected], centre)
    given = given_clusters(head.corrections, features)
    for item in corrected[given[corrected] != wanted[corrected]]:
        rivals = corrected[wanted[corrected] == given[item]]
        rival = rivals[(unit(features[rivals]) @ features[item]).argmax()]
        raise _alike(
            items.inputs, *(int((items.inputs.item_of_row == own).argmax()) for own in (rival, item))
        )

    for cluster, name in opened.items():
        host = int(np.bincount(before[wanted == cluster]).argmax())
        own = head.owner == host
        head.names[head.add_cluster(head.centres[own], head.gate_sides[own], source=host)] = name
    vectors = unit(features)
    wanted = np.where(given < 0, wanted, given)
    wanted = followers(unit(vectors - centre), before, wanted, fixed=given >= 0, seed=seed)
    scores = head.scores(items.model, features, items.words)
    inputs = vectors if items.model.head.normalize else features
    if (wanted != before).any():
        change = _lesson(inputs, scores, before, wanted, given >= 0, len(opened), seed)
        head.centres[:, : inputs.shape[1]] += change[head.owner, :-1]
        head.centres[:, -1] += change[head.owner, -1]
        scores += inputs @ change[:, :-1].T + change[:, -1]
    after = np.where(given < 0, scores.argmax(axis=1), given)
    for cluster in opened:
        head.prototypes += _new_prototypes(vectors, after, cluster, known)

    rows = np.bincount(items.inputs.item_of_row + 1, minlength=len(before) + 1)[1:]
    others = after != before
    others[corrected] = False
    return Moved(after, int(rows[corrected].sum()), int(rows[others].sum()))


def _lesson(
    inputs: np.ndarray,
    scores: np.ndarray,
    before: np.ndarray,
    wanted: np.ndarray,
    corrected: np.ndarray,
    new: int,
    seed: int,
) -> np.ndarray:
    """The change to each cluster's weights and bias that moves items as `wanted`, and leaves the rest.

    The last `new` columns of `scores` are those of new clusters, each a copy of its host.
    """
    count, moving = scores.shape[1] - new, wanted != before
    old = scores[:, :count]
    lead = max(float((old.max(axis=1) - old.mean(axis=1)).mean()), 1e-6)
    spread = np.zeros(scores.shape[1])
    spread[before[moving]] = spread[wanted[moving]] = _SPREAD * lead
    spread[count:] = _NEW_SPREAD * lead

    # Of very many items, those of the clusters that change are the likelier to be drawn.
    chance = np.where(spread[before] > 0, 4.0, 1.0)
    chance = np.minimum(1, chance * _KEEPERS / chance.sum())
    chance[moving] = min(1, _KEEPERS / moving.sum())
    chance[corrected] = 1
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    targets = np.zeros((len(rows), scores.shape[1]), np.float32)
    targets[:, :count] = softmax(old[rows], axis=1)
    sure = np.flatnonzero(moving[rows])
    targets[sure] = wanted[rows[sure], None] == np.arange(scores.shape[1])
    weights = np.where(corrected & moving, _CORRECTED_WEIGHT, 1 / chance)[rows]
    return fit_change(inputs[rows], scores[rows], targets, weights, spread)


def _new_prototypes(vectors: np.ndarray, clusters: np.ndarray, cluster: int, known: Prototypes) -> Prototypes:
    members = vectors[clusters == cluster]
    if len(vectors) >= FEWEST_AVERAGED:
        return prototypes_of(members, np.full(len(members), cluster), among=vectors)
    means = known.means[known.nearest(members[:1])[0]]
    return Prototypes(means, np.array([len(members)], np.float32), np.array([cluster]))
