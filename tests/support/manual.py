"""Runs a manual's examples, in a folder that holds every file and model that they name."""

import re
import runpy
import shlex
import shutil
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

from support.chat import teacher_server
from support.reviews import Client
from support.sheets import read, rewrite_sheet, sheet, write
from support.tiny_images import coloured_images, save_image_folder

ROOT = Path(__file__).parents[2]
RUN_LANGUAGES = ("python", "sh")
_TEXT_ENCODERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
    "intfloat/e5-small-v2",
)
_RUNNER = "python3 scripts/run.py "
# CI itself runs the first, and test_benchmarks.py runs the second on a few rows.
_RUN_ELSEWHERE = ("pytest ", "python -m benchmarks ")
_COMMAND = re.compile(r"(\$ |\w+=\S+ )*(contrasort|accelerate|python3?|pip|bash|uv|hf) ")
_ROWS = 60


@pytest.fixture
def users_folder(text_encoder, image_encoder, trained, hub, tmp_path, monkeypatch):
    """The working folder, beside a loopback Hub that holds `my-org/tickets` with the branch `v1`."""
    import datasets

    from contrasort import TextClusterer

    # A folder with a Hub id's name is opened in its place, so the encoders are tiny here.
    for name in _TEXT_ENCODERS:
        shutil.copytree(text_encoder, tmp_path / name)
    shutil.copytree(image_encoder, tmp_path / "facebook" / "dinov2-small")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(trained["sccl"].out, tmp_path / "results")
    _write_tables(tmp_path)
    save_image_folder(tmp_path / "photos", 6)
    images, labels = coloured_images(4)
    table = datasets.Dataset.from_dict({"image": images, "label": labels})
    table.to_parquet(tmp_path / "data" / "images" / "cifar10.parquet")
    TextClusterer.from_pretrained(trained["sccl"].model).push_to_hub("my-org/tickets", private=True)
    repository = hub.repos["model", "my-org/tickets"]
    repository.refs["v1"] = repository.refs["main"]
    monkeypatch.chdir(tmp_path)
    for name in ("CONTRASORT_NAMER_KEY", "CONTRASORT_NAMER_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def _write_tables(folder):
    """The files that the manual imagines a reader to have. They are short, to keep the tests fast."""
    tickets = [
        row
        | {"date": f"2024-{1 + at % 12:02}-15", "region": ("North", "South")[at % 2], "rating": 1 + at % 5}
        for at, row in enumerate(read(ROOT / "examples" / "tickets.csv"))
    ]
    products = [row for row in read(ROOT / "examples" / "products.csv") if row["category"].startswith("Home")]
    for name, new_name, rows in (("tickets", "new", tickets), ("products", "new_products", products)):
        write(folder / f"{name}.csv", rows[:_ROWS])
        write(folder / f"{new_name}.csv", rows[-_ROWS // 3 :])
    shutil.copy(ROOT / "examples" / "topics.csv", folder)


def code_blocks(text):
    """The (language, code) of each fenced block."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.M | re.S)


def _commands(block):
    lines = (line.strip().removeprefix(_RUNNER) for line in block.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith(_RUN_ELSEWHERE)]


def unrun_commands(blocks):
    """The commands in blocks that `run_examples` takes for output or formulas."""
    shown = (line for language, block in blocks if language not in RUN_LANGUAGES for line in _commands(block))
    return [line for line in shown if _COMMAND.match(line)]


def run_examples(blocks):
    """Run (language, code) blocks in order. Every URL in them is replaced by a mock language model's."""
    namespace = {}
    with _language_model() as chat:
        for language, block in blocks:
            code = re.sub(r"https?://[^\s\"']+", chat.url, block)
            if language == "python":
                exec(compile(code, "the manual", "exec"), namespace)
            elif language == "sh":
                for line in _commands(code):
                    asked = len(chat.requests)
                    _run(shlex.split(line, comments=True))
                    assert chat.url not in line or len(chat.requests) > asked, line


def _language_model():
    """As a teacher, it picks among the categories in the latest prompt by the length of the text."""

    def label(text):
        schema = server.requests[-1][2]["response_format"]["json_schema"]["schema"]
        names = schema["$defs"]["category"]["enum"]
        return names[len(text) % len(names)]

    server = teacher_server(label)
    return server


def _run(words):
    match words:
        case ["contrasort", "review", *_]:
            _review(words[1:])
        case ["contrasort", "ask", folder, *_]:
            _contrasort(words[1:])
            _confirm_suggestions(Path(folder))
        case ["contrasort", command, *_]:
            assert command != "dataset" or "--data-dir" in words, "It would download the data set."
            _contrasort(words[1:])
        case ["accelerate", "launch", *arguments]:
            _launch(arguments)
        case ["python", "-m", module, *arguments]:
            _run_module(module, arguments)
        case _:
            pytest.fail(f"No test can run this: {shlex.join(words)}")


def _contrasort(arguments):
    from contrasort.cli import main

    assert main(arguments) == 0, arguments


def _confirm_suggestions(folder):
    """Answer the marked rows, as the reader is told to."""
    rewrite_sheet(folder, [row | {"your_answer": "ok"} if row["ask"] else row for row in sheet(folder)])


def _review(arguments):
    """Start the server, fetch its page, and press Ctrl-C."""
    from contrasort.review import serving

    running, pages = serving.running, []

    @contextmanager
    def visited(*folder, **options):
        with running(*folder, **options) as address:
            pages.append(Client(address).get("/"))
            with patch.object(serving, "time", **{"sleep.side_effect": KeyboardInterrupt}):
                yield address

    with patch.object(serving, "running", visited), patch.object(serving, "webbrowser"):
        _contrasort(arguments)
    assert [page.lower().startswith(b"<!doctype html") for page in pages] == [True]


def _launch(arguments):
    """Parse the launcher's own flags, and run its program in this process."""
    from accelerate.commands.launch import launch_command_parser

    launch = launch_command_parser().parse_args(arguments)
    program, flags = launch.training_script, launch.training_script_args
    assert launch.config_file is None or (ROOT / launch.config_file).is_file()
    if launch.module and program == "contrasort":
        _contrasort(flags)
    else:
        assert (ROOT / program).is_file() and "--dataset" not in flags, arguments
        script = import_module(f"contrasort.trainers.{Path(program).stem}")
        assert script.main([*flags, "--max_steps", "1"]) == 0, arguments


def _run_module(module, arguments):
    # As for a new process, where nothing has imported the module yet.
    imported = sys.modules.pop(module, None)
    try:
        with patch.object(sys, "argv", [module, *arguments]):
            runpy.run_module(module, run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, arguments
    finally:
        if imported:
            sys.modules[module] = imported
