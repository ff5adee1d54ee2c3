"""The contrastive loss that every method shares, and gathering across processes."""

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
