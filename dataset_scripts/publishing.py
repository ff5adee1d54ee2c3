"""Writing a benchmark as a Hub repository, and pushing it."""

import logging
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import already_public, hub_errors, require_token
from contrasort.dataset_scripts.loading import load_benchmark
from contrasort.dataset_scripts.registry import Benchmark, find_benchmark
from contrasort.files.disk import atomic_folder

Folder = str | os.PathLike[str]

logger = logging.getLogger(__name__)

_SHARD_BYTES = 500_000_000
_COLUMNS = {
    "text": "The text",
    "image": "The image",
    "label": "Its class, as a string",
    "labels": "Its paths through the taxonomy, each written `A > B`",
    "domain": "The group that its class belongs to",
}
_TASKS = {
    "short_text": "text-classification",
    "hierarchical": "text-classification",
    "images": "image-classification",
}


def check_publishable(name: str, repo_id: str) -> None:
    """Refuse data that may not be passed on, a malformed repository name, or a missing token."""
    benchmark = find_benchmark(name)
    if not benchmark.publishable:
        raise InputError(
            f"{benchmark.title} may not be published, not even privately, because of its licence. "
            f"{benchmark.terms} Keep a local copy with --out instead."
        )
    require_token(repo_id)


def publish_dataset(name: str, repo_id: str, *, data_dir: Folder | None = None, private: bool = True) -> str:
    """Push a benchmark's Parquet files, script and card in one commit. Returns the repository's URL."""
    from huggingface_hub import HfApi

    check_publishable(name, repo_id)
    splits = load_benchmark(name, data_dir=data_dir)
    api = HfApi()
    with tempfile.TemporaryDirectory() as folder, hub_errors(repo_id, action="push", kind="data set"):
        url = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True)
        if not (is_private := api.dataset_info(url.repo_id).private) and private:
            raise already_public(repo_id)
        logger.info(
            "Uploading every row to %s, which is %s.", url.repo_id, "private" if is_private else "public"
        )
        _write(name, splits, Path(folder), url.repo_id)
        api.upload_folder(
            repo_id=url.repo_id,
            repo_type="dataset",
            folder_path=folder,
            commit_message=f"Publish {find_benchmark(name).title}",
            delete_patterns="data/*.parquet",  # Shards of an earlier push would be read as well.
        )
    return str(url)


def export_dataset(name: str, folder: Folder, *, data_dir: Folder | None = None) -> None:
    """Write what `publish_dataset` would push into a new folder, which `load_dataset` can read."""
    target = Path(folder)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{folder} is in use. Name a new or empty folder.")
    splits = load_benchmark(name, data_dir=data_dir)
    with atomic_folder(target) as temporary:
        _write(name, splits, temporary, "path/to/this/folder")


def _write(name: str, splits: Any, folder: Path, repo_id: str) -> None:
    benchmark = find_benchmark(name)
    (folder / "data").mkdir()
    for split, rows in splits.items():
        count = 1 + rows.data.nbytes // _SHARD_BYTES
        for index in range(count):
            rows.shard(count, index).to_parquet(folder / "data" / f"{split}-{index:05}-of-{count:05}.parquet")
    # In a subfolder, because `datasets` refuses a repository with a script of its own name at the root.
    script = Path("script", benchmark.builder.partition(".")[0] + ".py")
    (folder / script.parent).mkdir()
    shutil.copyfile(Path(__file__).parent / "builders" / script.name, folder / script)
    (folder / "README.md").write_text(_card(name, benchmark, splits, repo_id, script), encoding="utf-8")


def _card(name: str, benchmark: Benchmark, splits: Any, repo_id: str, script: Path) -> str:
    from huggingface_hub import DatasetCardData

    metadata = DatasetCardData(
        pretty_name=benchmark.title,
        license=benchmark.license,
        language=None if benchmark.kind == "images" else ["en"],
        task_categories=[_TASKS[benchmark.kind]],
        tags=[
            "contrasort",
            "hierarchical-classification" if benchmark.kind == "hierarchical" else "clustering",
        ],
        configs=[
            {
                "config_name": "default",
                "data_files": [{"split": str(split), "path": f"data/{split}-*.parquet"} for split in splits],
            }
        ],
    )
    columns = next(iter(splits.values())).column_names
    lines = [
        *("---", metadata.to_yaml(), "---", "", f"# {benchmark.title}", ""),
        f"The full set has {benchmark.num_classes} classes. This copy holds the rows counted below.",
        *(
            "",
            "```python",
            "from datasets import load_dataset",
            "",
            f'data = load_dataset("{repo_id}")',
            "```",
        ),
        *("", "| Split | Rows |", "|---|---|"),
        *(f"| {split} | {len(rows):,} |" for split, rows in splits.items()),
        *("", "| Column | Holds |", "|---|---|"),
        *(f"| `{column}` | {_COLUMNS[column]} |" for column in columns),
        *("", "## Credit and terms", "", f"{benchmark.credit}. The labels are theirs. {benchmark.terms}"),
        *("", "## How it was made", ""),
        f"`contrasort dataset {name}` ran `{script.as_posix()}`, which needs contrasort installed. "
        f"Before its release, that script was checked on {benchmark.checked_on}.",
        *(f"\nUpstream file: {file.url} (`{file.checksum}`)" for file in benchmark.downloads),
    ]
    return "\n".join(lines) + "\n"
