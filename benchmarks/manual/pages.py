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
    names,
    off_topic,
    papers,
    quality,
    reading,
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
_THROUGHPUT = ("throughput.sccl", "throughput.hgclr", "throughput.cc")
# A table's function, and the parts whose rows it takes.
TABLES: dict[str, tuple[Callable[..., Lines], tuple[str, ...]]] = {
    "headline": (quality.headline, (*_EVERYDAY, *_TEXTS, "speed.beside_bertopic")),
    "other-headlines": (quality.other_headlines, ("taxonomies.fast", "images.quality")),
    "everyday": (quality.everyday, _EVERYDAY),
    "tuning-sets": (quality.tuning_sets, _TEXTS),
    "untuned": (quality.untuned, ("texts.untuned",)),
    "text-encoders": (quality.encoders, ("texts.encoders",)),
    "fidelity": (reading.fidelity, ("reading.fidelity",)),
    "cleaning": (reading.cleaning, ("reading.cleaning",)),
    "chunks": (reading.chunks, ("reading.chunks",)),
    "quantized": (reading.quantized, ("reading.quantized",)),
    "image-encoders": (quality.encoders, ("images.encoders",)),
    "full-clusters": (finetuning.unlabelled, ("texts.full", "images.full")),
    "full-known": (finetuning.known, ("full_clusters.known",)),
    "full-corrected": (finetuning.corrected, ("full_clusters.corrected",)),
    "full-taxonomies": (quality.full_taxonomies, ("taxonomies.full",)),
    "full-labelled": (finetuning.labelled, ("finetuning.labelled",)),
    "full-parts": (finetuning.parts, ("finetuning.labelled", "finetuning.parts")),
    "auto-taught": (finetuning.automatic, ("finetuning.taught",)),
    "auto-labelled": (finetuning.automatic, ("finetuning.auto",)),
    "rare-words": (reading.rare_words, ("rare_words.floor",)),
    "left-out": (finetuning.left_out, ("ablations.clustering",)),
    "taxonomies": (quality.taxonomies, ("taxonomies.fast",)),
    "taxonomy-stages": (quality.taxonomy_stages, ("taxonomies.fast",)),
    "zero-shot": (quality.zero_shot, ("taxonomies.zero_shot",)),
    "answers": (teaching.answers, ("teaching.answers",)),
    "teacher": (teacher.replayed, ("teacher.replayed",)),
    "teacher-simulated": (teacher.simulated, ("teacher.simulated",)),
    "teacher-tuned": (teacher.tuned, ("teacher.tuned",)),
    "shares": (checks.shares, ("checks.shares",)),
    "accuracy": (checks.accuracy, ("checks.accuracy",)),
    "waves": (checks.waves, ("checks.waves",)),
    "none": (checks.none, ("codes.none",)),
    "several": (checks.several, ("codes.several",)),
    "names": (teaching.names, ("teaching.names",)),
    "photo-answers": (teaching.photos, ("teaching.photos",)),
    "named-clusters": (teaching.named_clusters, ("corrections.names",)),
    "moves": (teaching.moves, ("corrections.moves",)),
    "review": (teaching.waits, ("review.waits",)),
    "images": (quality.images, ("images.quality", "images.untuned")),
    "uneven": (quality.uneven, ("images.uneven",)),
    "phrases": (names.phrases, ("names.phrases",)),
    "findings": (findings.simulations, ("findings.simulations",)),
    "duplicates": (duplicates.planted, ("duplicates.planted",)),
    "suspects": (suspects.planted, ("suspects.planted",)),
    "outliers": (quality.outliers, ("steering.run",)),
    "off-topic": (off_topic.sure, ("off_topic.sure",)),
    "updating": (quality.updating, ("topics.updates",)),
    "tree": (quality.tree, ("steering.run",)),
    "seeding": (quality.seeding, ("steering.run",)),
    "processes": (costs.processes, ("speed.beside_bertopic", "speed.beside_embedding")),
    "embedding": (costs.embedding, ("speed.embedding", "images.speed")),
    "start-up": (costs.start_up, ("speed.start_up",)),
    "first-command": (costs.start_up, ("speed.first_command",)),
    "analysis": (costs.analysis, ("speed.analysis",)),
    "augmenter-costs": (costs.augmenters, ("speed.augmenters",)),
    "throughput": (costs.throughput, _THROUGHPUT),
    "scale": (costs.scale, ("scale.cluster", "scale.predict", "scale.reading", "taxonomies.scale")),
    "report": (costs.report, ("report.cost",)),
    "sccl-curves": (papers.curves, ("papers.sccl_curves.curves",)),
    "sccl-ablations": (papers.sccl, ("papers.sccl.ablations",)),
    "sccl-augmenters": (papers.sccl, ("papers.sccl.augmenters",)),
    "hgclr-ablations": (papers.hgclr, ("papers.hgclr.ablations",)),
    "cc-ablations": (papers.cc, ("papers.cc.ablations",)),
    "cc-scratch": (papers.scratch, ("papers.cc.scratch",)),
}
# On a CPU these are too short to tell their variants apart.
_ONLY_WHOLE = (
    "papers.sccl.ablations",
    "papers.sccl.augmenters",
    "papers.hgclr.ablations",
    "papers.cc.ablations",
)
RUNS = "runs"
_RUN = re.compile(r"^- `([^`]+)`: (.*)$", re.MULTILINE)


def _runs(earlier: str, records: Records) -> str:
    """How each part was run. Those that are not among `records` keep their line in the `earlier` text."""
    runs = {part: how for parts, how in _RUN.findall(earlier) for part in parts.split()}
    for part, record in records.items():
        seeds = ", ".join(map(str, record["seeds"]))
        versions = ", ".join(map(" ".join, record["versions"].items()))
        runs[part] = f"seeds {seeds}; size {record['size']}; {record['hardware']}; {versions}."
    lines = (
        f"- `{' '.join(sorted(part for part in runs if runs[part] == how))}`: {how}\n"
        for how in sorted(set(runs.values()))
    )
    return "".join(lines)


def _content(block: re.Match[str], records: Records) -> str | None:
    """A block's new text, or None if a part that it needs was not run."""
    if block["name"] == RUNS:
        return _runs(block[0], records)
    build, parts = TABLES[block["name"]]
    return (
        markdown(build(*(Rows(records[part]["rows"]) for part in parts)))
        if set(parts) <= set(records)
        else None
    )


def update_pages(clone: Path, records: Records, figures: Path) -> Iterator[Path]:
    """Yield each file that changes. A table whose parts are not among `records` stays as it is."""
    records = {
        name: record
        for name, record in records.items()
        if record["size"] == "whole" or (record["size"] != "quick" and name not in _ONLY_WHOLE)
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
