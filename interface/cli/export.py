"""`contrasort export`: writes a saved model as an ONNX file."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from contrasort.cli.options import Subparsers, user_path
from contrasort.configuration.errors import InputError
from contrasort.inference.saving import load_model, locate_model
from contrasort.modeling.saved_files import is_export

_FILE = "model.onnx"


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write a saved model as ONNX",
        description="Write a saved model as ONNX, and check that it gives the model's own answers.",
    )
    parser.add_argument("model", metavar="MODEL", help="a model folder or a Hub id")
    parser.add_argument("--onnx", action="store_true", required=True, help="the format; so far the only one")
    parser.add_argument(
        "--out",
        type=user_path,
        metavar="PATH",
        help=f"a file ending in .onnx, or a folder for {_FILE} (default: onnx/ in the model's folder)",
    )
    parser.add_argument("--revision", metavar="NAME", help="a branch, tag or commit of a Hub model")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = locate_model(arguments.model, revision=arguments.revision)
    target = _target(arguments, saved.folder)
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if find_spec(name) is None]:
        raise InputError(f'Exporting needs {", ".join(missing)}. In your clone, run: pip install ".[onnx]"')

    from contrasort.inference.exporting import export_onnx

    difference = export_onnx(load_model(arguments.model, revision=arguments.revision), target)
    print(f"Wrote {target}. Its outputs match the model's to within {difference:.1e} of their size.")
    if not saved.method.takes_images:
        print("Its metadata says what must be done to a text first (preparation), and how chunks are pooled.")


def _target(arguments: argparse.Namespace, model_folder: Path) -> Path:
    if arguments.out is None and not user_path(arguments.model).is_dir():
        raise InputError("A Hub model has no folder to export into. Name a place with --out.")
    place = arguments.out or model_folder / "onnx"
    target = place if place.suffix.lower() == ".onnx" and not place.is_dir() else place / _FILE
    if not next(folder for folder in target.absolute().parents if folder.exists()).is_dir():
        raise InputError(f"--out {place} is, or lies under, a file. Name a folder or a new .onnx file.")
    for path in (target, Path(f"{target}.data")):
        if path.exists() and path.stat().st_size and not is_export(target):
            raise InputError(
                f"contrasort did not write {path}, and will not replace it. Choose another --out."
            )
    if target.exists() and not arguments.overwrite:
        raise InputError(f"{target} exists. Choose another --out, or replace it with --overwrite.")
    return target
