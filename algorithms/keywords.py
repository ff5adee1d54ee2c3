"""The words and phrases that set each group of texts apart."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from contrasort.algorithms.geometry import membership
from contrasort.algorithms.phrases import Phrases

# Word frequencies settle long before these limits, which bound the time for any number of rows.
CHARACTERS_READ = 2_000_000
CHARACTERS_READ_PER_TEXT = 600
_LEAST_READ = 20
_RANKED = 150


@dataclass(frozen=True)
class Term:
    """A word or phrase of one group.

    Attributes:
        phrase: Its commonest form there, as an index of `Phrases`.
        rows, share: How many of the group's texts hold it, and what share.
        score: p·log(p/q), where p and q are those shares inside the group and outside.
    """

    phrase: int
    rows: int
    share: float
    score: float


class Vocabulary:
    """The phrases of some grouped texts. Repeated texts count once, and large groups are sampled.

    Attributes:
        rows: Those that were read. None is of group -1.
    """

    def __init__(self, texts: Sequence[str], groups: np.ndarray) -> None:
        members: dict[int, dict[str, int]] = {}
        for row, (text, group) in enumerate(zip(texts, np.asarray(groups).tolist(), strict=True)):
            if group >= 0:
                members.setdefault(group, {}).setdefault(text[:CHARACTERS_READ_PER_TEXT].lower(), row)
        rows = []
        for own in members.values():
            stride = -(-sum(map(len, own)) * len(members) // CHARACTERS_READ)
            rows += list(own.values())[:: max(1, min(stride, len(own) // _LEAST_READ))]
        self.rows = np.array(sorted(rows), np.int64)
        self.phrases = Phrases([_start(texts[row]) for row in self.rows.tolist()])

    def terms(self, groups: np.ndarray, count: int) -> list[list[Term]]:
        """Each group's best terms, in order. `groups` has an entry for every text that was given."""
        phrases, own = self.phrases, np.asarray(groups)[self.rows]
        members, sizes = membership(own, count), np.bincount(own, minlength=count)
        by_term, by_phrase = (members @ holds for holds in (phrases.holds_term, phrases.holds))
        everywhere, found = np.asarray(by_term.sum(axis=0)).ravel(), []
        for group, size in enumerate(sizes):
            forms = by_phrase[group]
            forms = forms.indices[np.lexsort((forms.indices, -forms.data))]
            terms, commonest = np.unique(phrases.term[forms], return_index=True)
            forms, rows = forms[commonest], by_term[group].toarray()[0, terms]
            scores = shares = rows / max(size, 1)
            if size < len(
                own
            ):  # Of a single group nothing is distinctive, so its commonest words describe it.
                scores = shares * np.log(shares * (len(own) - size + 1) / (everywhere[terms] - rows + 0.5))
            scores = np.where(rows == 1, scores / 4, scores)  # One row's word may be chance.
            order = np.lexsort((forms, -scores))
            order = order[(rows[order] > 1) | (phrases.words[forms[order]] == 1)]
            order = order[scores[order] > 0] if (scores > 0).any() else order
            found.append(
                [
                    Term(forms[at], int(rows[at]), float(shares[at]), float(scores[at]))
                    for at in order[:_RANKED]
                ]
            )
        return found

    def keywords(self, terms: Sequence[Term], count: int = 10) -> list[str]:
        """The best words among a group's `terms`. One that is mostly half of a pair is given as the pair."""
        words, ends = self.phrases.words, self.phrases.ends
        pairs = [term for term in terms if words[term.phrase] == 2 and term.rows >= 3]
        chosen: list[Term] = []
        used: set[int] = set()
        for term in terms:
            word = ends[term.phrase, 0]
            if words[term.phrase] == 1 and word not in used and len(chosen) < count:
                usual = (pair for pair in pairs if word in ends[pair.phrase] and 2 * pair.rows >= term.rows)
                chosen.append(next((pair for pair in usual if used.isdisjoint(ends[pair.phrase])), term))
                used.update(ends[chosen[-1].phrase])
        return [self.phrases.spelling(term.phrase) for term in chosen]


def _start(text: str) -> str:
    if len(text) > CHARACTERS_READ_PER_TEXT:  # Half a word, or half an address, would pass for a word.
        text = text[:CHARACTERS_READ_PER_TEXT].rsplit(" ", 1)[0]
    return unicodedata.normalize("NFC", text).replace("\n", " ")
