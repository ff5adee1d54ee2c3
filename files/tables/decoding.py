"""Opening a file as bytes or as lines, whatever its compression and encoding."""

import codecs
import gzip
import io
import logging
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from contrasort.configuration.errors import InputError

logger = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 16_000_000
_BLOCK = 1 << 20
_FENCE = re.compile(r"```\w*\s*")  # Around a table that was pasted from a chat.
_SYMBOL_IN_WORD = re.compile("[a-z][¹³¿±¶¾¼£¥≥π∂˘][a-z]")  # What a wrong code page makes of ł, ą or ż.
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What spreadsheets write, commonest first. Rarer code pages would only add wrong guesses.
_CODE_PAGES = ["cp1252", "mac_roman", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp950"]
_CODE_PAGES += ["cp1254", "cp1253", "cp1255", "cp1256", "cp874", "cp850", "koi8_r"]


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` as a seekable stream. Pipes and gzip files go through a temporary file."""
    with path.open("rb") as file:
        packed = file.peek(2)[:2] == b"\x1f\x8b"
        if file.seekable() and not packed:
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            try:
                shutil.copyfileobj(gzip.GzipFile(fileobj=file) if packed else file, copy)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"{path.name} is a damaged gzip file ({error}). Copy it again.") from error
            copy.seek(0)
            yield copy


def open_text(file: IO[bytes], name: str) -> IO[str]:
    """Decode `file`, leaving its line endings as they are."""
    encoding = _find_encoding(file, name)
    file.seek(0)
    return io.TextIOWrapper(file, encoding=encoding, newline="")


def read_lines(text: IO[str], name: str) -> Iterator[str]:
    """Yield lines with their endings, without the byte-order marks that joined files leave inside."""
    number = 0
    fenced = False
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"Line {number} of {name} is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put one item on each line."
            )
        fenced = fenced or (number == 1 and bool(_FENCE.fullmatch(line)))
        if fenced and _FENCE.fullmatch(line):
            yield "\n"
        elif line != "\x1a":  # The end-of-file mark of DOS programs.
            yield line.lstrip("\ufeff")


def _find_encoding(file: IO[bytes], name: str) -> str:
    start = file.read(4096)
    encoding = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    even, odd = start[::2].count(0), start[1::2].count(0)
    if encoding is None and max(even, odd) > len(start) / 20 and min(even, odd) < max(even, odd) / 4:
        encoding = "utf-16-le" if odd > even else "utf-16-be"
    if encoding is None and even + odd > len(start) / 200 + 1:
        raise InputError(f"{name} is not a text file. Save it as CSV, xlsx, JSON Lines or Parquet.")

    bad_line = _first_undecodable_line(file, encoding or "utf-8")
    if bad_line is None:
        return encoding or "utf-8-sig"
    if encoding is None and (guess := _guess_code_page(file)):
        bad_line = _first_undecodable_line(file, guess)
        if bad_line is None:
            logger.warning(
                "%s is not UTF-8; read as %s. If letters look wrong, save it as UTF-8.", name, guess
            )
            return guess
    raise InputError(
        f"Line {bad_line} of {name} is damaged, or in another encoding than the rest. "
        "Correct it and save the file as UTF-8."
    )


def _first_undecodable_line(file: IO[bytes], encoding: str) -> int | None:
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        while block := file.read(_BLOCK):
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None


def _guess_code_page(file: IO[bytes]) -> str | None:
    from charset_normalizer import from_bytes

    # Only lines with other characters than ASCII are evidence, and they may be few and late.
    file.seek(0)
    sample = bytearray()
    while len(sample) < 1 << 16 and (line := file.readline(_BLOCK)):
        if not line.isascii():
            sample += line
    as_utf8 = sample.decode("utf-8", "replace")
    if 2 * as_utf8.count("\ufffd") <= sum(not letter.isascii() for letter in as_utf8):
        return None  # Mostly UTF-8: any code page would garble it.
    matches = from_bytes(bytes(sample), cp_isolation=_CODE_PAGES, threshold=0.5, preemptive_behaviour=False)
    if not matches:
        return "cp1252"
    plausible = [match for match in matches if not _SYMBOL_IN_WORD.search(str(match))] or list(matches)
    best = plausible[0]
    # A few accents fit many code pages equally well, and then the commonest is the best guess.
    close = [match for match in plausible if match.chaos <= best.chaos + 0.02]
    close = [match for match in close if match.coherence >= best.coherence - 0.1]
    names = {name for match in close for name in match.could_be_from_charset}
    return next((name for name in _CODE_PAGES if name in names), best.encoding)
