"""Summarises the tree that the labels were parsed into, and warns if they were probably misparsed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, Taxonomy, with_ancestors, write_paths
from contrasort.files.examples import Examples

_SHOWN = (8, 3, 0)  # How many siblings are shown at each level.
_MANY_ROOTS = 10
_MANY_ANSWERS = 50


def outline(tree: Taxonomy, labels: Sequence[Sequence[Path]]) -> str:
    """The largest categories of the upper levels, each with its rows."""
    support, children = Counter(node for paths in labels for node in with_ancestors(paths)), defaultdict(list)
    for node in sorted(tree.nodes, key=lambda node: -support[node]):
        children[node[:-1]].append(node)

    def lines(parent: Path) -> list[str]:
        own, found = children[parent], []
        shown = own[: _SHOWN[len(parent)]]
        for node in shown:
            below = children[node]
            line = f"{'  ' * len(node)}{_named(node, support)}"
            if below and (len(node) == 2 or not any(children[child] for child in below)):
                more = f" and {len(below) - 3:,} more" * (len(below) > 3)
                found.append(f"{line}: {', '.join(_named(child, support) for child in below[:3])}{more}")
            else:
                found += [line, *lines(node)]
        return found + [f"{'  ' * len(parent)}  and {len(own) - len(shown):,} more"] * (own != shown)

    levels = f"{tree.depth} level{'s' * (tree.depth > 1)}"
    return "\n".join([f"{len(tree):,} categories on {levels}, with their rows:", *lines(())])


def _named(node: Path, support: Counter[Path]) -> str:
    return f"{node[-1][:40]}{'…' * (len(node[-1]) > 40)} ({support[node]:,})"


def objections(tree: Taxonomy, examples: Examples, *, partly: bool = False) -> list[str]:
    """Warnings for a tree that was probably misparsed. Raises if nothing can be learnt from it.

    Args:
        partly: The examples are a few rows of a sheet, perhaps chosen to differ.
    """
    if not examples and len(tree.leaves) == 1:
        raise InputError("The taxonomy has only one category to sort into. Give at least two.")
    if len(set(map(frozenset, examples.paths))) == 1 and not (
        partly and len(tree.leaves) > len(examples.paths[0])
    ):
        raise InputError(
            f"Every {'labelled ' * partly}row has the label {write_paths(examples.paths[0])!r}. "
            "Give examples of at least two categories."
        )
    used = {path[0] for path in examples.end_counts()}
    if (
        len(examples) >= _MANY_ANSWERS and len(used) > 0.9 * len(examples)
        if partly
        else _MANY_ROOTS <= len(used) > len(examples) / 2
    ):
        return [
            f"{len(examples):,} rows have {len(used):,} top-level categories. Check that the labels "
            "are categories, and not ids or free text."
        ]
    roots = tree.parents.count(-1)
    if not partly and tree.depth > 1 and roots >= _MANY_ROOTS and roots == len(tree.leaves):
        return [
            f"Each of the {roots:,} top-level categories has a single path, so the levels group nothing. "
            "Check that the broadest level comes first, and is not an id."
        ]
    return []


def likely_typos(examples: Examples) -> list[str]:
    """A warning of a label on a single row that is a letter or so from one of its siblings."""
    counts = examples.end_counts()
    common: dict[Path, list[str]] = defaultdict(list)
    for path in (path for path, count in counts.items() if count > 1):
        common[path[:-1]].append(path[-1])
    found = [
        f"{path[-1]!r} beside {near!r}"
        for path in [path for path, count in counts.items() if count == 1][:_MANY_ANSWERS]
        if not any(map(str.isdigit, path[-1]))
        for near in get_close_matches(path[-1], common[path[:-1]], n=1, cutoff=0.9)
    ]
    return [f"Labels on a single row may be typos: {'; '.join(found[:5])}."] * bool(found)
