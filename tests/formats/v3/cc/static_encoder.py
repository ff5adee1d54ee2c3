"""An encoder that only looks tokens up, and how any encoder is built from its config."""

from typing import Any

from torch import Tensor, nn
from transformers import AutoModel, AutoModelForTextEncoding, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from .configuration_base import StaticConfig

# Of these encoder-decoder models, the encoder can be built alone.
HALVED = ("t5", "mt5", "umt5")


class StaticEncoder(PreTrainedModel):
    """Each token's state is its word embedding. A user's own vector passes through as a text of one token."""

    config_class = StaticConfig
    _supports_sdpa = True

    def __init__(self, config: StaticConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.post_init()

    def forward(
        self, input_ids: Tensor | None = None, inputs_embeds: Tensor | None = None, **unused: Any
    ) -> BaseModelOutput:
        states = self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds
        return BaseModelOutput(last_hidden_state=states)


def auto_class(config: PreTrainedConfig) -> Any:
    return AutoModelForTextEncoding if config.model_type in HALVED else AutoModel


def new_encoder(config: PreTrainedConfig) -> PreTrainedModel:
    return (
        StaticEncoder(config)
        if config.model_type == StaticConfig.model_type
        else auto_class(config).from_config(config)
    )
