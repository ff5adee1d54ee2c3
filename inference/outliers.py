"""Reads a model's outlier flags from embeddings that its encoder has already given."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from contrasort.inference.settling import settle
from contrasort.modeling.prototype_store import BLANK_FLAGS, PrototypeStore

_BLOCK = 1024


@torch.inference_mode()
def outlier_columns(
    model: Any,
    embeddings: np.ndarray,
    item_of_row: np.ndarray,
    exact: Callable[[np.ndarray], np.ndarray] | None,
) -> dict[str, list[Any]]:
    """Each row's `similarity` and `outlier`, as the model's `predict` gives them.

    Args:
        item_of_row: Which of the encoder's `embeddings` each row has, or -1 if it is blank.
        exact: For bfloat16 `embeddings`, a function that embeds items again in float32, by index.
    """
    store: PrototypeStore = model.prototype_store()
    adapt = getattr(model, "adapt", lambda block: block)

    def similarity(vectors: np.ndarray) -> np.ndarray:
        blocks = (block.to(model.device) for block in torch.from_numpy(vectors).split(_BLOCK))
        return torch.cat([store.similarity(adapt(own), model.config) for own in blocks]).cpu().numpy()

    found = similarity(embeddings)
    if exact is not None:
        slack = np.abs(found - float(store.outlier_similarity))
        items, vectors = settle(
            embeddings, slack, exact, lambda items, true: np.abs(similarity(true) - found[items]).max()
        )
        found[items] = similarity(vectors)
    flags = [*store.flags(torch.from_numpy(found)), BLANK_FLAGS]
    return {name: [flags[item][name] for item in item_of_row.tolist()] for name in BLANK_FLAGS}
