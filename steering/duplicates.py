"""Marks the rows that are exact or near copies of earlier ones."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from contrasort.algorithms.duplicates import text_originals
from contrasort.runtime.console import progress_bar
from contrasort.trainers.clustering.result import Clustering


def find_duplicates(result: Clustering) -> np.ndarray:
    """For each row, the index of the first row that it copies, or -1. That row is never a copy itself."""
    inputs = result.inputs
    if inputs.images is None and not result.model.config.takes_vectors:
        # Compare the texts, not items: truncation or unknown tokens can make different texts one item.
        return text_originals(inputs.main_texts(result.model))
    usable = np.flatnonzero(inputs.item_of_row >= 0)
    _, starts, item = np.unique(inputs.item_of_row[usable], return_index=True, return_inverse=True)
    first_of_row = usable[starts][item]
    firsts = np.unique(first_of_row)
    if inputs.images is None:
        texts = inputs.main_texts(result.model)
        found = text_originals([texts[row] for row in firsts.tolist()])
    else:
        found = _image_originals(inputs.images, firsts.tolist())
    originals = np.full(len(inputs.item_of_row), -1)
    originals[firsts] = np.where(found < 0, firsts, firsts[found])
    originals[usable] = originals[first_of_row]
    return np.where(originals == np.arange(len(originals)), -1, originals)


def _image_originals(images: Sequence[Any], rows: Sequence[int]) -> np.ndarray:
    from contrasort.algorithms.image_duplicates import SIDE, Picture, image_originals, picture
    from contrasort.modeling.image_decoding import UnreadableImage, decode_image
    from contrasort.modeling.modeling_image import read_ahead

    def reduced(image: Any) -> Picture | None:
        try:
            return picture(decode_image(image, draft_side=2 * SIDE))
        except UnreadableImage:
            return None

    def pictures() -> Iterator[Picture | None]:
        with progress_bar("Finding copies", total=len(rows), unit="image") as bar:
            for own in read_ahead(reduced, (images[row] for row in rows), window=16):
                yield own
                bar.update()

    return image_originals(pictures(), lambda place: reduced(images[rows[place]]))
