"""Encoders that give each label a vector from its id, its name and its place in the tree."""

import importlib
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_hgclr import HGCLRConfig
from .errors import InputError
from .recomputing import recomputed

# Attention over more scores than this is computed in blocks, which keep no activations.
_SCORES_AT_ONCE = 1 << 24
INITIAL_STD = 0.02


class Dense(nn.Linear):
    """A linear layer with BERT's initialisation."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=INITIAL_STD)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class Table(nn.Embedding):
    """An embedding table with BERT's initialisation."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=INITIAL_STD)


def split_heads(states: Tensor, heads: int) -> Tensor:
    """(..., items, width) to (..., heads, items, width / heads)."""
    return states.unflatten(-1, (heads, -1)).transpose(-3, -2)


class TreeBias(nn.Module):
    """The Graphormer's spatial and edge encodings, which all heads and layers share.

    Attributes:
        distance: b for the tree distances 1, 2 and so on; b of distance 0 is fixed at 0.
        edge: w for each edge, known by its child.
    """

    def __init__(self, config: HGCLRConfig) -> None:
        super().__init__()
        tree = config.tree()
        self.distance = Table(2 * tree.depth, 1) if config.spatial_encoding else None
        self.edge = Table(len(tree), 1) if config.edge_encoding else None

    def forward(self, ancestors: Tensor, nodes: Tensor) -> Tensor:
        """(len(nodes), k): b + c from each of `nodes` to every node, given the (k, depth) ancestor table."""
        present = ancestors >= 0
        depth = present.sum(1)
        shared = ancestors.new_zeros(len(nodes), len(ancestors))  # The depth of the lowest common ancestor.
        for level in range(ancestors.shape[1]):
            shared += (ancestors[nodes, level, None] == ancestors[:, level]) & present[:, level]
        distance = depth[nodes, None] + depth - 2 * shared
        bias = torch.zeros(distance.shape, device=distance.device)
        if self.distance is not None:
            bias = bias + F.pad(self.distance.weight.T, (1, 0)).expand(len(nodes), -1).gather(1, distance)
        if self.edge is not None:
            # The sum of w from the root down to each level of each node's lineage.
            sums = F.pad((self.edge.weight[ancestors.clamp(min=0), 0] * present).cumsum(1), (1, 0))
            along_path = sums[nodes, -1:] + sums[:, -1] - 2 * sums[nodes].gather(1, shared)
            bias = bias + along_path / distance.clamp(min=1)
        return bias


class GraphormerLayer(nn.Module):
    """Self-attention among labels, biased by the tree. All layers but the last add a feed-forward block."""

    def __init__(self, config: HGCLRConfig, width: int, *, last: bool) -> None:
        super().__init__()
        self.heads = config.graph_heads
        self.query, self.key, self.value, self.output = (Dense(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)
        self.feed_forward = None
        if not last:
            self.feed_forward = nn.Sequential(
                Dense(width, 4 * width), nn.GELU(), Dense(4 * width, width), nn.Dropout(config.dropout)
            )
            self.final_norm = nn.LayerNorm(width)

    def forward(self, features: Tensor, bias: TreeBias, ancestors: Tensor, nodes: Tensor) -> Tensor:
        """The new (len(nodes), width) features of `nodes`, each attending to all (k, width) `features`."""
        keys, values = (split_heads(layer(features), self.heads) for layer in (self.key, self.value))

        def attend(some: Tensor) -> Tensor:
            queries = split_heads(self.query(features[some]), self.heads) * keys.shape[-1] ** -0.5
            weights = (queries @ keys.mT + bias(ancestors, some)).softmax(-1)
            return (self.dropout(weights).to(values.dtype) @ values).transpose(0, 1).flatten(1)

        blocks = nodes.split(max(1, _SCORES_AT_ONCE // (self.heads * len(features))))
        if len(blocks) > 1 and torch.is_grad_enabled():
            mixed = torch.cat([recomputed(attend, block) for block in blocks])
        else:
            mixed = torch.cat([attend(block) for block in blocks])
        states = self.norm(features[nodes] + self.dropout(self.output(mixed)))
        return states if self.feed_forward is None else self.final_norm(states + self.feed_forward(states))


class GraphConvolution(nn.Module):
    """One `GCNConv`, or a one-head `GATConv`, from torch-geometric, over undirected edges and self-loops.

    The weights live here and are lent to the layer at each call, so that a model which was trained with
    it loads, predicts and saves where torch-geometric is not installed.
    """

    def __init__(self, width: int, *, attention: bool) -> None:
        super().__init__()
        self.lin = Dense(width, width, bias=False)
        self.bias = nn.Parameter(torch.empty(width))
        self.att_src = nn.Parameter(torch.empty(1, 1, width)) if attention else None
        self.att_dst = nn.Parameter(torch.empty(1, 1, width)) if attention else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)
        for vector in (self.att_src, self.att_dst):
            if vector is not None:
                nn.init.normal_(vector, std=INITIAL_STD)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        return torch.func.functional_call(self._layer(), dict(self.named_parameters()), (features, edges))

    def _layer(self) -> Any:
        try:
            layers = importlib.import_module("torch_geometric.nn")
        except ImportError as error:
            raise InputError("Training with GCN or GAT needs `pip install torch-geometric`.") from error
        with torch.device("meta"):
            return (layers.GCNConv if self.att_src is None else layers.GATConv)(
                len(self.bias), len(self.bias)
            )


class LabelEncoder(nn.Module):
    """From each label's id and name to its vector: the paper's F to its Lambda."""

    ancestors: Tensor
    edges: Tensor

    def __init__(self, config: HGCLRConfig, width: int) -> None:
        super().__init__()
        if width % config.graph_heads:
            raise InputError(
                f"graph_heads must divide the encoder's width, {width}; got {config.graph_heads}."
            )
        tree = config.tree()
        self.ids = Table(len(tree), width) if config.label_ids else None
        self.layers = nn.ModuleList()
        if config.graph_encoder == "graphormer":
            self.register_buffer("ancestors", torch.tensor(tree.ancestor_table()))
            self.bias = TreeBias(config)
            for number in range(1, config.graph_layers + 1):
                self.layers.append(GraphormerLayer(config, width, last=number == config.graph_layers))
        self.convolution = None
        if config.graph_encoder in ("gcn", "gat"):
            pairs = [(child, parent) for child, parent in enumerate(tree.parents) if parent >= 0]
            both_ways = torch.tensor(pairs + [pair[::-1] for pair in pairs], dtype=torch.long)
            self.register_buffer("edges", both_ways.reshape(-1, 2).T.contiguous())
            self.convolution = GraphConvolution(width, attention=config.graph_encoder == "gat")

    def forward(self, names: Tensor | None, nodes: Tensor | None = None) -> Tensor:
        """The vectors of `nodes`, or of all k labels, from (k, width) name embeddings if there are any."""
        ids = None if self.ids is None else self.ids.weight
        features = torch.stack([part for part in (names, ids) if part is not None]).sum(0)
        everyone = torch.arange(len(features), device=features.device)
        nodes = everyone if nodes is None else nodes
        if not self.layers:
            return (features if self.convolution is None else self.convolution(features, self.edges))[nodes]
        for layer in self.layers[:-1]:
            features = layer(features, self.bias, self.ancestors, everyone)
        return self.layers[-1](features, self.bias, self.ancestors, nodes)
