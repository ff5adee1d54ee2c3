"""The part of the page that no answer changes: the listed rows, their texts or thumbnails, and the map."""

import base64
import gzip
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from PIL import Image

from contrasort.configuration.text_cleaning import as_typed
from contrasort.report.contents import Contents
from contrasort.report.lettering import shorten, to_json
from contrasort.report.projection import project
from contrasort.report.similarity import encode

MAP_UNITS = 10_000
MAX_ROWS = 100_000
TEXT_LENGTHS = (2_000, 1_000, 500, 250)
LABEL_LENGTH = 200
# The file's budget. Similarity codes, charts and scripts take about 3 MB more.
ROW_BYTES = 16_000_000
THUMBNAIL_BYTES = 10_000_000
CELL_BYTES = 8_000_000
MAX_THUMBNAILS = 1_200
THUMBNAIL_SIDES = (160, 448)  # The fewer the images, the larger each.
_BYTES_A_PIXEL = 0.25  # Of a photo's JPEG, in base64, over the square of its longer side.
_SPECIAL_ROWS = 2_000  # A sample keeps this many each of the answered and the unsorted rows.


@dataclass(frozen=True, eq=False)
class Layout:
    """`rows` are the listed rows, in order, and `data` is what `assets/sorting.js` reads as `page`."""

    rows: np.ndarray
    data: Mapping[str, Any]


def lay_out(contents: Contents, *, served: bool = False) -> Layout:
    """A file lists as many rows as fit its budget. A `served` page lists all, and fetches its images."""
    report, images, count = contents.report, contents.thumbnail is not None, len(contents.items)
    order = _priority_order(contents)
    length, listed = (TEXT_LENGTHS[0], count) if served else _fit_texts(contents, order[:MAX_ROWS])
    rows = np.sort(order[:listed])
    items = [as_typed(contents.items[row]) for row in rows.tolist()]
    on_map = contents.sorting.sorted_rows & np.array([images or bool(item) for item in contents.items], bool)
    pictured = order[:listed][on_map[order[:listed]]][:MAX_THUMBNAILS].tolist() if images else []
    pictures = dict.fromkeys(pictured, "")
    if contents.thumbnail is not None and not served:
        pictures = _thumbnails(pictured, contents.thumbnail)
    private = () if served else report.private
    cells = {name: column for name, column in report.cells.items() if name not in private}
    place = {row: at for at, row in enumerate(rows.tolist())}
    data = {
        "title": report.title,
        "noun": contents.noun,
        "groupNouns": contents.group_nouns,
        "images": images,
        "total": count,
        "row": rows.tolist(),
        "item": [shorten(item, length) for item in items],
        "cutAt": length if any(len(item) > length for item in items) else None,
        "reasons": {
            place[row]: shorten(why, LABEL_LENGTH) for row, why in contents.reasons.items() if row in place
        },
        "pictures": [(place[row], url) for row, url in pictures.items()],
        "truth": _truth(contents.truth, rows),
        "copyOf": None if contents.duplicate_of is None else np.asarray(contents.duplicate_of)[rows].tolist(),
        "facets": [
            {
                "title": own.title,
                "kind": own.kind,
                "names": own.values,
                "codes": np.asarray(own.codes)[rows].tolist(),
            }
            for own in report.facets
        ],
        "cells": _pack_cells(cells, rows, None if served else CELL_BYTES),
        "private": private,
    }
    return Layout(rows, data | _maps(contents, rows, on_map[rows]))


def _priority_order(contents: Contents) -> np.ndarray:
    """All rows, those that a sample must keep first: some of every group, then answered and unsorted ones."""
    sorting = contents.sorting
    shuffled = np.random.default_rng(contents.report.seed).permutation(len(contents.items))
    by_label = shuffled[np.argsort(sorting.codes[shuffled], kind="stable")]
    groups = np.split(by_label, np.cumsum(np.bincount(sorting.codes))[:-1])
    first = _take_turns(group[:10].tolist() for group in groups)
    for special in (sorting.answered, ~sorting.sorted_rows):
        first += shuffled[special[shuffled]][:_SPECIAL_ROWS].tolist()
    return np.array(list(dict.fromkeys([*first, *shuffled.tolist()])), np.int64)


def _take_turns(lists: Iterable[Sequence[int]]) -> list[int]:
    """The first entry of every list, then the second of every list, and so on."""
    return [entry for turn in zip_longest(*lists) for entry in turn if entry is not None]


def _fit_texts(contents: Contents, rows: np.ndarray) -> tuple[int, int]:
    """The length at which to cut texts, and how many of `rows` then fit. Cutting comes before sampling."""
    sorting, report = contents.sorting, contents.report
    columns = len(report.facets) + len(sorting.broader) + len(sorting.finer) + (contents.truth is not None)
    numbers = 14 + 10 * len(contents.embed) + 4 * columns + 7 * (contents.duplicate_of is not None)
    room = ROW_BYTES - THUMBNAIL_BYTES * (contents.thumbnail is not None)
    texts = [contents.items[row] for row in rows.tolist()]
    for length in TEXT_LENGTHS:
        sizes = (len(to_json(text[:length]).encode(errors="replace")) + numbers for text in texts)
        fitting = int((np.fromiter(sizes, np.int64, len(texts)).cumsum() <= room).sum())
        if fitting == len(texts):
            break
    return length, fitting


def _truth(truth: Sequence[str] | None, rows: np.ndarray) -> dict[str, Any] | None:
    if truth is None:
        return None
    labels = [shorten(str(truth[row]), LABEL_LENGTH) for row in rows.tolist()]
    codes = {label: code for code, label in enumerate(sorted(set(labels) - {""}))}
    return {"names": list(codes), "codes": [codes.get(label, -1) for label in labels]}


def _maps(contents: Contents, rows: np.ndarray, on_map: np.ndarray) -> dict[str, Any]:
    """Each map as x, y, x, y… with -1 for a row that is not on it; and the similarity codes of the others."""
    if not (contents.embed and on_map.any()):
        return {"maps": [], "similarity": None}
    seed, embeddings = contents.report.seed, contents.embed[0](rows[on_map])
    maps = [project(embeddings, seed=seed)]
    maps += [project(embed(rows[on_map]), seed=seed, like=maps[0]) for embed in contents.embed[1:]]
    points = np.full((len(maps), len(rows), 2), -1)
    points[:, on_map] = np.rint(np.array(maps) * MAP_UNITS)
    codes = encode(embeddings, seed=seed)
    similarity = {"bits": codes.bits, "packed": base64.b64encode(codes.packed.tobytes()).decode()}
    return {"maps": points.reshape(len(maps), -1).tolist(), "similarity": similarity}


def _pack_cells(cells: Mapping[str, Sequence[str]], rows: np.ndarray, room: int | None) -> list[list[Any]]:
    """Each of the user's columns, gzipped, so that opening the page does not parse them.

    If they exceed `room` bytes, the largest are left out, and have None for their cells.
    """
    packed, listed = {}, rows.tolist()
    for name, column in cells.items():
        content = to_json([column[row] for row in listed]).encode(errors="replace")
        packed[name] = base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()
    smallest = sorted(packed, key=lambda name: len(packed[name]))
    used = np.cumsum([len(packed[name]) for name in smallest])
    kept = {name for name, total in zip(smallest, used, strict=True) if room is None or total <= room}
    return [[name, content if name in kept else None] for name, content in packed.items()]


def _thumbnails(rows: Sequence[int], thumbnail: Callable[[int], Image.Image | None]) -> dict[int, str]:
    """Data URLs, for as many of `rows` as fit the budget."""
    side = int(np.clip(np.sqrt(THUMBNAIL_BYTES / _BYTES_A_PIXEL / max(len(rows), 1)), *THUMBNAIL_SIDES))
    urls, room = {}, THUMBNAIL_BYTES
    for row in rows:
        if (image := thumbnail(row)) is not None:
            url = "data:image/jpeg;base64," + base64.b64encode(encode_image(image, side)).decode()
            if (room := room - len(url)) < 0:
                break
            urls[row] = url
    return urls


def encode_image(image: Image.Image, side: int) -> bytes:
    """A JPEG whose longer side is at most `side`."""
    small = image.convert("RGB")
    small.thumbnail((side, side))
    small.info.clear()  # A photo's own comments and tags stay out of a page that is passed around.
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=72 if max(small.size) > 64 else 90, optimize=True)
    return buffer.getvalue()
