"""The user's own function, as the teacher."""

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, Taxonomy, end_points
from contrasort.files.labelled import parse_some_paths
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.runtime.console import progress_bar, silently
from contrasort.steering.teacher.base import Brief, Question, Teacher

logger = logging.getLogger(__name__)

Labeller = Callable[[list[str]], Iterable[object]]
_BATCH = 20


class FunctionTeacher(Teacher):
    """It is called in turn, in the caller's thread, and is never shown a text twice.

    Args:
        originals: For texts that were cleaned, what the user passed in.
    """

    def __init__(self, function: Labeller, tree: Taxonomy, originals: Mapping[str, str]) -> None:
        if inspect.iscoroutinefunction(function):
            raise InputError("The teacher is an async function. Give a plain one, from texts to labels.")
        self._function, self._tree, self._originals = function, tree, originals
        self._strays: list[object] = []

    def announce(self, brief: Brief, sample: Sequence[Question], most: int) -> None:
        logger.info("The teacher's function will be given up to %s texts.", f"{most:,}")

    def label(self, brief: Brief, questions: Sequence[Question]) -> list[list[Path]]:
        found: list[list[Path]] = []
        with progress_bar("Asking the teacher", total=len(questions), unit="row") as bar:
            for start in range(0, len(questions), _BATCH):
                texts = [self._originals.get(own.text, own.text) for own in questions[start : start + _BATCH]]
                found += map(self._read, self._call(texts))
                bar.update(len(texts))
        return found

    def _call(self, texts: list[str]) -> list[object]:
        returned = self._function(list(texts))
        is_list = isinstance(returned, Iterable) and not isinstance(returned, str | Mapping)
        if not is_list or len(labels := list(returned)) != len(texts):
            what = f"{len(labels):,} labels" if is_list else f"a {type(returned).__name__}"
            raise InputError(
                f"The teacher was given {len(texts):,} texts, and returned {what}. Return a list with a "
                "label for each text, or None."
            )
        return labels

    def _read(self, label: object) -> list[Path]:
        tree = self._tree
        try:
            with silently():
                paths = parse_some_paths([label], tree)
            return end_points(place_in_taxonomy(paths, tree.nodes, ["the reply"], tree.codes)[0])
        except InputError:
            self._strays.append(label)
            return []

    def finish(self) -> None:
        if self._strays:
            message = "%s of the teacher's labels are no category, and were left out. The first is %.80r."
            logger.warning(message, f"{len(self._strays):,}", self._strays[0])
