"""The one way from a file, bytes or an array to an upright RGB image."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from .errors import InputError

MAX_PIXELS = 120_000_000
# Named, because Pillow's full list has formats that start other programs or match almost any file.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "JPEG2000", "PPM", "PSD", "ICO")
_NEARLY_WHITE = 224
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImage(InputError):
    """One image cannot be used. The message is the reason, short enough for a table cell."""


def image_source(item: Any) -> Any:
    """Unwrap the `{"bytes", "path"}` records of `datasets`. Anything else is returned as it is."""
    if isinstance(item, Mapping):
        return item.get("bytes") if item.get("bytes") is not None else item.get("path")
    return item


def decode_image(item: Any, *, draft_side: int | None = None) -> Image.Image:
    """Decode by content into 8-bit RGB, upright and on white. `item` is never changed.

    Args:
        item: A path, encoded bytes, a PIL image, a (height, width[, channels]) array, or a `datasets`
            image record. Of an animation, the first frame is taken.
        draft_side: Lets a large JPEG be decoded at a smaller scale, with no side under this. That is
            several times faster and slightly inexact, so predictions never use it.
    Raises:
        UnreadableImage: With the reason. An oversized image is refused before its pixels are read.
    """
    source = image_source(item)
    with _as_reason(), ExitStack() as stack:
        if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
            image = _open(stack.enter_context(open_source(source)))
            _check_size(image)
            if draft_side:
                image.draft(None, (draft_side, draft_side))
        else:
            image = source if isinstance(source, Image.Image) else _from_array(source)
            _check_size(image)
        image.load()  # Before reading the tag: some formats apply it as they load, and then drop it.
        turn = _UPRIGHT.get(_orientation(image))
        result = _to_rgb(image)
        if turn is not None:
            result = result.transpose(turn)
        result = result.copy() if result is source else result
        result.info = {}  # Decoding the result again must not turn it again.
        return result if type(result) is Image.Image else result.copy()


def open_source(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> IO[bytes]:
    """Open a path or encoded bytes for reading. A path is always a local file, never an address."""
    if not isinstance(source, str | os.PathLike):
        return io.BytesIO(source)
    with _as_reason():
        path = Path(source)
        if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
            raise UnreadableImage("not a regular file")
        return path.open("rb")


@contextmanager
def _as_reason() -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"too large: the limit is {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # Pillow's decoders raise almost any type on damaged data.
        if isinstance(error, OSError) and error.strerror:
            raise UnreadableImage(f"cannot be opened: {error.strerror.lower()}") from error
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise UnreadableImage(f"damaged image: {detail}") from error


def _open(file: IO[bytes]) -> Image.Image:
    start = file.read(12)
    file.seek(0)
    if not start:
        raise UnreadableImage("empty file")
    Image.init()
    try:
        return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
            raise UnreadableImage("not an image in a known format") from None
    try:
        plugin = import_module("pillow_heif")
    except ImportError as error:
        raise UnreadableImage("HEIC needs a plugin: pip install pillow-heif") from error
    file.seek(0)
    return plugin.HeifImageFile(file)


def _from_array(source: Any) -> Image.Image:
    if source is None or (isinstance(source, float) and np.isnan(source)):
        raise UnreadableImage("no image")
    array = np.asarray(source)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype.kind not in "buif" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise UnreadableImage(f"not an image: {type(source).__name__} of shape {array.shape}")
    return Image.fromarray(_to_bytes(array))


def _check_size(image: Image.Image) -> None:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"too large: {width} x {height}, and the limit is {MAX_PIXELS:,} pixels")
    if not (width and height):
        raise UnreadableImage("the image has no pixels")


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to lose a whole picture.
        return 1


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, which leaves them white.
        image = Image.fromarray(_to_bytes(np.asarray(image)))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        for ground in ("white", "black"):  # A white icon would vanish on white.
            image = Image.new("RGB", layer.size, ground)
            image.paste(layer, mask=layer)
            if np.min(image.getextrema()) < _NEARLY_WHITE or not layer.getbbox():
                break
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_bytes(array: np.ndarray) -> np.ndarray:
    """Scale to 8 bits from the narrowest usual range that holds the values: 0 to 1, or 8, 12 or 16 bits."""
    if array.dtype == np.uint8:
        return array
    values = np.nan_to_num(array.astype(np.float32), posinf=0, neginf=0)
    values -= min(0, values.min())
    ranges = (1, 255, 4095, 65535, float(values.max()))
    top = next(top for top in ranges if top >= values.max())
    return (values * (255 / top)).round().astype(np.uint8)
