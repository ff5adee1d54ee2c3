"""Which texts hold which phrases, for all phrases that neither start nor end with a stop word."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from contrasort.algorithms.privacy import NUMBERS
from contrasort.algorithms.words import Language, word_spans

LONGEST = 40  # In characters.
_MOST_WORDS = 4
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|[\w.+-]{1,64}@[\w-]+\.[\w.-]+")
_NUMBERS, _DIGIT = (
    re.compile(rf"\b[a-z-]{{0,20}}(?:{NUMBERS})\w*|{NUMBERS}", re.IGNORECASE),
    re.compile(r"\d"),
)
# Publishers mask names and numbers as XXXX.
_MASK = re.compile(r"x{2,}[\dx-]*")
_SPELLINGS_READ = 50
_LONGEST_ACRONYM = 5


class Phrases:
    """Phrases are runs of words without punctuation. Those with the same stems are forms of one term.

    Attributes:
        holds: (texts, phrases), of 0 and 1. A phrase of several words is there only if it recurs.
        words, rows: (phrases,); how many words each has, and how many texts hold it.
        term: (phrases,); each one's term.
        holds_term: (texts, terms).
        ends: (phrases, 2); the terms of each one's first word and of its last.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        texts = [_without_private(text) for text in texts]
        self._text, language = "\n".join(texts), Language.of(texts)
        spans = [np.fromiter(chain.from_iterable(word_spans(text)), np.int64) for text in texts]
        row = np.repeat(np.arange(len(texts)), [len(own) // 2 for own in spans])
        offsets = np.cumsum([0, *(len(text) + 1 for text in texts)])
        self._spans = np.concatenate([np.zeros(0, np.int64), *spans]).reshape(-1, 2) + offsets[row, None]
        word, spellings = _numbered(
            [self._text[start:end].lower().replace("’", "'") for start, end in self._spans.tolist()]
        )
        is_stop = np.array([language.is_filler(own) for own in spellings], np.bool_)
        is_mask = np.array([bool(_MASK.fullmatch(own)) for own in spellings], np.bool_)[word]
        # The mark keeps "wills" apart from the stop word "will".
        stems = (
            own if stop else language.stem(own.replace("-", "")) + "*"
            for own, stop in zip(spellings, is_stop, strict=True)
        )
        stem = _numbered(list(stems))[0][word]
        follows = np.append(self._are_adjacent() & ~is_mask[1:] & ~is_mask[:-1], False)
        # Texts of nothing but stop words, such as "yes" and "no", have no better words.
        is_edge = ~is_stop[word] & ~is_mask
        is_edge |= (np.bincount(row[is_edge], minlength=len(texts)) == 0)[row] & ~is_mask

        found, phrases, terms = [], 0, 0
        starts, phrase, term = np.arange(len(word)), word, stem
        for last in range(_MOST_WORDS):
            if last:
                goes_on = follows[starts + last - 1] & (np.bincount(term, minlength=1)[term] > 1)
                starts = starts[goes_on]
                phrase, term = (
                    np.unique(key[goes_on] * len(spellings) + more[starts + last], return_inverse=True)[1]
                    for key, more in ((phrase, word), (term, stem))
                )
            is_short = self._spans[starts + last, 1] - self._spans[starts, 0] <= LONGEST
            kept = is_edge[starts] & is_edge[starts + last] & is_short
            if last:
                kept &= (np.bincount(term, minlength=1)[term] > 1) & (
                    stem[starts + last] != stem[starts + last - 1]
                )
            found.append([starts[kept], starts[kept] + last, phrase[kept] + phrases, term[kept] + terms])
            phrases, terms = phrases + phrase.max(initial=0) + 1, terms + term.max(initial=0) + 1
        first, final, phrase, term = np.concatenate(found, axis=1)
        _, example, phrase = np.unique(phrase, return_index=True, return_inverse=True)
        known, term = np.unique(term, return_inverse=True)
        self.words, self.term = (final - first + 1)[example], term[example]
        self.ends = np.searchsorted(known, stem[np.stack([first, final], axis=1)[example]])
        self.holds, self.holds_term = (_incidence(row[first], own, len(texts)) for own in (phrase, term))
        self.rows = self.holds.getnnz(axis=0)
        order = np.argsort(phrase, kind="stable")
        self._places, self._edges = first[order], np.searchsorted(phrase[order], np.arange(len(example) + 1))

    def _are_adjacent(self) -> np.ndarray:
        """Whether only a space, or nothing, lies between each word and the next."""
        letters = np.frombuffer(f"{self._text}\n".encode("utf-32-le", errors="replace"), np.uint32)
        ends, gaps = self._spans[:-1, 1], self._spans[1:, 0] - self._spans[:-1, 1]
        return np.asarray((gaps == 0) | ((gaps == 1) & (letters[ends] == ord(" "))))

    def spelling(self, phrase: int) -> str:
        """In lower case, unless nearly everyone writes it otherwise, also inside a sentence."""
        places = self._places[self._edges[phrase] : self._edges[phrase + 1]][:_SPELLINGS_READ]
        spans = zip(self._spans[places, 0], self._spans[places + self.words[phrase] - 1, 1], strict=True)
        seen = [(self._text[start:end], self._text[max(start - 2, 0) : start]) for start, end in spans]
        usual = Counter(text for text, _ in seen).most_common(1)[0][0]
        inside = [text for text, before in seen if before[:1].isalnum() and before[1:] == " "]
        is_plain = 4 * sum(text == text.lower() for text, _ in seen) >= len(seen)
        is_initial = usual == usual.capitalize() and usual not in inside
        is_shouted = usual.isupper() and max(map(len, usual.split())) > _LONGEST_ACRONYM
        return usual.lower() if is_plain or is_initial or is_shouted else usual


def _without_private(text: str) -> str:
    """Or a part of an address or a number would pass for a word."""
    text = _ADDRESS.sub("|", text) if "@" in text or "/" in text or "ww" in text else text
    return _NUMBERS.sub("|", text) if _DIGIT.search(text) else text


def _numbered(values: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each value's index among the distinct ones, and those."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(numbers.__getitem__, values), np.int64, len(values)), list(numbers)


def _incidence(rows: np.ndarray, columns: np.ndarray, height: int) -> sparse.csr_matrix:
    shape = height, int(columns.max(initial=-1)) + 1
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape).sign()
