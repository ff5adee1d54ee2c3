"""Running a benchmark's builder."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.registry import find_benchmark

if TYPE_CHECKING:
    from datasets import DatasetDict


def load_benchmark(name: str, *, data_dir: str | os.PathLike[str] | None = None) -> "DatasetDict":
    """Build a benchmark, or take it from the cache if its files have the same content as before.

    Args:
        name: A key of `BENCHMARKS`.
        data_dir: The set's own folder, or a folder of several sets; for images, also a Hub data set id.
            Without it, the publisher's files are downloaded, where they are public.
    """
    benchmark = find_benchmark(name)
    if data_dir is not None and not Path(data_dir).expanduser().is_dir():
        from contrasort.files.tables.reading import is_hub_id

        if benchmark.kind != "images" or not is_hub_id(data_dir):
            raise InputError(f"{data_dir} is not a folder. Name the folder that holds {benchmark.title}.")
        from contrasort.dataset_scripts.builders.images import load_hub_images

        return load_hub_images(str(data_dir))
    module, _, class_name = benchmark.builder.partition(".")
    builder = getattr(importlib.import_module(f"contrasort.dataset_scripts.builders.{module}"), class_name)
    return builder(name, data_dir=data_dir).build()
