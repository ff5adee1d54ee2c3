"""Users' names, written so that Markdown shows them as they are."""

import re
import unicodedata

# Tags, entities, emphasis, code, links, table cells and mathematics; then what becomes a link or an emoji.
_ACTIVE = re.compile(r"[<&*`~\[\]\\|${}@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = {"<": "&lt;", "&": "&amp;"}
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def as_text(value: object) -> str:
    """`value` on one line, for a table cell or the middle of a sentence."""
    shown = (
        letter
        for letter in " ".join(str(value).split())
        if unicodedata.category(letter) not in ("Cc", "Cs") and letter not in _REORDERING
    )
    return _ACTIVE.sub(lambda found: _ENTITIES.get(found[0], f"&#{ord(found[0])};"), "".join(shown))
