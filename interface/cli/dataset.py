"""`contrasort dataset`: build a benchmark data set, and save or publish it."""

import argparse

from contrasort.cli.options import Subparsers, add_visibility_options
from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import BENCHMARKS, load_benchmark
from contrasort.dataset_scripts.publishing import check_publishable, export_dataset, publish_dataset


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "dataset",
        help="build a benchmark data set, and save or publish it",
        description="Build a benchmark data set and count its rows, save it, or push it to the Hub.",
    )
    parser.add_argument("name", metavar="NAME", choices=BENCHMARKS, help=f"one of: {', '.join(BENCHMARKS)}")
    parser.add_argument(
        "--data-dir", metavar="DIR", help="read its files from here instead of downloading them"
    )
    parser.add_argument(
        "--out", metavar="DIR", help="write Parquet files, the script and a card to a new folder"
    )
    parser.add_argument("--push", metavar="ORG/NAME", help="push the same to this Hub repository")
    add_visibility_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    name, data_dir = arguments.name, arguments.data_dir
    if arguments.push:
        check_publishable(name, arguments.push)
    elif arguments.private or arguments.public:
        raise InputError("--private and --public apply only to a push. Add --push ORG/NAME.")
    if arguments.out:
        export_dataset(name, arguments.out, data_dir=data_dir)
        print(f"Wrote {arguments.out}")
    if arguments.push:
        print(
            "Pushed", publish_dataset(name, arguments.push, data_dir=data_dir, private=not arguments.public)
        )
    if not arguments.out and not arguments.push:
        for split, rows in load_benchmark(name, data_dir=data_dir).items():
            print(f"{split}: {len(rows):,} rows")
