"""Runs a manual's examples, in a folder that holds every file and model that they name."""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from support.tiny_images import coloured_images, save_image_folder

ROOT = Path(__file__).parents[2]
_TEXT_ENCODERS = ("sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased")


@pytest.fixture
def users_folder(text_encoder, image_encoder, trained, hub, tmp_path, monkeypatch):
    """The working folder, beside a loopback Hub that holds `my-org/tickets` with the branch `v1`."""
    import datasets

    from contrasort import TextClusterer

    # A folder with a Hub id's name is opened in its place, so the defaults are tiny here.
    for name in _TEXT_ENCODERS:
        shutil.copytree(text_encoder, tmp_path / name)
    shutil.copytree(image_encoder, tmp_path / "facebook" / "dinov2-small")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(trained["sccl"].model, tmp_path / "out" / "model")
    for name, sample in {"new": "tickets", "products": "products", "new_products": "products"}.items():
        shutil.copy(ROOT / "examples" / f"{sample}.csv", tmp_path / f"{name}.csv")
    save_image_folder(tmp_path / "photos")
    (tmp_path / "data").mkdir()
    images, labels = coloured_images(4)
    datasets.Dataset.from_dict({"image": images, "label": labels}).to_parquet(tmp_path / "cifar10.parquet")
    TextClusterer.from_pretrained(trained["sccl"].model).push_to_hub("my-org/tickets", private=True)
    repository = hub.repos["model", "my-org/tickets"]
    repository.refs["v1"] = repository.refs["main"]
    monkeypatch.chdir(tmp_path)
    return tmp_path


def code_blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)


def run_examples(blocks):
    """Run (language, code) blocks in order. Commands that would download data, or serve, are only parsed."""
    namespace = {}
    for language, block in blocks:
        if language == "python":
            exec(compile(block, "the manual", "exec"), namespace)
        elif language in ("", "sh", "bash"):
            for line in block.replace("\\\n", " ").splitlines():
                _run(shlex.split(line.removeprefix("python3 scripts/run.py "), comments=True))


def _run(words):
    from contrasort.cli import build_parser, main

    if words[:2] in (["contrasort", "dataset"], ["contrasort", "review"]):
        build_parser().parse_args(words[1:])
    elif words[:1] == ["contrasort"]:
        assert main(words[1:]) == 0, words
    elif words[:2] == ["accelerate", "launch"]:
        start = next(place for place, word in enumerate(words) if word.endswith(".py"))
        assert (ROOT / words[start]).is_file()
        script = import_module(f"contrasort.trainers.{Path(words[start]).stem}")
        flags = [str(ROOT / word) if word.endswith(".yaml") else word for word in words[start + 1 :]]
        if not script.SCRIPT.parse(flags)["dataset"]:
            assert script.main([*flags, "--max_steps", "1"]) == 0, words
    elif words[:2] == ["python", "-m"] and words[2].startswith("contrasort."):
        assert import_module(words[2]).main(["--dry_run", *words[3:]]) == 0, words
