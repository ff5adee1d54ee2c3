"""Names and keywords for clusters, from the words that set each one apart."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import regex
from Stemmer import Stemmer

# Word frequencies settle long before these limits, which bound the time for any number of rows.
CHARACTERS_READ = 2_000_000
CHARACTERS_READ_PER_TEXT = 600
NAME_TERMS = 3
NAME_LENGTH = 40

# Scripts that put no space between words are read as overlapping runs of two or three letters.
_IDEOGRAPHS = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_SYLLABIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_IDEOGRAPHS}{_SYLLABIC}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}(?:[{_LETTER}\p{{M}}\u200c\u200d]|['-](?={_LETTER}))*")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:['-][a-z0-9]+)*")  # Faster than `regex`.
_UNSPACED = regex.compile(rf"(?V1)([{_IDEOGRAPHS}]+)|([[{_SYLLABIC}]&&[\p{{L}}\p{{M}}]]+)")
_ADDRESS = regex.compile(r"https?://\S+|[\w.+-]{1,64}@[\w-]+\.[\w.-]+")

# Function words only. Lists made for search also drop "bill", "interest" and "call", which name topics.
# Other languages' function words need no list: they are equally common in every cluster.
_STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by
    can can't cannot could couldn't did didn't do does doesn't don't each even every for from get got had
    has hasn't have haven't he hello her here hi him his how i i'd i'll i'm i've if in into is isn't it
    it'll its just me more most much must my no nor not now of off on one only or our out over please said
    shall she should so some still such than thank thanks that the their them then there these they they're
    this those to too up us very was wasn't we we're were what whats when where which while who why will
    with won't would wouldn't you you're you've your
    """.split()  # noqa: SIM905
)


@dataclass
class _Cluster:
    texts: list[str]
    words: list[list[str]]
    rows_with: Counter[str]


def describe_clusters(
    texts: Sequence[str], clusters: np.ndarray, num_clusters: int, *, keywords: int = 10
) -> tuple[list[str], list[list[str]]]:
    """Give each cluster a short, unique name and a list of keywords, most distinctive first.

    A word scores p·log(p/q), where p and q are the shares of rows that hold it inside and outside the
    cluster. Repeated texts count once, and rows of cluster -1 are ignored.
    """
    members: list[dict[str, None]] = [{} for _ in range(num_clusters)]
    for text, cluster in zip(texts, np.asarray(clusters).tolist(), strict=True):
        if cluster >= 0:
            members[cluster][text[:CHARACTERS_READ_PER_TEXT]] = None
    read = [_read(list(rows), CHARACTERS_READ // num_clusters) for rows in members]

    stem = Stemmer("english").stemWord  # So that "card" and "cards" are one keyword. Stems are never shown.
    # The mark keeps "wills" apart from the stop word "will".
    stems = {
        word: word if word in _STOP_WORDS else stem(word.replace("-", "")) + "*"
        for word in set().union(*(cluster.rows_with for cluster in read))
    }
    everywhere: Counter[str] = Counter()
    for cluster in read:
        for word, count in cluster.rows_with.items():
            everywhere[stems[word]] += count
    total_rows = sum(len(cluster.texts) for cluster in read)

    names: dict[str, None] = {}
    lists = []
    for index, cluster in enumerate(read):
        ranked = _rank(cluster, stems, everywhere, total_rows)
        terms = _terms(cluster, ranked, max(keywords, 2 * NAME_TERMS))
        fallback = _shorten(min(cluster.texts, key=len, default="")) or f"cluster {index}"
        names[_unique_name(terms, fallback, names)] = None
        lists.append([term for term, _ in terms[:keywords]])
    return list(names), lists


def _read(texts: list[str], budget: int) -> _Cluster:
    stride = max(1, min(math.ceil(sum(map(len, texts)) / max(budget, 1)), len(texts) // 20))
    texts = [_normalise(text) for text in texts[::stride]]
    words = [_split(text) for text in texts]
    return _Cluster(texts, words, Counter(chain.from_iterable(map(dict.fromkeys, words))))


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("’", "'")


def _split(text: str) -> list[str]:
    if "@" in text or "://" in text:
        text = _ADDRESS.sub(" ", text)
    text = text.replace("'s ", " ")
    if text.isascii():
        return _ASCII_WORD.findall(text)
    words = _WORD.findall(text)
    for ideographs, syllables in _UNSPACED.findall(text):
        letters, size = (list(ideographs), 2) if ideographs else (regex.findall(r"\X", syllables), 3)
        words += ["".join(letters[start : start + size]) for start in range(max(1, len(letters) - size + 1))]
    return words


def _is_filler(word: str) -> bool:
    return word in _STOP_WORDS or word.isdigit() or (len(word) == 1 and word.isascii())


def _rank(
    cluster: _Cluster, stems: dict[str, str], everywhere: Counter[str], total_rows: int
) -> list[tuple[str, float]]:
    """The cluster's words with their scores, best first, each in its commonest form."""
    words = [word for word, _ in cluster.rows_with.most_common() if len(word) <= NAME_LENGTH]
    words = [word for word in words if not _is_filler(word)] or words
    inside: Counter[str] = Counter()
    forms: dict[str, str] = {}
    for word in words:
        inside[stems[word]] += cluster.rows_with[word]
        forms.setdefault(stems[word], word)
    size = len(cluster.texts)
    scores = {}
    for stem, count in inside.most_common(300):
        share = count / size
        elsewhere = (everywhere[stem] - count + 0.5) / (total_rows - size + 1)
        # With a single cluster nothing is distinctive, so the commonest words describe it.
        scores[forms[stem]] = share * math.log(share / elsewhere) if size < total_rows else share
        if count == 1:
            scores[forms[stem]] /= 4  # One row's word may be chance.
    ranked = sorted(scores.items(), key=lambda pair: -pair[1])
    return [pair for pair in ranked if pair[1] > 0] or ranked


def _terms(cluster: _Cluster, ranked: list[tuple[str, float]], count: int) -> list[tuple[str, float]]:
    """Turn the best words into terms: join those that go together, and complete runs of letters."""
    candidates = dict(ranked[: 4 * count])
    pairs = Counter(
        pair
        for words in cluster.words
        for pair in pairwise(words)
        if pair[0] in candidates and pair[1] in candidates and pair[0] != pair[1]
    ).most_common(count)
    terms: list[tuple[str, float]] = []
    used: set[str] = set()
    for word, score in candidates.items():
        if len(terms) == count:
            break
        if word in used:
            continue
        if _UNSPACED.match(word):
            if not any(_overlaps(word, term) for term, _ in terms):
                whole = _complete(word, cluster.texts)
                if not any(term in whole for term, _ in terms):
                    terms.append((whole, score))
            continue
        together = max(3, cluster.rows_with[word] / 2)
        phrases = (pair for pair, times in pairs if word in pair and times >= together)
        phrase = next((pair for pair in phrases if used.isdisjoint(pair)), (word,))
        used.update(phrase)
        terms.append((" ".join(phrase), score))
    return terms


def _overlaps(run: str, term: str) -> bool:
    return run in term or run[0] == term[-1] or run[-1] == term[0]


def _complete(run: str, texts: list[str]) -> str:
    """Grow a run of letters while nearly all its occurrences go on alike: 信用 becomes 信用卡."""
    lines = "\n".join([text for text in texts if run in text][:100])
    for side in (r"{}(\X)", r"(?r)(\P{{M}}\p{{M}}*){}"):
        while len(run) < NAME_LENGTH // 3:
            beside = Counter(regex.findall(side.format(run), f"\n{lines}\n"))
            letter, times = beside.most_common(1)[0]
            if not _UNSPACED.fullmatch(letter) or times < 0.8 * beside.total():
                break
            run = run + letter if side.startswith("{") else letter + run
    return run


def _shorten(text: str) -> str:
    return "".join(regex.findall(r"\X", " ".join(text.split()))[:NAME_LENGTH])


def _unique_name(terms: list[tuple[str, float]], fallback: str, taken: dict[str, None]) -> str:
    words = [term for term, _ in terms] or [fallback]
    # A term far weaker than the first only blurs the name.
    length = max(1, sum(score >= terms[0][1] / 5 for _, score in terms[:NAME_TERMS]))
    while length > 1 and len(", ".join(words[:length])) > NAME_LENGTH:
        length -= 1
    name = ", ".join(words[:length])
    longer = (f"{name}, {word}" for word in words[length:])
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 3))
    return next(option for option in chain([name], longer, numbered) if option not in taken)
