"""Finds texts that copy earlier ones, by edit distance in words, with a prefix filter to avoid all pairs."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import regex

# A copy may differ in one word of this many. In a shorter text, any word may be the point.
_WORDS_PER_EDIT = 20
_MOST_EDITS = 100
# The most originals listed under one pair of words. It bounds the work where a template fills many rows.
_MOST_LISTED = 200
_HASH_BITS = 24
_SKETCH_BITS = 1024

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_CHARACTER = regex.compile(rf"([{_UNSPACED}]\p{{M}}*)")
# Other signs, as in "-5", "C#" or ":(", carry meaning.
_STOPS = ".,!?\"'“”‘’«»¿¡。、「」"


class _Text(NamedTuple):
    """Its words' numbers, and how many of them may change."""

    words: np.ndarray
    edits: int


def text_originals(texts: Sequence[str]) -> np.ndarray:
    """For each text, the index of the first that it copies, or -1. Blank texts copy nothing.

    Each is compared only with originals, never with their copies, so that no chain of small changes drifts.
    """
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    first_rows: dict[bytes, int] = {}
    distinct: dict[int, _Text] = {}
    firsts = np.arange(len(texts))
    for row, text in enumerate(texts):
        words, length = _split(text)
        if words:
            content = np.fromiter(map(vocabulary.__getitem__, words), np.uint32, len(words)).tobytes()
            firsts[row] = first_rows.setdefault(content, row)
            if firsts[row] == row and length >= _WORDS_PER_EDIT:
                edits = min(len(words) // _WORDS_PER_EDIT, _MOST_EDITS)
                distinct[row] = _Text(np.frombuffer(content, np.uint32), edits)
    originals = _near_originals(distinct, len(texts))[firsts]
    return np.where(originals == np.arange(len(texts)), -1, originals)


def _split(text: str) -> tuple[list[str], int]:
    """The words, and their count. A character of a script without spaces stands alone, and counts half."""
    text, characters = unicodedata.normalize("NFKC", text).casefold(), 0
    if not text.isascii():
        text, characters = _CHARACTER.subn(r" \1 ", text.replace("’", "'"))
    spaced = text.split()
    words = [bare for word in spaced if (bare := word.strip(_STOPS))] or spaced
    return words, len(words) - characters // 2


def _near_originals(texts: dict[int, _Text], size: int) -> np.ndarray:
    """Each row's original, which may be itself.

    An edit changes two pairs of neighbouring words. So texts within k edits share one of their 2k + 1 rarest
    pairs, and only those are indexed.
    """
    frequency = np.zeros(2**_HASH_BITS, np.uint32)
    for text in texts.values():
        frequency[_pairs(text.words)] += 1
    originals = np.arange(size)
    listed: dict[int, list[int]] = defaultdict(list)
    sketches: dict[int, int] = {}
    for row, text in texts.items():
        pairs = np.unique(_pairs(text.words))
        rarest = pairs[np.argsort(frequency[pairs], kind="stable")[: 2 * text.edits + 1]]
        keys = rarest[frequency[rarest] > 1].tolist()
        if not keys:
            continue
        sketch, flips = _sketch(text.words), 2 * text.edits
        candidates = {other for key in keys for other in listed[key]}
        for other in sorted(other for other in candidates if (sketch ^ sketches[other]).bit_count() <= flips):
            edits = min(text.edits, texts[other].edits)
            if within_edits(text.words.tolist(), texts[other].words.tolist(), edits):
                originals[row] = other
                break
        else:
            sketches[row] = sketch
            for key in keys:
                if len(listed[key]) < _MOST_LISTED:
                    listed[key].append(row)
    return originals


def _pairs(words: np.ndarray) -> np.ndarray:
    """A multiplicative hash of each two neighbouring words."""
    joined = words[:-1].astype(np.uint64) << np.uint64(32) | words[1:]
    return (joined * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _HASH_BITS)).astype(np.int64)


def _sketch(words: np.ndarray) -> int:
    """The words as a set of bits, in which each repetition is another word. An edit flips at most two."""
    ordered = np.sort(words)
    repetition = np.arange(len(words)) - np.searchsorted(ordered, ordered)
    bits = np.zeros(_SKETCH_BITS, bool)
    bits[(ordered + 389 * repetition) % _SKETCH_BITS] = True
    return int.from_bytes(np.packbits(bits).tobytes())


def within_edits(first: Sequence[int], second: Sequence[int], edits: int) -> bool:
    """Whether the Levenshtein distance is at most `edits`, by Ukkonen's furthest point on each diagonal."""
    goal = len(second) - len(first)
    furthest = {0: -1}
    for spent in range(edits + 1):
        earlier, furthest, left = furthest, {}, edits - spent
        for diagonal in range(max(-spent, goal - left), min(spent, goal + left) + 1):
            end = min(len(first), len(second) - diagonal)
            steps = ((diagonal - 1, 0), (diagonal, 1), (diagonal + 1, 1))
            place = min(end, max(earlier.get(source, -2) + step for source, step in steps))
            if place < max(0, -diagonal):
                continue
            while place < end and first[place] == second[place + diagonal]:
                place += 1
            furthest[diagonal] = place
        if furthest.get(goal) == len(first):
            return True
    return False
