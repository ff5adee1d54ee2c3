"""Renaming, merging and removing a taxonomy's categories, as a map of paths. Light to import."""

from collections.abc import Mapping, Sequence
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, Taxonomy, write_paths
from contrasort.files.tables import parse_paths
from contrasort.files.tables.text import label_key, quoted
from contrasort.files.taxonomies import place_in_taxonomy

Moves = dict[Path, Path | None]
"""Each node's new path; None for one that is removed."""


def find_category(name: object, tree: Taxonomy) -> Path:
    """The node that a path, an unambiguous name or an id stands for."""
    try:
        [[path]] = place_in_taxonomy(parse_paths([name]), tree.nodes, [""], tree.codes)
    except ValueError:
        known = quoted((write_paths([node]) for node in tree.nodes), limit=8)
        raise InputError(
            f"No single category is called {name!r}. Give a whole path, from: {known}."
        ) from None
    return path


def read_category_edits(
    tree: Taxonomy, rename: Mapping[Any, str], merge: Sequence[Sequence[Any]], remove: Sequence[Any]
) -> tuple[Moves, list[str]]:
    """Where the edits take each node with all that is beneath it, and a sentence for each edit.

    A new name without a `>` stays under the same parent. A merge keeps the first of its categories.
    """
    direct: Moves = {}
    said = []

    def claim(path: Path, target: Path | None) -> None:
        if direct.setdefault(path, target) != target:
            raise InputError(
                f"{write_paths([path])!r} is changed twice. Make one change, and then the other."
            )

    def moved(path: Path) -> Path | None:
        depth = next((depth for depth in range(len(path), 0, -1) if path[:depth] in direct), 0)
        start = direct.get(path[:depth], ())
        return None if start is None else (*start, *path[depth:])

    renames = {find_category(old, tree): new for old, new in rename.items()}
    for path, name in sorted(renames.items()):
        new, *others = parse_paths([name])[0]
        if others:
            raise InputError(f"A category's name cannot hold '|', as {name!r} does. Choose another.")
        claim(path, new if len(new) > 1 else (*(moved(path[:-1]) or ()), *new))
        said.append(f"Renamed {write_paths([path])!r} to {write_paths([direct[path] or ()])!r}.")
    spellings: dict[tuple[str, ...], Path] = {}
    for node in tree.nodes:
        if spellings.setdefault(tuple(map(label_key, moved(node) or ())), node) != node:
            raise InputError(
                f"Two categories would both be called {write_paths([moved(node) or ()])!r}. Choose another "
                "name, or merge them."
            )
    groups: Any = [merge] if merge and isinstance(merge[0], str) else merge
    for names in groups:
        first, *others = dict.fromkeys(find_category(name, tree) for name in names)
        if not others or any(first[: len(other)] == other for other in others):
            raise InputError(
                f"A merge needs different categories, with any parent first; got {quoted(names)}."
            )
        target, earlier = moved(first), dict(direct)
        direct.update({path: target for path in earlier if earlier[path] in others})
        for other in others:
            claim(other, target)
        said.append(f"Merged {quoted(write_paths([path]) for path in others)} into {write_paths([first])!r}.")
    for path in (find_category(name, tree) for name in ([remove] if isinstance(remove, str) else remove)):
        claim(path, None)
        said.append(f"Removed {write_paths([path])!r}.")
    moves = {node: moved(node) for node in tree.nodes}
    if len({moves[tree.nodes[leaf]] for leaf in tree.leaves} - {None}) < min(2, len(tree.leaves)):
        raise InputError("That would leave fewer than two categories. Leave a change out.")
    return moves, said


def by_name(moves: Moves) -> dict[str, str | None]:
    """The categories that `moves` changes, as they are written."""
    changed = ((old, new) for old, new in moves.items() if new != old)
    return {write_paths([old]): None if new is None else write_paths([new]) for old, new in changed}


def check_path_head(config: Mapping[str, Any]) -> None:
    if config.get("head") != "paths":
        raise InputError(
            "This model answers with the paper's head, so its categories change only by training. Run "
            "`contrasort train` on its folder, with another --taxonomy or with the preset fast or full."
        )
