"""The contrastive stage of `fast`: texts are drawn to the Graphormer's vectors of their labels.

It trains on top of the solved head's held-out scores, so it learns only what that head gets wrong.
"""

import copy
import math
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.modeling.label_encoders import LabelEncoder
from contrasort.modeling.losses import gather_rows, nt_xent
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.hgclr.mixing import path_loss
from contrasort.trainers.hgclr.solving import Solved
from contrasort.trainers.trainer import ContrastiveTrainer

_HIDDEN = 512
_LABEL_WIDTH = 128
_HEADS = 4
_DROPOUT = 0.3
_BATCH = 256
_EPOCHS = 4
_MIN_STEPS, _MAX_STEPS = 20, 600
_RATE = 2e-3
_ID_SPREAD = 0.3
_CANDIDATES = 512  # Beyond this many end points, a step compares only the batch's likeliest.
_TEMPERATURE = 0.5
_RULED_OUT = -1e4


class LabelContrast(nn.Module):
    """Projects texts into the space of the label vectors, where their products correct the head's scores.

    Args:
        names: (k, d) unit embeddings of every node's name.
    """

    names: Tensor
    ends: Tensor
    competition: Tensor | None

    def __init__(self, config: HGCLRConfig, names: Tensor, competition: float) -> None:
        super().__init__()
        self.config = copy.copy(config)
        self.config.graph_heads = _HEADS
        width = names.shape[1]
        self.scale = math.sqrt(width)  # Gives unit vectors entries of about 1.
        self.register_buffer("names", (names - names.mean(0)) * self.scale)
        self.register_buffer("ends", torch.tensor(config.ends()))
        self.register_buffer("competition", torch.tensor(competition) if config.multi_path else None)
        self.name_projection = None if config.name_embedding == "none" else nn.Linear(width, _LABEL_WIDTH)
        self.label_encoder = LabelEncoder(self.config, _LABEL_WIDTH)
        if self.label_encoder.ids is not None:
            nn.init.normal_(self.label_encoder.ids.weight, std=_ID_SPREAD)
        self.dropout = nn.Dropout(_DROPOUT)
        self.hidden, self.projection = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, _LABEL_WIDTH, bias=False)
        self.gain = nn.Parameter(torch.zeros(_LABEL_WIDTH))  # The stage starts from the head's own answer.

    def label_vectors(self, columns: Tensor | slice) -> Tensor:
        names = None if self.name_projection is None else self.name_projection(self.names)
        return self.label_encoder(names, self.ends[columns])

    def forward(self, unit: Tensor, start: Tensor, targets: Tensor) -> dict[str, Any]:
        """The losses of (batch, d) unit embeddings, with (batch, ends) held-out scores and targets."""
        texts = self.projection(self.dropout(self.hidden(self.dropout(unit * self.scale)).relu()))
        texts, start, targets = (gather_rows(rows) for rows in (texts, start, targets))
        columns = (start.softmax(1) + targets).amax(0).topk(min(_CANDIDATES, len(self.ends))).indices
        labels, start, targets = self.label_vectors(columns), start[:, columns], targets[:, columns]
        terms = {
            "classification": path_loss(start + (texts * self.gain) @ labels.T, targets, self.competition),
            "contrastive": nt_xent(texts, targets @ labels, temperature=_TEMPERATURE),
        }
        return {
            "loss": terms["classification"] + terms["contrastive"],
            "loss_terms": terms,
        }

    @torch.no_grad()
    def as_branch(self, seen: Tensor) -> nn.Sequential:
        """The same correction as two plain layers, with the label vectors folded into the second.

        End points that are not `seen` in training get the mean correction.
        """
        first, second = (
            copy.deepcopy(self.hidden),
            nn.Linear(_HIDDEN, len(self.ends), device=self.gain.device),
        )
        first.weight *= self.scale
        second.weight.copy_((self.eval().label_vectors(slice(None)) * self.gain) @ self.projection.weight)
        second.weight[~seen] = second.weight[seen].mean(0)
        second.bias.zero_()
        return nn.Sequential(first, nn.ReLU(), second)


def train_branch(
    config: HGCLRConfig,
    names: np.ndarray,
    unit: np.ndarray,
    targets: sparse.csr_matrix,
    solved: Solved,
    *,
    seed: int,
) -> tuple[nn.Sequential, list[dict[str, float]]]:
    """Train on the rows that `solved` scored. Returns the branch for the path head, and the losses' log.

    Args:
        names: (k, d) unit embeddings of the nodes' names.
        unit, targets: Of every training row.
    """
    seen = targets.getnnz(axis=0) > 0

    def collate(positions: list[int]) -> dict[str, Tensor]:
        rows = solved.rows[positions]
        # Unseen labels are ruled out, or they would be trained down.
        start = np.where(seen, solved.scores[positions], _RULED_OUT)
        batch = {"unit": unit[rows], "start": start, "targets": targets[rows].toarray()}
        return {name: torch.from_numpy(values) for name, values in batch.items()}

    torch.manual_seed(seed)
    stage = LabelContrast(config, torch.from_numpy(names), solved.mix.competition)
    steps = min(_MAX_STEPS, max(_MIN_STEPS, _EPOCHS * len(solved.rows) // _BATCH))
    settings = {
        "seed": seed,
        "max_steps": steps,
        "per_device_train_batch_size": max(1, _BATCH // process_count()),
        "learning_rate": _RATE,
        "lr_scheduler_type": "linear",
        "weight_decay": 0.1,
        "logging_steps": max(1, steps // 20),
        "save_strategy": "no",
        "bf16": False,
    }
    with stage_arguments(settings, {}) as arguments:
        trainer = ContrastiveTrainer(
            stage,
            arguments,
            train_dataset=list(range(len(solved.rows))),
            data_collator=collate,
            description="Contrasting",
            quiet=True,
        )
        trainer.train()
    return stage.as_branch(torch.from_numpy(seen)), trainer.history
