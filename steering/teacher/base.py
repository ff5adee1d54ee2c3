"""The interface of a teacher: a language model or a function that labels rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from contrasort.configuration.taxonomy import Path

LIKELIEST = 200


@dataclass(frozen=True)
class Brief:
    """What a teacher is told with every row.

    Attributes:
        categories: The paths that it may give. It may also give `(none)`, which is not among them.
        descriptions: What belongs in some categories, or in their parents.
        examples: A few texts, each with a person's answer.
        several: Whether a row may have more than one label.
    """

    categories: Sequence[Path]
    descriptions: Mapping[Path, str] = field(default_factory=dict)
    examples: Sequence[tuple[str, Sequence[Path]]] = ()
    several: bool = False


@dataclass(frozen=True)
class Question:
    """A row's text, and up to `LIKELIEST` of the categories, in the order of the model's preference."""

    text: str
    likeliest: Sequence[Path] = ()


class Teacher(ABC):
    @abstractmethod
    def announce(self, brief: Brief, sample: Sequence[Question], most: int) -> None:
        """Log what will be sent and where: up to `most` rows like those in `sample`."""

    @abstractmethod
    def label(self, brief: Brief, questions: Sequence[Question]) -> list[list[Path]]:
        """For each question, some of the categories, or `(none)` alone; or nothing, for no valid reply."""

    @abstractmethod
    def finish(self) -> None:
        """Log the usage. It is called once, also after an error."""
