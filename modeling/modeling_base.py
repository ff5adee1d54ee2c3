"""What every method's model shares: the encoder, loading and saving."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, PreTrainedModel
from transformers import initialization as init

from ..configuration.configuration_base import ContrasortConfig
from ..configuration.errors import InputError
from .remote_code import class_reference, write_sources

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class ContrasortModel(PreTrainedModel):
    """An encoder with a method's heads. A training call returns `loss` and a dict of `loss_terms`.

    Attributes:
        encoder: Any transformers encoder, less its pooling layer.
        preprocessor: The tokenizer or image processor, which is loaded and saved with the model.
        chunk_size: If set, training keeps the encoder's activations for only this many items at a time.
    """

    config_class = ContrasortConfig
    base_model_prefix = "contrasort"
    _supports_sdpa = True
    _supports_flash_attn = True

    def __init__(self, config: ContrasortConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = AutoModel.from_config(config.encoder_config)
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
        return AutoModel.from_pretrained(name, use_safetensors=True, dtype=torch.float32)

    @classmethod
    def _fit_backbone(cls, encoder: Any, preprocessor: Any, values: dict[str, Any]) -> dict[str, Any]:
        """The config values, with any that only the loaded encoder and preprocessor can tell."""
        return values

    @classmethod
    def from_backbone(cls, name: str, **config_values: Any) -> Self:
        """A new model around the pretrained encoder `name`, a folder or a Hub id."""
        preprocessor = cls.load_preprocessor(name)
        encoder = cls.load_encoder(name)
        # A local path says nothing to others, and would travel with the model.
        public_name = Path(name).resolve().name if Path(name).is_dir() else name
        encoder.config.name_or_path = public_name
        # A new config would clear the encoder's choice of attention, which then ignores the padding mask.
        config_values.setdefault("attn_implementation", encoder.config._attn_implementation)
        config_values = cls._fit_backbone(encoder, preprocessor, config_values)
        config = cls.config_class(encoder_config=encoder.config, encoder_name=public_name, **config_values)
        model = cls(config, encoder)
        model.preprocessor = preprocessor
        return model.eval()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the weights, from safetensors only, and the preprocessor beside them."""
        source = pretrained_model_name_or_path
        wants_details = kwargs.pop("output_loading_info", False)
        kwargs["use_safetensors"] = True
        model, details = super().from_pretrained(source, *args, output_loading_info=True, **kwargs)
        if missing := sorted(details["missing_keys"]):
            raise InputError(
                f"The weights in {source} lack {len(missing)} tensors, such as {missing[0]}. Use a whole "
                "saved model, or `from_backbone` to start from a plain encoder."
            )
        if getattr(model.config, "has_preprocessor", False):
            options = {key: kwargs[key] for key in _HUB_OPTIONS if kwargs.get(key) is not None}
            model.preprocessor = cls.load_preprocessor(source, **options)
        return (model, details) if wants_details else model

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoModel") -> None:
        """Do nothing: `save_pretrained` always writes the code and `auto_map` itself."""

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Write a self-contained folder: weights, config, preprocessor and source code."""
        if not is_main_process:
            return
        folder = Path(save_directory)
        folder.mkdir(parents=True, exist_ok=True)
        self.config.auto_map = {
            "AutoConfig": class_reference(self.config_class),
            "AutoModel": class_reference(self._shipped_class()),
        }
        self.config.has_preprocessor = self.preprocessor is not None
        # The original format renames some encoders' weights, and resuming would then skip them.
        kwargs["save_original_format"] = False
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as temporary:
            staged = Path(temporary)
            super().save_pretrained(staged, **kwargs)
            write_sources([self._shipped_class()], staged)
            if self.preprocessor is not None:
                self.preprocessor.save_pretrained(staged)
            # The config goes last, so that a new folder which has one is whole.
            for path in sorted(staged.iterdir(), key=lambda path: path.name == "config.json"):
                path.replace(folder / path.name)

    @classmethod
    def _shipped_class(cls) -> type:
        """The method's own class. A user's subclass, whose file would not travel, is saved as that."""
        return next(base for base in cls.__mro__ if base.__module__.rpartition(".")[0] == __package__)

    def in_chunks(self, encode: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Apply `encode` to a batch, with gradient caching if `chunk_size` is set.

        Each chunk is encoded without keeping its activations. The loss sees the whole batch, and the
        backward pass encodes each chunk again, under the same dropout, to carry its gradient on.
        """
        if not (self.chunk_size and self.training and torch.is_grad_enabled()):
            return encode(*inputs)
        chunks = zip(*(tensor.split(self.chunk_size) for tensor in inputs), strict=True)
        return torch.cat([checkpoint(encode, *chunk, use_reentrant=False) for chunk in chunks])
