"""Scores for paths through a taxonomy. A node is identified by its whole path."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from contrasort.configuration.taxonomy import Path, with_ancestors

Rows = Sequence[Iterable[Sequence[str]]]  # For each row, its paths.


@dataclass
class _Counts:
    """For each node, the rows where it is true, predicted, and both."""

    true: Counter[Path]
    predicted: Counter[Path]
    both: Counter[Path]

    @classmethod
    def of(cls, truth: list[set[Path]], predicted: list[set[Path]]) -> "_Counts":
        if len(truth) != len(predicted) or not truth:
            raise ValueError(
                f"Scoring needs one prediction a row, got {len(predicted)} for {len(truth)} rows."
            )
        both = [first & second for first, second in zip(truth, predicted, strict=True)]
        return cls(*(Counter(node for row in rows for node in row) for rows in (truth, predicted, both)))

    def seen(self) -> list[Path]:
        return sorted(self.true.keys() | self.predicted.keys())

    def pooled(self, nodes: Collection[Path]) -> tuple[float, float, float]:
        """Precision, recall and F1 of the summed counts. An undefined ratio is 0."""
        true, predicted, both = (sum(c[n] for n in nodes) for c in (self.true, self.predicted, self.both))
        return both / max(predicted, 1), both / max(true, 1), 2 * both / max(true + predicted, 1)

    def macro_f1(self, nodes: Collection[Path]) -> float:
        return sum(self.pooled([node])[2] for node in nodes) / max(len(nodes), 1)


def hierarchical_scores(
    truth: Rows, predicted: Rows, *, nodes: Iterable[Sequence[str]] | None = None, add_ancestors: bool = True
) -> dict[str, float]:
    """Score predicted paths against true ones, as fractions.

    Args:
        truth, predicted: For each row, a list of paths such as `("A", "B")`.
        nodes: The nodes that Macro-F1 averages over. By default, every node that is true or predicted.
        add_ancestors: A path also stands for its ancestors. False scores both sides' nodes as given.

    Returns:
        `micro_f1` and `macro_f1`, overall and as `..._level_N` from 1; `path_accuracy`, the share of rows
        whose nodes are exactly right; and `hierarchical_precision`, `_recall` and `_f1`, which by
        definition always count ancestors.
    """
    true_sets, predicted_sets = _node_sets(truth, add_ancestors), _node_sets(predicted, add_ancestors)
    counts = _Counts.of(true_sets, predicted_sets)
    seen = counts.seen()
    averaged = seen if nodes is None else sorted({tuple(node) for node in nodes})
    scores = {"micro_f1": counts.pooled(seen)[2], "macro_f1": counts.macro_f1(averaged)}
    for level in range(1, max(map(len, seen + averaged), default=0) + 1):
        scores[f"micro_f1_level_{level}"] = counts.pooled([n for n in seen if len(n) == level])[2]
        scores[f"macro_f1_level_{level}"] = counts.macro_f1([n for n in averaged if len(n) == level])

    closed = counts if add_ancestors else _Counts.of(_node_sets(true_sets), _node_sets(predicted_sets))
    for name, value in zip(("precision", "recall", "f1"), closed.pooled(closed.seen()), strict=True):
        scores[f"hierarchical_{name}"] = value
    exact = sum(first == second for first, second in zip(true_sets, predicted_sets, strict=True))
    return scores | {"path_accuracy": exact / len(true_sets)}


def node_scores(truth: Rows, predicted: Rows) -> dict[Path, tuple[int, float, float, float]]:
    """Support, precision, recall and F1 of every node that is true or predicted, ancestors included."""
    counts = _Counts.of(_node_sets(truth), _node_sets(predicted))
    return {node: (counts.true[node], *counts.pooled([node])) for node in counts.seen()}


def as_paths(row: Iterable[Sequence[str]]) -> list[Path]:
    """One row's paths as tuples. A string would silently be scored letter by letter, so it is refused."""
    paths = list(row)
    if any(isinstance(path, str) for path in paths):
        raise TypeError(f"A row must be a list of paths such as [('A', 'B')], got {row!r}.")
    return [tuple(path) for path in paths if len(path)]


def _node_sets(rows: Rows, add_ancestors: bool = True) -> list[set[Path]]:
    return [with_ancestors(as_paths(row)) if add_ancestors else set(as_paths(row)) for row in rows]
