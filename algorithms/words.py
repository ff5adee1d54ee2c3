"""Where the words of a text are, and which of them say nothing by themselves."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import regex
from Stemmer import Stemmer

from contrasort.algorithms.languages import other_languages

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A run of these is one loanword, which ICU would cut up if it does not know it.
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}{_KATAKANA}]]"
_WORD = regex.compile(
    rf"(?V1)([[{_UNSPACED}]&&[\p{{L}}\p{{M}}]]+)|[{_KATAKANA}]+|"
    rf"{_LETTER}(?:[{_LETTER}\p{{M}}\u200c\u200d]|['’-](?={_LETTER}))*"
)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*")  # Faster than `regex`.
# Japanese writes its endings and particles in this script, and ICU's pieces of them are in no list.
_ENDING = regex.compile(r"\p{Hiragana}{1,3}")
_NOTABLE_SHARE = 0.05
# Lists are made for search, and their longer words name topics: Spanish ones hold "cuenta" and "trabajo".
_LONGEST_LISTED = 5
# For that reason, English has only its function words.
_ENGLISH = frozenset(
    """a about after again all also am an and any are aren't as at be because been before being both but by
    can can't cannot could couldn't did didn't do does doesn't don't each even every for from get got had
    has hasn't have haven't he hello her here hi him his how i i'd i'll i'm i've if in into is isn't it
    it'll it's its just me more most much must my no nor not now of off on one only or our out over please
    said shall she should so some still such than thank thanks that that's the their them then there these
    they they're this those to too up us very was wasn't we we're were what what's whats when where which
    while who why will with won't would wouldn't you you're you've your
    """.split()  # noqa: SIM905
)


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each word. ICU's dictionaries divide scripts that have no spaces."""
    if text.isascii():
        yield from map(re.Match.span, _ASCII_WORD.finditer(text))
        return
    for match in _WORD.finditer(text):
        if match[1]:
            from icu4py.breakers import WordBreaker

            start = match.start()
            for word in WordBreaker(match[1], ""):
                yield start, start + len(word)
                start += len(word)
        else:
            yield match.span()


@dataclass(frozen=True)
class Language:
    """What is known of the words of some texts, which are given in lower case."""

    stop_words: frozenset[str]
    stem: Callable[[str], str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Language":
        """The stop words of every language that is common in `texts`, and the commonest one's stemmer."""
        shares = other_languages(texts)
        listed = (_listed(code) for code, share in shares.items() if share >= _NOTABLE_SHARE)
        main = next((code for code, share in shares.items() if share > 1 - sum(shares.values())), "en")
        try:
            stem = Stemmer(main).stemWord
        except KeyError:
            stem = str
        return cls(_ENGLISH.union(*listed), stem)

    def is_filler(self, word: str) -> bool:
        is_letter = len(word) == 1 and word.isascii()
        return word in self.stop_words or word.isdigit() or is_letter or bool(_ENDING.fullmatch(word))


@cache
def _listed(code: str) -> frozenset[str]:
    from stopwordsiso import stopwords

    return frozenset(word for word in stopwords(code) if len(word) <= _LONGEST_LISTED)
