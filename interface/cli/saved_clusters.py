"""The saved clustering model that `update`, `edit` and `tree` start from."""

import argparse
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from contrasort.cli.inputs import Items, read_items, vectors_for
from contrasort.cli.options import add_input_options, add_output_options, add_quantize_option
from contrasort.cli.results import add_analysis_options, add_links_option, namer_options
from contrasort.configuration.errors import InputError
from contrasort.files.record import warn_of_unsaved
from contrasort.files.written import Written
from contrasort.inference.saving import locate_model

if TYPE_CHECKING:
    from contrasort.estimators.clustering import Clusterer

logger = logging.getLogger(__name__)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """The model, and what `update` and `edit` both take."""
    parser.add_argument(
        "model", metavar="MODEL", help="a folder that `cluster` wrote, a model folder or a Hub id"
    )
    add_output_options(parser)
    add_input_options(parser, text_default="those used in training")
    parser.add_argument("--revision", metavar="NAME", help="a branch, tag or commit of a Hub model")
    add_links_option(parser)
    add_analysis_options(parser)
    add_quantize_option(parser)


@dataclass(frozen=True)
class SavedClusters:
    """A model's config, read without loading the model."""

    source: str
    revision: str | None
    folder: Path
    config: dict[str, Any]
    of_images: bool

    @classmethod
    def find(cls, source: str, *, out: Path, revision: str | None = None) -> "SavedClusters":
        folder, config, method = locate_model(source, revision=revision)
        if not method.clusters:
            raise InputError(f"{source} is a taxonomy model. Give one that `contrasort cluster` wrote.")
        if out.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"--out {out} is inside the model, which is never changed. Choose another place."
            )
        return cls(source, revision, folder, config, method.takes_images)

    @property
    def names(self) -> list[str]:
        return self.config.get("cluster_names") or [
            f"cluster {k}" for k in range(self.config["num_clusters"])
        ]

    @property
    def assignments(self) -> Path | None:
        """The rows that were written beside the model, if they are still there."""
        path = self.folder.resolve().parent / "assignments.csv"
        return path if self.folder.resolve().name == "model" and path.is_file() else None

    def warn_of_unsaved(self) -> None:
        if self.assignments:
            warn_of_unsaved(self.assignments.parent)

    def read_items(self, arguments: argparse.Namespace) -> Items:
        arguments = argparse.Namespace(**vars(arguments) | {"vectors": vectors_for(self.config, arguments)})
        items = read_items(arguments, images=self.of_images, trained_on=self.config.get("input_columns"))
        per = self.config.get("per")
        return items.by_mention(per, self.config.get("answer_boilerplate")) if per else items

    def analysed(self, items: Items, arguments: argparse.Namespace) -> Items:
        """`items` with the analysis that the flags ask for, or else that the folder had."""
        written = Written.read(self.assignments.parent) if self.assignments else None
        return items.analysed(arguments, written.analysis if written else None)

    def load(self, arguments: argparse.Namespace, items: Items | None) -> "Clusterer":
        """The model's estimator, which repeats the fit's own random choices."""
        from contrasort.estimators.base import load_estimator

        clusterer = cast("Clusterer", load_estimator(self.source, revision=self.revision))
        seed = (self.config.get("training_run") or {}).get("seed", 0)
        clusterer.set_params(quantize=arguments.quantize, random_state=seed, **namer_options(arguments))
        if not self.of_images and items and (cut := clusterer.model_.count_truncated(items.values)):
            logger.warning("%s texts were truncated: the model reads only their start.", f"{cut:,}")
        return clusterer
