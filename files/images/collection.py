"""Images that have been found, and not yet decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table


@dataclass(frozen=True, eq=False)
class ImageCollection:
    """A set of images, one per row.

    Attributes:
        images: Paths, or encoded bytes that are read when indexed. None stands for an empty cell.
        table: What output rows begin with: `path` for a folder, and a table's own columns otherwise.
        names: What each image is called: its path within the folder, or its name in the table.
        folder: The folder that was read, if the images are files in one.
        notes: What the user should know about files that were passed over.
    """

    images: Sequence[Any]
    table: Table
    names: Sequence[str]
    folder: Path | None = None
    notes: Sequence[str] = field(default_factory=tuple)

    def __len__(self) -> int:
        return len(self.images)

    def truth(self, column: str, *, option: str = "--truth") -> list[str]:
        """Each image's true label: a table's column, or with `folder` the subfolder that holds it.

        An image at the top of the folder has a blank label.
        """
        if self.folder is None:
            if column.lower() != "folder" or "folder" in map(str.lower, self.table.columns):
                return self.table.cells(*self.table.resolve(column, option=option))
        elif column.strip().lower() != "folder":
            raise InputError(
                f"A folder of images has no column {column!r}. Use {option} folder, which labels each image "
                "by its subfolder."
            )
        labels = [str(PurePosixPath(name).parent) if "/" in name else "" for name in self.names]
        if not any(labels):
            raise InputError(
                f"{option} folder needs the images in one subfolder a class, but none is in a subfolder. "
                f"Leave {option} out, or name a column."
            )
        return labels
