"""The one Trainer behind every method."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from transformers import PrinterCallback, ProgressCallback, TrainerCallback

from contrasort.configuration.errors import InputError
from contrasort.modeling.recomputing import checkpoint_options
from contrasort.runtime.console import progress_bar
from contrasort.runtime.memory import is_out_of_memory, release_device_memory
from contrasort.trainers.arguments import ContrastiveArguments
from contrasort.trainers.resumable import ResumableTrainer
from contrasort.trainers.winograd import winograd_convolutions

logger = logging.getLogger(__name__)

Batch = dict[str, Any]
_BOOKKEEPING = ("epoch", "grad_norm", "learning_rate")
_CHECKPOINTING = ("activation_checkpointing", "gradient_checkpointing")  # Its name, and its older one.


class ContrastiveTrainer(ResumableTrainer):
    """Trains any model whose call returns `loss` and a dict of named `loss_terms`. It knows no method.

    Args:
        rate_multipliers: Parameter groups: a module's name, and its learning rate as a multiple of
            `args.learning_rate`.
        prepare_batch: Changes each batch on the training device. Random augmentation belongs here and
            not in the collator: only here is the random state the same after resuming.
        evaluator: Returns the metrics of an evaluation, in place of a pass over `eval_dataset`.
        description: What the progress bar says.
        quiet: Log no progress lines where there is no terminal for a bar; for stages that take seconds.
        **kwargs: As for `transformers.Trainer`.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        args: ContrastiveArguments,
        *,
        rate_multipliers: Mapping[str, float] | None = None,
        prepare_batch: Callable[[Batch], Batch] | None = None,
        evaluator: Callable[[], Mapping[str, float]] | None = None,
        description: str = "Training",
        quiet: bool = False,
        **kwargs: Any,
    ) -> None:
        if evaluator is not None:
            kwargs.setdefault("eval_dataset", ())
        if args.n_gpu > 1:
            # DataParallel would give each GPU a small batch of negatives of its own.
            logger.warning("Using one GPU of %s. Start with `accelerate launch` to use them all.", args.n_gpu)
            args._n_gpu = 1
        # A worker would keep the first epoch's order. Mere indices leave it nothing to load, and a new
        # process could not be sent their collator.
        args.dataloader_persistent_workers = False
        if isinstance(kwargs.get("train_dataset"), range):
            args.dataloader_num_workers, args.dataloader_prefetch_factor = 0, None
        super().__init__(model=model, args=args, **kwargs)
        self.model_accepts_loss_kwargs = False
        self.rate_multipliers = dict(rate_multipliers or {})
        self.prepare_batch = prepare_batch
        self.evaluator = evaluator
        self._terms: list[dict[str, Tensor]] = []
        self.remove_callback(PrinterCallback)  # Both write to standard output.
        self.remove_callback(ProgressCallback)
        self.add_callback(_Progress(description, quiet=quiet))

    @property
    def history(self) -> list[dict[str, float]]:
        """The logged steps: `step`, `loss` and each loss term, averaged since the step before."""
        rows = (row for row in self.state.log_history if "loss" in row)
        return [{name: value for name, value in row.items() if name not in _BOOKKEEPING} for row in rows]

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """Train, and leave the model in evaluation mode and full precision."""
        torch.manual_seed(self.args.seed + self.args.process_index)  # Each process draws its own noise.
        self.model.chunk_size = self.args.chunk_size
        convolutions = winograd_convolutions(self.model) if self.args.winograd else nullcontext()
        try:
            with self._checkpointing_in_encoder(), convolutions:
                return super().train(*args, **kwargs)
        finally:
            self.model.chunk_size = None
            self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False).eval()

    @contextmanager
    def _checkpointing_in_encoder(self) -> Iterator[None]:
        """Gradient checkpointing concerns the encoder's layers. The Trainer would ask the whole model."""
        flags = [name for name in _CHECKPOINTING if getattr(self.args, name, False)]
        with ExitStack() as stack:
            for name in flags:
                setattr(self.args, name, False)
                stack.callback(setattr, self.args, name, True)
            if flags and self.model.encoder.supports_gradient_checkpointing:
                getattr(self.model.encoder, f"{flags[0]}_enable")(checkpoint_options(self.args.device))
                stack.callback(getattr(self.model.encoder, f"{flags[0]}_disable"))
            elif flags:
                logger.warning("This encoder has no gradient checkpointing. --chunk_size saves memory too.")
            yield

    def training_step(self, model: Any, inputs: Batch, *args: Any, **kwargs: Any) -> Tensor:
        """One step. If memory runs out, it is taken again in smaller chunks, as are all later ones."""
        logged = len(self._terms)
        while True:
            try:
                return super().training_step(model, inputs, *args, **kwargs)
            except RuntimeError as error:
                chunk = (self.model.chunk_size or self.args.per_device_train_batch_size) // 2
                # Other processes would be left waiting in the middle of the step.
                if not is_out_of_memory(error) or not chunk or self.args.world_size > 1:
                    raise
            del self._terms[logged:]
            self.model.zero_grad()
            self.model.chunk_size = chunk
            release_device_memory()
            logger.info("The batch does not fit in memory, so it is encoded %s items at a time.", chunk)

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:  # type: ignore[has-type]
            decaying = set(self.get_decay_parameter_names(self.model))
            groups: dict[tuple[float, bool], list[Tensor]] = {}
            for name, parameter in self.model.named_parameters():
                if parameter.requires_grad:
                    groups.setdefault((self._multiplier(name), name in decaying), []).append(parameter)
            optimizer_class, options = self.get_optimizer_cls_and_kwargs(self.args, self.model)
            rate, decay = self.args.learning_rate, self.args.weight_decay
            self.optimizer = optimizer_class(
                [
                    {"params": parameters, "lr": rate * multiplier, "weight_decay": decay * decays}
                    for (multiplier, decays), parameters in groups.items()
                ],
                **options,
            )
        return self.optimizer

    def _multiplier(self, parameter: str) -> float:
        owners = [module for module in self.rate_multipliers if f"{parameter}.".startswith(f"{module}.")]
        return self.rate_multipliers[max(owners, key=len)] if owners else 1.0

    def compute_loss(self, model: Any, inputs: Batch, return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(**(self.prepare_batch(inputs) if self.prepare_batch else inputs))
        if model.training:
            # They stay on the device until the next log, so that a step never waits for them.
            self._terms.append({name: term.detach() for name, term in outputs["loss_terms"].items()})
        return (outputs["loss"], outputs) if return_outputs else outputs["loss"]

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs:
            if not math.isfinite(logs["loss"]) and self.accelerator.scaler is None:
                raise InputError(
                    f"The loss became {logs['loss']} by step {self.state.global_step}. "
                    "Train with a lower --learning_rate."
                )
            for name in dict.fromkeys(name for terms in self._terms for name in terms):
                mean = torch.stack([terms[name] for terms in self._terms if name in terms]).float().mean()
                logs[name] = self.accelerator.reduce(mean, "mean").item()
            self._terms.clear()
        super().log(logs, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        if self.evaluator is None:
            return super().evaluate(*args, **kwargs)
        self.model.eval()
        metrics = {f"eval_{name}": float(value) for name, value in self.evaluator().items()}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)  # type: ignore[has-type]
        return metrics

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # The Trainer's estimate walks every parameter at every step, and miscounts views.

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the card is written from the whole run, once the recipe has finished."""


class _Progress(TrainerCallback):
    """A bar with the latest losses on a terminal, and about ten log lines elsewhere."""

    def __init__(self, description: str, *, quiet: bool) -> None:
        self.quiet = quiet
        self.description = description

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar = progress_bar(
            self.description, total=state.max_steps, initial=state.global_step, unit="step"
        )
        self.next_line = math.inf if self.quiet else 0.0

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update()
        if state.global_step >= state.max_steps:
            control.should_log = True

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        text = ", ".join(f"{name} {value:.4g}" for name, value in logs.items() if name not in _BOOKKEEPING)
        if "loss" in logs and not self.bar.disable:
            self.bar.set_postfix_str(text)
        elif "loss" in logs and state.global_step >= self.next_line:
            self.next_line = state.global_step + state.max_steps / 10
            logger.info("%s, step %s of %s: %s", self.description, state.global_step, state.max_steps, text)
        elif any(name.startswith("eval_") for name in logs):
            logger.info("%s, step %s: %s", self.description, state.global_step, text)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.close()
