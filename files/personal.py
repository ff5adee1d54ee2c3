"""Finds the columns that say who a person is, which a report that is passed around must not hold."""

import re

from contrasort.files.tables import Table

_HEADER = re.compile(
    r"\b(e ?mail|mail|(tele|cell ?)?phone|tel|mobile|(first|last|sur|full|user|fore)? ?name|address|street|ip"
    r"|ssn|iban|passport|dob|birth\w*|latitude|longitude|password)\b"
)
_CELL = re.compile(r"\S+@\S+\.\w+|\+[\d ().-]{8,}|(\d{1,3}\.){3}\d{1,3}")  # E-mail, phone and IP addresses.
_SAMPLED = 200


def personal_columns(table: Table) -> list[str]:
    """Those whose English header says so, or whose cells are mostly contact details."""
    found = []
    for name in table.columns:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_\d]+", " ", name).lower()
        cells = list(filter(None, map(str.strip, table.column(name))))[:_SAMPLED]
        if _HEADER.search(words) or 2 * sum(bool(_CELL.fullmatch(cell)) for cell in cells) > len(cells):
            found.append(name)
    return found
