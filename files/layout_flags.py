"""The flags that overrule how a table is read, for the commands and the training scripts alike."""

import argparse
from typing import Any


def _header(text: str) -> int:
    if text.lower() != "none" and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"give a line's or row's number, from 1, or none; got {text!r}")
    return int(text) if text.isdecimal() else 0


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except (LookupError, UnicodeError) as error:
        raise argparse.ArgumentTypeError(f"give one such as utf-8 or cp1252; got {text!r}") from error
    return text


def add_layout_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--header",
        type=_header,
        metavar="N|none",
        help="the line or row that names the columns; all below it is data (default: found by shape)",
    )
    parser.add_argument("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: found)")


def layout(arguments: argparse.Namespace, *, elsewhere: bool = False) -> dict[str, Any]:
    """The flags as options of the readers. `elsewhere` is for a second file, which has its own sheets."""
    names = ("header", "encoding") + ("sheet", "split") * (not elsewhere)
    return {name: getattr(arguments, name, None) for name in names}
