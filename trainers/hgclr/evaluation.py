"""What held-out rows say about a model: its scores and calibration, and probable label errors."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.preprocessing import normalize

from contrasort.algorithms.calibration import DOUBTING_CONFIDENCE
from contrasort.algorithms.geometry import multi_hot
from contrasort.algorithms.metrics import calibration_error, hierarchical_scores
from contrasort.algorithms.ridge import blocks
from contrasort.configuration.taxonomy import Path, end_points, with_ancestors
from contrasort.files.examples import Examples, Suspect
from contrasort.inference.taxonomy_answers import batch_logits
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer, PathDecoder

Scores = dict[str, float]
BASELINE_ROW = "Nearest mean on the untrained encoder"
HEADLINE = ("micro_f1", "macro_f1", "path_accuracy")


def log_loss(model: Model, examples: Examples, embeddings: np.ndarray) -> float:
    """The binary cross-entropy of the nodes, summed for a row: less noisy than F1 on few rows."""
    tree, total = model.config.tree(), 0.0
    for indices, logits in batch_logits(model, examples.tokens, embeddings):
        targets = multi_hot([tree.encode(examples.paths[row]) for row in indices], len(tree)).toarray()
        total += np.logaddexp(0, logits.cpu().numpy() * (1 - 2 * targets)).sum()
    return total / len(examples)


def decoded(model: Model, scores: np.ndarray) -> list[Answer]:
    """The answers for a path head's (rows, ends) `scores`."""
    assert model.path_head is not None
    decoder, answers = PathDecoder(model.config), []
    for some in blocks(len(scores), 16 * len(model.config.taxonomy)):
        answers += decoder(
            model.path_head.node_logits(torch.from_numpy(scores[some]).float().to(model.device))
        )
    return answers


def is_right(truth: Sequence[Sequence[Path]], answers: Sequence[Answer]) -> np.ndarray:
    pairs = zip(truth, answers, strict=True)
    return np.array([set(end_points(paths)) == set(end_points(answer.paths)) for paths, answer in pairs])


def score_answers(
    model: Model,
    truth: Sequence[Sequence[Path]],
    answers: Sequence[Answer],
    *,
    nodes: Sequence[Path] | None = None,
    measure: Callable[..., Scores] = hierarchical_scores,
) -> Scores:
    """Every metric. The paper's threshold is scored as the paper does: a node brings no ancestors with it."""
    closed = [list(with_ancestors(paths)) for paths in truth]
    given = [answer.paths for answer in answers]
    scores = measure(closed, given, nodes=nodes, add_ancestors=model.config.decoding == "paths")
    error = calibration_error([answer.confidence for answer in answers], is_right(truth, answers))
    return scores | {"calibration_error": error}


def headline(scores: Scores) -> Scores:
    return {name: scores[name] for name in (*HEADLINE, "calibration_error") if name in scores}


def nearest_mean(
    paths: Sequence[Sequence[Path]], embeddings: np.ndarray, queries: np.ndarray
) -> list[list[Path]]:
    """For each of `queries`, the label whose examples' mean embedding is nearest by cosine."""
    labels = list(dict.fromkeys(path for row in paths for path in row))
    column = {path: position for position, path in enumerate(labels)}
    targets = multi_hot([[column[path] for path in row] for row in paths], len(labels))
    means = normalize(targets.T @ normalize(embeddings))
    best = [(queries[rows] @ means.T).argmax(1) for rows in blocks(len(queries), len(labels))]
    return [[labels[position]] for position in np.concatenate(best)]


def find_suspects(examples: Examples, answers: Sequence[Answer], counts: Counter[Path]) -> list[Suspect]:
    """Probable label errors: a confident held-out prediction disagrees, and the label has other rows."""
    rows = zip(examples.places, examples.texts, examples.paths, answers, strict=True)
    return [
        Suspect(place, text, paths, end_points(answer.paths), answer.confidence)
        for (place, text, paths, answer), right in zip(rows, is_right(examples.paths, answers), strict=True)
        if not right
        and answer.paths
        and answer.confidence >= DOUBTING_CONFIDENCE
        and any(counts[path] > 1 for path in paths)
    ]
