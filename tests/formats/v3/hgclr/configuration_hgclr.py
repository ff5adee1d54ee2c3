"""The config of an HGCLR classifier."""

from typing import Any

from .configuration_base import TextConfig
from .errors import InputError
from .taxonomy import Taxonomy, write_paths

POSITIVES = ("hierarchy", "dropout", "random", "adversarial", "none")
GRAPH_ENCODERS = ("graphormer", "gcn", "gat", "none")
NAME_EMBEDDINGS = ("embedding_layer", "word_embeddings", "none")
GUMBEL_INPUTS = ("probabilities", "log_probabilities")


class HGCLRConfig(TextConfig):
    """The taxonomy, the heads and the objective. The defaults are those of the authors' release for WOS.

    Args:
        taxonomy: Paths, each a list of names. It is stored as every node's path, in the order of the logits.
        inner_ends: The ids of nodes with children at which a path may also end.
        multi_path: Whether a text may have several paths.
        codes: The user's own ids of categories, each with its node's position.
        label_type: `int`, `float` or `bool`, if the labels were given so in Python.
        num_answers, answer_width: How many texts a person has answered, and the most paths that one has.
        num_prototypes: How many mean vectors summarise the training texts.
        scored_ends: The node of each of the path head's scores, if categories were changed after fitting.
        head: What gives the logits: the paper's linear layer over `nodes`, the solved head over `paths`, or
            cosines with label `vectors`, as in the checkpoints of `full`.
        decoding: The best valid `paths`, or the paper's `threshold` on each node alone.
        threshold: The probability above which a node, or with `paths` a further path, is given.
        calibration: Platt's slope and intercept, from a prediction's log-odds to its confidence.
        word_length: The path head's word features read this many tokens, if that is above `max_length`.
        ends_per_term: How many end points each term of the path head has a weight for.
        name_terms: How many terms of each name the path head looks for.
        hidden_features: The width of the path head's contrastively trained branch; 0 for none.
        positives: How the second view is made: `hierarchy`, `dropout`, `random` or `adversarial`. `none`
            trains the flat head alone.
        graph_encoder: What passes the label features through the tree: `graphormer`, `gcn`, `gat` or `none`.
        graph_layers, graph_heads: The graph encoder's depth, and its attention heads.
        selector_heads: The token selector's attention heads; 0 for as many as `graph_heads`.
        spatial_encoding, edge_encoding: Bias attention by two labels' distance, and by their path's edges.
        label_ids: Whether label features include a learned vector a node.
        name_embedding: Whether names go through the encoder's whole `embedding_layer` (the release), only its
            `word_embeddings` (the paper), or are left out (`none`).
        name_length: The tokens stored for each name.
        keep_threshold: The paper's gamma. Unless it is given, a recipe derives it from `keep_share`.
        gumbel_input: What gets the noise: `probabilities` (the release) or `log_probabilities` (the paper).
        gumbel_temperature: That of the Gumbel-softmax.
        contrastive_weight: The paper's lambda.
        temperature: The contrastive losses' tau.
        bce_reduction: The `mean` over texts and nodes (the release), or the `sum` over nodes (the paper).
        adversarial_step: FGSM's epsilon.
        dropout: The rate outside the encoder.
        token_dropout: The share of a text's tokens that each training step hides.
    """

    model_type = "hgclr"

    pooling: str = "cls"
    max_length: int = 512

    taxonomy: list[list[str]] | None = None
    inner_ends: list[int] | None = None
    multi_path: bool = False
    codes: dict[str, int] | None = None
    label_type: str | None = None
    num_answers: int = 0
    answer_width: int = 1
    num_prototypes: int = 0
    scored_ends: list[int] | None = None

    head: str = "nodes"
    decoding: str = "threshold"
    threshold: float = 0.5
    calibration: list[float] | None = None
    word_length: int = 1024
    ends_per_term: int = 0
    name_terms: int = 0
    hidden_features: int = 0

    positives: str = "hierarchy"
    graph_encoder: str = "graphormer"
    graph_layers: int = 1
    graph_heads: int = 12
    selector_heads: int = 0
    label_ids: bool = True
    name_embedding: str = "embedding_layer"
    name_length: int = 8
    spatial_encoding: bool = True
    edge_encoding: bool = True
    keep_threshold: float = 0.02
    gumbel_input: str = "probabilities"
    gumbel_temperature: float = 1.0
    contrastive_weight: float = 0.05
    temperature: float = 1.0
    bce_reduction: str = "mean"
    adversarial_step: float = 0.01
    dropout: float = 0.1
    token_dropout: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        self.set_nodes(Taxonomy([["LABEL_0"], ["LABEL_1"]] if self.taxonomy is None else self.taxonomy))
        super().__post_init__(**kwargs)

    def set_nodes(self, tree: Taxonomy) -> None:
        self.taxonomy = [list(path) for path in tree.nodes]
        self.id2label = {node: write_paths([path]) for node, path in enumerate(tree.nodes)}
        self.label2id = {label: node for node, label in self.id2label.items()}

    def check(self) -> None:
        super().check()
        self.require_choice("head", ("nodes", "paths", "vectors"))
        self.require_choice("decoding", ("paths", "threshold"))
        self.require_choice("positives", POSITIVES)
        self.require_choice("graph_encoder", GRAPH_ENCODERS)
        self.require_choice("name_embedding", NAME_EMBEDDINGS)
        self.require_choice("gumbel_input", GUMBEL_INPUTS)
        self.require_choice("bce_reduction", ("mean", "sum"))
        self.require_positive(
            "graph_layers", "graph_heads", "name_length", "gumbel_temperature", "temperature"
        )
        self.require_positive("contrastive_weight", "adversarial_step", "selector_heads", or_zero=True)
        for name in ("threshold", "keep_threshold", "dropout", "token_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 0 and below 1; got {getattr(self, name)}.")
        if not self.label_ids and self.name_embedding == "none":
            raise InputError("Labels need ids or names. Turn on label_ids, or choose other name_embedding.")
        if not all(0 <= node < len(self.taxonomy or ()) for node in self.inner_ends or ()):
            raise InputError(f"inner_ends must be ids of the taxonomy's nodes; got {self.inner_ends}.")

    @property
    def names(self) -> list[str]:
        return [write_paths([path]) for path in self.taxonomy or ()]

    def tree(self) -> Taxonomy:
        nodes = self.taxonomy or []
        return Taxonomy(nodes, {code: tuple(nodes[node]) for code, node in (self.codes or {}).items()})

    def ends(self) -> list[int]:
        """The ids of the nodes at which a path may end."""
        return sorted({*self.tree().leaves, *(self.inner_ends or ())})
