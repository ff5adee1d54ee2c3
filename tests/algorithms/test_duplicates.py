import io
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from contrasort.algorithms import duplicates
from contrasort.algorithms.duplicates import text_originals, within_edits
from contrasort.algorithms.image_duplicates import image_originals, picture
from support.tiny_images import encoded


def levenshtein(first, second):
    @cache
    def rest(i, j):
        if not (i and j):
            return i + j
        return min(
            rest(i - 1, j) + 1, rest(i, j - 1) + 1, rest(i - 1, j - 1) + (first[i - 1] != second[j - 1])
        )

    return rest(len(first), len(second))


def letter(length, *changed):
    return " ".join(f"{'new' if place in changed else 'word'}{place}" for place in range(length))


@settings(max_examples=200)
@given(*[st.lists(st.integers(0, 2), max_size=9)] * 2)
def test_the_bounded_distance_is_levenshteins(first, second):
    distance = levenshtein(first, second)

    assert [within_edits(first, second, edits) for edits in range(10)] == [distance <= k for k in range(10)]


def test_the_filters_lose_nothing_that_all_pairs_would_find():
    rng = np.random.default_rng(0)
    rows = [rng.integers(5, size=size).tolist() for size in (20, 21, 40, 41)]
    while len(rows) < 50:
        words, place = list(rows[rng.integers(len(rows))]), rng.integers(19)
        words[place : place + rng.integers(2)] = rng.integers(5, size=rng.integers(3)).tolist()
        rows.append(words)
    expected = []
    for row, own in enumerate(rows):
        allowed = {
            other: min(len(own), len(rows[other])) // 20 for other in range(row) if expected[other] < 0
        }
        near = (
            o
            for o, k in allowed.items()
            if abs(len(own) - len(rows[o])) <= k and levenshtein(own, rows[o]) <= k
        )
        expected.append(next(near, -1))

    assert 10 < expected.count(-1) < 40
    assert text_originals([" ".join(map(str, words)) for words in rows]).tolist() == expected


@pytest.mark.parametrize(
    ("first", "second", "copies"),
    [
        ("Turn the light on.", "turn  the ＬＩＧＨＴ on", True),
        ("turn the light on", "turn the light off", False),
        ("it is -5", "it is 5", False),
        ("C++ :)", "C# :)", False),
        ("👍", "👎", False),
        ("?", "!", False),
        ("", "", False),
        (letter(19), letter(19, 3), False),
        (letter(20), letter(20, 3), True),
        (letter(39), letter(39, 0, 38), False),
        (letter(40), letter(40, 0, 39), True),
        (
            "明日の朝七時にリビングの電気をつけてください。",
            "明日の朝八時にリビングの電気をつけてください。",
            False,
        ),
        (
            *(
                f"先週注文した{item}がまだ届いていません。配送状況を確認したところ、倉庫で止まっているようです。至急ご確認ください。"
                for item in ("商品", "荷物")
            ),
            True,
        ),
    ],
)
def test_what_counts_as_a_copy(first, second, copies):
    assert text_originals([first, second]).tolist() == [-1, 0 if copies else -1]


def test_a_chain_of_changes_does_not_drift():
    texts = [letter(20, *range(changes)) for changes in (0, 1, 2, 3, 1)]

    assert text_originals(texts).tolist() == [-1, 0, -1, 2, 0]


@pytest.mark.parametrize(("blanks", "originals"), [(1, 1), (3, 2000)])
def test_a_template_is_not_compared_pair_by_pair(monkeypatch, blanks, originals):
    compared = []
    monkeypatch.setattr(duplicates, "within_edits", lambda *pair: compared.append(1) or within_edits(*pair))

    found = text_originals(
        [f"{row} ".join([letter(8) + " "] * (blanks + 1)) + letter(4) for row in range(2000)]
    )

    assert (found < 0).sum() == originals
    assert len(compared) < 2000


def photo(seed):
    blobs = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize((320, 240), Image.Resampling.BICUBIC)


def marked(image, colour, box=(20, 20, 44, 44), **style):
    image = image.copy()
    ImageDraw.Draw(image).ellipse(box, **(style or {"fill": colour}))
    return image


def originals_of(*images):
    pictures = [image and picture(image) for image in images]
    return image_originals(pictures, pictures.__getitem__).tolist()


def test_resized_and_recompressed_images_are_copies():
    small = Image.open(io.BytesIO(encoded(photo(1).resize((107, 80)), "JPEG", quality=50)))

    assert originals_of(None, photo(0), photo(1), small, photo(0).resize((1280, 960))) == [-1, -1, -1, 2, 1]


def test_images_that_differ_in_a_detail_a_colour_or_their_shape_are_not():
    white = Image.new("RGB", (64, 64), "white")
    icons = [marked(white, colour) for colour in ((200, 0, 0), (0, 102, 0))]  # Equally bright.
    dark = [photo(seed).point(lambda level: level // 12) for seed in (2, 3)]
    changed = [photo(0), marked(photo(0), "black", (100, 100, 112, 112)), photo(0).resize((320, 200))]

    assert originals_of(*icons, *dark, *changed) == [-1] * 7


def test_a_fade_does_not_drift():
    found = originals_of(*(Image.blend(photo(0), photo(1), step / 30) for step in range(31)))

    assert found[1] == 0 and found[-1] != 0
    assert all(found[original] == -1 for original in found if original >= 0)
