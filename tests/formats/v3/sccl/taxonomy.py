"""A tree of categories, in which a node is known by its whole path."""

from collections.abc import Iterable, Mapping, Sequence

from .errors import InputError

Path = tuple[str, ...]
MAX_NODES = 50_000
PROPOSED = "(new) "  # The prefix of a category that the model proposes for a new topic.
NONE = "(none)"  # The answer, and the group, of a row that fits no other.


def write_paths(paths: Iterable[Sequence[str]]) -> str:
    """Paths as people read them: `A > B | C`."""
    return " | ".join(" > ".join(path) for path in paths)


def read_path(written: str) -> Path:
    """One path, as `write_paths` wrote it."""
    return tuple(written.split(" > "))


def with_ancestors(paths: Iterable[Sequence[str]]) -> set[Path]:
    return {tuple(path[:depth]) for path in paths for depth in range(1, len(path) + 1)}


def end_points(paths: Iterable[Path]) -> list[Path]:
    """`paths` in order, without repeats or any that is an ancestor of another."""
    distinct = list(dict.fromkeys(paths))
    continued = {path[:depth] for path in distinct for depth in range(1, len(path))}
    return [path for path in distinct if path not in continued]


class Taxonomy:
    """The given paths and all their ancestors, sorted, so that a parent comes before its children.

    The top level hangs from a virtual root, which is not a node.

    Attributes:
        nodes: Each node's path. A node's position here is its id.
        index: A path's id.
        parents: Each node's parent, or -1 at the top level.
        depth: The length of the longest path.
        codes: The paths that the user's own ids stand for, if any.
        descriptions: What belongs in a category, in the user's words, for those that have one.
    """

    def __init__(
        self,
        paths: Iterable[Sequence[str]],
        codes: Mapping[str, Path] | None = None,
        descriptions: Mapping[Path, str] | None = None,
    ) -> None:
        found: set[Path] = set()
        for path in paths:
            if isinstance(path, str) or not path or not all(isinstance(name, str) and name for name in path):
                raise InputError(f"A path must be a list of names, none of them empty; got {path!r}.")
            found.update(tuple(path[:depth]) for depth in range(1, len(path) + 1))
        if not found:
            raise InputError("The taxonomy has no category. Give at least one path.")
        if len(found) > MAX_NODES:
            raise InputError(
                f"The taxonomy has {len(found):,} nodes; the limit is {MAX_NODES:,}. "
                "Check that the labels are categories, and not ids or free text."
            )
        self.nodes: list[Path] = sorted(found)
        self.index = {path: position for position, path in enumerate(self.nodes)}
        self.parents = [self.index.get(path[:-1], -1) for path in self.nodes]
        self.depth = max(map(len, self.nodes))
        self.codes = dict(codes or {})
        self.descriptions = dict(descriptions or {})

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def leaves(self) -> list[int]:
        return sorted(set(range(len(self))) - set(self.parents))

    def lineage(self, node: int) -> list[int]:
        """The ids from the top level down to `node` itself."""
        path = self.nodes[node]
        return [self.index[path[:depth]] for depth in range(1, len(path) + 1)]

    def ancestor_table(self) -> list[list[int]]:
        """(nodes, depth): each node's lineage, padded with -1."""
        return [(self.lineage(node) + [-1] * self.depth)[: self.depth] for node in range(len(self))]

    def encode(self, paths: Iterable[Path]) -> list[int]:
        """The ids of every node on any of `paths`. The part of a path outside the tree is passed over."""
        return sorted(self.index[node] for node in with_ancestors(paths) if node in self.index)
