"""Updates a fitted classifier with answers and new topics, without its original training rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from scipy.special import logsumexp

from contrasort.algorithms.following import Absent, learn_answers
from contrasort.algorithms.geometry import membership, unit
from contrasort.algorithms.keywords import Vocabulary
from contrasort.algorithms.naming import Meaning, name_groups
from contrasort.algorithms.pool import Pool
from contrasort.configuration.taxonomy import PROPOSED, Path
from contrasort.files.tables.paths import LOOKALIKES
from contrasort.inference.engine import inference
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.answered_texts import text_digest
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.naming.base import Namer
from contrasort.steering.category_head import (
    Sample,
    add_categories,
    head_inputs,
    held_answers,
    hold_answers,
    path_head,
    place_answered,
    scored_paths,
)
from contrasort.steering.new_topics import add_prototypes, learn_new_topics
from contrasort.trainers.clustering.names import unique_names
from contrasort.trainers.prototypes import read_prototypes


def teach_head(
    model: Model, sample: Sample, pool: Pool, answers: Mapping[int, Sequence[Path]], *, seed: int
) -> None:
    """Store `answers` (by digest), and update the head so that similar texts follow. Empty ones withdraw."""
    earlier, keys, known = held_answers(model), list(map(text_digest, sample.texts)), set(scored_paths(model))
    held, (weight, bias) = {**earlier, **answers}, _linear(model)
    if new := sorted({path for own in answers.values() for path in own} - known):
        add_categories(
            model, new, np.tile(weight.mean(axis=0), (len(new), 1)), np.full(len(new), bias.mean())
        )
    scores, paths = sample.scores(model), scored_paths(model)
    given = np.full(len(keys), -1)
    for at, key in enumerate(keys):
        if key in held and (columns := [column for column, path in enumerate(paths) if path in held[key]]):
            given[at] = min(columns, key=lambda column: (paths[column] in known, -scores[at, column]))
    fresh = (given >= 0) & np.array([held.get(key) != earlier.get(key) for key in keys])
    if fresh.any():
        inputs = sample.embeddings
        change = learn_answers(
            pool,
            head_inputs(model, inputs),
            scores,
            given,
            fresh,
            new=len(new),
            seed=seed,
            absent=_absent(model, inputs, scores),
        )
        linear = path_head(model).linear
        linear.weight.data += torch.from_numpy(change[:, :-1]).to(model.device)
        linear.bias.data += torch.from_numpy(change[:, -1]).to(model.device)
    hold_answers(model, held)
    place_answered(model, sample)


def _absent(model: Model, embeddings: np.ndarray, scores: np.ndarray) -> Absent | None:
    """Prototypes that stand in for categories absent from these rows, so that the update keeps them."""
    if model.fitted is None:
        return None
    known = read_prototypes(model.fitted)
    means = unit(known.means) * np.linalg.norm(embeddings, axis=1).mean()
    with inference(model):
        own = path_head(model).dense_scores(torch.from_numpy(means).float().to(model.device)).cpu().numpy()
    kept = ~np.isin(own.argmax(axis=1), scores.argmax(axis=1))
    return Absent(head_inputs(model, means[kept]), own[kept], known.sizes[kept]) if kept.any() else None


def open_categories(model: Model, sample: Sample, namer: Namer | None, *, seed: int) -> list[Path]:
    """Add a top-level category for each new topic in `sample`, under a name that marks it as proposed."""
    assert model.fitted is not None
    answered, head, (weight, bias) = held_answers(model), path_head(model), _linear(model)
    free = np.array([text_digest(text) not in answered for text in sample.texts])
    start, inputs_of = np.append(weight.mean(axis=0), bias.mean()), partial(head_inputs, model)

    def rival(embeddings: np.ndarray, real: bool) -> np.ndarray:
        with inference(model):
            vectors = torch.from_numpy(embeddings).float().to(model.device)
            scores = sample.scores(model)[free] if real else head.dense_scores(vectors).cpu().numpy()
        # With several labels, a new score need only pass the threshold, not beat the other scores.
        best = float(head.rivalry) * logsumexp(scores, axis=1) if head.multi_path else scores.max(axis=1)
        return best - inputs_of(embeddings) @ start[:-1] - start[-1]

    embeddings = sample.embeddings[free]
    topics = learn_new_topics(embeddings, model.fitted, inputs_of, rival, weight - start[:-1], seed=seed)
    if topics is None:
        return []
    groups = np.full(len(free), len(topics.bias))  # All other texts form a background group for keywords.
    groups[free] = np.where(topics.members < 0, len(topics.bias), topics.members)
    paths: list[Path] = [(name,) for name in _names(model, sample, groups, len(topics.bias), namer)]
    add_categories(model, paths, topics.weight + start[:-1], topics.bias + start[-1])
    nodes = [model.config.tree().index[path] for path in paths]
    model.config.num_prototypes = add_prototypes(model.fitted, unit(embeddings), topics.members, nodes)
    return paths


def _linear(model: Model) -> tuple[np.ndarray, np.ndarray]:
    linear = path_head(model).linear
    return linear.weight.detach().float().cpu().numpy(), linear.bias.detach().float().cpu().numpy()


def _names(model: Model, sample: Sample, groups: np.ndarray, count: int, namer: Namer | None) -> list[str]:
    texts = model.main_texts(sample.texts)
    vocabulary, meaning = Vocabulary(texts, groups), None
    terms = vocabulary.terms(groups, count + 1)
    if not model.config.takes_vectors:
        centres = membership(groups, count + 1) @ unit(sample.embeddings)
        meaning = Meaning(lambda phrases: embed_tokens(model, model.tokenize(phrases)), centres)
    names = name_groups(vocabulary, terms, meaning, wanted=range(count))
    if namer is not None:
        found = namer.name_groups(texts, groups, list(map(vocabulary.keywords, terms)), range(count))
        names |= {group: named.name for group, named in found.items()}
    marked = (PROPOSED + names.get(group, "topic").translate(LOOKALIKES) for group in range(count))
    return unique_names(marked, taken=(path[0] for path in model.config.taxonomy))
