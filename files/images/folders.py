"""Lists the images in a folder and all of its subfolders."""

import re
from contextlib import suppress
from pathlib import Path

from contrasort.files.images.collection import ImageCollection
from contrasort.files.tables import Table
from contrasort.files.walking import list_files, shown

# A file with such a name keeps its row even if it cannot be decoded, so that the user learns why.
_IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|gif|webp|tiff?|bmp|avif|hei[cf]|hif|jp2|j2k|jxl|p[bgpn]m|psd|ico|tga"
    r"|svg|dng|cr[23]|nef|arw|orf|raf|rw2)$",
    re.IGNORECASE,
)
_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|\0\0\0\x0cjP  "
    rb"|....ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])",
    re.DOTALL,
)


def starts_like_image(content: bytes) -> bool:
    return bool(_IMAGE_START.match(content))


def named_like_image(name: str) -> bool:
    return bool(_IMAGE_SUFFIX.search(name))


def is_image_file(path: Path) -> bool:
    """Whether a file is named like an image, or begins like one."""
    if named_like_image(path.name):
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return starts_like_image(file.read(12))
    return False


def read_folder(folder: Path) -> ImageCollection:
    """Find every image under `folder`, sorted by path. Nothing is decoded, and nothing is changed."""
    names, notes = list_files(folder, is_image_file, "images")
    readable = list(map(shown, names))
    table = Table(["path"], [[name] for name in readable], name=str(folder))
    return ImageCollection([folder / name for name in names], table, readable, folder, notes)
