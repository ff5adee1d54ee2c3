"""A tutor for texts, which embeds them and reads the categories' names."""

from collections.abc import Sequence

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.spelling import spell_out
from contrasort.configuration.taxonomy import NONE, Path, Taxonomy
from contrasort.inference.taxonomy_answers import cut
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.inference.words import fit_words
from contrasort.modeling.modeling_text import TextModel
from contrasort.trainers.teaching.tutor import POOL_CELLS, Labels, Tutor, sample_items

# These bound the side of the matrix that distilling inverts.
_MAX_TERMS, _MAX_SIDE = 50_000, 8000
_PAIR_BUCKETS = 1 << 19


class TextTutor(Tutor):
    """The distinct texts of a sheet, or a sample of them, embedded once. It gives `model` new word features.

    Args:
        labels, classes, checks: As for `sample_items`.
        wanted: As for `fit_words`.
    """

    def __init__(
        self,
        model: TextModel,
        texts: Sequence[str],
        labels: Labels,
        *,
        classes: int = 1,
        seed: int = 0,
        quantize: bool = False,
        checks: Sequence[int] = (),
        wanted: TokenIds = (),
    ) -> None:
        self.model, self.quantize = model, quantize
        items, item_of_row = sample_items([text or None for text in texts], labels, classes, seed, checks)
        reach = max(model.config.embedded_length, getattr(model.config, "word_length", 0))
        tokens = model.tokenize(items, max_length=reach)
        self.token_ids = cut(tokens, model.config.embedded_length)
        embeddings = embed_tokens(model, self.token_ids, cache=True, quantize=quantize)
        buckets = min(_PAIR_BUCKETS, 1 << (16 * sum(map(len, tokens))).bit_length())
        terms = _MAX_TERMS if len(tokens) <= _MAX_SIDE else _MAX_SIDE
        words = fit_words(
            model,
            tokens,
            max_terms=min(terms, 5 * POOL_CELLS // max(classes, 1)),
            pair_buckets=buckets,
            wanted=wanted,
        )
        super().__init__(embeddings, words, item_of_row, seed=seed)
        self._embedded: dict[str, np.ndarray] = {}

    def _names(self, ends: Sequence[Path], tree: Taxonomy) -> np.ndarray:
        """The mean of a category's own name and its whole path. A description counts as much as both."""
        phrases = []
        for path in ends:
            words = [spell_out(name) for name in reversed(path)]
            described = [f"{words[0]}: {tree.descriptions[path]}"] * 2 if path in tree.descriptions else []
            phrases.append([words[0], ", ".join(words), *described])
        if new := sorted({phrase for own in phrases for phrase in own} - set(self._embedded)):
            vectors = embed_tokens(self.model, self.model.tokenize(new), quantize=self.quantize)
            self._embedded.update(zip(new, unit(vectors), strict=True))
        names = unit(
            np.stack([np.sum([self._embedded[phrase] for phrase in own], axis=0) for own in phrases])
        )
        return names * np.array([[path != (NONE,)] for path in ends])
