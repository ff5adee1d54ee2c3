"""Tells, row by row, which texts are clearly not English. Light to import."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

_SAMPLE_ROWS = 1000
_CHARACTERS = 200
# In log-likelihood, over English. Names and product titles often look a little like another language.
_LEAST_LEAD = 15.0


@cache
def identifier() -> "Future[Any]":
    """Unpacking it takes a second, which a command can spend on its imports by calling this early."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return ThreadPoolExecutor(1).submit(LanguageIdentifier.from_model_file, MODEL_FILE)


def other_languages(texts: Sequence[str]) -> dict[str, float]:
    """Each other language's ISO 639 code, to its share of the texts, the largest first."""
    some = texts[:: 1 + len(texts) // _SAMPLE_ROWS]
    found: Counter[str] = Counter()
    for text in some:
        # Digits and symbols are in no language.
        letters = "".join(letter for letter in text[:_CHARACTERS] if _is_of_a_word(letter))
        if letters.strip() and identifier().result().classify(letters)[0] != "en":
            scores = dict(identifier().result().rank(letters))
            best = next(iter(scores))
            found[best] += scores[best] - scores["en"] >= _LEAST_LEAD and best != "zxx"
    return {language: count / len(some) for language, count in found.most_common() if count}


def _is_of_a_word(letter: str) -> bool:
    return letter in " '" or unicodedata.category(letter)[0] in "LM"
