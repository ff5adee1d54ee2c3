"""The table that `tree` writes, with one row a cluster; and reading it back once it has been corrected."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.labelled import as_id
from contrasort.files.tables import Table, read_paths, read_table
from contrasort.files.tables.text import fold, unguarded

logger = logging.getLogger(__name__)

_LEVEL = re.compile(r"level[ _-]?\d+")
_EXAMPLES = 3
_EXAMPLE_LENGTH = 120


def tree_columns(
    paths: Sequence[tuple[str, ...]], texts: Sequence[str], clusters: Sequence[int]
) -> dict[str, list[Any]]:
    """One row a cluster. Each group's clusters are together, and at every level the largest comes first."""
    members: dict[int, list[str]] = {cluster: [] for cluster in range(-1, len(paths))}
    for text, cluster in zip(texts, clusters, strict=True):
        members[cluster].append(text)
    depths = range(1, len(paths[0]) + 1)
    sizes: Counter[tuple[str, ...]] = Counter()
    for cluster, path in enumerate(paths):
        sizes.update({path[:depth]: len(members[cluster]) for depth in depths})
    order = sorted(range(len(paths)), key=lambda k: [(-sizes[paths[k][:n]], paths[k][:n]) for n in depths])

    def examples(own: list[str]) -> str:
        distinct = list(dict.fromkeys(own))
        spaced = distinct[:: max(1, len(distinct) // _EXAMPLES)][:_EXAMPLES]
        return " · ".join(text[:_EXAMPLE_LENGTH] for text in spaced)

    return {
        "cluster": order,
        **{f"level_{depth}": [paths[cluster][depth - 1] for cluster in order] for depth in depths},
        "rows": [len(members[cluster]) for cluster in order],
        "examples": [examples(members[cluster]) for cluster in order],
    }


@dataclass
class ClusterTree:
    """A tree file.

    Attributes:
        paths: Every category in it. A row without a cluster adds one that has no examples.
        paths_of_cluster: A cluster whose levels are blank, or whose row is gone, is not here.
        described: Each cluster's `rows` and `examples` cells, as far as the file has them.
    """

    paths: list[tuple[str, ...]]
    paths_of_cluster: dict[int, list[tuple[str, ...]]]
    described: dict[int, tuple[str, str]]

    def paths_of(
        self, texts: Sequence[str], clusters: Sequence[int], name: str
    ) -> list[list[tuple[str, ...]]]:
        """Each row's paths, by its cluster. `name` is what messages call the rows."""
        if sign := self._sign_of_change(texts, clusters):
            raise InputError(
                f"The tree is from other clusters than {name}: {sign}. Merging or splitting "
                "changes the ids. Run `contrasort tree` on the newer folder, or train on the older one."
            )
        if self.paths_of_cluster.keys().isdisjoint(clusters):
            raise InputError(f"No cluster of {name} is in the tree. Check that they belong together.")
        if left := Counter(cluster for cluster in clusters if cluster not in self.paths_of_cluster):
            ids = ", ".join(map(str, sorted(left)[:10])) + (", …" if len(left) > 10 else "")
            logger.warning(
                "Left out the labels of %s rows whose cluster is not in the tree: %s.",
                f"{left.total():,}",
                ids,
            )
        return [self.paths_of_cluster.get(cluster, []) for cluster in clusters]

    def _sign_of_change(self, texts: Sequence[str], clusters: Sequence[int]) -> str | None:
        """Evidence that the clusters changed after `tree`, if any. Tolerates a few moved or deleted rows."""
        homes = defaultdict(set)
        for text, cluster in zip(texts, clusters, strict=True):
            homes[text[:_EXAMPLE_LENGTH].strip()].add(cluster)
        for cluster, (_, examples) in self.described.items():
            seen = [homes[text] for text in map(str.strip, examples.split(" · ")) if text in homes]
            if len(seen) > 1 and not any(cluster in own for own in seen):
                return f"the examples of its cluster {cluster} are now in cluster {min(seen[0])}"
        sizes = Counter(cluster for cluster in clusters if cluster >= 0)
        counts = {cluster: int(rows) for cluster, (rows, _) in self.described.items() if rows.isdecimal()}
        lost = sum(count - sizes[cluster] for cluster, count in counts.items())
        new = {cluster: size for cluster, size in sizes.items() if cluster not in self.described}
        if lost > 0 and (lost in new.values() or lost == sum(new.values())):
            return f"{lost:,} of its rows are now in a cluster that it lacks"
        return None


def cluster_id(cell: str, table: Table, row: int) -> int:
    if (cluster := as_id(cell)) is None:
        raise InputError(
            f"The cluster in {table.place(row)} is {cell!r}, which is no id. Give a whole number."
        )
    return cluster


def read_tree(source: str | None, *, labels: str) -> ClusterTree | None:
    """The tree in `source`, if `labels` is the cluster and the file has the columns that `tree` writes."""
    if (
        not source
        or fold(labels) not in ("cluster", "cluster_name")
        or not Path(source).expanduser().is_file()
    ):
        return None
    table = read_table(source, expect=["cluster"])
    levels = [column for column in table.columns if _LEVEL.fullmatch(fold(column))]
    if not levels or "cluster" not in map(fold, table.columns):
        return None
    levels.sort(key=lambda column: int(re.sub(r"\D", "", column)))
    filled = [row for row, text in enumerate(table.cells(*levels)) if text]
    if not filled:
        raise InputError(f"Every level in {table.name} is blank. Give at least one cluster a category.")
    ids, paths = table.column("cluster"), read_paths(table.part(levels, filled, cell=unguarded), levels)
    tree = ClusterTree(list(dict.fromkeys(path for own in paths for path in own)), {}, {})
    whole = table.part(table.columns, cell=unguarded)
    facts = [whole.cells(name) if name in whole.columns else [""] * len(ids) for name in ("rows", "examples")]
    for row, (rows, examples) in enumerate(zip(*facts, strict=True)):
        if ids[row].strip():
            tree.described[cluster_id(ids[row], table, row)] = rows, examples
    for row, own in zip(filled, paths, strict=True):
        if ids[row].strip():
            cluster = cluster_id(ids[row], table, row)
            if tree.paths_of_cluster.setdefault(cluster, own) != own:
                raise InputError(
                    f"Cluster {cluster} comes again in {table.place(row)}. Keep one of its rows."
                )
    return tree
