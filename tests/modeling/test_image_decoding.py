import io
import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from contrasort.modeling.image_decoding import UnreadableImage, decode_image
from support.tiny_images import encoded, png_header

ORANGE = (240, 120, 20)


def centre(image):
    assert image.mode == "RGB"
    return image.getpixel((image.width // 2, image.height // 2))


def marked():
    """A wide, blue image whose top left quarter is red."""
    image = Image.new("RGB", (64, 32), (0, 0, 255))
    image.paste((255, 0, 0), (0, 0, 32, 16))
    return image


def tagged(image, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(image, format, exif=exif)


@pytest.mark.parametrize("format", ["GIF", "PNG", "JPEG", "WEBP", "TIFF", "BMP", "AVIF"])
def test_content_decides_the_format_whatever_the_name(tmp_path, format):
    (tmp_path / "photo.jpg").write_bytes(encoded(Image.new("RGB", (20, 20), ORANGE), format))
    assert centre(decode_image(tmp_path / "photo.jpg")) == pytest.approx(ORANGE, abs=4)


@pytest.mark.parametrize(
    ("image", "format", "expected"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("RGBA", (8, 8), (255, 0, 0, 128)), "PNG", (255, 127, 127)),
        (Image.new("LA", (8, 8), (0, 0)), "PNG", (255, 255, 255)),
        (Image.new("L", (8, 8), 90), "JPEG", (90, 90, 90)),
        (Image.new("1", (8, 8), 1), "PNG", (255, 255, 255)),
        (Image.new("I;16", (8, 8), 100 * 257), "PNG", (100, 100, 100)),
        (Image.new("I;16", (8, 8), 2048), "TIFF", (128, 128, 128)),  # Twelve bits, as sensors give.
        (Image.new("F", (8, 8), 0.2), "TIFF", (51, 51, 51)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
    ],
)
def test_every_mode_becomes_the_colour_that_a_viewer_shows(image, format, expected):
    assert centre(decode_image(encoded(image, format))) == pytest.approx(expected, abs=2)


def test_a_transparent_palette_entry_is_white():
    assert centre(decode_image(encoded(Image.new("P", (8, 8), 0), "GIF", transparency=0))) == (255, 255, 255)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    [
        (1, lambda pixels: pixels),
        (2, np.fliplr),
        (3, lambda pixels: np.rot90(pixels, 2)),
        (5, lambda pixels: pixels.transpose(1, 0, 2)),
        (6, lambda pixels: np.rot90(pixels, -1)),
        (8, np.rot90),
    ],
)
def test_the_rotation_tag_is_applied_exactly_once(format, orientation, upright):
    content = tagged(marked(), orientation, format)
    expected = upright(np.asarray(marked())).astype(int)
    for source in (content, Image.open(io.BytesIO(content)), decode_image(content)):
        assert np.abs(np.asarray(decode_image(source)) - expected).mean() < 8


def test_heic_is_decoded_upright_or_names_its_plugin(monkeypatch):
    heif = pytest.importorskip("pillow_heif")
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    heif.from_bytes("RGB", (64, 32), marked().tobytes()).save(buffer, exif=exif.tobytes())
    expected = np.rot90(np.asarray(marked()), -1).astype(int)
    assert np.abs(np.asarray(decode_image(buffer.getvalue())) - expected).mean() < 8

    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableImage, match="pip install pillow-heif"):
        decode_image(buffer.getvalue())


def test_arrays_records_and_files_give_the_same_pixels(tmp_path):
    pixels = np.asarray(marked())
    marked().save(tmp_path / "a.png")
    sources = [
        pixels,
        pixels / 255,
        pixels.transpose(2, 0, 1),
        {"bytes": None, "path": str(tmp_path / "a.png")},
    ]
    for source in [*sources, {"bytes": encoded(marked()), "path": "gone.png"}]:
        np.testing.assert_array_equal(decode_image(source), pixels)


def test_a_callers_image_is_left_as_it_was():
    image = Image.open(io.BytesIO(tagged(marked(), 6, "JPEG")))
    assert decode_image(image, draft_side=4).size == (32, 64)
    assert (image.size, image.getexif()[0x0112]) == ((64, 32), 6)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty file"),
        (b"<html>Not found</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "not an image"),
        (encoded(Image.effect_noise((64, 64), 50), "JPEG")[:900], "damaged image"),
        (png_header(12_000, 12_000), "too large: 12000 x 12000"),  # With no pixels, only the header can say.
        (png_header(60_000, 60_000), "too large"),
        ("no/such/file.jpg", "no such file"),
        (None, "no image"),
        (np.zeros(5), "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_image_says_why(source, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode_image(source)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    with pytest.raises(UnreadableImage, match="not a regular file"):
        decode_image(tmp_path / "pipe.jpg")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "WEBP", "BMP"]), st.integers(0, 400), st.binary(max_size=4))
def test_damage_anywhere_gives_an_image_or_a_reason(format, place, damage):
    content = encoded(marked(), format)
    try:
        assert decode_image(content[:place] + damage + content[place + 4 :]).mode == "RGB"
    except UnreadableImage as error:
        assert 0 < len(str(error)) < 160
