"""Fits a linear score for each new topic. The old scores stay, so no row moves between old groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.modeling.prototype_store import PrototypeStore
from contrasort.steering.novelty import SMALLEST_TOPIC, find_new_topics
from contrasort.trainers.clustering.counts import MAX_CLUSTERS
from contrasort.trainers.prototypes import OUTLIER_SHARE, read_prototypes, write_prototypes

_NEGATIVES = 4000
_ITERATIONS = 60
_ROUNDING = 1e-5
# The prior's standard deviation for new weights, as a multiple of the old weights'. It is wide because a new
# centre must outscore the old ones on its rows without word features.
_PRIOR_SCALE = 20.0


@dataclass(frozen=True)
class NewTopics:
    """The new topics' linear scores, the largest topic first; and each item's topic, or -1."""

    weight: np.ndarray
    bias: np.ndarray
    members: np.ndarray


def learn_new_topics(
    features: np.ndarray,
    store: PrototypeStore,
    inputs_of: Callable[[np.ndarray], np.ndarray],
    rival_of: Callable[[np.ndarray, bool], np.ndarray],
    old_weights: np.ndarray,
    *,
    seed: int,
    most: int = MAX_CLUSTERS,
) -> NewTopics | None:
    """The topics among `features` that are unlike the prototypes in `store`, if there are any.

    Args:
        inputs_of: Maps features to the inputs of the head's linear layer.
        rival_of: The old score to beat. Its flag is True for `features`, False for synthetic rows.
        old_weights: The old scores' weights, centred.
    """
    known = read_prototypes(store)
    topics = find_new_topics(unit(features), known, float(store.outlier_similarity), seed=seed)
    topics[topics >= most] = -1
    if topics.max(initial=-1) < 0:
        return None
    negatives = _synthetic_negatives(features, topics, known, np.random.default_rng(seed))
    inputs, rival = inputs_of(features), rival_of(features, True)
    weight, bias = _fit_centres(
        np.vstack([inputs, inputs_of(negatives)]),
        np.append(rival, rival_of(negatives, False)),
        np.append(topics, [-1] * len(negatives)),
        _PRIOR_SCALE * float(old_weights.std()),
    )
    scores = inputs @ weight.T + bias
    wins = np.bincount(np.column_stack([rival, scores]).argmax(axis=1), minlength=1 + len(bias))[1:]
    kept = [topic for topic in np.argsort(-wins, kind="stable") if wins[topic] >= SMALLEST_TOPIC]
    members = np.column_stack([rival, scores[:, kept]]).argmax(axis=1) - 1
    return NewTopics(weight[kept], bias[kept], members) if kept else None


def add_prototypes(
    store: PrototypeStore, vectors: np.ndarray, topics: np.ndarray, owners: Sequence[int]
) -> int:
    """Add the topics' prototypes; return the total. Lower the outlier threshold if it flags many rows."""
    vectors, groups = vectors[topics >= 0], np.array(owners)[topics[topics >= 0]]
    prototypes = read_prototypes(store) + Prototypes.of(vectors, groups, small_groups(vectors, groups))
    allowed = min(int(OUTLIER_SHARE * prototypes.sizes.sum()), len(vectors) // 2)
    store.outlier_similarity.clamp_(max=float(np.sort(prototypes.nearest(vectors)[1])[allowed]) - _ROUNDING)
    return write_prototypes(store, prototypes)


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
