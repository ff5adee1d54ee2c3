"""Names each group of texts by the phrase from its own rows that best tells it from the others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.keywords import Term, Vocabulary
from contrasort.algorithms.privacy import is_publishable

# A name is pushed with the model, so it must be in this many distinct rows.
LEAST_ROWS = 3
_CANDIDATES = 12
# A name's score is its cosine with the group, plus this much of the log of its term's score.
_COVER_WEIGHT = 0.06
# Several words say more than one, so their term's score counts this many times.
_PHRASE_BONUS = 3.0
_MOST_JOINED = 3


@dataclass(frozen=True)
class Meaning:
    """What an encoder knows: `embed` gives the embeddings of phrases, and `centres` are the groups'."""

    embed: Callable[[list[str]], np.ndarray]
    centres: np.ndarray


def name_groups(
    vocabulary: Vocabulary,
    terms: Sequence[Sequence[Term]],
    meaning: Meaning | None = None,
    *,
    wanted: Iterable[int] | None = None,
    taken: Iterable[str] = (),
    candidates: int = _CANDIDATES,
) -> dict[int, str]:
    """A phrase for each `wanted` group, unlike the others and those `taken`. One without any is left out."""
    phrases = vocabulary.phrases
    options = {
        group: _options(vocabulary, terms[group], candidates)
        for group in (range(len(terms)) if wanted is None else wanted)
    }
    owner = np.array([group for group, own in options.items() for _ in own], np.int64)
    names, flat = (
        [name for own in options.values() for name in own],
        [term for own in options.values() for term in own.values()],
    )
    if not names:
        return {}
    strength = np.log([max(term.score, 1e-6) for term in flat])
    scores = strength + np.log(_PHRASE_BONUS) * (phrases.words[[term.phrase for term in flat]] > 1)
    if meaning is not None:
        cosines = np.einsum("ij,ij->i", unit(meaning.embed(names)), unit(meaning.centres)[owner])
        scores = cosines + _COVER_WEIGHT * scores
    chosen: dict[int, str] = {}
    used: set[object] = {name.casefold() for name in taken}
    for at in np.argsort(-scores, kind="stable").tolist():
        keys = {names[at].casefold(), int(phrases.term[flat[at].phrase])}
        if owner[at] not in chosen and used.isdisjoint(keys):
            chosen[int(owner[at])] = names[at]
            used |= keys
    return chosen


def _options(vocabulary: Vocabulary, terms: Sequence[Term], count: int) -> dict[str, Term]:
    """The best terms that may be published, by spelling. Single words get half of the places."""
    phrases, found = vocabulary.phrases, {}
    room = {True: (count + 1) // 2, False: count // 2}
    for term in terms:
        is_word = bool(phrases.words[term.phrase] == 1)
        recurs = term.rows > 1 and phrases.rows[term.phrase] >= LEAST_ROWS
        if room[is_word] and recurs and is_publishable(name := phrases.spelling(term.phrase)):
            found[name] = term
            room[is_word] -= 1
    return found


def name_mixed_groups(vocabulary: Vocabulary, groups: np.ndarray, count: int) -> dict[int, str]:
    """For groups of several topics: up to three terms, which between them are in most of a group's rows."""
    phrases, chosen = vocabulary.phrases, {}
    for group, terms in enumerate(vocabulary.terms(groups, count)):
        options = _options(vocabulary, terms, 4 * _CANDIDATES)
        columns = phrases.term[[term.phrase for term in options.values()]]
        holds = phrases.holds_term[np.asarray(groups)[vocabulary.rows] == group][:, columns].toarray()
        worth = np.array([term.score / term.rows for term in options.values()])
        worth[phrases.words[[term.phrase for term in options.values()]] > 1] *= _PHRASE_BONUS
        left, parts = np.ones(len(holds), np.bool_), list[str]()
        while len(parts) < _MOST_JOINED and 2 * left.sum() > len(left) and holds[left].any():
            best = int((holds[left].sum(axis=0) * worth).argmax())
            if not holds[left, best].any():
                break
            parts.append(list(options)[best])
            left &= holds[:, best] == 0
        if parts:
            chosen[group] = ", ".join(parts)
    return chosen
