"""Opens clusters for new topics."""

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.sampling import draw_sample
from contrasort.inference.cluster_answers import adapted
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.steering.head_arrays import HeadArrays
from contrasort.steering.new_topics import add_prototypes, learn_new_topics
from contrasort.trainers.clustering.corrections import given_clusters
from contrasort.trainers.clustering.counts import MAX_CLUSTERS


def open_clusters(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None, *, seed: int
) -> list[int]:
    """Add to `model` a cluster for each new topic in the encoder's `embeddings`, and return their ids."""
    sample = draw_sample(len(embeddings), None, seed)
    features, head = adapted(model, embeddings[sample]), HeadArrays.of(model)
    free = given_clusters(head.corrections, features) < 0  # An answered item stays where it was put.
    features, words = features[free], None if words is None else words[sample[free]]
    # Scores matter only relative to each other, so a new centre starts as the mean of the old ones.
    size, start = features.shape[1], head.centres.mean(axis=0)

    def inputs_of(some: np.ndarray) -> np.ndarray:
        return unit(some) if model.head.normalize else some

    def rival(some: np.ndarray, real: bool) -> np.ndarray:
        terms = words if real else None
        lead = head.scores(model, some, terms).max(axis=1) - inputs_of(some) @ start[:size] - start[-1]
        return lead if terms is None else lead - terms @ start[size:-1]

    old_weights, room = head.centres[:, :size] - start[:size], MAX_CLUSTERS - len(head.names)
    topics = learn_new_topics(features, model.head, inputs_of, rival, old_weights, seed=seed, most=room)
    if topics is None:
        return []
    hosts, opened = head.scores(model, features, words).argmax(axis=1), []
    for topic, (weight, bias) in enumerate(zip(topics.weight, topics.bias, strict=True)):
        centre, host = start.copy(), int(np.bincount(hosts[topics.members == topic]).argmax())
        centre[:size] += weight
        centre[-1] += bias
        opened.append(head.add_cluster(centre[None], np.zeros((1, len(head.gates))), source=host))
    head.write(model)
    model.config.num_prototypes = add_prototypes(model.head, unit(features), topics.members, opened)
    return opened


def describe_update(opened: list[int], before: np.ndarray, after: np.ndarray, names: list[str]) -> list[str]:
    """One sentence for each new cluster, given each row's cluster by the old model and by the new."""
    if not opened:
        return ["No topic is new, so the clusters are as they were."]
    lines = []
    for cluster in opened:
        hosts = before[after == cluster]
        host = int(np.bincount(hosts, minlength=1).argmax())
        lines.append(
            f"Opened {cluster} {names[cluster]!r} with {len(hosts):,} rows, of which the old model puts "
            f"{(hosts == host).sum():,} in {host} {names[host]!r}."
        )
    stayed = ((before == after) & (after >= 0)).sum()
    return [*lines, f"The other {stayed:,} rows are where the old model puts them."]
