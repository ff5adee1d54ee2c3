"""Each method with random weights and random batches, which need neither a network nor a data set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import BertConfig, DistilBertConfig, TrainerCallback, ViTImageProcessorPil, set_seed

import contrasort
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.cc.views import ImageViews
from contrasort.trainers.trainer import Batch, ContrastiveTrainer

# Layers, width and heads. `paper` is the size of the papers' encoders, and `small` that of MiniLM.
_ENCODERS = {"tiny": (2, 64, 2), "small": (6, 384, 12), "paper": (12, 768, 12)}
_VOCABULARY = {"tiny": 100, "small": 30_522, "paper": 30_522}
# The median length in tokens, and the deviation of its logarithm, as in StackOverflow and WOS.
_TITLES, _ABSTRACTS = (13, 0.35), (250, 0.5)
_LEAST_TOKENS = 3


@dataclass(frozen=True)
class Case:
    """A model, and the batch that any indices stand for.

    Attributes:
        prepare: As the Trainer's `prepare_batch`.
    """

    model: Any
    collate: Callable[[list[int]], Batch]
    prepare: Callable[[Batch], Batch] | None = None

    def train(self, callbacks: Sequence[TrainerCallback] = (), **training: Any) -> ContrastiveTrainer:
        """Train on the default device, with the Trainer's arguments in `training`."""
        with stage_arguments({"save_strategy": "no", "seed": 0}, training) as arguments:
            trainer = ContrastiveTrainer(
                self.model,
                arguments,
                train_dataset=range(arguments.max_steps * arguments.per_device_train_batch_size),
                data_collator=self.collate,
                prepare_batch=self.prepare,
                callbacks=list(callbacks),
                quiet=True,
            )
            trainer.train()
        return trainer


def _bert(size: str, dropout: float) -> BertConfig:
    layers, width, heads = _ENCODERS[size]
    sizes: dict[str, Any] = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    sizes |= {"intermediate_size": 4 * width, "vocab_size": _VOCABULARY[size]}
    sizes |= {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    # At the usual 0.02, a tiny encoder gives all texts much the same embedding.
    return BertConfig(**sizes, initializer_range=0.2 if size == "tiny" else 0.02)


def _texts(model: Any, items: list[int], lengths: tuple[int, float], views: int = 1) -> Batch:
    generator, (median, deviation) = np.random.default_rng(items), lengths
    drawn = median * generator.lognormal(0, deviation, len(items))
    counts = drawn.clip(_LEAST_TOKENS, model.config.max_length).round().astype(int).repeat(views)
    words = model.config.encoder_config.vocab_size
    return model.training_batch([generator.integers(1, words, count).tolist() for count in counts])


def sccl(size: str, dropout: float = 0.1, *, full: bool = False) -> Case:
    """With `full`, the loss is that preset's and not the paper's."""
    set_seed(0)
    encoder = DistilBertConfig() if size == "paper" else _bert(size, dropout)
    model = contrasort.SCCLModel(contrasort.SCCLConfig(encoder_config=encoder, num_clusters=20))
    model.start_from(torch.randn(20, model.config.embedding_size), torch.arange(20))
    views, more = (2, {"pair_temperature": 0.2}) if full else (3, {})

    def collate(items: list[int]) -> Batch:
        batch = _texts(model, items, _TITLES, views)
        return {name: rows.unflatten(0, (-1, views)) for name, rows in batch.items()} | more

    return Case(model, collate)


def hgclr(size: str, dropout: float = 0.1, *, full: bool = False) -> Case:
    """With `full`, the head is that preset's. Unless tiny, the taxonomy is as large as that of WOS."""
    set_seed(0)
    parents, children = (2, 3) if size == "tiny" else (7, 19)
    values: dict[str, Any] = {"max_length": 16, "graph_heads": 2} if size == "tiny" else {}
    values |= {"head": "vectors", "graph_encoder": "none", "positives": "none"} if full else {}
    nodes = [[f"{top}", *[f"{leaf:02}"][:leaf]] for top in range(parents) for leaf in range(1 + children)]
    config = contrasort.HGCLRConfig(
        encoder_config=_bert(size, dropout), taxonomy=nodes, dropout=dropout, **values
    )
    model = contrasort.HGCLRForHierarchicalClassification(config)
    if model.name_ids is not None:
        model.name_ids.random_(1, _VOCABULARY[size])

    def collate(items: list[int]) -> Batch:
        tops, labels = torch.tensor(items) % parents * (1 + children), torch.zeros(len(items), len(nodes))
        labels.scatter_(1, torch.stack([tops, tops + 1 + torch.tensor(items) % children], 1), 1)
        return _texts(model, items, _TITLES if size == "tiny" else _ABSTRACTS) | {"labels": labels}

    return Case(model, collate)


def cc(size: str, dropout: float = 0.1) -> Case:
    """A ResNet has no dropout. Its noise is the augmentation, which a `dropout` of 0 leaves out."""
    set_seed(0)
    tiny: dict[str, Any] = {"resnet_depth": 10, "resnet_width": 16, "image_size": 16, "small_stem": True}
    config = contrasort.ContrastiveClusteringConfig(**tiny if size == "tiny" else {})
    model = contrasort.ContrastiveClusteringModel(config)

    def collate(items: list[int]) -> Batch:
        generator = torch.Generator().manual_seed(items[0])
        if not dropout:
            side = config.image_size
            return {"pixel_values": torch.rand(len(items), 2, 3, side, side, generator=generator)}
        return {"images": torch.randint(256, (len(items), 1, 3, 32, 32), generator=generator).byte()}

    if not dropout:
        return Case(model, collate)
    views = ImageViews(config, ViTImageProcessorPil(do_normalize=False))
    return Case(model, collate, lambda batch: {"pixel_values": views(batch["images"])})
