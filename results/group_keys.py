"""A permanent number for each group, which gives it its colour and its address in the page."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from contrasort.results.answers import Renamed


@dataclass(frozen=True)
class GroupKeys:
    """A cluster's id changes when another is merged away, and a name when it is renamed. A key never does.

    Attributes:
        of_name: Each group's key.
        issued: The lowest key that has never been used.
        new: The keys of the groups that `update` opened in this folder.
    """

    of_name: dict[str, int] = field(default_factory=dict)
    issued: int = 0
    new: list[int] = field(default_factory=list)

    def including(self, names: Iterable[str], *, first: int = 0) -> Self:
        """With a key, of at least `first`, for each of `names` that has none."""
        start = max(self.issued, first)
        missing = [name for name in dict.fromkeys(names) if name not in self.of_name]
        keys = {name: key for key, name in enumerate(missing, start)}
        return replace(self, of_name=self.of_name | keys, issued=start + len(keys))

    def only(self, names: Iterable[str]) -> Self:
        """With a key for each of `names`, and for nothing else."""
        names = list(names)
        every = self.including(names)
        return replace(every, of_name={name: every.of_name[name] for name in names})

    def after(self, renamed: Renamed) -> Self:
        """Under the groups' new names. In a merge, the group that keeps its name keeps its key."""
        keys: dict[str, int] = {}
        for old in sorted(self.of_name, key=lambda name: renamed.get(name, name) != name):
            if (name := renamed.get(old, old)) is not None:
                keys.setdefault(name, self.of_name[old])
        return replace(self, of_name=keys)

    def marking_new(self, names: Iterable[str]) -> Self:
        names = list(names)
        every = self.including(names)
        return replace(every, new=[every.of_name[name] for name in names])

    def is_new(self, name: str) -> bool:
        return self.of_name.get(name) in self.new
