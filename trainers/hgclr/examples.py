"""Labelled texts: cleaning them, finding near-copies, and splitting some off for validation."""

import logging
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import replace

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.configuration.own_vectors import OwnVector
from contrasort.configuration.taxonomy import end_points, write_paths
from contrasort.files.examples import Examples

logger = logging.getLogger(__name__)

_OPENING_CHARACTERS = 20
_LARGEST_GROUP = 64
_VALIDATION_SHARE = 0.15
_MAX_VALIDATION_ROWS = 5000


def usable(examples: Examples, role: str, notes: list[str]) -> Examples:
    """`examples` less blank texts and repeats. `A | A > B` becomes `A > B`."""
    kept = examples.take(row for row, text in enumerate(examples.texts) if text)
    if not kept:
        raise InputError(
            f"There are no usable {role} rows. Give texts that are not blank, with their labels."
        )
    if blank := len(examples) - len(kept):
        place = examples.places[examples.texts.index("")]
        notes.append(
            f"Left out {blank:,} {role} rows that have no text or a non-answer; the first is {place}."
        )
    kept = replace(kept, paths=[end_points(paths) for paths in kept.paths])
    return kept.take(kept.distinct_rows())


def labelled_and_not(sheet: Examples, notes: list[str]) -> tuple[Examples, list[str]]:
    """The usable labelled rows, and the texts of the others."""
    labelled = sheet.take(row for row, paths in enumerate(sheet.paths) if paths)
    unlabelled = [text for text, paths in zip(sheet.texts, sheet.paths, strict=True) if text and not paths]
    if unlabelled and labelled:
        rows = "1 row is" if len(labelled) == 1 else f"{len(labelled):,} rows are"
        logger.info("%s labelled, and %s unlabelled.", rows, f"{len(sheet) - len(labelled):,}")
    return usable(labelled, "training", notes) if labelled or not unlabelled else labelled, unlabelled


def unseen_labels_note(train: Examples, validation: Examples) -> list[str]:
    known = train.support()
    unseen = [[path for path in paths if path not in known] for paths in validation.paths]
    labels = list(dict.fromkeys(path for paths in unseen for path in paths))
    if not labels:
        return []
    return [
        f"Labels unseen in training: {len(labels):,}, on {sum(map(bool, unseen)):,} of the "
        f"{len(validation):,} validation rows. The first is {write_paths(labels[:1])!r}."
    ]


def near_duplicate_groups(examples: Examples) -> list[list[int]]:
    """Rows in groups that must be held out together: those with the same opening and the same paths.

    Reviews of one product or replies in one thread give each other's label away, which would make a
    model look surer than it will be on new ones. An opening that most of a label's rows share is that
    label's template, and new rows will have it too.
    """
    labels = [frozenset(paths) for paths in examples.paths]
    sizes = Counter(labels)
    found = defaultdict(list)
    for row, text in enumerate(examples.texts):
        # With user-supplied vectors, a shared opening does not make two rows near-duplicates.
        opening = text if isinstance(text, OwnVector) else text[:_OPENING_CHARACTERS].casefold()
        found[opening, labels[row]].append(row)
    groups: list[list[int]] = []
    for (_, label), rows in found.items():
        is_template = len(rows) > min(_LARGEST_GROUP, max(3, sizes[label] / 2))
        groups += [[row] for row in rows] if is_template else [rows]
    return groups


def split_off_validation(
    examples: Examples, *, seed: int, first: Container[str] = ()
) -> tuple[Examples, Examples]:
    """Training and validation rows. Every label keeps a training row, so there may be no validation row.

    Args:
        first: Texts to hold out before others.
    """
    groups, left = near_duplicate_groups(examples), examples.end_counts()
    wanted = min(_VALIDATION_SHARE * len(examples), _MAX_VALIDATION_ROWS)
    held: set[int] = set()
    order = np.random.default_rng(seed).permutation(len(groups))
    for index in sorted(
        order, key=lambda index: not any(examples.texts[row] in first for row in groups[index])
    ):
        if len(held) >= wanted:
            break
        rows, paths = groups[index], examples.paths[groups[index][0]]
        if all(left[path] > len(rows) for path in paths):
            left.subtract(dict.fromkeys(paths, len(rows)))
            held.update(rows)
    return examples.take(row for row in range(len(examples)) if row not in held), examples.take(sorted(held))
