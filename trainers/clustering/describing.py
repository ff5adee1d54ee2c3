"""Keywords and built-in names for groups of texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from contrasort.algorithms.geometry import membership, unit
from contrasort.algorithms.keywords import Vocabulary
from contrasort.algorithms.naming import Meaning, name_groups
from contrasort.inference.text_embedding import embed_tokens
from contrasort.trainers.clustering.names import set_names
from contrasort.trainers.clustering.result import Clustering


def with_keywords(result: Clustering) -> Clustering:
    """`result` with each cluster's keywords: of texts, from its vocabulary; of images, a namer's."""
    if result.inputs.images is not None:
        config = result.model.config
        return replace(result, keywords=[(config.keywords or {}).get(name, []) for name in config.names])
    if result.vocabulary:
        return result
    vocabulary = Vocabulary(result.inputs.item_names(result.model), result.clusters)
    terms = vocabulary.terms(result.clusters, result.model.config.num_clusters)
    return replace(result, vocabulary=vocabulary, keywords=list(map(vocabulary.keywords, terms)))


def with_names(result: Clustering, wanted: Sequence[int], *, taken: Iterable[str] = ()) -> Clustering:
    """The same, and the model's `wanted` clusters are named. One without a phrase is called by its id."""
    result, config = with_keywords(result), result.model.config
    if result.vocabulary and wanted:
        taken = [*taken, *(name for key, name in enumerate(config.names) if key not in wanted)]
        found = phrases_for(result, result.clusters, config.num_clusters, wanted=wanted, taken=taken)
        set_names(config, {key: found.get(key, f"cluster {key}") for key in wanted})
    return result


def phrases_for(result: Clustering, groups: np.ndarray, count: int, **options: Any) -> dict[int, str]:
    """Names for any `groups` of the items of a `result` with keywords. The options are `name_groups`'s."""
    model: Any = result.model
    vocabulary, meaning = result.vocabulary, None
    assert vocabulary is not None
    if not model.config.takes_vectors:
        centres = membership(groups[vocabulary.rows], count) @ unit(result.embeddings[vocabulary.rows])
        meaning = Meaning(lambda phrases: embed_tokens(model, model.tokenize(phrases)), centres)
    return name_groups(vocabulary, vocabulary.terms(groups, count), meaning, **options)
