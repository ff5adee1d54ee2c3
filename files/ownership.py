"""Tells contrasort's results from a user's files of the same name, by their content."""

import csv
import gzip
import io
import json
import os
import re
import shutil
import zlib
from contextlib import closing, suppress
from itertools import islice, pairwise
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.walking import SKIP_MARKER
from contrasort.modeling import saved_files

LOCK, IDENTITY, UNFINISHED = ".lock", ".run-identity", ".unfinished"
RESULTS, CHECKPOINTS, MOVING, REPLACED = (
    "results",
    "checkpoints",
    "moving",
    "replaced",
)  # Inside `UNFINISHED`.
RECORD, JOURNAL, REVIEW_LOCK = ".record.json", ".review.jsonl", ".review.lock"
SHEET, RUN, MODEL, REPORT_FILE, HISTORY = "assignments.csv", "run.json", "model", "report.html", "history"
SUMMARY, FINDINGS, DOUBTS, EARLIER_ANSWERS = "clusters.csv", "findings.csv", "doubts.csv", "answers.csv"
SHARES, MEANS, CHANGES, INDICATORS = "shares.csv", "means.csv", "changes.csv", "indicators.csv"
TABLES = (SUMMARY, FINDINGS, DOUBTS, SHARES, MEANS, CHANGES, INDICATORS)  # Beside the sheet.
INDICATOR = "is: "  # The prefix of a group's 0/1 column.
STATE_FILE = "training_state.safetensors"
SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
REPORT = re.compile("<title>.* · contrasort</title>".encode(), re.DOTALL)
# A table is known by the columns that were added to it. A spreadsheet may have changed the separator,
# quoted the cells or added columns.
PREDICTIONS = re.compile(rb"\A[^\0]*?\b(cluster\W+cluster_name|label)\W+confidence\b")
TREE = re.compile(rb"\A\W*cluster\W+level[ _]?1\b")
_SIGNATURES = {
    REPORT_FILE: REPORT,
    SHEET: re.compile(rb"cluster\W+cluster_name\W+confidence|your_answer\W.*row_id"),
    RUN: re.compile(rb'\A\{\s*"contrasort": '),
    DOUBTS: re.compile(rb"\A\W*row_id\W+item\W+your_answer"),
    EARLIER_ANSWERS: re.compile(rb"\A\W*row_id\W+item\W+your_answer"),
    SUMMARY: re.compile(rb"\A\W*cluster\W+name\W+size\W+share\W.*keywords\W+examples"),
    FINDINGS: re.compile(rb"\A\W*(cluster\W+cluster_name|label)\W+column\W+value\W+direction"),
    SHARES: re.compile(rb"\A\W*group\W+column\W+value\W+rows\W+share\W+low\W+high\W+basis"),
    MEANS: re.compile(rb"\A\W*group\W+column\W+rows\W+mean\W+overall_mean\W+pull"),
    CHANGES: re.compile(rb"\A\W*group\W+last_share\W+share\W+change\W+verdict"),
    INDICATORS: re.compile(rb'[,;\t]"?is: .*[,;\t]"?is: '),
    RECORD: re.compile(rb'\A\{"contrasort": '),
    JOURNAL: re.compile(rb'\A\{"contrasort": '),
    LOCK: re.compile(rb"\A\d*\s*\Z"),
}
_SIGNATURE_BYTES = 1 << 20
_TABLE_BYTES, _SAMPLE_ROWS = 1 << 23, 200
_WORK_NAMES = {RESULTS, CHECKPOINTS, MOVING, REPLACED, IDENTITY, *SYSTEM_FILES}


def require_own(result: Path) -> None:
    """Refuse to go on if `result` exists, and replacing it would lose something of the user's."""
    if os.path.lexists(result) and (foreign := _first_foreign(result)):
        raise InputError(
            f"contrasort did not write {foreign}, and its results would replace that. "
            "Choose another --out folder, or move it away."
        )


def is_own(result: Path) -> bool:
    return result.is_file() and not _first_foreign(result)


def require_replaceable(path: Path, signature: re.Pattern[bytes]) -> None:
    """Refuse to write the file `path` if it holds anything but a result of the same kind."""
    if path.is_file() and path.stat().st_size:
        found = signature.search(_start(path, signature is not REPORT))
        if not found or (signature is PREDICTIONS and not _holds_answers(_first_rows(path, _SAMPLE_ROWS))):
            raise InputError(f"contrasort did not write {path}, and will not replace it. Name another file.")


def _holds_answers(rows: list[list[str]]) -> bool:
    """Whether a table's confidences look model-written, since users' columns may have the same names."""
    header, *body = [row for row in rows if any(row)] or [[]]
    for at, pair in enumerate(pairwise(header), 1):
        if pair not in (("cluster_name", "confidence"), ("label", "confidence")):
            continue
        # A row without a text has no answer.
        cells = [row[at] for row in body if len(row) > at and (row[at - 1] or row[at] not in ("0", "0.0"))]
        with suppress(ValueError):
            values = [float(cell.replace(",", ".")) for cell in cells if cell]
            # A person writes 0.9 or 1, and no column called cluster_name.
            computed = any(pair[0] == "cluster_name" or round(value, 2) != value for value in values)
            if all(0 <= value <= 1 for value in values) and (computed or not cells):
                return not body or len(body[0]) > at
    return False


def _start(path: Path, is_table: bool) -> bytes:
    """A table's column names, or the first bytes of any other file."""
    if is_table:
        return ",".join(next(iter(_first_rows(path, 1)), [])).encode(errors="replace")
    try:
        return _first_bytes(path)
    except (OSError, EOFError, zlib.error):
        return b""


def _first_bytes(path: Path, count: int = _SIGNATURE_BYTES) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(count)


def _first_rows(path: Path, count: int) -> list[list[str]]:
    """The header and up to `count` - 1 rows of a table in any format that contrasort writes."""
    try:
        start = _first_bytes(path, _TABLE_BYTES)
        text = start.decode("utf-8-sig", errors="replace")
        if start.startswith(b"PAR1"):
            import pyarrow.parquet

            with pyarrow.parquet.ParquetFile(path) as file:
                records = [row for batch in islice(file.iter_batches(count), 1) for row in batch.to_pylist()]
                rows = [file.schema_arrow.names, *(record.values() for record in records)]
        elif start.startswith(b"PK"):
            import openpyxl

            with closing(openpyxl.load_workbook(path, read_only=True)) as book:
                rows = list(islice(book.active.values, count)) if len(book.sheetnames) == 1 else []
        elif start.lstrip(b"[\r\n").startswith(b'{"'):
            lines = text.lstrip("[\r\n").split("\n")[:-1][:count]
            records = [json.JSONDecoder().raw_decode(line)[0] for line in lines if line.startswith("{")]
            rows = [records[0], *(record.values() for record in records)]
        else:
            csv.field_size_limit(max(csv.field_size_limit(), _TABLE_BYTES))
            mark = re.search('([,;\t])"?confidence', text)
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark[1] if mark else ",")
            rows = list(islice(reader, count))
        return [["" if cell is None else str(cell) for cell in row] for row in rows[:count]]
    except Exception:  # Whatever cannot be read is not known to be ours.
        return []


def _first_foreign(result: Path) -> Path | None:
    try:
        if result.name == SHEET and result.with_name(RECORD).is_file():  # Any change goes to the history.
            return None if result.is_file() else result
        if result.name == HISTORY:  # It is only added to.
            return None if result.is_dir() else result
        if result.name in _SIGNATURES:
            with result.open("rb") as file:
                return None if _SIGNATURES[result.name].search(file.read(_SIGNATURE_BYTES)) else result
        if result.name == UNFINISHED:
            return next((p for p in result.iterdir() if p.name.split("+")[0] not in _WORK_NAMES), None)
        if (result / SKIP_MARKER).is_file():
            return next(filter(_is_only_copy, result.rglob("*")), None)
        if result.name != "model" or (any(result.iterdir()) and not saved_files.saved_config(result)):
            return result
        return next(iter(saved_files.foreign_files(result, [saved_files.CARD_FILE])), None)
    except OSError:
        return result


def own_checkpoints(folder: Path) -> list[Path]:
    """The checkpoints in `folder`, oldest first. Raises for another program's, which could be overwritten."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    for path in found:
        if not ((path / STATE_FILE).is_file() or saved_files.saved_config(path)):
            raise saved_files.refusal(path)
    return sorted(found, key=lambda path: int(path.name.partition("-")[2]))


def _is_only_copy(path: Path) -> bool:
    is_link = path.is_symlink() or path.stat().st_nlink > 1
    return not (is_link or path.is_dir() or path.name in (SKIP_MARKER, *SYSTEM_FILES))


def keep_added_files(old: Path, new: Path) -> None:
    """Copy into the model folder `new` whatever a user has put in the one that it replaces."""
    names = {path.name for path in new.iterdir()}
    if foreign := saved_files.foreign_files(old, names):
        raise saved_files.refusal(foreign[0])
    own = {*(old / name for name in names | saved_files.source_names(old)), *saved_files.export_files(old)}
    own |= {path for path in old.iterdir() if saved_files.is_replaced(path.name)}

    def written_by_us(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder) / name in own]

    shutil.copytree(old, new, symlinks=True, ignore=written_by_us, dirs_exist_ok=True)
    if (new / "onnx").is_dir() and not any((new / "onnx").iterdir()):
        (new / "onnx").rmdir()
