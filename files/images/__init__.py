"""Finding users' images, in folders and in tables. Importing it loads no heavy library."""

from contrasort.files.images.collection import ImageCollection
from contrasort.files.images.reading import holds_images, read_images
from contrasort.files.images.values import as_images
from contrasort.files.walking import SKIP_MARKER

__all__ = ["SKIP_MARKER", "ImageCollection", "as_images", "holds_images", "read_images"]
