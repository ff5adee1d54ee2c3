"""Names groups of texts with an instruction-tuned language model that the user chooses."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from contrasort.configuration.errors import InputError, first_line
from contrasort.files.tables import clean_text
from contrasort.modeling.pretrained import load_tokenizer, load_weights
from contrasort.runtime.console import progress_bar
from contrasort.runtime.processes import default_device

logger = logging.getLogger(__name__)

_EXAMPLES = 6
_EXAMPLE_LENGTH = 160
_KEYWORDS = 6
_NEW_TOKENS = 16
_MOST_WORDS = 6
_LONGEST = 60
_LEAD = "Topic:"


class Namer:
    """A causal or sequence-to-sequence model. It runs on this machine, so no text leaves it."""

    def __init__(self, name: str) -> None:
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.causal = not config.is_encoder_decoder
            if self.causal and not any(map(_generates, config.architectures or ["ForCausalLM"])):
                raise ValueError(f"it is a {config.architectures[0]}, which does not write text")
            kind = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
            self.tokenizer = load_tokenizer(name, config)
            dtype = "auto" if default_device().type == "cuda" else torch.float32
            self.model = load_weights(kind, name, dtype=dtype)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, ImportError, SafetensorError) as error:
            raise InputError(
                f"Cannot load the namer {name!r} ({first_line(error)}). Give the Hub id or folder of an "
                "instruction-tuned transformers model with safetensors weights."
            ) from error
        self.model.to(default_device()).eval()
        positions = getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        self.room = positions - _NEW_TOKENS

    def name_groups(
        self,
        texts: Sequence[str],
        groups: np.ndarray,
        keywords: Sequence[Sequence[str]],
        wanted: Sequence[int],
    ) -> dict[int, str]:
        """Names for the `wanted` groups. One that the model gives no usable name for is left out.

        Args:
            groups: Each text's group, which is an index in `keywords`.
        """
        names = {}
        with progress_bar("Naming", total=len(wanted), unit="name") as bar:
            for group in wanted:
                members = [texts[row] for row in np.flatnonzero(groups == group).tolist()]
                answer = self.answer(_examples(members, keywords[group]), keywords[group]) if members else ""
                if name := tidy_name(answer):
                    names[group] = name
                bar.update()
        if len(names) < len(wanted):
            missing = len(wanted) - len(names)
            logger.warning("The namer gave no short name %s times; keywords are used there.", missing)
        return names

    @torch.inference_mode()
    def answer(self, examples: Sequence[str], keywords: Sequence[str]) -> str:
        """What the model writes, shown as many of the `examples` as it has room for."""
        for shown in range(len(examples), -1, -1):
            ids = self._prompt(examples[:shown], keywords[:_KEYWORDS])
            if len(ids) <= self.room:
                break
        prompt = torch.tensor([ids[-self.room :]], device=self.model.device)
        pad_id = self.tokenizer.pad_token_id
        output = self.model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=_NEW_TOKENS,
            do_sample=False,
            num_beams=1,
            pad_token_id=self.tokenizer.eos_token_id if pad_id is None else pad_id,
        )
        return self.tokenizer.decode(output[0, prompt.shape[1] * self.causal :], skip_special_tokens=True)

    def _prompt(self, examples: Sequence[str], keywords: Sequence[str]) -> list[int]:
        request = "".join(f"- {text}\n" for text in examples) + (
            f"\nKeywords: {', '.join(keywords)}\n\n"
            "What topic do these texts share? Answer with a name of one to four words."
        )
        if not self.causal:
            return self.tokenizer(request)["input_ids"]
        if not self.tokenizer.chat_template:
            return self.tokenizer(f"{request}\n{_LEAD}")["input_ids"]
        chat = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": request}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        # Begun for it, a small model's answer is the name, and not a sentence about it.
        return self.tokenizer(chat + _LEAD, add_special_tokens=False)["input_ids"]


def _generates(architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration"))


def _examples(texts: Sequence[str], keywords: Sequence[str]) -> list[str]:
    """For each keyword in turn, a text that holds it, so that the examples cover the group."""
    waiting = list(dict.fromkeys(text[:_EXAMPLE_LENGTH] for text in texts[:: 1 + len(texts) // 2000]))
    chosen: list[str] = []
    for keyword in [*keywords, *[""] * _EXAMPLES]:
        found = next((text for text in waiting if keyword in text.lower()), None)
        if found is not None and len(chosen) < _EXAMPLES:
            waiting.remove(found)
            chosen.append(found)
    return chosen


def tidy_name(answer: str) -> str:
    """The name in a model's answer, or "" if it wrote nothing like one."""
    line = clean_text(next(iter(answer.strip().splitlines()), ""))
    name = line.removeprefix(_LEAD).split(". ")[0].lstrip("#").strip(" \"'“”‘’`*_,:;-.")
    fits = len(name) <= _LONGEST and len(name.split()) <= _MOST_WORDS
    return name if fits and any(map(str.isalpha, name)) else ""
