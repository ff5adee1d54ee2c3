"""Rewrites each `<!-- table NAME -->` block of the manual, and copies its figures."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.manual import (
    checks,
    costs,
    duplicates,
    findings,
    finetuning,
    papers,
    quality,
    suspects,
    teacher,
    teaching,
)
from benchmarks.manual.rows import Lines, Rows, markdown
from benchmarks.results import write_text
from contrasort.files.disk import atomic_file

Records = Mapping[str, dict[str, Any]]
BLOCK = re.compile(r"<!-- table (?P<name>[\w-]+) -->\n.*?<!-- end -->", re.DOTALL)
_TEXTS = ("texts.count_given", "texts.count_found", "texts.bertopic")
_EVERYDAY = ("everyday.fast", "everyday.bertopic")
# A table's function, and the parts whose rows it takes.
TABLES: dict[str, tuple[Callable[..., Lines], tuple[str, ...]]] = {
    "headline": (quality.headline, (*_EVERYDAY, *_TEXTS, "speed.beside_bertopic")),
    "other-headlines": (quality.other_headlines, ("taxonomies.fast", "images.quality")),
    "everyday": (quality.everyday, _EVERYDAY),
    "tuning-sets": (quality.tuning_sets, _TEXTS),
    "untuned": (quality.untuned, ("texts.untuned",)),
    "full-clusters": (finetuning.unlabelled, ("images.full",)),
    "auto-labelled": (finetuning.automatic, ("finetuning.auto",)),
    "taxonomies": (quality.taxonomies, ("taxonomies.fast",)),
    "answers": (teaching.answers, ("teaching.answers",)),
    "teacher": (teacher.replayed, ("teacher.replayed",)),
    "teacher-simulated": (teacher.simulated, ("teacher.simulated",)),
    "shares": (checks.shares, ("checks.shares",)),
    "accuracy": (checks.accuracy, ("checks.accuracy",)),
    "waves": (checks.waves, ("checks.waves",)),
    "none": (checks.none, ("codes.none",)),
    "several": (checks.several, ("codes.several",)),
    "names": (teaching.names, ("teaching.names",)),
    "review": (costs.waits, ("review.waits",)),
    "images": (quality.images, ("images.quality", "images.untuned")),
    "findings": (findings.simulations, ("findings.simulations",)),
    "duplicates": (duplicates.planted, ("duplicates.planted",)),
    "suspects": (suspects.planted, ("suspects.planted",)),
    "updating": (quality.updating, ("topics.updates",)),
    "processes": (costs.processes, ("speed.beside_bertopic",)),
    "report": (costs.report, ("report.cost",)),
    "known": (quality.side_by_side, ("full_clusters.known_fast",)),
    "quantized": (quality.side_by_side, ("reading.quantized",)),
    "throughput": (costs.throughput, ("throughput.training",)),
    "sccl-ablations": (papers.sccl, ("papers.sccl.ablations",)),
    "hgclr-ablations": (papers.hgclr, ("finetuning.parts",)),
    "cc-ablations": (papers.cc, ("papers.cc.ablations",)),
    "sccl-curves": (papers.curves, ("papers.sccl_curves.curves",)),
    "sccl-starts": (papers.starts, ("papers.sccl_curves.curves",)),
}


def _content(block: re.Match[str], records: Records) -> str | None:
    """A block's new text, or None if a part that it needs was not run."""
    build, parts = TABLES[block["name"]]
    return (
        markdown(build(*(Rows(records[part]["rows"]) for part in parts)))
        if set(parts) <= set(records)
        else None
    )


def update_pages(clone: Path, records: Records, figures: Path) -> Iterator[Path]:
    """Yield each file that changes. A table whose parts are not among `records` stays as it is."""
    shown = {part for _, parts in TABLES.values() for part in parts}
    records = {
        name: record for name, record in records.items() if name in shown and record["size"] != "quick"
    }

    def rewrite(block: re.Match[str]) -> str:
        content = _content(block, records)
        return f"<!-- table {block['name']} -->\n{content}\n<!-- end -->" if content else block[0]

    for page in (clone / "README.md", *sorted(clone.glob("docs/*.md"))):
        before = page.read_text(encoding="utf-8")
        if (after := BLOCK.sub(rewrite, before)) != before:
            write_text(page, after)
            yield page
    for figure in (figures / f"{part}.png" for part in records):
        if figure.is_file():
            with atomic_file(clone / "docs" / "figures" / figure.name) as temporary:
                shutil.copyfile(figure, temporary)
            yield clone / "docs" / "figures" / figure.name
