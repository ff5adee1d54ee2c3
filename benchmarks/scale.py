"""How time and memory grow with the rows.

The encoder is MiniLM's embedding layer alone. It has the real width and tokenizer, so memory is realistic,
and it takes out the one cost that is plainly linear, which would hide any that is not.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from transformers import AutoModel, AutoTokenizer

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import CONTRASORT, timed_python, with_ratios, write_texts
from contrasort import TextClusterer
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER

_COPY = """
import sys
from contrasort.files.tables import RowWriter
from contrasort.files.texts import iter_texts
with RowWriter(sys.argv[2]) as writer:
    for block in iter_texts(sys.argv[1], text=None, chunk_rows=4096):
        writer.write(block.table, {"clean": block.texts})
"""


def _save_encoder(folder: Path) -> Path:
    AutoModel.from_pretrained(DEFAULT_TEXT_ENCODER, num_hidden_layers=0).save_pretrained(folder / "encoder")
    AutoTokenizer.from_pretrained(DEFAULT_TEXT_ENCODER).save_pretrained(folder / "encoder")
    return folder / "encoder"


def _distinct(data: Path, count: int) -> Iterator[str]:
    """StackOverflow titles, each made distinct by a number."""
    titles = load_texts(data, "stackoverflow")[0]
    return (f"{titles[row % len(titles)]} {row}" for row in range(count))


def cluster(plan: Plan) -> list[Row]:
    """`cluster` with no count given, on distinct rows; whole processes."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = "--encoder", _save_encoder(folder), "--preset", "fast", "--out", folder / "out", "--overwrite"
        for count in (100,) if plan.quick else (20_000, 200_000):
            source = write_texts(folder / "texts.csv", _distinct(plan.data, count))
            rows.append({"case": f"{count:,} rows", **timed_python(*CONTRASORT, "cluster", source, *flags)})
    return with_ratios(rows)


def predict(plan: Plan) -> list[Row]:
    """`predict` on distinct rows; whole processes."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clusterer = TextClusterer(20, preset="fast", encoder=_save_encoder(folder))
        clusterer.fit(list(_distinct(plan.data, 1000))).save_pretrained(folder / "model")
        for count in (100,) if plan.quick else (100_000, 1_000_000):
            source = write_texts(folder / "texts.csv", _distinct(plan.data, count))
            cost = timed_python(*CONTRASORT, "predict", folder / "model", source, "--out", folder / "out.csv")
            rows.append({"case": f"{count:,} rows", **cost})
    return with_ratios(rows, "peak_MiB")


def reading(plan: Plan) -> list[Row]:
    """Reading, normalising and writing rows, with no model; whole processes."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for count in (100,) if plan.quick else (100_000, 1_000_000):
            source = write_texts(Path(name) / "texts.csv", _distinct(plan.data, count))
            rows.append(
                {"case": f"{count:,} rows", **timed_python("-c", _COPY, source, Path(name) / "out.csv")}
            )
    return with_ratios(rows, "peak_MiB")
