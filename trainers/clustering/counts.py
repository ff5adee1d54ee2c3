"""Checks the number of clusters. Light to import, so that commands can refuse a bad one at once."""

import argparse

from contrasort.configuration.errors import InputError

MAX_CLUSTERS = 2_000


def cluster_count(text: str) -> int | None:
    """Parse `--clusters`: a number, or `auto`, which gives None."""
    if text.strip().lower() == "auto":
        return None
    if not text.strip().isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"give a whole number of at least 2, or auto; got {text!r}")
    return int(text)


def check_count(num_clusters: int | None, distinct: int) -> None:
    """Refuse a number of clusters, or None for `auto`, that `distinct` items cannot fill."""
    if num_clusters is not None and num_clusters > distinct > 0:
        raise InputError(
            f"{num_clusters} clusters were asked for, but the input has only {distinct} distinct "
            f"{'item' if distinct == 1 else 'items'}. Ask for fewer clusters, or add rows."
        )
    if distinct < 2:
        raise InputError(
            f"Clustering needs at least 2 distinct usable items; found {distinct}. Check the input."
        )
    if num_clusters is not None and not 2 <= num_clusters <= MAX_CLUSTERS:
        raise InputError(
            f"The number of clusters must be from 2 to {MAX_CLUSTERS}, or auto; got {num_clusters}."
        )
