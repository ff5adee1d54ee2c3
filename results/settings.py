"""A results folder's settings. Later commands inherit each, unless a flag overrides it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

FITTING = ("encoder", "prompt", "keep_boilerplate")  # These cannot change without a new fit.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Most fields mirror the flag of the same name. Columns keep their names from the input.

    Attributes:
        kind: Whether the groups were discovered by clustering, or defined by the user.
        images, split: Where the images are. None for texts.
        labels: The columns of `--labels` or `--known`.
        vectors: The column of user-supplied vectors, and the file that it indexes into, if any.
        taxonomy, validation: The files' names. Their contents are in the folder's record.
    """

    kind: Literal["clusters", "categories"]
    images: str | None = None
    split: str | None = None
    text: Sequence[str] = ()
    vectors: Sequence[Any] | None = None
    per: str | None = None
    labels: Sequence[str] = ()
    label_separator: str | None = None
    level_separator: str | None = None
    truth: str | None = None
    clusters: int | None = None
    names: Sequence[str] | None = None
    taxonomy: str | None = None
    validation: str | None = None
    preset: str = "auto"
    encoder: str | None = None
    prompt: str | None = None
    keep_boilerplate: bool = False
    seed: int = 0
    quantize: bool = False
    max_steps: int | None = None
    chunk_size: int | None = None
    namer: str | None = None
    namer_model: str | None = None
    namer_instruction: str | None = None
    by: Sequence[str] = ()
    date_format: str | None = None
    weight: str | None = None
    indicators: bool = False
    duplicates: bool = False
    levels: bool = False
    top_k: int = 1
    flag_outliers: bool = False
    links: bool = False

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """Drop a saved namer endpoint: a folder from someone else must not choose where rows are sent."""
        found = cls(**{own.name: values[own.name] for own in fields(cls) if own.name in values})
        if "://" in (found.namer or ""):
            return replace(found, namer=None, namer_model=None, namer_instruction=None)
        return found

    def to_json(self) -> dict[str, Any]:
        """Save only an endpoint's scheme and host, as the rest of its URL may contain an API key."""
        address = urlsplit(self.namer) if self.namer and "://" in self.namer else None
        return asdict(self) | ({"namer": f"{address.scheme}://{address.hostname}"} if address else {})

    def with_flags(self, flags: Mapping[str, Any]) -> Self:
        """Apply the flags that were given, except those that must be resolved against a table."""
        given = {name: flags[name] for name in _PLAIN if flags.get(name) is not None}
        given.update({name: located(given[name]) for name in _MODELS if name in given})
        return replace(self, **given)

    @property
    def marks(self) -> dict[str, str | None]:
        return {"label_separator": self.label_separator, "level_separator": self.level_separator}


_MODELS = ("encoder", "namer")
_PLAIN: tuple[str, ...] = (
    *_MODELS,
    "per",
    "label_separator",
    "level_separator",
    "preset",
    "prompt",
    "keep_boilerplate",
)
_PLAIN += ("seed", "quantize", "max_steps", "chunk_size", "namer_model", "namer_instruction", "date_format")
_PLAIN += ("duplicates", "levels", "top_k", "flag_outliers", "links", "indicators")


def located(source: str) -> str:
    """Make a local path absolute, so that it works from any working directory."""
    path = Path(source).expanduser()
    return str(path.resolve()) if "://" not in source and path.exists() else source
