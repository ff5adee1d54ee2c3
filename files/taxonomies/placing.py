"""Finds labels in a taxonomy."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, write_paths
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.files.tables.text import label_key, quoted
from contrasort.files.taxonomies.reading import CODED


def place_in_taxonomy(
    rows: Sequence[Sequence[LabelPath]],
    taxonomy: Sequence[LabelPath],
    places: Sequence[str] | None,
    codes: Mapping[str, LabelPath] | None = None,
) -> list[list[LabelPath]]:
    """Each row's paths as `taxonomy` spells them. Any taxonomy allows `(none)`.

    Args:
        places: Row locations for messages. If given, a label may leave out its ancestors where that is not
            ambiguous, and one outside the taxonomy is an error. If None, new labels pass.
        codes: Ids that a label may be, or begin with.
    """
    nodes = {
        tuple(map(label_key, path[: depth + 1])): path[: depth + 1]
        for path in taxonomy
        for depth in range(len(path))
    }
    by_name = defaultdict(list)
    for key in nodes:
        by_name[key[-1]].append(key)

    by_code = {label_key(code): path for code, path in (codes or {}).items()}
    # A spreadsheet drops a code's leading zeros.
    bare = Counter(code.lstrip("0") for code in by_code)
    by_code = {c.lstrip("0"): path for c, path in by_code.items() if bare[c.lstrip("0")] == 1} | by_code

    def find(path: LabelPath, row: int) -> LabelPath:
        key = tuple(map(label_key, path))
        if key == (NONE,):
            if len(set(rows[row])) > 1:
                where = f" in {places[row]}" if places else ""
                raise InputError(f"The label {NONE}{where} stands beside another. Keep one of the two.")
            return (NONE,)
        if key not in nodes and len(key) == 1 and key[0] in by_code:
            return by_code[key[0]]
        coded = key not in nodes and CODED.fullmatch(" > ".join(key))
        if coded and (named := by_code.get(coded[1])) and label_key(named[-1]) in (key[-1], coded[2]):
            return named
        if key in nodes or places is None:
            known = next((depth for depth in range(len(key), 0, -1) if key[:depth] in nodes), 0)
            return (*nodes.get(key[:known], ()), *path[known:])
        matches = [nodes[other] for other in by_name[key[-1]] if other[-len(key) :] == key]
        if len(matches) == 1:
            return matches[0]
        start = f"The label {write_paths([path])!r} in {places[row]}"
        if matches:
            raise InputError(
                f"{start} could be {quoted(map(' > '.join, matches), limit=3)}. Give its whole path."
            )
        raise InputError(f"{start} is not in the taxonomy. Correct the label, or add it to the taxonomy.")

    found: dict[LabelPath, LabelPath] = {}
    for row, paths in enumerate(rows):
        found.update({path: find(path, row) for path in paths if path not in found or found[path] == (NONE,)})
    return [[found[path] for path in paths] for paths in rows]
