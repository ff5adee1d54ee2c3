"""The ways in which a file says what lies under what: links, codes and indents."""

import re
from collections.abc import Iterable, Sequence

from contrasort.configuration.errors import InputError
from contrasort.files.tables.paths import MAX_DEPTH
from contrasort.files.tables.text import fold

ROOT = "root"
Edge = tuple[str, str]  # A parent, which is "" at the top level, and its child.


def from_indents(lines: Sequence[str]) -> list[list[str]]:
    """The paths of an outline, with or without bullets."""
    paths = []
    above: list[tuple[int, str]] = []
    for line in lines:
        indent = len(line.expandtabs()) - len(line.expandtabs().lstrip())
        above = [*(own for own in above if own[0] < indent), (indent, re.sub(r"^\s*[-*•] ", "", line))]
        paths.append([name for _, name in above])
    return paths


def as_outline(markdown: Sequence[str]) -> list[str]:
    """The lines indented under their headings. A first heading that is above all others is a title."""
    depths = [len(found[1]) if (found := re.match(r"(#{1,6}) ", line)) else 7 for line in markdown]
    lines = [
        " " * depth + line.lstrip("#")[depth < 7 :] for depth, line in zip(depths, markdown, strict=True)
    ]
    return ["", *lines[1:]] if depths and depths[0] < min(depths[1:], default=0) else lines


def parents_by_prefix(codes: Sequence[str]) -> list[str] | None:
    """Each code's parent, or "", if codes extend their parents' as `11`, `111` or `1.2` and `1100` do."""
    if all(code.isdecimal() and str(int(code)) == code for code in codes):
        numbers = list(map(int, codes))
        if max(numbers) - min(numbers) < 2 * len(numbers):  # Serial numbers: 10 is no child of 1.
            return None
    padded, dotted = (
        len(set(map(len, codes))) == 1,
        all(re.fullmatch(r"\d{1,2}(\.\d+)*\.?", c) for c in codes),
    )
    dotted &= any("." in code for code in codes)

    def keys(code: str) -> list[tuple[str, ...]]:
        if ends := re.fullmatch(r"([1-9]\d)[-–](\d\d)", code):  # NAICS has sectors such as 31-33.
            return [tuple(str(number)) for number in range(int(ends[1]), int(ends[2]) + 1)] or [tuple(code)]
        if dotted:
            return [tuple(code.strip(".").split("."))]
        return [tuple(code.rstrip("0") or "0") if padded else tuple(code)]

    owners = {key: code for code in codes for key in keys(code)}
    firsts = [keys(code)[0] for code in codes]
    parents = [
        next((owners[key[:n]] for n in range(len(key) - 1, 0, -1) if key[:n] in owners), "") for key in firsts
    ]
    shortest = min(map(len, firsts))
    if shortest == 1 and not (dotted or padded):  # In a list of 1 to 12, 98 and 99, few have "children".
        digits = [code for code in codes if len(code) == 1 and code.isdecimal()]
        if 2 * len(set(parents).intersection(digits)) < len(digits):
            return None
    longer = sum(len(key) > shortest for key in firsts)
    return parents if any(parents) and sum(map(bool, parents)) >= 0.8 * longer else None


def _chain(node: str, parents: dict[str, str]) -> list[str]:
    """`node` and its ancestors upwards, until the top level, a repeat or one level too many."""
    chain = [node]
    while (parent := parents.get(chain[-1], "")) and parent not in chain and len(chain) <= MAX_DEPTH:
        chain.append(parent)
    return chain


def from_edges(edges: Iterable[Edge], source: str) -> list[list[str]]:
    """Every node's path. Here a node is known by its name alone, so it can have only one parent."""
    spelling: dict[str, str] = {}
    parents: dict[str, str] = {}
    second_parents: dict[str, str] = {}
    for above, below in edges:
        parent, child = "" if fold(above) == ROOT else fold(above), fold(below)
        spelling.setdefault(parent, above)
        spelling.setdefault(child, below)
        if (child != ROOT or parent) and parents.setdefault(child, parent) != parent:
            second_parents.setdefault(child, parent)
    for child, parent in second_parents.items():
        if child not in _chain(parent, parents):
            both = " and ".join(repr(spelling[name] if name else "Root") for name in (parents[child], parent))
            raise InputError(
                f"{spelling[child]!r} has two parents in {source}: {both}. Remove one link or, if these are "
                "namesakes, write the taxonomy as one path a line, such as `A > Other`."
            )
        parents[child] = parent  # This closes a cycle, which is named below.
    if ROOT in parents:
        raise InputError(
            f"{source} has a cycle: 'Root' is a child of {spelling[parents[ROOT]]!r}. Remove that link."
        )
    paths = []
    for node in parents:
        chain = _chain(node, parents)
        if (top := parents.get(chain[-1], "")) in chain:
            cycle = " > ".join(spelling[name] for name in [top, *reversed(chain[chain.index(top) :])])
            raise InputError(f"{source} has a cycle through {spelling[top]!r}: {cycle}. Remove one link.")
        if len(chain) > MAX_DEPTH:
            raise InputError(
                f"{spelling[node]!r} is over {MAX_DEPTH} levels deep in {source}. Shorten its path."
            )
        names = [spelling[name] for name in reversed(chain)]
        # Some files spell a node as its whole path with slashes, as in `Top/News/World`.
        paths.append(
            [name.removeprefix(f"{above}/") for above, name in zip(["\0", *names], names, strict=False)]
        )
    return paths
