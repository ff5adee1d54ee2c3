"""What a model must not hold, since it may be pushed: rare words, and contact details in a name."""

import re
import unicodedata

# A word or bigram in fewer distinct rows than this may identify a person.
LEAST_ROWS = 8
# Without a path, only common top-level domains count, so that "Node.js", "file.txt" and "ASP.NET" pass.
_ENDINGS = "com|org|edu|gov|info|biz|io|co|eu|us|uk|de|fr|es|it|nl|jp|cn|ru|br|au|ca|ch"
_NET = "(?<!asp.)(?<!ado.)(?<!vb.)net"
_STREETS = "street|st|road|rd|avenue|ave|lane|boulevard|blvd|square"
# Five or more digits, however grouped (a year has four); or an English-style street address.
NUMBERS = rf"\d(?:[ ().,/\u2010-\u2015-]{{0,2}}\d){{4,}}|\b\d+[a-z]? (?:\w+ ){{1,2}}(?:{_STREETS})\b"
_PRIVATE = re.compile(
    "|".join(
        [
            r"\w@\w|(?<!\w)@\w\w",  # An e-mail address, or a handle.
            r"://|\b(?:www\.|mailto:)\w",
            rf"\w\.(?:{_ENDINGS}|{_NET})(?![a-z0-9])",
            r"\w\.(?!js/)[a-z]{2,}/\w",
            NUMBERS,
        ]
    ),
    re.IGNORECASE,
)


def is_publishable(text: str) -> bool:
    """Whether `text` has no e-mail address, handle, web address or number of five digits or more."""
    return not _PRIVATE.search(unicodedata.normalize("NFKC", text))
