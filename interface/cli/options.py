"""The flags that several commands share."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from contrasort.files.layout_flags import add_layout_flags
from contrasort.files.record import keep_answered_sheet, warn_of_unsaved
from contrasort.files.vectors import is_array_file
from contrasort.files.workspace import Workspace, claim_output_folder, fingerprint

Subparsers: TypeAlias = "argparse._SubParsersAction[Any]"


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number of at least 1; got {text!r}")
    return int(text)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {2**32 - 1}; got {text!r}")
    return int(text)


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_input_options(parser: argparse.ArgumentParser, *, text_default: str = "the evident one") -> None:
    parser.add_argument("--text", metavar="COL[,COL…]", help=f"the text columns (default: {text_default})")
    parser.add_argument(
        "--vectors", metavar="FILE.npy|COL", help="your own embeddings, one a row, in place of an encoder's"
    )
    parser.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    parser.add_argument(
        "--split", metavar="NAME", help="the split of a Hub data set, or a list in a JSON file"
    )
    add_layout_flags(parser)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=user_path, metavar="DIR", help="the results' folder")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")


def add_quantize_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--quantize",
        action="store_true",
        help="embed with int8: faster on a CPU, but a few answers may differ",
    )


def add_by_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", metavar="COL[,COL…]", help="dates, categories or numbers: find what is rising, and where"
    )
    parser.add_argument(
        "--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if the dates leave doubt"
    )


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", metavar="NAME", help="a Hub id or folder, in place of the preset's encoder"
    )
    parser.add_argument(
        "--prompt", metavar="TEXT|NAME", help="what is put before each text (default: the encoder's own)"
    )
    parser.add_argument(
        "--keep-boilerplate", action="store_true", help="read markup, signatures and disclaimers too"
    )
    parser.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="fixes every random choice (default: 0)"
    )


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """What the estimators of texts take. Call it before importing them: the identifier loads meanwhile."""
    from contrasort.algorithms.languages import identifier

    if not (arguments.vectors or is_array_file(arguments.input)):
        identifier()
    return {"prompt": arguments.prompt, "keep_boilerplate": arguments.keep_boilerplate}


def add_fitting_options(parser: argparse.ArgumentParser) -> None:
    """`--out` and everything else that `cluster` and `train` both take."""
    add_output_options(parser)
    add_input_options(parser)
    parser.add_argument(
        "--preset",
        choices=("auto", "fast", "full", "paper"),
        default="auto",
        help="fast keeps the encoder frozen, full fine-tunes it, and paper is the published method "
        "(default: fast, then full where labels make it gain and it is soon done)",
    )
    add_encoder_options(parser)
    parser.add_argument(
        "--max-steps", type=positive_integer, metavar="N", help="limit the steps of fine-tuning"
    )
    parser.add_argument(
        "--chunk-size", type=positive_integer, metavar="N", help="fine-tune N items at a time, to save memory"
    )
    add_quantize_option(parser)


@contextmanager
def claim_output(
    arguments: argparse.Namespace, *, inputs: Sequence[str | None], outputs: Sequence[str]
) -> Iterator[Workspace]:
    """Reserve `--out`. What is written to the workspace's `results` appears there only on success."""
    incidental = (
        "run",
        "out",
        "overwrite",
        "chunk_size",
        "by",
        "date_format",
        "duplicates",
        "levels",
        "top_k",
    )
    settings = {name: value for name, value in vars(arguments).items() if name not in incidental}
    identity = fingerprint(settings, ignore=arguments.out)
    with claim_output_folder(
        arguments.out, identity, overwrite=arguments.overwrite, inputs=inputs, outputs=outputs
    ) as workspace:
        warn_of_unsaved(arguments.out)
        yield workspace
        keep_answered_sheet(arguments.out)


def checkpointing(workspace: Workspace) -> dict[str, Any]:
    """The Trainer's arguments by which the same command resumes."""
    return {"output_dir": str(workspace.checkpoints), "auto_resume": True}


def estimator_options(arguments: argparse.Namespace, workspace: Workspace) -> dict[str, Any]:
    """The constructor arguments that every estimator takes from these flags."""
    limits = {
        name: getattr(arguments, name) for name in ("max_steps", "chunk_size") if getattr(arguments, name)
    }
    return {
        "preset": arguments.preset,
        "encoder": arguments.encoder,
        "random_state": arguments.seed,
        "quantize": arguments.quantize,
        "training_args": checkpointing(workspace) | limits,
    }
