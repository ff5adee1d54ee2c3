"""From a text's features to each node's probability, and from those to valid paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_hgclr import HGCLRConfig
from .errors import InputError
from .taxonomy import Path, end_points, write_paths
from .word_features import WordFeatures, term_keys

_NEARLY_ONE = 1 - 1e-7
_NEARLY_ZERO = 1e-30
WHOLE_NAME = 0.999  # At this coverage, a text counts as containing a category's whole name.


def log_odds(probabilities: Tensor) -> Tensor:
    bounded = probabilities.clamp(_NEARLY_ZERO, _NEARLY_ONE)
    return bounded.log() - (1 - bounded).log()


def end_log_odds(scores: Tensor, rivalry: Tensor) -> Tensor:
    """Each end point's log-odds where several may be true. With `rivalry` 0 they are independent."""
    return scores - rivalry * scores.logsumexp(1, keepdim=True)


class EndHead(nn.Module):
    """A head that scores the end points of paths, from which every node's probability follows.

    Attributes:
        rivalry: How far the paths of one text compete, where it may have several.
        lineages: (scores, depth): the nodes on each score's path, padded with k. There is a score for each
            end point, and a merged one keeps those of all its parts.
    """

    rivalry: Tensor
    lineages: Tensor

    def __init__(self, config: HGCLRConfig) -> None:
        super().__init__()
        table = config.tree().ancestor_table()
        self.node_count, self.multi_path = len(table), config.multi_path
        self.register_buffer("rivalry", torch.zeros(1))
        lineages = torch.tensor([table[end] for end in config.scored_ends or config.ends()])
        self.register_buffer("lineages", lineages % (len(table) + 1))

    def node_logits(self, scores: Tensor) -> Tensor:
        """From (batch, ends) scores to (batch, k) log-odds."""
        # Exclusive paths add their probabilities up the tree, and independent ones their -log(1 - p).
        mass = F.softplus(end_log_odds(scores, self.rivalry)) if self.multi_path else scores.softmax(1)
        total = mass.new_zeros(mass.shape[0], self.node_count + 1)
        for level in self.lineages.unbind(1):
            total = total.scatter_add(1, level.expand_as(mass), mass)
        if self.multi_path:  # log(exp(total) - 1), which float32 would lose at both extremes.
            rest = torch.where(total < 1e-3, total * (1 - total / 2), 1 - (-total).exp())
            return (total + rest.clamp(min=_NEARLY_ZERO).log())[:, :-1]
        # Along the best path, 1 - total is mostly rounding error, so there the other paths are summed.
        rest, best = 1 - total, mass.argmax(1, keepdim=True)
        for level in self.lineages.unbind(1):
            rest = rest.scatter(1, level[best], (mass * (level != level[best])).sum(1, keepdim=True))
        return (total.clamp(min=_NEARLY_ZERO).log() - rest.clamp(min=_NEARLY_ZERO).log())[:, :-1]


class PathHead(EndHead):
    """Scores every end point from the embedding, the words, and the names that the text contains.

    Attributes:
        linear: Reads the embedding, less `centre`, at unit length.
        branch: An MLP from the contrastive stage, whose output is added to the scores; or None.
        term_ends, term_weights: (1 + terms, ends_per_term): the end points that each term votes for.
        name_terms, name_shares: (ends, name_terms): the terms of each name, and their shares of it.
        name_weights: What covering part of a name (in format 1), and all of it, adds to its score.
    """

    centre: Tensor
    term_ends: Tensor
    term_weights: Tensor
    name_terms: Tensor
    name_shares: Tensor
    name_weights: Tensor

    def __init__(self, config: HGCLRConfig) -> None:
        super().__init__(config)
        width, ends = config.embedding_size, config.scored_ends or config.ends()
        self.linear = nn.Linear(width, len(ends))
        self.branch = None
        if hidden := config.hidden_features:
            self.branch = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, len(ends)))
        votes, names = (1 + config.num_terms, config.ends_per_term), (len(ends), config.name_terms)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("term_ends", torch.zeros(votes, dtype=torch.int32))
        self.register_buffer("term_weights", torch.zeros(votes))
        self.register_buffer("name_terms", torch.zeros(names, dtype=torch.long))
        self.register_buffer("name_shares", torch.zeros(names))
        self.register_buffer("name_weights", torch.zeros(2))

    def forward(self, embeddings: Tensor, words: WordFeatures | None, ids: Tensor, mask: Tensor) -> Tensor:
        """(batch, k): the log-odds that a text belongs at or under each node."""
        return self.node_logits(self.scores(embeddings, words, ids, mask))

    def scores(self, embeddings: Tensor, words: WordFeatures | None, ids: Tensor, mask: Tensor) -> Tensor:
        scores = self.dense_scores(embeddings)
        return scores if words is None else scores + self._word_scores(words, ids, mask)

    def dense_scores(self, embeddings: Tensor) -> Tensor:
        unit = F.normalize(embeddings - self.centre, dim=1).to(self.centre.dtype)
        return (self.linear(unit) if self.branch is None else self.linear(unit) + self.branch(unit)).float()

    def _word_scores(self, words: WordFeatures, ids: Tensor, mask: Tensor) -> Tensor:
        features = F.pad(words(ids, mask), (1, 0))
        keys = term_keys(ids, mask.long(), vocab_size=words.vocab_size, pair_buckets=words.pair_buckets)
        terms = words.term_of_key[keys].long()
        repeats = torch.zeros_like(features).scatter_add(1, terms, torch.ones_like(terms).float())
        shares = features.gather(1, terms) / repeats.gather(1, terms)  # Split over a term's occurrences.
        votes = (shares[..., None] * self.term_weights[terms]).flatten(1)
        coverage = ((features[:, self.name_terms] > 0) * self.name_shares.float()).sum(-1)
        named = self.name_weights[0] * coverage + self.name_weights[1] * (coverage > WHOLE_NAME)
        return named.scatter_add(1, self.term_ends[terms].long().flatten(1), votes)


@dataclass(frozen=True)
class Answer:
    """The nodes given for one text, the calibrated probability that they are right, and the next best."""

    paths: list[Path]
    confidence: float
    alternatives: list[tuple[Path, float]]

    def as_dict(self) -> dict[str, Any]:
        others = [{"label": write_paths([path]), "confidence": value} for path, value in self.alternatives]
        label = write_paths(end_points(self.paths))
        return {"label": label, "confidence": self.confidence, "alternatives": others}


class PathDecoder:
    """Turns either head's logits into answers, each row on its own."""

    def __init__(self, config: HGCLRConfig) -> None:
        self.config = config
        self.tree = config.tree()
        self.ends = torch.tensor(config.ends())
        self._none, count = config.none_group, len(self.tree)
        self._parents = torch.tensor(self.tree.parents) % (count + 1)  # The root is column k.
        depths = torch.tensor([len(path) for path in self.tree.nodes])
        self._levels = [(depths == depth).nonzero()[:, 0] for depth in range(1, self.tree.depth + 1)]
        self._may_end = torch.zeros(count + 1).index_fill(0, self.ends, 1)

    def probabilities(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Two (batch, k) probabilities: that a text is at or under a node, and that a path ends there.

        Independent sigmoids are made to agree with the tree; the path head's already do.
        """
        logits = logits.detach().cpu().double()
        under = F.pad(logits.sigmoid().clamp(min=_NEARLY_ZERO), (0, 1), value=1.0)
        if self.config.multi_path:
            for nodes in self._levels:
                under[:, nodes] = under[:, nodes].minimum(under[:, self._parents[nodes]])
            mass = -(-under.clamp(max=1 - 1e-15)).log1p()
            return under[:, :-1], (-(self._children(mass) - mass).clamp(max=0).expm1() * self._may_end)[
                :, :-1
            ]
        children = self._children(under)
        stop = (under - children).clamp(min=0) * self._may_end
        whole = children + stop
        for nodes in self._levels:
            parents = self._parents[nodes]
            under[:, nodes] *= under[:, parents] / whole[:, parents]
        return under[:, :-1], (under * stop / whole)[:, :-1]

    def _children(self, values: Tensor) -> Tensor:
        return torch.zeros_like(values).index_add(1, self._parents, values[:, :-1])

    def calibrated(self, probability: float) -> float:
        if self.config.calibration is None:
            return probability
        slope, intercept = self.config.calibration
        return (slope * log_odds(torch.tensor(probability, dtype=torch.float64)) + intercept).sigmoid().item()

    def __call__(
        self, logits: Tensor, ceiling: Tensor | None = None, *, top_k: int = 1, min_confidence: float = 0.0
    ) -> list[Answer]:
        """No confidence is above its row's `ceiling`, unless the answer is `(none)`."""
        check_decoding_options(top_k, min_confidence)
        limits = [1.0] * len(logits) if ceiling is None else ceiling.tolist()
        rows = zip(logits.detach().cpu().double().sigmoid(), *self.probabilities(logits), limits, strict=True)
        return [self._answer(*row, top_k, min_confidence) for row in rows]

    def _answer(
        self, plain: Tensor, under: Tensor, ending: Tensor, limit: float, top_k: int, minimum: float
    ) -> Answer:
        config = self.config
        if config.decoding == "threshold":
            nodes = (plain > config.threshold).nonzero()[:, 0].tolist()
            probability = plain.where(plain > config.threshold, 1 - plain).prod().item()
        else:
            nodes, probability = self._best_paths(under, ending)
        confidence = self.calibrated(probability)
        most = 1.0 if nodes == [self._none] else limit
        others = []
        if top_k > 1:
            given = set(self._with_ancestors(nodes) if config.multi_path else nodes)
            ranked = self.ends[ending[self.ends].argsort(descending=True, stable=True)]
            # Exclusive paths share what calibration has left of the probability.
            exclusive = not config.multi_path and config.decoding == "paths"
            scale = (1 - confidence) / max(1 - probability, 1e-9) if exclusive else 1.0
            second = min(confidence, 1 - confidence) if exclusive else 1.0
            for end in [end for end in ranked[: top_k + len(given)].tolist() if end not in given][
                : top_k - 1
            ]:
                others.append((self.tree.nodes[end], min(ending[end].item() * scale, second)))
        if confidence > most:  # Scale the alternatives down by the same factor.
            others = [(path, value * most / confidence) for path, value in others]
            confidence = most
        if confidence < minimum and nodes:
            nodes, confidence = self._back_off(nodes, under, minimum, most)
        return Answer([self.tree.nodes[node] for node in nodes], confidence, others)

    def _best_paths(self, under: Tensor, ending: Tensor) -> tuple[list[int], float]:
        best = int(self.ends[ending[self.ends].argmax()])
        if not self.config.multi_path:
            return [best], ending[best].item()
        likely = (ending > self.config.threshold).nonzero()[:, 0].tolist() or [best]
        likely = [best] if best == self._none else [node for node in likely if node != self._none]
        nodes = self._deepest(likely)
        absent = (1 - ending).index_fill(0, torch.tensor(self._with_ancestors(nodes)), 1)
        some = 1 - (1 - ending).prod()  # Every text has a path, so the empty answer is ruled out.
        return nodes, min(1.0, (ending[nodes].prod() * absent.prod() / some.clamp(min=_NEARLY_ZERO)).item())

    def _back_off(
        self, nodes: list[int], under: Tensor, minimum: float, most: float
    ) -> tuple[list[int], float]:
        """Shorten the least sure path until what is left is sure enough. Nothing may be left."""
        confidence = 0.0
        while nodes := self._deepest(nodes):
            confidence = min(self.calibrated(min(1.0, under[nodes].prod().item())), most)
            if confidence >= minimum:
                break
            weakest = min(nodes, key=lambda node: under[node].item())
            nodes = [self.tree.parents[node] if node == weakest else node for node in nodes]
        return nodes, confidence

    def _deepest(self, nodes: Sequence[int]) -> list[int]:
        """The `nodes` that are no ancestor of another, sorted so that a set of paths has one spelling."""
        paths = end_points(self.tree.nodes[node] for node in sorted(nodes) if node >= 0)
        return [self.tree.index[path] for path in paths]

    def _with_ancestors(self, nodes: Sequence[int]) -> list[int]:
        return self.tree.encode(self.tree.nodes[node] for node in nodes)


def check_decoding_options(top_k: int, min_confidence: float) -> None:
    if top_k < 1:
        raise InputError(f"top_k must be at least 1; got {top_k}.")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"min_confidence must be between 0 and 1; got {min_confidence}.")
