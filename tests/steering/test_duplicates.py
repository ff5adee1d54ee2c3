import numpy as np

from contrasort import ImageClusterer, TextClusterer
from contrasort.steering.duplicates import find_duplicates
from support.tiny import topic_texts
from support.tiny_images import coloured_images, encoded

_SIGNATURE = " ".join(["Sent from the office of the head of sales, who reads all mail by Friday."] * 3)


def test_a_shared_signature_or_an_unknown_script_makes_no_copy(text_encoder):
    signed = [f"{text}. {_SIGNATURE}" for text in dict.fromkeys(topic_texts(15)[0])]
    texts = [
        f"apple pear on. {_SIGNATURE}",
        f"apple pear off. {_SIGNATURE}",
        "",
        "",
        "👍",
        "👎",
        "Apple pear on",
        *signed,
    ]

    found = find_duplicates(TextClusterer(2, encoder=text_encoder).fit(texts)._last("A test"))

    assert found.tolist() == [-1] * 6 + [0] + [-1] * len(signed)


def test_own_vectors_without_text_are_copies_only_if_equal():
    vectors = np.random.default_rng(0).normal(size=(20, 8))
    vectors[[2, 3]], vectors[7] = np.nan, vectors[5]

    found = find_duplicates(TextClusterer(2).fit(vectors)._last("A test"))

    assert {row: first for row, first in enumerate(found.tolist()) if first >= 0} == {7: 5}


def test_copies_of_images_point_to_rows_and_unreadable_ones_to_none(image_encoder):
    images = [image.resize((96, 96)) for image in coloured_images(2)[0]]
    smaller = encoded(images[2].resize((80, 80)), "JPEG", quality=90)

    fitted = ImageClusterer(2, encoder=image_encoder).fit(
        [b"no", b"no", *images, smaller, images[0], smaller]
    )

    assert find_duplicates(fitted._last("A test")).tolist() == [-1] * 8 + [4, 2, 4]
