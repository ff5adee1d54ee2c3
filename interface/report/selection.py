"""Choosing how many rows, how much of their text and which thumbnails fit in one page."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

import numpy as np
from PIL import Image, ImageOps

from contrasort.report.page import to_json

MAX_ROWS = 100_000
TEXT_LENGTHS = (2_000, 1_000, 500, 250)
# For the rows' texts, numbers and thumbnails. Codes, cards and scripts have the rest of 20 MB.
ROW_BYTES = 16_000_000
TEXT_BYTES = 12_000_000
PATH_BYTES = 4_000_000
THUMBNAIL_BYTES = 8_000_000
MAX_THUMBNAILS = 1_200
THUMBNAIL_SIZE = 128


def take_turns(lists: Iterable[Sequence[int]]) -> list[int]:
    """The first entry of every list, then the second of every list, and so on."""
    return [entry for turn in zip_longest(*lists) for entry in turn if entry is not None]


def priority_order(count: int, first: Sequence[int], *, seed: int) -> list[int]:
    """Up to `MAX_ROWS` of `count` rows: those in `first`, then others at random."""
    others = np.random.default_rng(seed).permutation(count)[:MAX_ROWS].tolist()
    return list(dict.fromkeys([*first, *others]))[:MAX_ROWS]


def text_length(texts: Iterable[str], each: int) -> int:
    """The longest of `TEXT_LENGTHS` at which all fit, with `each` bytes of numbers; or else the shortest."""
    lengths = np.fromiter(map(len, texts), dtype=int)
    room = min(TEXT_BYTES, ROW_BYTES - each * len(lengths))
    fitting = (limit for limit in TEXT_LENGTHS if (np.minimum(lengths, limit) + 20).sum() <= 0.9 * room)
    return next(fitting, TEXT_LENGTHS[-1])


def count_fitting(texts: Iterable[str], each: int, *, images: bool) -> tuple[int, int]:
    """How many texts fit, from the first, with `each` bytes of numbers; and the bytes left for thumbnails."""
    sizes = np.fromiter((len(to_json(text).encode(errors="replace")) for text in texts), dtype=int)
    for_texts = PATH_BYTES if images else TEXT_BYTES
    for_all = ROW_BYTES - images * THUMBNAIL_BYTES // 2
    count = int(((sizes.cumsum() <= for_texts) & ((sizes + each).cumsum() <= for_all)).sum())
    return count, min(THUMBNAIL_BYTES, ROW_BYTES - int((sizes[:count] + each).sum()))


def encode_thumbnails(
    rows: Sequence[int], thumbnail: Callable[[int], Image.Image | None], room: int
) -> dict[int, str]:
    """Thumbnails as data URLs, for as many of `rows` as fit in `room` bytes. No other image is opened."""
    encoded = {}
    for row in rows[:MAX_THUMBNAILS]:
        if (image := thumbnail(row)) is None:
            continue
        url = "data:image/jpeg;base64," + base64.b64encode(encode_thumbnail(image)).decode()
        room -= len(url)
        if room < 0:
            break
        encoded[row] = url
    return encoded


def encode_thumbnail(image: Image.Image) -> bytes:
    """A small square JPEG."""
    side = min(THUMBNAIL_SIZE, *image.size)
    square = ImageOps.fit(image.convert("RGB"), (side, side))
    square.info.clear()  # A photo's own comments and tags stay out of a page that is passed around.
    buffer = io.BytesIO()
    square.save(buffer, "JPEG", quality=72 if side > 64 else 90, optimize=True)
    return buffer.getvalue()
