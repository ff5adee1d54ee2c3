"""How often `update` opens a group where no topic is new, and how often it finds one that is."""

import copy
from collections.abc import Iterator
from importlib.resources import files
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.data import load_images, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.estimators.hierarchical import HierarchicalClassifier
from contrasort.estimators.images import ImageClusterer
from contrasort.estimators.text import TextClusterer
from contrasort.files.tables import read_table

_TICKETS = str(files("contrasort.examples") / "tickets.csv")
_SETS = ("tickets", "snips", "clinc150", "hwu64", "dstc11_insurance", "survey_effects", "stackoverflow")
_ENCODERS: dict[str, dict[str, Any]] = {
    "default": {},
    "e5": {"encoder": "intfloat/e5-small-v2", "prompt": "query: "},
}
_MOST_TEXTS, _MOST_PHOTOS = 3000, 600
# The rows a week, the fewest topics that they are of, and the number of splits.
_SIZES = {"36 rows": (36, 3, 3), "100 rows": (100, 6, 2), "half the set": (_MOST_TEXTS, _MOST_TEXTS, 1)}
_LEAST_NEW_ROWS = 15
_TOPICS_A_NEW_ONE = 10


def _load(plan: Plan, name: str) -> tuple[list[Any], np.ndarray]:
    """Distinct items and their topics."""
    if name == "flowers":
        return load_images(plan.data, name, _MOST_PHOTOS)
    if name == "tickets":
        texts, topics = map(read_table(_TICKETS).column, ("text", "topic"))
    else:
        texts, topics = load_texts(plan.data, name, _MOST_TEXTS)
    topic_of = {text: str(topic) for text, topic in zip(texts, topics, strict=True) if text}
    return list(topic_of), np.array(list(topic_of.values()))


def split(truth: np.ndarray, rows: int, topics: int, generator: np.random.Generator) -> list[np.ndarray]:
    """Two weeks of the same topics, and rows of some others, which are about as common as those."""
    names, counts = np.unique(truth, return_counts=True)
    wanted = max(1, min(topics, len(names)) // _TOPICS_A_NEW_ONE)
    new = generator.permutation(names[counts >= _LEAST_NEW_ROWS])[:wanted]
    old = generator.permutation(np.flatnonzero(~np.isin(names, new)))
    old = old[: max(topics, int(np.searchsorted(counts[old].cumsum(), 2 * rows)) + 1)]
    weeks = np.array_split(generator.permutation(np.flatnonzero(np.isin(truth, names[old])))[: 2 * rows], 2)
    if len(set(truth[weeks[0]])) < 2:  # One common topic can fill a week.
        return split(truth, rows, topics, generator)
    each = max(_LEAST_NEW_ROWS, len(weeks[1]) // len(old))
    return [
        *weeks,
        np.concatenate([generator.permutation(np.flatnonzero(truth == one))[:each] for one in new]),
    ]


def topic_scores(truth: np.ndarray, groups: np.ndarray, new: np.ndarray, opened: np.ndarray) -> Row:
    """A `new` topic is found if most of its rows are in one of the `opened` groups, and are most of it."""
    found, parts = [], []
    for topic in new:
        inside = np.array([(truth[groups == group] == topic).sum() for group in opened], int)
        own = inside[2 * inside > [(groups == group).sum() for group in opened]]
        found.append(2 * own.max(initial=0) > (truth == topic).sum())
        parts += [len(own)] if len(own) else []
    return {"topics_found": fmean(found)} | ({"groups_a_topic": fmean(parts)} if parts else {})


def _groups(fitted: Any) -> set[Any]:
    if isinstance(fitted, HierarchicalClassifier):
        return {" > ".join(path) for path in fitted.model_.config.taxonomy}
    return set(range(fitted.n_clusters_))


def _labels(fitted: Any) -> np.ndarray:
    """Of the rows last sorted. Unlike `predict`, this reads the cached embeddings."""
    if isinstance(fitted, HierarchicalClassifier):
        return np.array([answer.as_dict()["label"] for answer in fitted._fitted_answers("A benchmark")])
    return np.array(fitted.labels_)


def _splits(plan: Plan, name: str, encoder: str, model: str, size: str, seed: int) -> Iterator[Row]:
    (items, truth), (rows, topics, count) = _load(plan, name), _SIZES[size]
    generator = np.random.default_rng([seed, rows, *(name + model).encode()])
    settings: dict[str, Any] = {"preset": "fast", "random_state": seed, **_ENCODERS[encoder]}
    for _ in range(1 if plan.quick else count):
        first, second, added = split(truth, rows, topics, generator)
        before, same, more = ([items[row] for row in own] for own in (first, second, [*second, *added]))
        fitted: Any
        if model == "classifiers":
            fitted = HierarchicalClassifier(**settings).fit(before, truth[first].tolist())
        else:
            clusterer = ImageClusterer if name == "flowers" else TextClusterer
            fitted = clusterer(min(len(set(truth[first])), len(first) // 5), **settings).fit(before)
        updated = copy.deepcopy(fitted).update(more)
        opened, groups = sorted(_groups(updated) - _groups(fitted)), _labels(updated)
        yield {
            **{"dataset": name, "case": f"{model}, {size}", "method": encoder, "seed": seed},
            **{"model": model, "size": size},
            "old_rows_kept": float(np.mean(groups[: len(same)] == _labels(fitted.assign(same)))),
            **topic_scores(truth[[*second, *added]], groups, np.unique(truth[added]), np.array(opened)),
            "false_group": float(len(_groups(fitted)) < len(_groups(fitted.update(same)))),
        }


def updates(plan: Plan) -> Iterator[Row]:
    """Updates with a second week of the same topics, and with new ones added, by two encoders."""
    cases = [
        *product(_SETS, _ENCODERS, ("clusters", "classifiers"), _SIZES),
        *product(["flowers"], ["default"], ["clusters"], _SIZES),
    ]
    for case, seed in product(cases[:1] if plan.quick else cases, plan.seeds):
        yield from plan.step(_splits, *case, seed)
