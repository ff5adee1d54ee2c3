"""From texts to embeddings, for both text methods."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..configuration.configuration_base import TextConfig
from ..configuration.errors import InputError
from .modeling_base import ContrasortModel, encoder_config_in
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


def batches_by_length(lengths: Sequence[int], *, tokens: int) -> Iterator[list[int]]:
    """Group indices, longest first, so that each group pads to at most `tokens` tokens."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        size = max(1, tokens // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def pad_rows(rows: Sequence[Sequence[int]], *, pad_id: int, width: int = 1) -> dict[str, Tensor]:
    """Pad token ids on the right to the longest row, or to `width`, as `input_ids` and `attention_mask`."""
    width = max(width, *map(len, rows))
    ids = torch.tensor([[*row, *[pad_id] * (width - len(row))] for row in rows])
    mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
    return {"input_ids": ids, "attention_mask": mask.long()}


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
                config.encoder_config.vocab_size, config.num_terms, pair_buckets=config.pair_buckets
            )

    @classmethod
    def load_preprocessor(cls, source: str | os.PathLike[str], **hub_options: Any) -> Any:
        return load_tokenizer(source, encoder_config_in(source, **hub_options), **hub_options)

    @property
    def pad_id(self) -> int:
        return getattr(self.config.encoder_config, "pad_token_id", None) or 0

    def tokenize(self, texts: Sequence[str], *, max_length: int | None = None) -> list[list[int]]:
        """Token ids of each text, unpadded, cut to `max_length` (by default the config's)."""
        if self.preprocessor is None:
            raise InputError("This model has no tokenizer. Set `model.preprocessor`, or pass token ids.")
        limit = max_length or self.config.max_length
        rows: list[list[int]] = []
        for start in range(0, len(texts), 2048):  # The tokenizer's own records are large.
            rows += self.preprocessor(
                [text[: limit * _CHARACTERS_PER_TOKEN] for text in texts[start : start + 2048]],
                truncation=True,
                max_length=limit,
                return_attention_mask=False,
                return_token_type_ids=False,
            )["input_ids"]
        return rows

    @property
    def reach(self) -> int:
        """How many tokens of a text the model reads."""
        return self.config.max_length

    def count_truncated(self, texts: Sequence[str], *, limit: int | None = None) -> int:
        """How many of `texts` have more tokens than the model reads, or than `limit`."""
        limit = limit or self.reach
        # No token is shorter than a byte, and no tokenizer adds more than a few of its own.
        long = [text for text in texts if len(text.encode(errors="replace")) + 4 > limit]
        return sum(len(row) > limit for row in self.tokenize(long, max_length=limit + 1))

    def batches(self, rows: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        """Padded batches of similar length on the model's device, each with its rows' indices."""
        tokens = _CPU_BATCH_TOKENS if self.device.type == "cpu" else _GPU_BATCH_TOKENS
        least = tokens * self.config.num_terms // _BATCH_CELLS  # Shorter rows count as this long.
        for indices in batches_by_length([max(len(row), least) for row in rows], tokens=tokens):
            batch = pad_rows([rows[index] for index in indices], pad_id=self.pad_id)
            yield indices, {name: tensor.to(self.device) for name, tensor in batch.items()}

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
        if not (self.training and input_ids.device.type == "cpu") or torch.compiler.is_compiling():
            return self.in_chunks(self._pool, input_ids, attention_mask)
        # Training batches are drawn at random, so half of their tokens are padding. A CPU gains by
        # leaving that out; a GPU would lose more by waiting to learn the lengths.
        ends = (attention_mask * torch.arange(1, attention_mask.shape[1] + 1)).amax(1).clamp(min=1).tolist()
        if self._takes_ready_masks:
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
            # Given a flat mask, the encoder asks whether it is all ones, and a GPU must stop to answer.
            mask = attention_mask.bool()[:, None, None]
        states = self._states(inputs, mask)
        if self.config.pooling == "cls":
            return states[:, 0].clone()  # A view would keep every token's state alive.
        weights = attention_mask.unsqueeze(-1).to(states.dtype)
        return (states * weights).sum(1) / weights.sum(1).clamp(min=1)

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
