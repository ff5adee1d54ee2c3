"""Opens clusters for new topics. The old clusters' scores stay as they are, so no row moves between them."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.algorithms.sampling import SAMPLE_ROWS
from contrasort.inference.cluster_answers import adapted
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.steering.head_arrays import HeadArrays
from contrasort.steering.novelty import SMALLEST_TOPIC, find_new_topics
from contrasort.trainers.clustering.corrections import given_clusters
from contrasort.trainers.clustering.counts import MAX_CLUSTERS
from contrasort.trainers.clustering.head import OUTLIER_SHARE

_NEGATIVES = 4000
_ITERATIONS = 60
_ROUNDING = 1e-5
# A new centre's weights may vary this many times as much as the old centres' do. It needs far more,
# as it must beat each of them on its own rows without the help of words.
_PRIOR_SCALE = 20.0


def open_clusters(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None, *, seed: int
) -> list[int]:
    """Add to `model` a cluster for each new topic in the encoder's `embeddings`, and return their ids."""
    generator = np.random.default_rng(seed)
    sample = np.sort(generator.permutation(len(embeddings))[:SAMPLE_ROWS])
    features, head = adapted(model, embeddings[sample]), HeadArrays.of(model)
    free = given_clusters(head.corrections, features) < 0  # A corrected item stays where it was put.
    sample, features = sample[free], features[free]
    if not len(sample):
        return []
    vectors, known = unit(features), head.prototypes
    topics = find_new_topics(vectors, known, seed=seed)
    topics[topics >= MAX_CLUSTERS - len(head.names)] = -1
    if topics.max() < 0:
        return []

    negatives = _synthetic_negatives(features, topics, known, generator)
    old = head.scores(model, features, None if words is None else words[sample])
    best, hosts = (
        np.append(old.max(axis=1), head.scores(model, negatives, None).max(axis=1)),
        old.argmax(axis=1),
    )
    inputs = np.vstack([features, negatives])
    inputs = unit(inputs) if model.head.normalize else inputs
    # Scores matter only relative to each other, so a new centre starts as the mean of the old ones.
    size, start = vectors.shape[1], head.centres.mean(axis=0)
    rival = best - inputs @ start[:size] - start[-1]
    if words is not None:
        rival[: len(vectors)] -= words[sample] @ start[size:-1]
    spread = _PRIOR_SCALE * float((head.centres[:, :size] - start[:size]).std())
    weight, bias = _fit_centres(inputs, rival, np.append(topics, [-1] * len(negatives)), spread)

    scores = inputs[: len(vectors)] @ weight.T + bias
    wins = np.bincount(
        np.column_stack([rival[: len(vectors)], scores]).argmax(axis=1), minlength=1 + len(bias)
    )
    kept = [topic for topic in np.argsort(-wins[1:], kind="stable") if wins[1 + topic] >= SMALLEST_TOPIC]
    winners = np.column_stack([rival[: len(vectors)], scores[:, kept]]).argmax(axis=1) - 1
    opened = []
    for place, topic in enumerate(kept):
        centre, members = start.copy(), winners == place
        centre[:size] += weight[topic]
        centre[-1] += bias[topic]
        host = int(np.bincount(hosts[members]).argmax())
        opened.append(head.add_cluster(centre[None], np.zeros((1, len(head.gates))), source=host))
        clusters = np.full(members.sum(), opened[-1])
        head.prototypes += Prototypes.of(vectors[members], clusters, small_groups(vectors[members], clusters))
    if opened:
        head.write(model)
        _lower_outlier_threshold(model, head.prototypes, vectors[winners >= 0])
    return opened


def _lower_outlier_threshold(model: ClusteringModel, prototypes: Prototypes, vectors: np.ndarray) -> None:
    """Lower the outlier threshold if it flags many of the new clusters' `vectors`, which were not fitted."""
    allowed = min(int(OUTLIER_SHARE * prototypes.sizes.sum()), len(vectors) // 2)
    model.head.outlier_similarity.clamp_(
        max=float(np.sort(prototypes.nearest(vectors)[1])[allowed]) - _ROUNDING
    )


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


def _synthetic_negatives(
    features: np.ndarray, topics: np.ndarray, known: Prototypes, generator: np.random.Generator
) -> np.ndarray:
    """Synthetic members of the old clusters, whose real ones may be absent from these rows.

    Each is an old prototype plus a real row's residual from its nearest prototype.
    """
    vectors, inside = unit(features), topics >= 0
    every = known + Prototypes.of(
        vectors[inside], topics[inside], small_groups(vectors[inside], topics[inside])
    )
    count = int(min(_NEGATIVES, known.sizes.sum()))
    donors = generator.integers(len(vectors), size=count)
    offsets = vectors[donors] - every.means[every.nearest(vectors[donors])[0]]
    shares = known.sizes.astype(np.float64)
    chosen = generator.choice(len(shares), count, p=shares / shares.sum())
    return unit(known.means[chosen] + offsets) * np.linalg.norm(features[donors], axis=1, keepdims=True)


@torch.enable_grad()
def _fit_centres(
    inputs: np.ndarray, rival: np.ndarray, topics: np.ndarray, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Multinomial regression of `topics`, in which topic -1 has the fixed score `rival`.

    Args:
        spread: The standard deviation of the normal prior on each weight.
    """
    mean, level = inputs.mean(axis=0), float(rival.mean())
    centred = torch.from_numpy(spread * (inputs - mean)).float()
    fixed, target = torch.from_numpy(rival - level).float()[:, None], torch.from_numpy(topics + 1)
    weight = torch.zeros(topics.max() + 1, inputs.shape[1], requires_grad=True)
    bias = torch.zeros(len(weight), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = torch.cat([fixed, F.linear(centred, weight, bias)], dim=1)
        total = F.cross_entropy(logits, target, reduction="sum") + weight.square().sum() / 2
        total.backward()
        return total

    optimiser.step(loss)
    found = spread * weight.detach().numpy()
    return found, bias.detach().numpy() + level - found @ mean
