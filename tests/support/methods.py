"""A tiny model and a batch for each method, with no randomness in a training step."""

import torch
from transformers import BertConfig, ViTConfig

import contrasort
from contrasort.modeling import positive_samplers
from contrasort.trainers.arguments import stage_arguments

METHODS = ("sccl", "hgclr", "cc")
ITEMS = 8
_SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def silence_gumbel_noise(set_attribute=setattr):
    set_attribute(positive_samplers, "gumbel_noise", torch.zeros_like)


def tiny_case(method, *, dropout=0.0):
    """The model, and a data set of `ITEMS` items."""
    torch.manual_seed(0)
    sizes = {
        **_SIZES,
        "hidden_dropout_prob": dropout,
        "attention_probs_dropout_prob": dropout,
        "initializer_range": 0.3,
    }
    if method == "cc":
        config = contrasort.ContrastiveClusteringConfig(
            encoder_config=ViTConfig(image_size=8, patch_size=4, **sizes), num_clusters=3, image_size=8
        )
        items = [{"pixel_values": torch.rand(2, 3, 8, 8)} for _ in range(ITEMS)]
        return contrasort.ContrastiveClusteringModel(config), items
    encoder, shape = BertConfig(vocab_size=20, **sizes), (3,) if method == "sccl" else ()
    items = [
        {
            "input_ids": torch.randint(1, 20, (*shape, 6)),
            "attention_mask": (torch.arange(6) < torch.randint(3, 7, (*shape, 1))).long(),
        }
        for _ in range(ITEMS)
    ]
    if method == "sccl":
        return contrasort.SCCLModel(contrasort.SCCLConfig(encoder_config=encoder, num_clusters=3)), items
    config = contrasort.HGCLRConfig(
        encoder_config=encoder,
        taxonomy=[["a"], ["a", "x"], ["a", "y"]],
        graph_heads=2,
        dropout=dropout,
        name_embedding="none",
    )
    items = [
        item | {"labels": torch.tensor([1.0, index % 2, 1 - index % 2])} for index, item in enumerate(items)
    ]
    return contrasort.HGCLRForHierarchicalClassification(config), items


def one_step(method, *, processes=1, **arguments):
    """The logged loss and the gradients of one Trainer step on all of the items."""
    model, items = tiny_case(method)
    gradients = {}

    class Keep(contrasort.ContrastiveTrainer):
        def training_step(self, *args, **kwargs):
            loss = super().training_step(*args, **kwargs)
            gradients.update(
                {name: p.grad.clone() for name, p in model.named_parameters() if p.requires_grad}
            )
            return loss

    defaults = {"max_steps": 1, "per_device_train_batch_size": ITEMS // processes, "save_strategy": "no"}
    with stage_arguments(defaults, arguments) as args:
        trainer = Keep(model, args, train_dataset=items)
        trainer.train()
    return {"loss": torch.tensor(trainer.history[-1]["loss"]), **gradients}
