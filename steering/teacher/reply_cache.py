"""A teacher's replies on disk, so that none is paid for twice. They hold no text and no category's name."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

from contrasort.configuration.taxonomy import NONE, Path
from contrasort.files.disk import cache_folder
from contrasort.steering.teacher.base import Brief

logger = logging.getLogger(__name__)


class ReplyCache:
    """A file for each host, model and set of categories. A line is a text's hash and its labels' numbers.

    Runs only append to it, in single writes, so several can share it. No labels mean no valid reply.
    """

    def __init__(self, host: str, model: str | None, brief: Brief) -> None:
        self._paths = [(NONE,), *sorted(brief.categories)]
        self._numbers = {path: number for number, path in enumerate(self._paths)}
        descriptions = sorted(item for item in brief.descriptions.items() if item[1])
        setting = json.dumps([host.lower(), model, self._paths, descriptions, bool(brief.several)])
        self._salt = hashlib.sha256(setting.encode()).digest()
        self.path = cache_folder("replies") / f"{hashlib.sha256(self._salt).hexdigest()[:32]}.jsonl"
        self._known: dict[str, list[Path]] = {}
        self.usable = True

    def read(self, texts: Sequence[str]) -> dict[str, list[Path]]:
        """The labels of those texts that have a reply, from this run or any other."""
        with suppress(OSError), self.path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, TypeError, LookupError):  # A killed run may leave a partial line.
                    key, numbers = json.loads(line)
                    self._note(key, [self._paths[number] for number in numbers])
        return {text: self._known[key] for text in texts if (key := self._key(text)) in self._known}

    def write(self, labels: Mapping[str, list[Path]]) -> None:
        lines = ""
        for text, paths in labels.items():
            self._note(self._key(text), paths)
            # The line break comes first, to end any partial line.
            lines += "\n" + json.dumps([self._key(text), [self._numbers[path] for path in paths]])
        if not (lines and self.usable):
            return
        try:
            with self.path.open("ab") as file:
                file.write(lines.encode())
        except OSError as error:
            self.usable = False
            logger.warning(
                "Cannot keep the teacher's replies in %s (%s), so another run would pay for them again. "
                "Move the cache with CONTRASORT_CACHE.",
                *(self.path.parent, error.strerror),
            )

    def _note(self, key: str, paths: list[Path]) -> None:
        self._known[key] = self._known.get(key) or paths  # The first valid reply stands.

    def _key(self, text: str) -> str:
        return hashlib.sha256(self._salt + text.encode(errors="surrogatepass")).hexdigest()[:32]
