"""Names groups of texts with an instruction-tuned transformers model. No text leaves the machine."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from contrasort.configuration.errors import InputError, first_line
from contrasort.modeling.pretrained import load_tokenizer, load_weights
from contrasort.naming.base import Named, Namer, Outcome
from contrasort.naming.replies import NO_TEXT, choose_examples, listing, read_reply, tidy_description
from contrasort.runtime.processes import default_device

_EXAMPLES = 6
_EXAMPLE_LENGTH = 160
_KEYWORDS = 6
# Small models cannot write JSON. So each field has a question, the start of its answer, and a most of tokens.
_NAME = "What topic do these texts share? Answer with a name of one to four words.", "Topic:", 16
_DESCRIPTION = "What do these texts have in common? Answer in one short sentence.", "Description:", 40


class LocalNamer(Namer):
    """A causal or sequence-to-sequence model."""

    def __init__(self, name: str, instruction: str) -> None:
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self._causal = not config.is_encoder_decoder
            if self._causal and not any(map(_generates, config.architectures or ["ForCausalLM"])):
                raise ValueError(f"it is a {config.architectures[0]}, which does not write text")
            kind = AutoModelForCausalLM if self._causal else AutoModelForSeq2SeqLM
            self._tokenizer = load_tokenizer(name, config)
            dtype = "auto" if default_device().type == "cuda" else torch.float32
            self._model = load_weights(kind, name, dtype=dtype)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, ImportError, SafetensorError) as error:
            raise InputError(
                f"Cannot load the namer {name!r} ({first_line(error)}). Give the Hub id or folder of an "
                "instruction-tuned transformers model with safetensors weights, or an endpoint's http(s) URL."
            ) from error
        self._model.to(default_device()).eval()
        self._positions = getattr(config, "max_position_embeddings", None) or self._tokenizer.model_max_length
        self._instruction = instruction

    def _outcomes(
        self,
        items: Sequence[str],
        rows: Mapping[int, np.ndarray],
        keywords: Sequence[Sequence[str]],
        wanted: Sequence[int],
    ) -> Iterator[Outcome]:
        for group in wanted:
            own = keywords[group]
            examples = choose_examples(items, rows[group], own, count=_EXAMPLES, length=_EXAMPLE_LENGTH)
            outcome = read_reply(self._answer(examples, own, *_NAME)) if examples else NO_TEXT
            if isinstance(outcome, Named):
                sentence = tidy_description(self._answer(examples, own, *_DESCRIPTION), examples)
                outcome = Named(
                    outcome.name, sentence if sentence.endswith((".", "。")) else ""
                )  # Or it was cut.
            yield outcome

    @torch.inference_mode()
    def _answer(
        self, examples: Sequence[str], keywords: Sequence[str], question: str, lead: str, tokens: int
    ) -> str:
        """The first line that the model writes, shown as many of the `examples` as it has room for."""
        room, question = self._positions - tokens, f"{question} {self._instruction}".strip()
        for shown in range(len(examples), -1, -1):
            ids = self._prompt(listing(examples[:shown], keywords[:_KEYWORDS]) + question, lead)
            if len(ids) <= room:
                break
        prompt = torch.tensor([ids[-room:]], device=self._model.device)
        pad_id = self._tokenizer.pad_token_id
        output = self._model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=tokens,
            do_sample=False,
            num_beams=1,
            pad_token_id=self._tokenizer.eos_token_id if pad_id is None else pad_id,
        )
        written = self._tokenizer.decode(
            output[0, prompt.shape[1] * self._causal :], skip_special_tokens=True
        )
        return written.strip().partition("\n")[0]

    def _prompt(self, request: str, lead: str) -> list[int]:
        if not self._causal:
            return self._tokenizer(request)["input_ids"]
        if not self._tokenizer.chat_template:
            return self._tokenizer(f"{request}\n{lead}")["input_ids"]
        chat = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": request}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        # Begun for it, a small model's answer is the name, and not a sentence about it.
        return self._tokenizer(chat + lead, add_special_tokens=False)["input_ids"]


def _generates(architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))
