"""`contrasort push`: uploads a saved model to the Hugging Face Hub."""

import argparse

from contrasort.cli.options import Subparsers, add_visibility_options
from contrasort.configuration.hub_errors import require_token
from contrasort.inference.saving import load_model, locate_model


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "push",
        help="upload a saved model to the Hub",
        description="Upload a model and its card to the Hugging Face Hub, privately unless --public is "
        "given. A notice lists what the model holds of your rows.",
    )
    parser.add_argument("model", metavar="MODEL", help="a model folder or a Hub id")
    parser.add_argument("repo_id", metavar="ORG/NAME", help="the repository, which is created if it is new")
    add_visibility_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    locate_model(arguments.model)
    require_token(arguments.repo_id)
    # Loading validates the model, and keeps unrelated files in its folder from being uploaded.
    commit = load_model(arguments.model).push_to_hub(arguments.repo_id, private=not arguments.public)
    print(f"Pushed {commit.repo_url}")
