"""Augmenters that run a transformers model.

nlpaug's own versions do not run on transformers 5, and score the whole vocabulary at every position.
These keep nlpaug's choice of words and replace the model calls.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from nlpaug.augmenter.word import WordAugmenter
from transformers import AutoModelForMaskedLM, AutoModelForSeq2SeqLM

from contrasort.configuration.errors import InputError
from contrasort.modeling.pretrained import IncompleteWeights, load_tokenizer, load_weights
from contrasort.runtime.processes import default_device
from contrasort.trainers.augmentation.resources import unavailable
from contrasort.trainers.augmentation.words import Step, split_punctuation

logger = logging.getLogger(__name__)

_CANDIDATES = 100
_MAX_TOKENS = 512
_BATCH_CHARACTERS = {"cpu": 6_000, "mps": 24_000, "cuda": 48_000}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block only. Loading and generation take no generator of their own."""
    device = default_device()
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type="cuda" if on_cpu else device.type):
        torch.default_generator.manual_seed(seed)
        if not on_cpu:
            torch.get_device_module(device).manual_seed(seed)
        yield


def _load(auto_class: Any, name: str) -> tuple[Any, Any]:
    try:
        with _seeded(0):
            model = load_weights(auto_class, name, dtype=torch.float32)
        tokenizer = load_tokenizer(name, model.config)
    except IncompleteWeights as error:
        raise InputError(
            f"{name} has no trained head for predicting words, or is damaged, so its views would be noise. "
            "Choose a model such as google-bert/bert-base-uncased."
        ) from error
    except ImportError as error:
        raise InputError(
            f"The tokenizer of {name} needs a package. Run: pip install sentencepiece"
        ) from error
    except (OSError, ValueError) as error:
        raise unavailable(name, error) from error
    return tokenizer, model.to(default_device()).eval()


class _ModelStep(Step, WordAugmenter):
    def batch_size(self, characters: int) -> int:
        return max(1, _BATCH_CHARACTERS[default_device().type] // max(characters, 24))


class Contextual(_ModelStep):
    """Replaces or inserts words, drawn by probability from a masked language model's top candidates.

    All of a text's masks are filled in one pass, as in pretraining.
    """

    def __init__(self, name: str, rate: float, *, insert: bool) -> None:
        super().__init__(action="insert" if insert else "substitute", aug_p=rate)
        self.encoder, self.model = _load(AutoModelForMaskedLM, name)
        self.max_tokens = min(self.encoder.model_max_length, self.model.config.max_position_embeddings - 2)
        self._words: dict[int, str] = {}

    def change(self, texts: list[str]) -> list[str]:
        mask = self.encoder.mask_token
        rows = [text.split() for text in texts]
        chosen = [sorted(self._get_aug_idxes(words)) for words in rows]
        masked = []
        for words, positions in zip(rows, chosen, strict=True):
            context = [word.replace(mask, "_") for word in words]  # A mask in the text is not ours to fill.
            for position in positions:
                context[position] = self._put(mask, context[position])
            masked.append(" ".join(context))
        for words, positions, guesses in zip(rows, chosen, self._predict(masked), strict=True):
            # Masks beyond the model's length get no guess, and their words stay.
            for position, (ids, weights) in zip(positions, guesses, strict=False):
                if word := self._draw(ids, weights, split_punctuation(words[position])[1]):
                    words[position] = self._put(word, words[position])
        return [" ".join(words) for words in rows]

    def _put(self, word: str, token: str) -> str:
        before, _, after = split_punctuation(token)
        return f"{word} {token}" if self.action == "insert" else before + word + after

    @torch.inference_mode()
    def _predict(self, texts: list[str]) -> list[list[tuple[list[int], list[float]]]]:
        """For each text and each of its masks, the top candidates' ids and probabilities."""
        inputs = self.encoder(
            texts,
            padding=True,
            truncation=True,
            max_length=min(self.max_tokens, _MAX_TOKENS),
            return_tensors="pt",
        ).to(self.model.device)
        masks = inputs["input_ids"] == self.encoder.mask_token_id

        def keep_masked_positions(module: Any, arguments: Any, output: Any) -> None:
            output["last_hidden_state"] = output["last_hidden_state"][masks][None]

        # Heads have a different name in each architecture, so their input is cut down instead.
        with self.model.base_model.register_forward_hook(keep_masked_positions):
            logits = self.model(**inputs).logits[0]
        top = logits.topk(min(_CANDIDATES, logits.shape[-1]))
        guesses = zip(top.indices.tolist(), top.values.softmax(-1).tolist(), strict=True)
        return [[next(guesses) for _ in range(count)] for count in masks.sum(1).tolist()]

    def _draw(self, ids: list[int], weights: list[float], original: str) -> str:
        """A candidate that is a whole word and differs from `original`, or "" if there is none."""
        words = map(self._word, ids)
        usable = [
            (w, p)
            for w, p in zip(words, weights, strict=True)
            if p and w.lower() not in ("", original.lower())
        ]
        if not usable:
            return ""
        [word] = self.random.choices([word for word, _ in usable], [weight for _, weight in usable])
        return word if self.action == "insert" else self.align_capitalization(original, word)

    def _word(self, token_id: int) -> str:
        if token_id not in self._words:
            token = self.encoder.convert_ids_to_tokens(token_id)
            word = self.encoder.decode([token_id], skip_special_tokens=True).strip()
            # Only a whole word comes back as this one token; a word piece does not.
            whole = word[:1].isalnum() and self.encoder.tokenize(" " + word) == [token]
            self._words[token_id] = word if whole else ""
        return self._words[token_id]


class BackTranslation(_ModelStep):
    """Translates to French by sampling, so that the two views differ, and back greedily."""

    def __init__(self, there: str, back: str) -> None:
        super().__init__(action="substitute")
        self.there = _load(AutoModelForSeq2SeqLM, there)
        self.back = self.there if back == there else _load(AutoModelForSeq2SeqLM, back)
        self._warned = False

    def change(self, texts: list[str]) -> list[str]:
        with _seeded(self.random.getrandbits(32)):
            french = _translate(*self.there, texts, "English to French", do_sample=True, top_k=10)
            english = _translate(*self.back, french, "French to English", do_sample=False)
        # The original T5 models translate only out of English, and answer in French.
        if not self._warned and _shared_words(english, french) > 2 * _shared_words(english, texts):
            self._warned = True
            logger.warning(
                "The back-translations still look French. Choose a model that translates to English."
            )
        return english


def _shared_words(first: list[str], second: list[str]) -> int:
    return sum(len({*a.lower().split()} & {*b.lower().split()}) for a, b in zip(first, second, strict=True))


def _translate(tokenizer: Any, model: Any, texts: list[str], direction: str, **options: Any) -> list[str]:
    prefix = f"translate {direction}: " if "t5" in model.config.model_type else ""
    inputs = tokenizer(
        [prefix + text for text in texts],
        padding=True,
        truncation=True,
        max_length=_MAX_TOKENS // 2,
        return_token_type_ids=False,
        return_tensors="pt",
    ).to(model.device)
    length = min(_MAX_TOKENS, 2 * inputs["input_ids"].shape[1])
    output = model.generate(**inputs, max_length=length, num_beams=1, **options)
    return [text.strip() for text in tokenizer.batch_decode(output, skip_special_tokens=True)]
