"""nlpaug's augmenters with a private random generator, and the two that need no resource."""

import random
import re
from functools import cached_property
from typing import Any

from nlpaug.augmenter.char import RandomCharAug
from nlpaug.augmenter.word import RandomWordAug

# nlpaug's own tokenizer splits "don't" and every Devanagari vowel sign, and cannot join them again.
WHOLE_WORDS: dict[str, Any] = {"tokenizer": str.split, "reverse_tokenizer": " ".join}

_MARKS = re.escape("\"'“”‘’«»()[]{}.,;:!?¿¡…।。、")
_WORD = re.compile(rf"([{_MARKS}]*+)(.*[^{_MARKS}]|)(.*)")


def split_punctuation(token: str) -> tuple[str, str, str]:
    """Split a token into the punctuation before it, the word, and the punctuation after it."""
    before, word, after = _WORD.findall(token)[0]
    return before, word, after


class Step:
    """Mixed into an nlpaug augmenter, which would otherwise draw from the global generators."""

    augment: Any

    @cached_property
    def random(self) -> random.Random:
        return random.Random(0)

    def sample(self, population: list[Any], count: int) -> list[Any]:
        return self.random.sample(population, count)

    def batch_size(self, characters: int) -> int:
        """How many texts of this length to change at once."""
        return 256

    def change(self, texts: list[str]) -> list[str]:
        """One output for each text, in order."""
        return self.augment(texts)


class Deletion(Step, RandomWordAug):
    """Deletes words, always leaving one."""

    def __init__(self, rate: float) -> None:
        super().__init__(action="delete", aug_p=rate, **WHOLE_WORDS)

    def delete(self, text: str) -> str:
        # nlpaug's version brings the second word back whenever it deletes the first.
        words = text.split()
        deleted = self._get_aug_idxes(words)[: len(words) - 1]
        return " ".join(word for index, word in enumerate(words) if index not in deleted)


class CharacterSwap(Step, RandomCharAug):
    """Swaps neighbouring characters: `rate` of them, in `rate` of the words that have four or more."""

    def __init__(self, rate: float) -> None:
        super().__init__(action="swap", aug_word_p=rate, aug_char_p=rate, min_char=4, **WHOLE_WORDS)
