"""From texts to embeddings, for both text methods."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from .configuration_base import TextConfig
from .errors import InputError
from .main_text import main_text
from .own_vectors import NO_TEXT, OwnVector, holds_vectors, vector_size, with_vectors
from .text_cleaning import clean_texts
from .modeling_base import ContrasortModel, encoder_config_in
from .pooling import pool, split_into_chunks
from .pretrained import load_tokenizer
from .word_features import WordFeatures

# On a CPU, a batch whose activations stay in cache is fastest. A GPU wants far more at once.
_CPU_BATCH_TOKENS = 512
_CPU_TRAINING_TOKENS = 1024
_GPU_BATCH_TOKENS = 65536
# Word features are dense, a row for each text. This many cells are 128 MiB, and a head holds several copies.
_BATCH_CELLS = 2**25
_WIDTH_STEP = 8
_TAKE_READY_MASKS = ("bert", "distilbert", "roberta", "xlm-roberta")
# Far more characters than any token has. The rest of a very long text need not be tokenised.
_CHARACTERS_PER_TOKEN = 64


def batches_by_length(lengths: Sequence[int], *, tokens: int, unpadded: bool = False) -> Iterator[list[int]]:
    """Group indices, longest first, so that each group pads to at most `tokens` tokens, or not at all."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        longest = lengths[order[start]]
        group = order[start : start + max(1, tokens // max(1, longest))]
        if unpadded:
            group = [index for index in group if lengths[index] == longest]
        yield group
        start += len(group)


def pad_rows(rows: Sequence[Sequence[int]], *, pad_id: int, width: int = 1) -> dict[str, Tensor]:
    """Pad token ids on the right to the longest row, or to `width`, as `input_ids` and `attention_mask`."""
    if getattr(rows[0], "ndim", 1) == 2:  # Word embeddings, as `tokenize` gives for a user's own vectors.
        vectors = torch.from_numpy(np.stack(rows))
        return {"input_ids": vectors, "attention_mask": torch.ones(vectors.shape[:2], dtype=torch.long)}
    width = max(width, *map(len, rows))
    # NumPy converts nested lists several times faster than torch.
    ids = np.array([[*row, *[pad_id] * (width - len(row))] for row in rows], np.int64)
    mask = np.arange(width) < np.array([len(row) for row in rows])[:, None]
    return {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask).long()}


def pack_rows(lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Lay texts end to end in rows as wide as the longest, each in the first row that has room.

    Returns:
        (rows, width) each: the text that every cell holds, or -1, and the cell's place in that text.
    """
    width = max(lengths)
    rows: list[list[tuple[int, int]]] = []
    for text in sorted(range(len(lengths)), key=lambda text: -lengths[text]):
        row = next((row for row in rows if len(row) + lengths[text] <= width), None)
        if row is None:
            rows.append(row := [])
        row += [(text, place) for place in range(lengths[text])]
    cells = torch.tensor([row + [(-1, 0)] * (width - len(row)) for row in rows])
    return cells[..., 0], cells[..., 1]


class TextModel(ContrasortModel):
    """A model whose items are texts.

    Attributes:
        words: TF-IDF features of the token ids, or None.
    """

    config_class = TextConfig
    main_input_name = "input_ids"

    def __init__(self, config: TextConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.words: WordFeatures | None = None
        if config.num_terms:
            self.words = WordFeatures(
                config.encoder_config.vocab_size,
                config.num_terms,
                pair_buckets=config.pair_buckets,
                unknown_idf=config.unknown_idf,
            )

    @classmethod
    def load_preprocessor(cls, source: str | os.PathLike[str], **hub_options: Any) -> Any:
        return load_tokenizer(source, encoder_config_in(source, **hub_options), **hub_options)

    @property
    def pad_id(self) -> int:
        return getattr(self.config.encoder_config, "pad_token_id", None) or 0

    def read_items(self, items: Any) -> list[str]:
        """Cleaned texts, or `OwnVector`s for a model that takes those. A blank item gives ""."""
        items = [items] if isinstance(items, str) else items
        is_numeric = self.config.takes_vectors and holds_vectors(items)
        texts = with_vectors(items) if is_numeric else clean_texts(items)
        self.require_readable(texts)
        return texts

    def require_readable(self, texts: Sequence[str]) -> None:
        """Refuse texts if the model takes vectors, and vectors unless it takes those of their size."""
        size, wanted = vector_size(texts), self.config.embedding_size * self.config.takes_vectors
        if size != wanted and any(texts):
            given, needed = (
                f"vectors of {count:,} numbers" if count else "texts" for count in (size, wanted)
            )
            raise InputError(f"This model sorts {needed}, but was given {given}. Give what it was fitted on.")

    def main_texts(self, texts: Sequence[str]) -> list[str]:
        """Cleaned texts, less the markup and boilerplate that the model leaves out."""
        if self.config.takes_vectors:
            texts = ["" if str(text) == NO_TEXT else str(text) for text in texts]
        markup, boilerplate = self.config.strip_markup, frozenset(self.config.boilerplate or ())
        return [
            main_text(text, markup=markup, boilerplate=boilerplate, mail=self.config.strip_mail)
            for text in texts
        ]

    def tokenize(self, texts: Sequence[str], *, max_length: int | None = None) -> list[list[int]]:
        """Token ids of each main text after the prompt, unpadded, and cut to `max_length` or the config's.

        An `OwnVector` gives the (1, d) word embeddings of a text of one token. To a model of such vectors,
        a plain text, such as a category's name, is zeros.
        """
        config = self.config
        if config.takes_vectors:
            zeros = np.zeros(config.embedding_size, np.float32)
            vectors: list[Any] = [text.vector if isinstance(text, OwnVector) else zeros for text in texts]
            return [vector[None] for vector in vectors]
        if self.preprocessor is None:
            raise InputError("This model has no tokenizer. Set `model.preprocessor`, or pass token ids.")
        limit = max_length or config.embedded_length
        rows: list[list[int]] = []
        for start in range(0, len(texts), 2048):  # The tokenizer's own records are large.
            some = self.main_texts(texts[start : start + 2048])
            some = [config.prompt + text[: limit * _CHARACTERS_PER_TOKEN] for text in some]
            rows += self.preprocessor(
                [text.lower() for text in some] if config.lower_case else some,
                truncation=True,
                max_length=limit,
                return_attention_mask=False,
                return_token_type_ids=False,
            )["input_ids"]
        return rows

    @property
    def reach(self) -> int:
        """How many tokens of a text the model reads."""
        return self.config.embedded_length

    def count_truncated(self, texts: Sequence[str], *, limit: int | None = None) -> int:
        """How many of `texts` have more tokens than the model reads, or than `limit`."""
        limit = limit or self.reach
        # No token is shorter than a byte, and no tokenizer adds more than a few of its own.
        room = limit - 4 - len(self.config.prompt.encode())
        long = [text for text in texts if len(text.encode(errors="replace")) > room]
        return sum(len(row) > limit for row in self.tokenize(long, max_length=limit + 1))

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        """(texts, d): the embeddings that sentence-transformers would give for the main texts."""
        rows, was_training = self.tokenize(self.read_items(texts)), self.training
        vectors = torch.zeros(len(rows), self.config.embedding_size, device=self.device)
        self.eval()
        try:
            for indices, batch in self.batches(rows):
                vectors[indices] = self.embed(**batch)
        finally:
            self.train(was_training)
        return F.normalize(vectors, dim=1) if self.config.unit_length else vectors

    def batches(
        self, rows: Sequence[Sequence[int]], *, unpadded: bool = False
    ) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        """Batches of similar or, if `unpadded`, equal length, on the device, each with its rows' indices."""
        device = self.device
        tokens = _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS
        # A minimum length per row limits the batch size, and so the memory of dense word features.
        least = 0 if unpadded else tokens * self.config.num_terms // _BATCH_CELLS
        lengths = [max(len(row), least) for row in rows]
        for indices in batches_by_length(lengths, tokens=tokens, unpadded=unpadded):
            batch = pad_rows([rows[index] for index in indices], pad_id=self.pad_id)
            yield indices, {name: tensor.to(device) for name, tensor in batch.items()}

    def training_batch(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        """Pad to one of a few widths, which suit a GPU's matrix units and let compiled graphs be reused."""
        width = -(-max(map(len, rows)) // _WIDTH_STEP) * _WIDTH_STEP
        return pad_rows(rows, pad_id=self.pad_id, width=min(width, self.config.max_length))

    def embed(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Pool the encoder's final states into (batch, d), not normalised.

        Args:
            input_ids: (batch, tokens) ids, or (batch, tokens, width) word embeddings in their place.
            attention_mask: (batch, tokens).
        """
        may_be_long = torch.compiler.is_exporting() or input_ids.shape[1] > self.config.max_length
        if self.config.reads_chunks and may_be_long:
            return self._embed_long(input_ids, attention_mask)
        return self.after_pooling(self._pooled(input_ids, attention_mask))

    def _embed_long(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The mean of the chunks' embeddings, each weighted by its tokens outside the frame."""
        frame = self.config.chunk_frame or (0, 0)
        ids, mask = split_into_chunks(input_ids, attention_mask, width=self.config.max_length, frame=frame)
        weights = (mask.sum(2) - sum(frame)).clamp(min=0).float()
        weights = torch.cat([weights[:, :1].clamp(min=1), weights[:, 1:]], 1)[..., None]
        if torch.compiler.is_exporting():
            pooled = self._pool(ids.flatten(0, 1), mask.flatten(0, 1)).reshape(*ids.shape[:2], -1)
            vectors = self.after_pooling(pooled.flatten(0, 1)).reshape(*ids.shape[:2], -1)
        else:  # A chunk at a time, so that a short last one is not padded.
            ends = mask.sum(2).amax(0).clamp(min=1).tolist()
            chunks = ((ids[:, chunk, :end], mask[:, chunk, :end]) for chunk, end in enumerate(ends))
            vectors = torch.stack([self.after_pooling(self._pooled(*chunk)) for chunk in chunks], 1)
        return (vectors * weights).sum(1) / weights.sum(1)

    def _pooled(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        if not (self.training and input_ids.device.type == "cpu") or torch.compiler.is_compiling():
            return self.in_chunks(self._pool, input_ids, attention_mask)
        # Training batches are drawn at random, so half of their tokens are padding. A CPU gains by
        # leaving that out; a GPU would lose more by synchronising to read the lengths.
        ends = (attention_mask * torch.arange(1, attention_mask.shape[1] + 1)).amax(1).clamp(min=1).tolist()
        if (
            self._takes_ready_masks
            and self.config.pooling in ("mean", "cls")
            and not self.config.unpooled_tokens
        ):
            return self._pool_packed(input_ids, attention_mask, ends)
        groups = list(batches_by_length(ends, tokens=_CPU_TRAINING_TOKENS))
        parts = [
            self.in_chunks(
                self._pool, input_ids[rows, : ends[rows[0]]], attention_mask[rows, : ends[rows[0]]]
            )
            for rows in groups
        ]
        return torch.cat(parts)[torch.tensor([row for rows in groups for row in rows]).argsort()]

    @property
    def _takes_ready_masks(self) -> bool:
        config = self.encoder.config
        return config.model_type in _TAKE_READY_MASKS and config._attn_implementation == "sdpa"

    def _states(self, inputs: Tensor, mask: Tensor, **more: Tensor) -> Tensor:
        name = "inputs_embeds" if inputs.is_floating_point() else "input_ids"
        return self.encoder(**{name: inputs}, attention_mask=mask, **more).last_hidden_state.float()

    def _pool(self, inputs: Tensor, attention_mask: Tensor) -> Tensor:
        mask = attention_mask
        if self.training and self._takes_ready_masks:
            # With a 2-D mask, the encoder checks whether it is all ones, which forces a GPU synchronisation.
            mask = attention_mask.bool()[:, None, None]
        states = self._states(inputs, mask)
        if skipped := self.config.unpooled_tokens:
            places = torch.arange(attention_mask.shape[1], device=attention_mask.device)
            attention_mask = attention_mask * (places >= skipped)
        return pool(states, attention_mask, self.config.pooling)

    def _pool_packed(self, inputs: Tensor, attention_mask: Tensor, lengths: list[int]) -> Tensor:
        """`_pool`, with several short texts in a row of the batch. Each attends only to itself."""
        texts, places = pack_rows(lengths)
        seen = (texts >= 0) & attention_mask[texts, places].bool()
        first_position = getattr(self.encoder.embeddings, "padding_idx", -1) + 1  # RoBERTa counts from there.

        def encode(tokens: Tensor, texts: Tensor, places: Tensor, seen: Tensor) -> Tensor:
            mask = (texts[:, :, None] == texts[:, None]) & seen[:, None]
            mask |= torch.eye(texts.shape[1], dtype=torch.bool)  # Padding must attend to something.
            return self._states(tokens, mask[:, None], position_ids=places + first_position)

        size = max(1, _CPU_TRAINING_TOKENS // texts.shape[1])
        parts = zip(*(rows.split(size) for rows in (inputs[texts, places], texts, places, seen)), strict=True)
        states = torch.cat([self.in_chunks(encode, *part) for part in parts])
        pooled = (texts >= 0) & (places == 0) if self.config.pooling == "cls" else seen
        sums = states.new_zeros(len(lengths), states.shape[-1]).index_add(0, texts[pooled], states[pooled])
        return sums / texts[pooled].bincount(minlength=len(lengths)).clamp(min=1)[:, None]
