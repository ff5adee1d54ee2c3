"""Finds signatures, disclaimers and preambles: passages that recur in rows which are otherwise unrelated."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.configuration.main_text import Span, joined, passages, without_spans
from contrasort.files.tables.columns import count_words

_SAMPLE_ROWS = 4000
_LEAST_ROWS = 5
_LEAST_SHARE = 0.005
# These bound the embedding that the test costs.
_MOST_TESTED = 40
_TESTED_ROWS = 48
_BACKGROUND_ROWS = 100
_TESTED_CHARACTERS = 300
# With fewer words left in most rows, the passage was the answer.
_LEAST_WORDS = 3
# The mean cosine of centred embeddings: 0 for rows drawn at random, and 0.1 to 0.6 within a topic.
_MOST_RELATED = 0.05


@dataclass(frozen=True)
class Boilerplate:
    """The passages' hashes, and the text that they cover in some rows, the commonest first."""

    hashes: list[str]
    examples: list[str]


def find_boilerplate(texts: Sequence[str], embed: Callable[[list[str]], np.ndarray]) -> Boilerplate:
    """Look among distinct `texts`. Nothing is embedded unless a passage recurs."""
    texts = [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:_SAMPLE_ROWS]]
    places: dict[str, dict[int, list[Span]]] = defaultdict(dict)
    for row, text in enumerate(texts):
        for key, span in passages(text):
            places[key].setdefault(row, []).append(span)
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(texts))
    recurring = {key: rows for key, rows in places.items() if len(rows) >= least}

    def spans(row: int, keys: Sequence[str]) -> list[Span]:
        return [span for key in keys for span in recurring[key].get(row, ())]

    def rests(rows: Sequence[int], keys: Sequence[str]) -> list[str]:
        return [without_spans(texts[row], spans(row, keys))[:_TESTED_CHARACTERS] for row in rows]

    # The passages of one signature are in the same rows, and share a test.
    groups: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for key, own in recurring.items():
        groups[tuple(own)].append(key)
    tested = {}
    for rows in sorted(groups, key=lambda rows: -len(rows) * len(groups[rows]))[:_MOST_TESTED]:
        left = rests(rows[:_TESTED_ROWS], list(recurring))
        worded = [rest for rest in left if count_words(rest) >= _LEAST_WORDS]
        if 2 * len(worded) > len(left) and len(set(worded)) >= _LEAST_ROWS:
            tested[rows] = list(dict.fromkeys(worded))
    if not tested:
        return Boilerplate([], [])
    background = list(filter(None, rests(range(len(texts))[:_BACKGROUND_ROWS], list(recurring))))
    needed = list(dict.fromkeys([*background, *(rest for own in tested.values() for rest in own)]))
    vectors = dict(zip(needed, unit(embed(needed)), strict=True))
    centre = np.mean([vectors[rest] for rest in background or needed], axis=0)
    unrelated = [
        rows for rows, own in tested.items() if _are_unrelated([vectors[rest] - centre for rest in own])
    ]
    keys = [key for rows in unrelated for key in groups[rows]]
    if not keys:
        return Boilerplate([], [])
    # If rows become more alike without the passages, as names and ticket numbers do, those were the content.
    some = sorted({row for rows in unrelated for row in rows})[:_BACKGROUND_ROWS]
    whole, rest = np.split(embed([*(texts[row][:_TESTED_CHARACTERS] for row in some), *rests(some, keys)]), 2)
    if _cosines(rest).mean() > _cosines(whole).mean():
        return Boilerplate([], [])
    examples: dict[str, None] = {}
    for rows in sorted(unrelated, key=len, reverse=True):
        start, end = spans(rows[0], groups[rows])[0]
        run = next(run for run in joined(spans(rows[0], keys)) if run[0] <= start and end <= run[1])
        examples[texts[rows[0]][slice(*run)]] = None
    return Boilerplate(sorted(keys), list(examples))


def _cosines(vectors: np.ndarray) -> np.ndarray:
    """Of each pair of different rows."""
    vectors = unit(vectors)
    return (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]


def _are_unrelated(centred: list[np.ndarray]) -> bool:
    """Whether the mean cosine is low, within two standard errors."""
    cosines = _cosines(np.stack(centred))
    return bool(cosines.mean() <= _MOST_RELATED + 2 * cosines.std() / np.sqrt(len(cosines)))
