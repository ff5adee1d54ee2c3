"""Finds signatures, disclaimers and preambles: passages that recur in rows which are otherwise unrelated."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.configuration.main_text import Span, joined, passages, without_spans
from contrasort.files.tables.columns import count_words

Rows = tuple[int, ...]

_SAMPLE_ROWS = 4000
_LEAST_ROWS = 5
_LONG = 60  # In characters.
# Short passages in fewer rows than this, all told, bend no cluster.
_NOTABLE_SHARE = 0.05
# These bound the embedding that the test costs. Few rows are enough to see that most passages are topics.
_MOST_TESTED = 40
_TESTED_ROWS = (12, 48)
_BACKGROUND_ROWS = 100
_TESTED_CHARACTERS = 160
# With fewer words left in most rows, the passage was the answer.
_LEAST_WORDS = 3
# The mean cosine of centred embeddings, which is 0 for rows drawn at random.
_MOST_RELATED = 0.05
# Rows may lose this share of their mean distance from each other.
_MOST_SHRINKING = 0.1


@dataclass(frozen=True)
class Boilerplate:
    """The passages' hashes, and the text that they cover in some rows, the commonest first."""

    hashes: list[str]
    examples: list[str]


class _Recurring:
    """The passages that recur in some texts.

    Attributes:
        groups: Their hashes, by the rows that hold them. Those of one signature are in the same rows.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        places: dict[str, dict[int, list[Span]]] = defaultdict(dict)
        for row, text in enumerate(texts):
            for key, span in passages(text):
                places[key].setdefault(row, []).append(span)
        least = max(_LEAST_ROWS, np.sqrt(len(texts)) / 3)
        self.texts = texts
        self._by_row: dict[int, dict[str, list[Span]]] = defaultdict(dict)
        self.groups: dict[Rows, list[str]] = defaultdict(list)
        for key, rows in places.items():
            if len(rows) >= least:
                self.groups[tuple(rows)].append(key)
                for row, spans in rows.items():
                    self._by_row[row][key] = spans

    def spans(self, row: int, keys: Sequence[str] | None = None) -> list[Span]:
        own = self._by_row[row]
        return [span for key in keys or own for span in own.get(key, ())]

    def rests(self, rows: Sequence[int], keys: Sequence[str] | None = None) -> list[str]:
        """The start of what is left of each row without these passages, or without all."""
        return [without_spans(self.texts[row], self.spans(row, keys))[:_TESTED_CHARACTERS] for row in rows]

    def run(self, row: int, group: Rows, keys: Sequence[str] | None = None) -> Span:
        """Where a group's passage is in a row, with any others of `keys` that it runs into."""
        start, end = self.spans(row, self.groups[group])[-1]
        return next(run for run in joined(self.spans(row, keys)) if run[0] <= start and end <= run[1])

    def is_long(self, group: Rows) -> bool:
        return bool(np.median([np.ptp(self.run(row, group)) for row in group[: _TESTED_ROWS[0]]]) >= _LONG)

    def stands_apart(self, group: Rows) -> bool:
        """Whether it is mostly long, or near an end. A short one inside a text is a name or a phrase."""
        runs = [(*self.run(row, group), len(self.texts[row])) for row in group[: _TESTED_ROWS[0]]]
        apart = [end - start >= _LONG or min(start, length - end) < _LONG / 2 for start, end, length in runs]
        return 2 * sum(apart) > len(apart)


def find_boilerplate(
    texts: Sequence[str], embed: Callable[[list[str]], np.ndarray], labels: Mapping[str, Set[Hashable]]
) -> Boilerplate:
    """Look among distinct `texts`, some with `labels`. Nothing is embedded unless a passage recurs."""
    found = _Recurring(
        [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:_SAMPLE_ROWS]]
    )
    known: dict[str, np.ndarray] = {}

    def vectors(some: list[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(some) if text not in known]:
            known.update(zip(new, unit(embed(new)), strict=True))
        return np.stack([known[text] for text in some])

    unrelated = [
        rows
        for rows in _unrelated_groups(found, vectors)
        if not _tells_a_label([found.texts[row] for row in rows], labels)
    ]
    if len({row for rows in unrelated for row in rows}) < _NOTABLE_SHARE * len(found.texts):
        unrelated = list(filter(found.is_long, unrelated))
    keys = [key for rows in unrelated for key in found.groups[rows]]
    if not keys:
        return Boilerplate([], [])
    # If rows become more alike without the passages, as names and ticket numbers do, those were the content.
    some = sorted({row for rows in unrelated for row in rows})[:_BACKGROUND_ROWS]
    wholes = [found.texts[row][:_TESTED_CHARACTERS] for row in some]
    before, after = (1 - _cosines(vectors(own)).mean() for own in (wholes, found.rests(some, keys)))
    if after < (1 - _MOST_SHRINKING) * before:
        return Boilerplate([], [])
    examples = (
        found.texts[rows[0]][slice(*found.run(rows[0], rows, keys))]
        for rows in sorted(unrelated, key=len, reverse=True)
    )
    return Boilerplate(sorted(keys), list(dict.fromkeys(examples)))


def _unrelated_groups(found: _Recurring, vectors: Callable[[list[str]], np.ndarray]) -> list[Rows]:
    """Those whose rows, without any recurring passage, still say something, and not the same thing."""
    tested: dict[Rows, list[str]] = {}
    largest = sorted(found.groups, key=lambda rows: -len(rows) * len(found.groups[rows]))
    for rows in islice(filter(found.stands_apart, largest), _MOST_TESTED):
        rests = found.rests(rows[: _TESTED_ROWS[-1]])
        worded = [rest for rest in rests if count_words(rest) >= _LEAST_WORDS]
        if 2 * len(worded) > len(rests) and len(set(worded)) >= _LEAST_ROWS:
            tested[rows] = list(dict.fromkeys(worded))
    if not tested:
        return []
    background = found.rests(range(len(found.texts))[:_BACKGROUND_ROWS])
    centre = vectors(list(filter(None, background)) or next(iter(tested.values()))).mean(axis=0)

    def are_unrelated(rests: list[str]) -> bool:
        """Within two standard errors."""
        cosines = _cosines(vectors(rests) - centre)
        return bool(cosines.mean() <= _MOST_RELATED + 2 * cosines.std() / np.sqrt(len(cosines)))

    for count in _TESTED_ROWS:
        if tested:  # All at once, which is faster.
            vectors([rest for rests in tested.values() for rest in rests[:count]])
        tested = {rows: rests for rows, rests in tested.items() if are_unrelated(rests[:count])}
    return list(tested)


def _tells_a_label(holders: list[str], labels: Mapping[str, Set[Hashable]]) -> bool:
    """Whether the labelled rows with a passage all have one label, which most rows lack."""
    own = [set(labels[text]) for text in holders if text in labels]
    shared = set.intersection(*own) if len(own) >= _LEAST_ROWS else ()
    return any(2 * sum(label in given for given in labels.values()) < len(labels) for label in shared)


def _cosines(vectors: np.ndarray) -> np.ndarray:
    """Of each pair of different rows."""
    vectors = unit(vectors)
    return (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
