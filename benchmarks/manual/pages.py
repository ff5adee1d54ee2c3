"""Rewrites each `<!-- table NAME -->` block of the manual, and copies its figures."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.manual import costs, papers, quality
from benchmarks.manual.rows import Lines, Rows, markdown
from benchmarks.results import write_text
from contrasort.files.disk import atomic_file

Records = Mapping[str, dict[str, Any]]
BLOCK = re.compile(r"<!-- table (?P<name>[\w-]+) -->\n.*?<!-- end -->", re.DOTALL)
_TEXTS = ("texts.count_given", "texts.count_found", "texts.bertopic")
_THROUGHPUT = ("throughput.sccl", "throughput.hgclr", "throughput.cc")
# A table's function, and the parts whose rows it takes.
TABLES: dict[str, tuple[Callable[..., Lines], tuple[str, ...]]] = {
    "headline": (quality.headline, (*_TEXTS, "speed.beside_bertopic")),
    "other-headlines": (quality.other_headlines, ("taxonomies.fast", "images.quality")),
    "count-given": (quality.count_given, ("texts.count_given", "texts.bertopic")),
    "count-found": (quality.count_found, ("texts.count_found", "texts.bertopic")),
    "untuned": (quality.untuned, ("texts.untuned", "images.untuned")),
    "text-encoders": (quality.encoders, ("texts.encoders",)),
    "image-encoders": (quality.encoders, ("images.encoders",)),
    "full-clusters": (quality.full_clusters, ("texts.full", "images.full")),
    "full-taxonomies": (quality.full_taxonomies, ("taxonomies.full",)),
    "taxonomies": (quality.taxonomies, ("taxonomies.fast",)),
    "taxonomy-stages": (quality.taxonomy_stages, ("taxonomies.fast",)),
    "images": (quality.images, ("images.quality",)),
    "uneven": (quality.uneven, ("images.uneven",)),
    "outliers": (quality.outliers, ("steering.run",)),
    "updating": (quality.updating, ("steering.run",)),
    "seeding": (quality.seeding, ("steering.run",)),
    "processes": (costs.processes, ("speed.beside_bertopic", "speed.beside_embedding")),
    "embedding": (costs.embedding, ("speed.embedding", "images.speed")),
    "start-up": (costs.start_up, ("speed.start_up",)),
    "augmenter-costs": (costs.augmenters, ("speed.augmenters",)),
    "throughput": (costs.throughput, _THROUGHPUT),
    "scale": (costs.scale, ("scale.cluster", "scale.predict")),
    "sccl-ablations": (papers.sccl, ("papers.sccl.ablations",)),
    "sccl-augmenters": (papers.sccl, ("papers.sccl.augmenters",)),
    "hgclr-ablations": (papers.hgclr, ("papers.hgclr.ablations",)),
    "cc-ablations": (papers.cc, ("papers.cc.ablations",)),
    "cc-scratch": (papers.scratch, ("papers.cc.scratch",)),
}
# The README repeats these, and leaves their method to the manual.
_UNCAPTIONED = ("headline", "other-headlines")
VERSIONS = "versions"


def _caption(parts: tuple[str, ...], records: Records) -> str:
    runs: dict[str, list[str]] = {}
    for part in parts:
        record = records[part]
        flags = f"--seeds {' '.join(map(str, record['seeds']))} --size {record['size']}"
        runs.setdefault(f"{flags}` on {record['hardware']}", []).append(part)
    return "From " + ", and ".join(f"`--parts {' '.join(names)} {how}" for how, names in runs.items()) + ".\n"


def _content(name: str, records: Records) -> str | None:
    """A block's text, or None if a part that it needs was not run."""
    if name == VERSIONS:
        used = dict.fromkeys(pair for record in records.values() for pair in record["versions"].items())
        return ", ".join(map(" ".join, used)) + ".\n" if used else None
    build, parts = TABLES[name]
    if not set(parts) <= set(records):
        return None
    table = markdown(build(*(Rows(records[part]["rows"]) for part in parts)))
    return table if name in _UNCAPTIONED else f"{table}\n{_caption(parts, records)}"


def update_pages(clone: Path, records: Records, figures: Path) -> Iterator[Path]:
    """Yield each file that changes. A table whose parts are not among `records` stays as it is."""
    records = {name: record for name, record in records.items() if record["size"] != "quick"}

    def rewrite(block: re.Match[str]) -> str:
        content = _content(block["name"], records)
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
