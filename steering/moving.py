"""Moves the items that a user corrected, and teaches the head so that similar ones follow."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from contrasort.algorithms.following import learn_answers
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes
from contrasort.configuration.errors import InputError
from contrasort.modeling.prototype_store import FEWEST_AVERAGED
from contrasort.steering.head_arrays import HeadArrays
from contrasort.steering.requests import Edits
from contrasort.trainers.clustering.corrections import given_clusters, with_corrections
from contrasort.trainers.clustering.result import Clustering, Inputs
from contrasort.trainers.prototypes import prototypes_of, read_prototypes


@dataclass(frozen=True)
class Moved:
    """What the corrections did.

    Attributes:
        clusters: Each item's cluster now.
        corrected, followed: How many rows the user moved, and how many others moved.
    """

    clusters: np.ndarray
    corrected: int
    followed: int
    binding: bool

    def describe(self) -> str:
        corrected, followed = (
            f"{n:,} {kind}row{'s' * (n != 1)}"
            for n, kind in ((self.corrected, ""), (self.followed, "other "))
        )
        if self.binding:
            return f"Corrected {corrected}, and {followed} followed."
        return f"The teacher's labels led {corrected} to another cluster."


def is_at_hand(items: Clustering, cluster: int) -> bool:
    """Whether `items` has more than half as many members of `cluster` as the model was fitted on."""
    known = read_prototypes(items.model.head)
    return bool(2 * (items.clusters == cluster).sum() > known.sizes[known.owner == cluster].sum())


def with_renames(edits: Edits, items: Clustering) -> Edits:
    """Treat moving a whole cluster to a new name as a rename, if most of the cluster is in `items`."""
    move, count = items_to_move(items.inputs, edits.move), items.model.config.num_clusters
    wanted, rename = items.clusters.copy(), dict(edits.rename)
    ids: dict[int, int] = {}
    wanted[list(move)] = list(move.values())
    for cluster in sorted(set(items.clusters[list(move)].tolist()) - set(rename).union(*edits.merge)):
        first, *others = wanted[items.clusters == cluster].tolist()
        if (
            set(others) <= {first}
            and first in edits.opened.keys() - ids.keys()
            and is_at_hand(items, cluster)
        ):
            rename[cluster], ids[first] = edits.opened[first], cluster
    opened = {new: count + place for place, new in enumerate(key for key in edits.opened if key not in ids)}
    return replace(
        edits,
        rename=rename,
        move={row: (ids | opened).get(to, to) for row, to in edits.move.items()},
        opened={opened[key]: edits.opened[key] for key in opened},
    )


def items_to_move(inputs: Inputs, move: Mapping[int, int]) -> dict[int, int]:
    """Rekey `move` from rows to distinct items. Copies take their commonest answer; the last wins a tie."""
    votes: dict[int, list[int]] = defaultdict(list)
    for row, cluster in move.items():
        if row >= len(inputs.names):
            raise InputError(f"There is no row {row:,} to move. The rows are 0 to {len(inputs.names) - 1:,}.")
        if (item := int(inputs.item_of_row[row])) < 0:
            raise InputError(f"Row {row:,} is blank or unreadable, so it can be in no cluster. Leave it out.")
        votes[item] += [cluster] * (cluster >= 0)
    return {item: mode(reversed(own)) if own else -1 for item, own in votes.items()}


def apply_moves(head: HeadArrays, items: Clustering, edits: Edits, *, seed: int) -> Moved:
    """Change `head`, so that it gives the moved items their clusters, and similar items follow."""
    features, before, known = items.features(), items.clusters, head.prototypes
    move = items_to_move(items.inputs, {**items.answers, **edits.move})
    answered, answers = np.fromiter(move, np.int64), np.fromiter(move.values(), np.int64)
    earlier, centre = (
        given_clusters(head.corrections, features),
        known.sizes @ known.means / known.sizes.sum(),
    )
    if edits.binding:
        head.corrections = with_corrections(head.corrections, features, answered, answers, centre)
    held = given_clusters(head.corrections, features)
    given = held.copy()
    given[answered] = np.where(held[answered] < 0, answers, held[answered])

    labels, members = items.labels, defaultdict(list)
    for row, cluster in edits.move.items():
        members[cluster].append(items.inputs.item_of_row[row])
    for cluster, name in edits.opened.items():
        host = int(np.bincount(before[members[cluster]]).argmax())
        own = head.owner == host
        head.names[head.add_cluster(head.centres[own], head.gate_sides[own], source=host)] = name
    vectors, scores = unit(features), head.scores(items.model, features, items.words)
    fresh = (given >= 0) & (given != earlier)
    if fresh.any():
        assert items.kept_pool is not None
        sample, pool = items.kept_pool
        inputs = vectors if items.model.head.normalize else features
        change = learn_answers(
            pool,
            inputs[sample],
            scores[sample],
            given[sample],
            fresh[sample],
            new=len(edits.opened),
            seed=seed,
        )
        head.centres[:, : inputs.shape[1]] += change[head.owner, :-1]
        head.centres[:, -1] += change[head.owner, -1]
        scores += inputs @ change[:, :-1].T + change[:, -1]
    after = np.where(held < 0, scores.argmax(axis=1), held)
    for cluster in edits.opened:
        own = np.union1d(np.flatnonzero(after == cluster), members[cluster])
        head.prototypes += _new_prototypes(vectors, own, cluster, known)

    others = (items.inputs.by_row(after, -1) != labels)[~np.isin(items.inputs.item_of_row, answered)]
    corrected = sum(cluster not in (-1, labels[row]) for row, cluster in edits.move.items())
    if not edits.binding:
        corrected = int((items.inputs.by_row(after, -1) != labels).sum())
    return Moved(after, corrected, int(others.sum()), edits.binding)


def _new_prototypes(vectors: np.ndarray, items: np.ndarray, cluster: int, known: Prototypes) -> Prototypes:
    members = vectors[items]
    if len(vectors) >= FEWEST_AVERAGED:
        return prototypes_of(members, np.full(len(members), cluster), among=vectors)
    means = known.means[known.nearest(members[:1])[0]]
    return Prototypes(means, np.array([len(members)], np.float32), np.array([cluster]))
