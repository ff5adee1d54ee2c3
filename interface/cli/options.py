"""The flags that several commands share."""

import argparse
from pathlib import Path
from typing import Any, TypeAlias

from contrasort.files.layout_flags import add_layout_flags, layout
from contrasort.files.mentions import UNITS
from contrasort.files.workspace import fingerprint
from contrasort.results.rows import Source
from contrasort.results.writer import Destination

Subparsers: TypeAlias = "argparse._SubParsersAction[Any]"
# An omitted flag is None, so that a folder's saved setting applies.
_DEFAULTS = {"preset": "auto", "seed": 0, "quantize": False, "keep_boilerplate": False}
_INCIDENTAL = (
    "run",
    "out",
    "overwrite",
    "chunk_size",
    "by",
    "date_format",
    "weight",
    "indicators",
    "duplicates",
    "levels",
    "top_k",
    "flag_outliers",
    "links",
)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number of at least 1; got {text!r}")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number; got {text!r}")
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


def _add_switch(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    """A flag and its `--no-` form. If neither is given, a folder's saved setting applies."""
    parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)


def add_quantize_option(parser: argparse.ArgumentParser) -> None:
    _add_switch(parser, "--quantize", "embed with int8: faster on a CPU, but a few answers may differ")


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", metavar="NAME", help="a Hub id or folder, in place of the preset's encoder"
    )
    parser.add_argument(
        "--prompt", metavar="TEXT|NAME", help="what is put before each text (default: the encoder's own)"
    )
    _add_switch(parser, "--keep-boilerplate", "read markup, signatures and disclaimers too")
    parser.add_argument("--seed", type=_seed, metavar="N", help="fixes every random choice (default: 0)")


def add_fitting_options(parser: argparse.ArgumentParser) -> None:
    """`--out` and everything else that `cluster` and `train` both take."""
    add_output_options(parser)
    add_input_options(parser)
    add_analysis_options(parser)
    parser.add_argument(
        "--preset",
        choices=("auto", "fast", "full", "paper"),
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


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """The model, and what `update` and `edit` both take."""
    parser.add_argument("model", metavar="MODEL", help="a results folder, a model folder or a Hub id")
    add_input_options(parser, text_default="those used in training")
    parser.add_argument("--revision", metavar="NAME", help="a branch, tag or commit of a Hub model")
    add_analysis_options(parser)
    add_quantize_option(parser)


def add_label_options(parser: argparse.ArgumentParser) -> None:
    """What `train` and `ask` both take."""
    parser.add_argument(
        "--labels",
        metavar="COL[,COL…]",
        help="one column a level, or one column of paths such as `A > B > C`, with `|` between several; or "
        "one column of 0 and 1 a category; or `folder` for images in subfolders. Blank rows are unlabelled",
    )
    parser.add_argument("--label-separator", metavar="MARK", help="what stands between several labels (|)")
    parser.add_argument("--level-separator", metavar="MARK", help="what stands between a path's levels (>)")
    add_per_option(parser)


def add_per_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--per", choices=UNITS, help="sort each of these, for answers on several topics")


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", metavar="COL[,COL…]", help="dates, categories or numbers: find what is rising, and where"
    )
    parser.add_argument(
        "--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if the dates leave doubt"
    )
    parser.add_argument("--weight", metavar="COL", help="survey weights, for the shares and means")
    _add_switch(parser, "--indicators", "also write DIR/indicators.csv: a column of 0 and 1 a group")
    parser.add_argument("--top-k", type=positive_integer, metavar="K", help="add the next best groups")
    _add_switch(parser, "--flag-outliers", "mark the rows that fit no group")
    _add_switch(parser, "--duplicates", "for clusters, mark exact and near copies")
    _add_switch(parser, "--levels", "for clusters, add each row's broader and finer group")
    _add_switch(parser, "--links", "for images, also write DIR/clusters: a folder of links a group")


def add_visibility_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--public", action="store_true", help="let anyone read the repository")
    group.add_argument("--private", action="store_true", help="refuse one that is public (the default)")


def add_namer_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--namer",
        metavar="MODEL|URL",
        help=f"a language model, an OpenAI-compatible endpoint or an image classifier that names {what} "
        "(default: a phrase from the rows)",
    )
    parser.add_argument("--namer-model", metavar="NAME", help="the model's name at that endpoint")
    parser.add_argument("--namer-instruction", metavar="TEXT", help="what to add to the namer's prompt")


def add_teacher_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--teacher", metavar="URL", help="an OpenAI-compatible endpoint, whose model labels some of the rows"
    )
    parser.add_argument("--teacher-model", metavar="NAME", help="the model's name at that endpoint")
    parser.add_argument(
        "--teacher-rows",
        type=positive_integer,
        metavar="N",
        help="the most rows that it labels, earlier ones included (default: a tenth, but from 300 to 1,000)",
    )
    parser.add_argument(
        "--teacher-several",
        action="store_true",
        help="let it give a row several labels (default: only if one of your answers has)",
    )


def source_of(arguments: argparse.Namespace) -> Source:
    return Source(arguments.input or "", arguments.text, arguments.vectors, layout(arguments))


def identity_of(arguments: argparse.Namespace, out: Path) -> str:
    """The values that identify a run, so that repeating a command resumes from its checkpoints."""
    given = {name: value for name, value in vars(arguments).items() if name not in _INCIDENTAL}
    given = {name: value for name, value in given.items() if value or not name.startswith("teacher")}
    defaults = {name: value for name, value in _DEFAULTS.items() if name in given and given[name] is None}
    has_links = "clusters" in given  # Keeps the identity of format 2's checkpoints.
    return fingerprint(given | defaults | ({"links": bool(arguments.links)} if has_links else {}), ignore=out)


def destination_of(arguments: argparse.Namespace) -> Destination:
    return Destination(arguments.out, arguments.overwrite, identity_of(arguments, arguments.out))
