"""Edits a fitted classifier in place: its categories, stored answers and prototypes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Self

import numpy as np
import torch
from scipy.special import expit

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.sampling import draw_sample
from contrasort.configuration.taxonomy import Path, Taxonomy, end_points
from contrasort.configuration.text_cleaning import as_typed
from contrasort.inference.engine import inference
from contrasort.inference.taxonomy_answers import batch_logits, embed
from contrasort.inference.text_embedding import TokenIds
from contrasort.modeling.answered_texts import AnsweredTexts, text_digest
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import PathHead
from contrasort.modeling.prototype_store import FEWEST_AVERAGED, PrototypeStore
from contrasort.steering.category_edits import Moves
from contrasort.trainers.prototypes import fit_prototypes, prototypes_of, read_prototypes, write_prototypes

_BY_SCORE = ("linear.weight", "linear.bias", "branch.2.weight", "branch.2.bias", "name_terms", "name_shares")


@dataclass(frozen=True)
class Sample:
    """A sheet's distinct texts, or a sample of them, tokenised and embedded."""

    texts: list[str]
    token_ids: TokenIds
    embeddings: np.ndarray

    @classmethod
    def of(
        cls, model: Model, texts: Sequence[str], *, seed: int, quantize: bool, first: Sequence[str] = ()
    ) -> Self:
        distinct = list(dict.fromkeys(filter(None, (*first, *texts))))
        chosen = [distinct[at] for at in draw_sample(len(distinct), None, seed, first=range(len(set(first))))]
        token_ids = model.tokenize(chosen, max_length=model.reach)
        return cls(chosen, token_ids, embed(model, token_ids, cache=True, quantize=quantize))

    def scores(self, model: Model) -> np.ndarray:
        """The path head's raw scores, shaped (texts, scored paths)."""
        head = path_head(model)
        scores = np.empty((len(self.texts), len(head.lineages)), np.float32)
        with inference(model):
            for indices, batch in model.batches(self.token_ids):
                vectors = torch.from_numpy(self.embeddings[indices]).to(model.device)
                scores[indices] = head.scores(vectors, model.words, *batch.values()).cpu().numpy()
        return scores


def path_head(model: Model) -> PathHead:
    assert model.path_head is not None
    return model.path_head


def head_inputs(model: Model, embeddings: np.ndarray) -> np.ndarray:
    """Centre and normalise embeddings, as the path head does before its linear layer."""
    return unit(embeddings - path_head(model).centre.float().cpu().numpy())


def scored_paths(model: Model) -> list[Path]:
    return [tuple(model.config.taxonomy[node]) for node in model.config.scored_ends or model.config.ends()]


def _best_ends(model: Model, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Each text's most likely end node, and its calibrated probability."""
    ends, nodes = np.array(model.config.ends()), np.zeros(len(sample.texts), np.int64)
    odds = np.zeros(len(nodes))
    for indices, logits in batch_logits(model, sample.token_ids, sample.embeddings):
        own = logits.cpu().numpy()[:, ends]
        nodes[indices], odds[indices] = ends[own.argmax(axis=1)], own.max(axis=1)
    slope, intercept = model.config.calibration or (1.0, 0.0)
    return nodes, expit(slope * odds + intercept)


def install_prototypes(model: Model, sample: Sample, *, edge: bool = True) -> None:
    """Fit prototypes to the texts. With `edge`, also fit the limit beyond which confidence is lowered."""
    config, (nodes, confidence) = model.config, _best_ends(model, sample)
    model.fitted = PrototypeStore(config.embedding_size, 0).to(model.device)
    config.num_prototypes, config.edge = fit_prototypes(
        model.fitted, unit(sample.embeddings), nodes, confidence if edge else None, none=config.none_group
    )


def place_answered(model: Model, sample: Sample) -> None:
    """Add prototypes for answered categories that have none, or their texts would all look like outliers."""
    if model.fitted is None or model.answered is None or len(sample.texts) < FEWEST_AVERAGED:
        return
    known, vectors = read_prototypes(model.fitted), unit(sample.embeddings)
    held = model.answered.look_up(sample.texts).items()
    if answered := {row: node for row, (own, _) in held for node in own if node not in known.owner}:
        nodes = _best_ends(model, sample)[0]
        nodes[list(answered)] = list(answered.values())
        new = np.isin(nodes, list(answered.values()))
        known += prototypes_of(vectors[new], nodes[new], among=vectors)
        model.config.num_prototypes = write_prototypes(model.fitted, known)


def held_answers(model: Model) -> dict[int, list[Path]]:
    """The paths of each answered text, by its digest."""
    table = {} if model.answered is None else model.answered.as_dict()
    return {key: [tuple(model.config.taxonomy[node]) for node in nodes] for key, nodes in table.items()}


def _votes(texts: Sequence[str], labels: Sequence[Sequence[Path]]) -> dict[int, list[tuple[Path, ...]]]:
    votes = defaultdict(list)
    for text, paths in zip(texts, labels, strict=True):
        if as_typed(text) and paths:
            votes[text_digest(text)].append(tuple(sorted(paths)))
    return votes


def by_digest(texts: Sequence[str], labels: Sequence[Sequence[Path]]) -> dict[int, list[Path]]:
    """Labels by text digest. Copies of a text take their commonest label; the last wins a tie."""
    return {key: list(mode(reversed(own))) for key, own in _votes(texts, labels).items()}


def record_agreement(model: Model, texts: Sequence[str], labels: Sequence[Sequence[Path]]) -> None:
    """Set each stored answer's confidence to the share of the text's copies that agree with it."""
    if model.answered is not None:
        votes = _votes(texts, labels)
        model.answered.set_agreement({key: own.count(mode(own)) / len(own) for key, own in votes.items()})


def hold_answers(model: Model, answers: Mapping[int, Sequence[Path]]) -> None:
    """Replace the answers stored in `model`."""
    index = model.config.tree().index
    nodes = {key: sorted(index[path] for path in end_points(own)) for key, own in answers.items() if own}
    earlier, model.answered = model.answered, AnsweredTexts.of(nodes).to(model.device) if nodes else None
    if earlier is not None and model.answered is not None:
        model.answered.set_agreement(earlier.agreements())
    model.config.num_answers, model.config.answer_width = len(nodes), max(map(len, nodes.values()), default=1)


def move_categories(model: Model, moves: Moves) -> None:
    """Rename, merge and remove nodes. No score changes, so no row moves between the other categories."""
    paths = [moves[path] for path in scored_paths(model)]
    kept = [score for score, path in enumerate(paths) if path]
    _rebuild(model, list(filter(None, paths)), kept, moves)


def add_categories(model: Model, paths: Sequence[Path], weight: np.ndarray, bias: np.ndarray) -> None:
    """Give each of `paths` a score that is linear in `head_inputs`."""
    old = scored_paths(model)
    _rebuild(model, [*old, *paths], range(len(old)), {node: node for node in model.config.tree().nodes})
    linear = path_head(model).linear
    linear.weight.data[len(old) :], linear.bias.data[len(old) :] = torch.tensor(weight), torch.tensor(bias)


def _rebuild(model: Model, paths: list[Path], kept: Sequence[int], moves: Moves) -> None:
    """Rebuild the head for `paths`: the `kept` scores come first, and the rest start at zero."""
    config, old, answers, tree = model.config, model.config.tree(), held_answers(model), Taxonomy(paths)
    new_nodes = np.array([tree.index.get(moves[node] or (), -1) for node in old.nodes])
    state = {name: tensor.cpu() for name, tensor in path_head(model).state_dict().items()}
    new_scores = torch.full((len(state["linear.bias"]),), -1, dtype=torch.int32)
    new_scores[list(kept)] = torch.arange(len(kept), dtype=torch.int32)
    for name in state.keys() & _BY_SCORE:
        zeros = state[name].new_zeros(len(paths) - len(kept), *state[name].shape[1:])
        state[name] = torch.cat([state[name][list(kept)], zeros])
    ends = new_scores[state["term_ends"].long()]
    state["term_ends"], state["term_weights"] = ends.clamp(min=0), state["term_weights"] * (ends >= 0)

    config.set_nodes(tree)
    config.scored_ends = [tree.index[path] for path in paths]
    config.inner_ends = sorted(set(config.scored_ends) - set(tree.leaves))
    # Of merged categories, the one that stays keeps its id.
    codes = sorted(old.codes.items(), key=lambda pair: moves[pair[1]] == pair[1])
    config.codes = {
        code: tree.index[new] for code, path in codes if (new := moves[path]) in tree.index
    } or None
    if not set(tree.nodes) <= set(old.nodes):
        config.label_type = None
    head = PathHead(config)
    head.load_state_dict(state | {"lineages": head.lineages})
    model.path_head = head.to(model.device).eval()
    hold_answers(model, {key: [*filter(None, map(moves.get, own))] for key, own in answers.items()})
    if model.fitted is not None:
        known = read_prototypes(model.fitted)
        known.owner = new_nodes[known.owner]
        config.num_prototypes = write_prototypes(model.fitted, known.take(known.owner >= 0))
        model.fitted = model.fitted if config.num_prototypes else None
