"""What the three `train_*.py` scripts share: flags or YAML in, a saved model out."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import timedelta
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import set_seed

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import require_token
from contrasort.configuration.methods import METHODS
from contrasort.files.workspace import claim_training_folder, fingerprint, input_paths
from contrasort.modeling.hub_upload import open_repository
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.modeling.remote_code import sources_of
from contrasort.modeling.saved_files import CARD_FILE
from contrasort.runtime.console import logger, run_command
from contrasort.runtime.helpers import PATIENCE
from contrasort.runtime.processes import default_device, on_main_process
from contrasort.trainers.arguments import ContrastiveArguments, stage_arguments
from contrasort.trainers.flags import Script

_HUB_PREFIXES = ("hub_", "push_to_hub")
# These change how a run is carried out, and not what it computes.
_INCIDENTAL = ("output_dir", "overwrite", "chunk_size", "resume_from_checkpoint", "report_to", "config")


Train = Callable[[argparse.Namespace, Any], ContrasortModel]


def example(name: str) -> str:
    """The path of a sample in `examples/`."""
    return str(files("contrasort.examples") / name)


def launch(script: Script, train: Train, argv: Sequence[str] | None) -> int:
    """Parse the command line, train, save the model, and give the exit status.

    Args:
        train: Takes the values of all flags, and the script's settings.
    """
    return run_command(
        lambda: _train_and_save(script, train, script.parse(sys.argv[1:] if argv is None else argv))
    )


def _train_and_save(script: Script, train: Train, given: dict[str, Any]) -> None:
    if given.get("use_cpu"):
        os.environ["ACCELERATE_USE_CPU"] = "true"
    # The others wait while the first process augments or clusters, which can take hours.
    timeout = timedelta(seconds=given["ddp_timeout"]) if "ddp_timeout" in given else PATIENCE
    state = PartialState(cpu=default_device().type == "cpu", timeout=timeout)
    if state.num_processes != int(os.environ.get("WORLD_SIZE", state.num_processes)):
        raise InputError(
            "The processes could not join up. Start them with `accelerate launch` or `torchrun`."
        )
    # The Trainer never sees these flags: it would push each stage's output folder.
    hub = {name: given.pop(name) for name in list(given) if name.startswith(_HUB_PREFIXES)}
    destination = on_main_process(lambda: _destination(hub, Path(given["output_dir"])))
    names = {field.name for field in fields(ContrastiveArguments)}
    training = {name: value for name, value in given.items() if name in names}
    settings = script.settings(
        config={name: given[name] for name in script.config_flags.split() if name in given},
        training={"auto_resume": True, **training},
        **{name: given[name] for name in ("preset", "encoder", "seed", *script.setting_flags)},
    )
    with stage_arguments({"eval_steps": 1}, training | {"load_best_model_at_end": False}):
        pass  # Bad values are refused before any long work.
    identity = {
        name: value
        for name, value in given.items()
        if name not in _INCIDENTAL and not name.startswith(("logging_", "save_"))
    }
    folder = Path(given["output_dir"])
    claim = None if given.get("resume_from_checkpoint") else fingerprint(identity, ignore=folder)
    method = METHODS[script.config.model_type]
    outputs = [
        CARD_FILE,
        "config.json",
        *sources_of(getattr(import_module(method.model_module), method.model)),
    ]
    inputs = input_paths(given).values()
    with claim_training_folder(folder, claim, overwrite=given["overwrite"], inputs=inputs, outputs=outputs):
        if destination:
            on_main_process(lambda: open_repository(**destination))
        set_seed(given["seed"])
        model = train(argparse.Namespace(**given), settings)
        if given["dataset"]:
            model.config.training_run["dataset"] = given["dataset"]
        on_main_process(lambda: model.save_pretrained(folder.expanduser()))
    logger.info("Saved the model in %s.", folder)
    if destination:
        on_main_process(lambda: _push(model, folder, destination, hub.get("hub_revision")))


def _destination(hub: Mapping[str, Any], folder: Path) -> dict[str, Any] | None:
    """The `repo_id`, `private` and `token` to push with, if a push is wanted."""
    if not hub.get("push_to_hub"):
        if hub.get("hub_model_id"):
            logger.warning("Without --push_to_hub, nothing is pushed to %s.", hub["hub_model_id"])
        return None
    repo_id = hub.get("hub_model_id") or folder.resolve().name
    require_token(repo_id, hub.get("hub_token"))
    return {
        "repo_id": repo_id,
        "private": hub.get("hub_private_repo") is not False,
        "token": hub.get("hub_token"),
    }


def _push(model: ContrasortModel, folder: Path, destination: dict[str, Any], revision: str | None) -> None:
    try:
        logger.info("Pushed %s", model.push_to_hub(**destination, revision=revision).repo_url)
    except InputError as error:
        command = ["contrasort", "push", str(folder), destination["repo_id"]]
        again = shlex.join(command + ["--public"] * (not destination["private"]))
        raise InputError(f"{error} The model is saved, so there is no need to train: `{again}`.") from error
