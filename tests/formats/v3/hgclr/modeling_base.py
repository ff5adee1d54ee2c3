"""What every method's model shares: the encoder, loading and saving."""

import copy
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from .configuration_base import ContrasortConfig, encoder_config_from
from .errors import InputError
from .hub_upload import open_repository, upload_model
from .pooling import stages
from .pretrained import PLAIN_LOADING, load_weights, no_conversion_request, weight_faults
from .recomputing import recomputed
from .remote_code import class_reference, custom_pipelines, sources_of
from .saved_files import CARD_FILE, move_into, read_card
from .static_encoder import new_encoder

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_PUSH_OPTIONS = ("private", "token", "revision", "create_pr", "commit_message", "commit_description", "tags")


def encoder_config_in(source: str | os.PathLike[str], **hub_options: Any) -> PreTrainedConfig:
    """The config of a plain encoder, or of the one inside a saved model.

    It tells transformers which preprocessor to build, if the preprocessor's file does not. Otherwise
    transformers would open our config, and ask for permission to run its code.
    """
    values, _ = PreTrainedConfig.get_config_dict(source, **hub_options)
    return encoder_config_from(values.get("encoder_config", values))


class ContrasortModel(PreTrainedModel):
    """An encoder with a method's heads. A training call returns `loss` and a dict of `loss_terms`.

    Attributes:
        encoder: Any transformers encoder, less its pooling layer, and with the config's `after_pooling`.
        preprocessor: The tokenizer or image processor, which is loaded and saved with the model.
        chunk_size: If set, training keeps the encoder's activations for only this many items at a time.
        card_writer: Makes a card from a config's values. The installed package sets it. As remote code, a
            model can only pass on the card that it came with.
    """

    card_writer: ClassVar[Callable[[dict[str, Any]], str | None] | None] = None
    _loaded_card: tuple[str, dict[str, Any]] | None = None  # Its text, and the config that it describes.

    config_class = ContrasortConfig
    base_model_prefix = "contrasort"
    _supports_sdpa = True
    _supports_flash_attn = True

    def __init__(self, config: ContrasortConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = new_encoder(config.encoder_config)
        if config.after_pooling and not hasattr(encoder, "after_pooling"):
            encoder.after_pooling = stages(config.pooled_size, config.after_pooling)
        for module in encoder.modules():
            # A pretrained encoder must survive `post_init`. One built for loading is on the meta device.
            if encoder.device.type != "meta":
                module._is_hf_initialized = True
        pooler = getattr(encoder, "pooler", None)
        if isinstance(pooler, nn.Module) and any(True for _ in pooler.parameters()):
            encoder.pooler = None  # Unused parameters break distributed training.
        self.encoder = encoder
        self.preprocessor: Any = None
        self.chunk_size: int | None = None

    def _init_weights(self, module: nn.Module) -> None:
        """PyTorch's own initialisation. Modules of ours that hold tensors define `reset_parameters`."""
        if hasattr(module, "reset_parameters"):
            with init.guard_torch_init_functions():
                module.reset_parameters()  # type: ignore[operator]

    @classmethod
    def load_preprocessor(cls, source: str | os.PathLike[str], **hub_options: Any) -> Any:
        """Load the tokenizer or image processor from a folder or a Hub id."""
        raise NotImplementedError

    @classmethod
    def load_encoder(cls, name: str) -> PreTrainedModel:
        return load_weights(AutoModel, name, dtype=torch.float32)

    @classmethod
    def _fit_backbone(cls, encoder: Any, preprocessor: Any, values: dict[str, Any]) -> dict[str, Any]:
        """The config values, plus any that depend on the loaded encoder and preprocessor."""
        return values

    @classmethod
    def from_backbone(cls, name: str, **config_values: Any) -> Self:
        """A new model around the pretrained encoder `name`, a folder or a Hub id."""
        preprocessor = cls.load_preprocessor(name)
        return cls.from_parts(name, cls.load_encoder(name), preprocessor, **config_values)

    @classmethod
    def from_parts(cls, name: str, encoder: PreTrainedModel, preprocessor: Any, **config_values: Any) -> Self:
        """`from_backbone`, for an encoder and a preprocessor that are already loaded."""
        # A local path says nothing to others, and would travel with the model.
        public_name = Path(name).resolve().name if name and Path(name).is_dir() else name
        encoder.config.name_or_path = public_name
        # A new config would clear the encoder's choice of attention, which then ignores the padding mask.
        config_values.setdefault("attn_implementation", encoder.config._attn_implementation)
        config_values = cls._fit_backbone(encoder, preprocessor, config_values)
        config = cls.config_class(
            encoder_config=encoder.config, encoder_name=public_name or None, **config_values
        )
        model = cls(config, encoder)
        model.preprocessor = preprocessor
        return model.eval()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the weights, from safetensors only, and the preprocessor and card beside them."""
        source = pretrained_model_name_or_path
        wants_details = kwargs.pop("output_loading_info", False)
        kwargs = {**PLAIN_LOADING, **kwargs, "use_safetensors": True}
        with no_conversion_request():
            model, details = super().from_pretrained(source, *args, output_loading_info=True, **kwargs)
        if faults := weight_faults(model, {**details, "mismatched_keys": ()}):  # Allowed only on request.
            raise InputError(
                f"The weights in {source} do not match its config: {faults}. Use a whole saved model, or "
                "`from_backbone` to start from a plain encoder."
            )
        options = {key: kwargs[key] for key in _HUB_OPTIONS if kwargs.get(key) is not None}
        if getattr(model.config, "has_preprocessor", False):
            model.preprocessor = cls.load_preprocessor(source, **options)
        if source is not None and (card := read_card(source, **options)):
            model._loaded_card = card, model._card_values()
        return (model, details) if wants_details else model

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoModel") -> None:
        """Do nothing: `save_pretrained` always writes the code and `auto_map` itself."""

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        *,
        push_to_hub: bool = False,
        repo_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Write a self-contained folder: weights, config, preprocessor, card and source code.

        An earlier model there is replaced. A file that contrasort did not write never is.

        Args:
            push_to_hub: Then push the model to `repo_id`, by default the folder's name. The options of
                `push_to_hub` may be given too.
        """
        if not is_main_process:
            return
        push_options = {name: kwargs.pop(name) for name in _PUSH_OPTIONS if name in kwargs}
        folder, card = Path(save_directory), self._card()
        folder.mkdir(parents=True, exist_ok=True)
        self.config.auto_map = {
            "AutoConfig": class_reference(self.config_class),
            "AutoModel": class_reference(self._shipped_class()),
        }
        self.config.custom_pipelines = custom_pipelines(self.main_input_name)
        self.config.has_preprocessor = self.preprocessor is not None
        # The original format renames some encoders' weights, and resuming would then skip them.
        kwargs["save_original_format"] = False
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as temporary:
            staged = Path(temporary)
            super().save_pretrained(staged, **kwargs)
            for name, source in sources_of(self._shipped_class()).items():
                (staged / name).write_text(source, encoding="utf-8")
            if self.preprocessor is not None:
                self.preprocessor.save_pretrained(staged)
            if card is not None:
                (staged / CARD_FILE).write_text(card, encoding="utf-8")
            move_into(staged, folder)
        if push_to_hub:
            self.push_to_hub(repo_id or folder.resolve().name, **push_options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        create_pr: bool = False,
        commit_message: str | None = None,
        commit_description: str | None = None,
        tags: Sequence[str] | str | None = None,
        max_shard_size: int | str = "50GB",
    ) -> Any:
        """Upload the model's own files in one commit, and return that. A notice says what they hold.

        Args:
            private: Unless it is False, a new repository is private, and one that is public is refused.
            revision: A branch, which is created if it is new.
        """
        repo_id = open_repository(repo_id, private=private, token=token, create_pr=create_pr)
        with tempfile.TemporaryDirectory(prefix="contrasort-") as folder:
            self.save_pretrained(folder, max_shard_size=max_shard_size)
            return upload_model(
                Path(folder),
                repo_id,
                self.config.to_dict(),
                token=token,
                revision=revision,
                create_pr=create_pr,
                tags=[*(self.model_tags or ()), *([tags] if isinstance(tags, str) else tags or ())],
                commit_message=commit_message or f"Upload {self._shipped_class().__name__}",
                commit_description=commit_description,
            )

    def _card(self) -> str | None:
        """The loaded card, with any edits, if the config is unchanged; otherwise a newly written one."""
        write, values = type(self).card_writer, self._card_values()
        if self._loaded_card is not None and (write is None or values == self._loaded_card[1]):
            return self._loaded_card[0]
        return None if write is None else write(values)

    def _card_values(self) -> dict[str, Any]:
        incidental = ("architectures", "auto_map", "custom_pipelines", "dtype", "encoder_config", "use_cache")
        return {name: value for name, value in self.config.to_dict().items() if name not in incidental}

    @classmethod
    def _shipped_class(cls) -> type:
        """The method's own class. A user's subclass, whose file would not travel, is saved as that."""
        return next(base for base in cls.__mro__ if base.__module__.rpartition(".")[0] == __package__)

    def after_pooling(self, pooled: Tensor) -> Tensor:
        return self.encoder.after_pooling(pooled) if self.config.after_pooling else pooled

    def around(self, encoder: nn.Module) -> Self:
        """This model with another encoder, sharing all else."""
        twin = copy.copy(self)
        twin._modules = {**self._modules, "encoder": encoder}
        return twin

    def in_chunks(self, encode: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Apply `encode` to a batch, with gradient caching if `chunk_size` is set.

        Each chunk is encoded without keeping its activations. The loss sees the whole batch, and the
        backward pass encodes each chunk again, under the same dropout, to carry its gradient on.
        """
        if not (self.chunk_size and self.training and torch.is_grad_enabled()):
            return encode(*inputs)
        chunks = zip(*(tensor.split(self.chunk_size) for tensor in inputs), strict=True)
        return torch.cat([recomputed(encode, *chunk) for chunk in chunks])
