"""`contrasort tree`: arranges clusters in a named tree, to be corrected and passed to `train`."""

import argparse
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from contrasort.cli.options import positive_integer, user_path
from contrasort.cli.results import add_namer_option
from contrasort.cli.saved_clusters import SavedClusters
from contrasort.configuration.errors import InputError

if TYPE_CHECKING:
    import numpy as np

_EXAMPLES = 3
_EXAMPLE_LENGTH = 120


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "tree",
        help="arrange clusters in a taxonomy to correct and train on",
        description="Arrange the clusters of texts in a named tree, with one row a cluster. Correct it in a "
        "spreadsheet, then run: contrasort train DIR/assignments.csv --labels cluster --taxonomy FILE",
    )
    parser.add_argument("folder", metavar="DIR", help="a folder that `cluster`, `update` or `edit` wrote")
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="FILE", help="the CSV or xlsx to write"
    )
    parser.add_argument(
        "--groups", type=positive_integer, metavar="N", help="make one level of N groups (default: found)"
    )
    add_namer_option(parser, "the groups")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, with any corrections in it")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from contrasort.files.assignments import read_assignments
    from contrasort.files.tables import RowWriter, Table

    saved = SavedClusters.find(arguments.folder, out=arguments.out)
    if saved.of_images:
        raise InputError(
            f"{arguments.folder} holds clusters of images. A tree is made from clusters of texts."
        )
    if saved.assignments is None:
        raise InputError(f"{arguments.folder} has no assignments.csv. Give a folder that `cluster` wrote.")
    if arguments.out.resolve() == saved.assignments:
        raise InputError(f"--out {arguments.out} would replace an input. Name another file.")
    if arguments.out.is_file() and not arguments.overwrite:
        raise InputError(f"{arguments.out} exists. Name another file, or replace it with --overwrite.")
    found = read_assignments(saved.assignments)
    if strays := [row for row, cluster in enumerate(found.clusters) if not -1 <= cluster < len(saved.names)]:
        raise InputError(f"The cluster in {found.table.place(strays[0])} is not the model's. Correct it.")
    texts = found.texts
    with RowWriter(arguments.out) as writer:
        paths = _arrange(saved, texts, found.clusters, arguments)
        columns = _columns(paths, texts, found.clusters)
        writer.write(Table([], [[]] * len(paths)), columns)
    print(f"Arranged {len(paths):,} clusters in {len({path[0] for path in paths})} groups: {arguments.out}")
    command = ["contrasort", "train", saved.assignments, "--labels", "cluster", "--taxonomy", arguments.out]
    print(f"Correct it, then run: {shlex.join(map(str, command))} --out DIR")


def _arrange(
    saved: SavedClusters, texts: list[str], clusters: list[int], arguments: argparse.Namespace
) -> list[tuple[str, ...]]:
    import numpy as np

    from contrasort.steering.tree import build_tree, check_groups

    check_groups(arguments.groups, len(saved.names))
    namer = None
    if arguments.namer:
        from contrasort.steering.namer import Namer

        namer = Namer(arguments.namer)
    sums = _cluster_sums(saved)
    return build_tree(sums, saved.names, texts, np.array(clusters), groups=arguments.groups, namer=namer)


def _cluster_sums(saved: SavedClusters) -> "np.ndarray":
    """Straight from the weights' file, which spares loading the encoder."""
    from safetensors import SafetensorError, safe_open

    from contrasort.algorithms.prototypes import Prototypes

    try:
        with safe_open(saved.folder / "model.safetensors", framework="numpy") as weights:
            arrays = [
                weights.get_tensor(f"head.{name}") for name in ("prototypes", "sizes", "prototype_owner")
            ]
    except (OSError, TypeError, SafetensorError) as error:
        raise InputError(f"Cannot open the model in {saved.source} ({error}). Copy it again.") from error
    return Prototypes(*arrays).cluster_sums(len(saved.names))


def _columns(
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
