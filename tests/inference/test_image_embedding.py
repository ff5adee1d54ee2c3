import threading

import numpy as np
import pytest
from PIL import Image

from contrasort.inference.backbones import load_image_model
from contrasort.inference.image_embedding import distinct_images, embed_images
from contrasort.modeling.modeling_image import read_ahead
from support.tiny_images import coloured_images, encoded


@pytest.fixture
def counted(image_encoder, tmp_path, monkeypatch):
    """Builds models that share an empty cache, and list how many images each pass encodes."""
    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path / "cache"))

    def build(**values):
        model, passes = load_image_model(image_encoder, **values), []
        model.encoder.register_forward_hook(lambda _, __, output: passes.append(len(output[0])))
        return model, passes

    return build


def test_copies_are_embedded_once_and_failures_keep_their_place(counted):
    model, passes = counted()
    red, green, blue = map(encoded, coloured_images(1)[0])
    found, vectors = embed_images(
        model, distinct_images([red, b"junk", green, red, "gone.png", b"junk", blue])
    )

    assert found.inverse.tolist() == [0, -1, 1, 0, -1, -1, 2]
    assert list(found.images) == [red, green, blue]
    assert list(found.reasons) == [1, 4, 5]
    assert sum(passes) == 3
    np.testing.assert_allclose(vectors[2], model.embed(model.preprocess(blue)[None])[0].detach(), atol=1e-5)


def test_a_second_run_embeds_only_what_changed(counted, photos):
    model, passes = counted()
    paths = sorted(photos.glob("*/*"))
    _, first = embed_images(model, distinct_images(paths), cache=True)
    paths[0] = paths[0].rename(photos / "renamed.png")
    Image.new("RGB", (9, 9), "white").save(paths[1])
    passes.clear()
    _, second = embed_images(model, distinct_images(paths), cache=True)

    assert passes == [1]
    assert np.flatnonzero((first != second).any(1)).tolist() == [1]


@pytest.mark.parametrize("values", [{"image_size": 32}, {"pooling": "cls_mean"}])
def test_the_cache_is_not_shared_between_resolutions_or_poolings(counted, values):
    images = distinct_images(coloured_images(1)[0])
    embed_images(counted(pooling="cls")[0], images, cache=True)
    model, passes = counted(**{"pooling": "cls", **values})
    embed_images(model, images, cache=True)
    assert sum(passes) == 3


def test_a_rotation_tag_gives_the_features_of_the_upright_picture(counted):
    upright, exif = coloured_images(1)[0][0], Image.Exif()
    upright.paste("white", (0, 0, 24, 10))
    exif[0x0112] = 6
    lying = upright.transpose(Image.Transpose.ROTATE_90)
    _, vectors = embed_images(counted()[0], distinct_images([upright, encoded(lying, exif=exif), lying]))
    np.testing.assert_allclose(vectors[1], vectors[0], atol=1e-5)
    assert np.abs(vectors[2] - vectors[0]).max() > 1e-3


def test_decoding_runs_ahead_of_the_consumer_but_only_so_far():
    started, reached = [], threading.Event()

    def work(item):
        started.append(item)
        if item == 4:
            reached.set()
        return item

    results = read_ahead(work, range(100), window=4)
    assert next(results) == 0
    assert reached.wait(60)
    assert max(started) == 4
    assert list(results) == list(range(1, 100))
