"""A Trainer whose checkpoints appear whole or not at all, and which resumes exactly."""

import logging
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from transformers import Trainer, TrainerState
from transformers.trainer_callback import ExportableState

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_folder, remove_folder
from contrasort.files.ownership import STATE_FILE, own_checkpoints
from contrasort.runtime.processes import from_every_process
from contrasort.trainers import checkpoints

logger = logging.getLogger(__name__)

_TRAINER_STATE = "trainer_state.json"


class ResumableTrainer(Trainer):
    """Replaces the Trainer's checkpoint files, which are pickles written in place."""

    def train(self, resume_from_checkpoint: str | bool | None = None, **kwargs: Any) -> Any:
        found = own_checkpoints(Path(self.args.output_dir))
        resume = resume_from_checkpoint or self.args.resume_from_checkpoint
        if resume is True or (not resume and self.args.auto_resume):
            resume = str(found[-1]) if found else None
        if len(set(from_every_process(resume and Path(resume).name))) > 1:
            raise InputError(
                "The machines see different checkpoints. Give them one shared --output_dir, "
                "or train with --save_on_each_node."
            )
        if not resume:
            return super().train(**kwargs)
        if not (Path(resume) / STATE_FILE).is_file():
            raise InputError(f"{resume} holds no training state. Resume from a whole checkpoint folder.")
        logger.info("Resuming from %s.", resume)
        if self._take_up_other_recipe(resume):
            logger.warning("It trained other layers. The encoder is kept; the steps begin anew.")
            return super().train(**kwargs)
        if self.args.auto_resume and checkpoints.load_state(resume, "finished"):
            return self._restore_finished(resume)
        return super().train(resume_from_checkpoint=resume, **kwargs)

    def _take_up_other_recipe(self, checkpoint: str) -> bool:
        """If it trained other layers than these, so that its optimiser cannot serve, load its encoder."""
        files, own = Path(checkpoint).glob("model*.safetensors"), self.model.state_dict()
        saved = {name: tensor for file in files for name, tensor in load_file(file).items()}
        fitting = {name for name, tensor in saved.items() if name in own and tensor.shape == own[name].shape}
        encoder = {name for name in own if name.startswith("encoder.")}
        groups = checkpoints.load_state(checkpoint, "optimizer")["param_groups"]
        trained = sum(parameter.requires_grad for parameter in self.model.parameters())
        same_layers = fitting - encoder == saved.keys() - encoder == own.keys() - encoder
        if (
            same_layers and sum(len(group["params"]) for group in groups) == trained
        ) or not fitting & encoder:
            return False
        self.model.load_state_dict({name: saved[name] for name in fitting & encoder}, strict=False)
        return True

    def _restore_finished(self, checkpoint: str) -> None:
        """The run died after its last step. The Trainer's own loop would take one step more."""
        self._load_from_checkpoint(checkpoint)
        self.state = TrainerState.load_from_json(str(Path(checkpoint) / _TRAINER_STATE))
        if self.args.load_best_model_at_end and self.state.best_model_checkpoint:
            self._load_best_model()

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if self.args.should_save:
            self.model.save_pretrained(output_dir or self.args.output_dir, state_dict=state_dict)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        target = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}"
        if self.state.best_global_step == self.state.global_step:
            self.state.best_model_checkpoint = str(target)
        random_states = from_every_process(checkpoints.random_state(self.args.device))
        if self.args.should_save:
            scaler = self.accelerator.scaler
            state = {
                "optimizer": self.optimizer.state_dict(),
                "scheduler": self.lr_scheduler.state_dict(),
                "scaler": scaler.state_dict() if scaler else None,
                "random": random_states,
                "finished": self.control.should_training_stop,
            }
            for callback in self._stateful_callbacks():
                self.state.stateful_callbacks[type(callback).__name__] = callback.state()
            with atomic_folder(target) as folder:
                self._save(str(folder))
                self.state.save_to_json(str(folder / _TRAINER_STATE))
                if not self.args.save_only_model:
                    checkpoints.save_state(state, folder)
            for old in own_checkpoints(target.parent)[: -(self.args.save_total_limit or 0)]:
                if old != target and str(old) != self.state.best_model_checkpoint:
                    remove_folder(old)
        self.accelerator.wait_for_everyone()

    def _stateful_callbacks(self) -> list[Any]:
        return [item for item in self.callback_handler.callbacks if isinstance(item, ExportableState)]

    def _load_callback_state(self) -> None:
        # In place: the Trainer would build new callbacks, without the functions that ours hold.
        for callback in self._stateful_callbacks():
            vars(callback).update(
                self.state.stateful_callbacks.get(type(callback).__name__, {}).get("attributes", {})
            )

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        if checkpoint:
            self.optimizer.load_state_dict(checkpoints.load_state(checkpoint, "optimizer"))
            self.lr_scheduler.load_state_dict(checkpoints.load_state(checkpoint, "scheduler"))

    def _load_scaler(self, checkpoint: str | None) -> None:
        if checkpoint and self.accelerator.scaler and (state := checkpoints.load_state(checkpoint, "scaler")):
            self.accelerator.scaler.load_state_dict(state)

    def _load_rng_state(self, checkpoint: str | None) -> None:
        if checkpoint:
            states = checkpoints.load_state(checkpoint, "random")
            checkpoints.set_random_state(states[self.args.process_index % len(states)], self.args.device)
