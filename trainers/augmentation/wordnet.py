"""Synonym substitution from WordNet."""

import io
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import nltk
from nlpaug.augmenter.word import SynonymAug
from nltk.corpus.reader import WordNetCorpusReader
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from contrasort.trainers.augmentation.resources import find_wordnet
from contrasort.trainers.augmentation.words import WHOLE_WORDS, Step, split_punctuation

_LEXICOGRAPHER_FILES = 45


class _Reader(WordNetCorpusReader):
    """Reads English WordNet alone, from nltk's copy or from the system's."""

    def __init__(self, root: Any) -> None:
        if isinstance(root, Path):
            root = str(root.resolve())
            if root not in nltk.data.path:  # nltk reads corpora only from the folders listed here.
                nltk.data.path.append(root)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="The multilingual functions")
            super().__init__(root, None)

    def open(self, file: str) -> Any:
        if file == "lexnames":  # Debian leaves this list out, and synonyms do not depend on its names.
            return io.StringIO("".join(f"{n} file{n} 0\n" for n in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """The map between versions serves only other languages, and needs a download."""


class _Dictionary:
    """What `SynonymAug` asks of its model. It needs no tagger: every part of speech is a candidate."""

    def __init__(self) -> None:
        self._reader = _Reader(find_wordnet())
        self._synonyms = cache(self._look_up)

    def _look_up(self, word: str) -> list[str]:
        # WordNet would read "it", "in" and "a" as abbreviations and chemical symbols.
        if word in ENGLISH_STOP_WORDS or len(word) < 3:
            return []
        names = (name for synset in self._reader.synsets(word) for name in synset.lemma_names())
        return [name for name in names if name.lower() != word]

    def predict(self, token: str, pos: str | None = None) -> list[str]:
        before, word, after = split_punctuation(token)
        return [before + name + after for name in self._synonyms(word.lower())]

    def pos_tag(self, tokens: list[str]) -> list[tuple[str, str]]:
        # nlpaug never picks a determiner (DT), so that tag keeps it to words that can change.
        return [(token, "" if self.predict(token) else "DT") for token in tokens]


class Synonyms(Step, SynonymAug):
    """Replaces words by their synonyms."""

    def __init__(self, rate: float) -> None:
        super().__init__(aug_p=rate, **WHOLE_WORDS)

    @classmethod
    def get_model(cls, *settings: object) -> _Dictionary:
        return _Dictionary()
