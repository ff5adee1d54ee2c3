"""The contrastive losses that the methods share, and gathering across processes."""

from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor


def nt_xent(first: Tensor, second: Tensor, *, temperature: float) -> Tensor:
    """Cross-entropy of finding each row's other view among all the other rows, by cosine.

    Args:
        first, second: (n, width); row i of each is a view of item i.
        temperature: The papers' tau.
    Returns:
        The mean over all 2n rows, in float32.
    """
    count = first.shape[0]
    with torch.autocast(first.device.type, enabled=False):
        views = F.normalize(torch.cat([first, second]).float(), dim=1)
        similarity = views @ views.T / temperature
        positions = torch.arange(2 * count, device=views.device)
        similarity = similarity.masked_fill(positions[:, None] == positions, -torch.inf)
        return F.cross_entropy(similarity, (positions + count) % (2 * count))


def supervised_contrast(rows: Tensor, shares: Tensor, *, temperature: float) -> Tensor:
    """Cross-entropy of finding the others of a row's class among all the other rows (Khosla et al. 2020).

    Args:
        rows: (n, width).
        shares: (n, classes); each row's share in each class. A pair counts by the chance that its classes
            agree, so a row that is alone in its class adds nothing.
    Returns:
        The mean over the rows, in float32.
    """
    with torch.autocast(rows.device.type, enabled=False):
        unit = F.normalize(rows.float(), dim=1)
        itself = torch.eye(len(rows), dtype=torch.bool, device=rows.device)
        chances = (unit @ unit.T / temperature).masked_fill(itself, -1e4).log_softmax(1)
        pairs = (shares.float() @ shares.float().T).masked_fill(itself, 0)
        return -((pairs * chances).sum(1) / pairs.sum(1).clamp(min=1)).mean()


class _GatherRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, rows)
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(dist.get_world_size())[dist.get_rank()]


def gather_rows(rows: Tensor) -> Tensor:
    """Join every process's rows, in rank order, keeping gradients. Alone, return `rows`.

    Each process then computes the loss of the joint batch. The backward pass sums their gradients, which
    undoes the averaging that distributed training applies, so the result equals one large batch.
    Every process must pass the same shape, as accelerate's loaders ensure.
    """
    if not (dist.is_available() and dist.is_initialized()) or dist.get_world_size() == 1:
        return rows
    return _GatherRows.apply(rows.contiguous())
