"""Reads what calamine omits from an xlsx: size before loading, number formats, errors and bare formulas."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import Element, iterparse

_BUILT_IN_FORMATS = {"2": "0.00", "9": "0%", "10": "0.00%"}
_PLACE = re.compile(r"([A-Z]+)(\d+)")
Place = tuple[int, int]  # A row from 1, and a column from 0.


@dataclass
class Survey:
    """A scan of one sheet's XML.

    Attributes:
        filled, characters: The number of non-empty cells, and the total length of their shared strings.
        formats: The number format of each cell whose format matches the requested pattern.
        texts: The text of each cell that holds an error, or a formula without a result.
    """

    height: int = 0
    width: int = 0
    filled: int = 0
    characters: int = 0
    formats: dict[Place, str] = field(default_factory=dict)
    texts: dict[Place, str] = field(default_factory=dict)


class Xlsx:
    """An xlsx archive. Elements are matched by local name, so that Strict Open XML works too."""

    def __init__(self, file: IO[bytes], formats: re.Pattern[str]) -> None:
        self._archive = zipfile.ZipFile(file)
        links = {
            own.get("Id"): own.get("Target", "") for own in self._all("workbook.xml.rels", "Relationship")
        }
        self._parts = {
            own.get("name"): links[next(value for key, value in own.items() if key.endswith("}id"))]
            for own in self._all("workbook.xml", "sheet")
        }
        self._lengths = [len("".join(own.itertext())) for own in self._all("sharedStrings.xml", "si")]
        codes = _BUILT_IN_FORMATS | {
            own.get("numFmtId"): own.get("formatCode", "")
            for group in self._all("styles.xml", "numFmts")
            for own in group
        }
        self._formats = {
            str(style): code
            for group in self._all("styles.xml", "cellXfs")
            for style, own in enumerate(group)
            if formats.fullmatch(code := codes.get(own.get("numFmtId"), ""))
        }

    def survey(self, title: str) -> Survey:
        found, row = Survey(), 0
        for line in self._all(self._parts[title].rpartition("../")[2].lstrip("/"), "row"):
            row, column = int(line.get("r", row + 1)), -1
            for cell in line:
                place = _PLACE.fullmatch(cell.get("r", ""))
                column = _column(place[1]) if place else column + 1
                if len(cell):
                    self._note(found, (int(place[2]) if place else row, column), cell)
        return found

    def _note(self, found: Survey, place: Place, cell: Element) -> None:
        found.height, found.width = max(found.height, place[0]), max(found.width, place[1] + 1)
        found.filled += 1
        kind, value = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "s" and value:
            found.characters += self._lengths[int(value)]
        elif kind == "e" and value:
            found.texts[place] = value
        elif kind == "n" and value and cell.get("s") in self._formats:
            found.formats[place] = self._formats[cell.attrib["s"]]
        elif kind == "n" and not value and (formula := cell.findtext("{*}f")):
            found.texts[place] = "=" + formula

    def _all(self, ending: str, tag: str) -> Iterator[Element]:
        """The elements called `tag`, one at a time, in the part whose path has this `ending`."""
        names = [
            name for name in self._archive.namelist() if f"/{name}".lower().endswith(f"/{ending}".lower())
        ]
        for name in sorted(names, key=len)[:1]:
            with self._archive.open(name) as content:
                for _, element in iterparse(content):
                    if element.tag.rpartition("}")[2] == tag:
                        yield element
                        element.clear()


def _column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - 64
    return number - 1
