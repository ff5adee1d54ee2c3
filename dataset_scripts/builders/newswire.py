"""Licensed news corpora with one XML file a story: the New York Times and RCV1-V2."""

import logging
import re
import tarfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.builders.base import SPLITS, HierarchicalBuilder, all_or_none, first_file
from contrasort.files.tables import clean_text

logger = logging.getLogger(__name__)

Row = tuple[str, list[tuple[str, ...]]]

RCV1_TRAINING_STORIES = 23_149
_STORY_NAME = re.compile(r"(\d+)(?:newsML)?\.xml")


class NewYorkTimes(HierarchicalBuilder):
    """The articles in the three split lists, with the labels that are in `nyt.taxonomy`."""

    layout = (
        "the corpus (its .tgz archives or .xml files, at any depth), and nyt.taxonomy and "
        "idnewnyt_{train,val,test}.json from data/nyt in wzh9969/contrastive-htc"
    )

    def locate_native(self, folder: Path) -> Sequence[Path]:
        lists = all_or_none(folder / f"idnewnyt_{split}.json" for split in ("train", "val", "test"))
        taxonomy = first_file(home / "nyt.taxonomy" for home in (folder, folder.parent / "taxonomies"))
        if not lists or not taxonomy:
            return []
        return [*lists, *taxonomy, *_story_files(folder, set().union(*map(_listed_ids, lists)))]

    def native_rows(self, split: str) -> Iterator[Row]:
        known = {name.strip() for name in re.split(r"[\t\n]", self.files[3].read_text(encoding="utf-8"))}
        unlabelled = 0
        for _, story in _stories(self.files[4:], _listed_ids(self.files[SPLITS.index(split)]), split):
            paths = []
            for classifier in story.iterfind(".//classifier[@type='taxonomic_classifier']"):
                names = clean_text(classifier.text).split("/")
                while names and "/".join(names) not in known:
                    names.pop()
                if names[1:]:
                    paths.append(tuple(names[1:]))
            if paths:
                # The lead paragraph is stored a second time, outside the full text.
                yield _text(story.findall(".//block[@class='full_text']//p") or story.iter("p")), paths
            unlabelled += not paths
        if unlabelled:
            logger.warning(
                "%s: %d stories have no label in nyt.taxonomy and are left out.", split, unlabelled
            )


class Rcv1(HierarchicalBuilder):
    """The first 23,149 stories train, less a tenth for validation; the rest test.

    Topics have their names if `topic_codes.txt` is there, and otherwise their codes, as in HGCLR's release.
    """

    layout = (
        "rcv1v2-ids.dat, rcv1-v2.topics.qrels and the stories (.zip archives or .xml files, at any depth)"
    )

    def locate_native(self, folder: Path) -> Sequence[Path]:
        lists = all_or_none([folder / "rcv1v2-ids.dat", folder / "rcv1-v2.topics.qrels"])
        if not lists:
            return []
        names = first_file(
            home / "topic_codes.txt" for home in (folder / "codes", folder / "rcv1/codes", folder)
        )
        return [*lists, *names, *_story_files(folder, set(map(int, lists[0].read_bytes().split())))]

    @cached_property
    def _paths(self) -> dict[int, list[tuple[str, ...]]]:
        codes = defaultdict(list)
        for line in self.files[1].read_text(encoding="ascii").splitlines():
            if line.strip():
                code, story, _ = line.split()
                codes[int(story)].append(code)
        used = {code for row in codes.values() for code in row}
        names = self._names(used)
        path_of = {code: tuple(names.get(step, step) for step in _lineage(code, used)) for code in used}
        return {story: [path_of[code] for code in row] for story, row in codes.items()}

    def _names(self, used: set[str]) -> dict[str, str]:
        listing = [path for path in self.files[2:3] if path.name == "topic_codes.txt"]
        lines = [line.split(None, 1) for path in listing for line in path.read_text("latin-1").splitlines()]
        names = {line[0]: clean_text(line[1]) for line in lines if len(line) == 2 and line[0] in used}
        siblings = Counter((*_lineage(code, used)[:-1], name) for code, name in names.items())
        return {
            code: name if siblings[(*_lineage(code, used)[:-1], name)] == 1 else f"{name} ({code})"
            for code, name in names.items()
        }

    def native_rows(self, split: str) -> Iterator[Row]:
        from sklearn.model_selection import train_test_split

        ids = sorted(map(int, self.files[0].read_bytes().split()))
        early = train_test_split(ids[:RCV1_TRAINING_STORIES], test_size=0.1, random_state=0)
        wanted = set([*early, ids[RCV1_TRAINING_STORIES:]][SPLITS.index(split)])
        for number, story in _stories(self.files[2:], wanted, split):
            if number not in self._paths:
                raise InputError(
                    f"Story {number} has no topic in {self.files[1].name}. Copy that file again."
                )
            yield _text(story.iter("p")), self._paths[number]

    def splits(self) -> Sequence[str]:
        """A copy of the training stories alone has no test split."""
        if (
            self.files[0].suffix == ".dat"
            and len(self.files[0].read_bytes().split()) <= RCV1_TRAINING_STORIES
        ):
            return SPLITS[:2]
        return SPLITS


def _lineage(code: str, used: set[str]) -> list[str]:
    """RCV1's codes spell out their ancestors: C1511 lies under C151, C15 and CCAT."""
    prefixes = [code[:length] for length in range(2, len(code)) if code[:length] in used]
    return list(dict.fromkeys([code[0] + "CAT", *prefixes, code]))


def _listed_ids(path: Path) -> set[int]:
    """Despite their suffix, the split lists hold one file path a line."""
    return set(map(int, _STORY_NAME.findall(path.read_text(encoding="utf-8"))))


def _story_id(name: str) -> int | None:
    match = _STORY_NAME.fullmatch(name.rpartition("/")[2])
    return int(match[1]) if match else None


def _story_files(folder: Path, wanted: Collection[int]) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if p.suffix in (".tgz", ".zip") or _story_id(p.name) in wanted)


def _documents(path: Path, wanted: Collection[int]) -> Iterator[tuple[str, bytes]]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as bundle:
            yield from ((name, bundle.read(name)) for name in bundle.namelist() if _story_id(name) in wanted)
    elif path.suffix == ".tgz":
        with tarfile.open(path) as archive:
            for member in archive:
                if _story_id(member.name) in wanted and (file := archive.extractfile(member)):
                    yield member.name, file.read()
    elif _story_id(path.name) in wanted:
        yield path.name, path.read_bytes()


def _stories(files: Sequence[Path], ids: set[int], split: str) -> Iterator[tuple[int, ElementTree.Element]]:
    """Each wanted story once, even where it is both loose and in an archive."""
    missing = set(ids)
    for name, content in (document for path in files for document in _documents(path, missing)):
        number = _story_id(name) or 0
        missing.remove(number)
        try:
            yield number, ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            raise InputError(f"{name} is not valid XML ({error}). Copy it again.") from error
    if missing:
        logger.warning("%s: %d listed stories were not found, such as %d.", split, len(missing), min(missing))


def _text(paragraphs: Iterable[ElementTree.Element]) -> str:
    return clean_text(" ".join("".join(paragraph.itertext()) for paragraph in paragraphs))
