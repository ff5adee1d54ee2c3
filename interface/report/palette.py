"""Colours for groups on a map."""

import numpy as np

# Of middling lightness, so that each shows on the light and on the dark page.
PALETTE = (
    "#3d7dd8", "#e8833a", "#2fa37c", "#d9526b", "#8f6ad6", "#d1a917", "#2aaec4", "#d873b8",
    "#7fa833", "#a9714b", "#5d63b8", "#6f8fa3", "#b8442c", "#2d7f83", "#a44a94", "#8a8a3c",
)  # fmt: skip
CAREFULLY_COLOURED = 2_000  # Each choice looks at all those before it.


def anchors(positions: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """(count, 2); where each group is densest on the map, or NaN for an empty one.

    The mean of a group in two parts would lie in the space between them.
    """
    found = np.full((count, 2), np.nan)
    for group, rows in enumerate(members_of(groups, count)):
        if len(rows):
            points = positions[rows[:: 1 + len(rows) // 150]]
            closeness = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 0.06**2)
            found[group] = np.average(points, axis=0, weights=closeness[closeness.sum(axis=1).argmax()])
    return found


def members_of(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each group, in order. Rows of group -1 are in none."""
    order = np.argsort(groups, kind="stable")
    edges = np.searchsorted(groups[order], np.arange(count + 1))
    return [order[edges[group] : edges[group + 1]] for group in range(count)]


def colours(places: np.ndarray) -> list[str]:
    """A colour for each (x, y). When they run out, each place takes the one last used furthest from it."""
    places = np.nan_to_num(places)
    chosen = np.arange(len(places)) % len(PALETTE)
    for index in range(len(PALETTE), min(len(places), CAREFULLY_COLOURED)):
        nearest = np.full(len(PALETTE), np.inf)
        np.minimum.at(nearest, chosen[:index], np.linalg.norm(places[:index] - places[index], axis=1))
        chosen[index] = nearest.argmax()
    return [PALETTE[index] for index in chosen]
