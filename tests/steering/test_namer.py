import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, T5Config, T5ForConditionalGeneration

from contrasort import InputError, TextClusterer
from contrasort.steering.namer import Namer, tidy_name
from support.tiny import topic_texts


def save_writer(folder, text_encoder, kind):
    """A tiny model whose generation settings allow it only to write "mango" and stop."""
    tokenizer = AutoTokenizer.from_pretrained(text_encoder)
    ids = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.sep_token_id, "pad_token_id": 0}
    torch.manual_seed(0)
    if kind == "seq2seq":
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        model = T5ForConditionalGeneration(T5Config(decoder_start_token_id=0, **sizes, **ids))
    else:
        model = GPT2LMHeadModel(
            GPT2Config(n_embd=8, n_layer=1, n_head=2, n_positions=64, bos_token_id=2, **ids)
        )
    if kind == "chat":
        tokenizer.chat_template = "{{ messages[0].content }} answer "
    mango = tokenizer.convert_tokens_to_ids("mango")
    model.generation_config.sequence_bias = [[[mango], 50.0], [[mango, tokenizer.sep_token_id], 100.0]]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("kind", ["causal", "chat", "seq2seq"])
def test_the_name_is_what_the_model_writes_after_the_prompt(tmp_path, text_encoder, kind):
    namer = Namer(save_writer(tmp_path, text_encoder, kind))
    texts = ["apple " * 200, "saw drill"]

    assert namer.name_groups(texts, np.array([0, 1]), [["apple"], ["saw"], []], [0, 2]) == {0: "mango"}


def test_written_names_are_unique_and_leave_seeded_ones_alone(tmp_path, text_encoder):
    namer = save_writer(tmp_path, text_encoder, "causal")

    clusterer = TextClusterer(4, encoder=text_encoder, namer=namer).fit(topic_texts(10)[0], names=["golf"])

    assert sorted(clusterer.cluster_names_) == ["golf", "mango", "mango (2)", "mango (3)"]
    assert {path[0] for path in clusterer.tree(groups=2)} == {"mango", "mango (2)"}


def test_a_bad_namer_is_refused_before_the_encoder_is_opened(tmp_path, text_encoder):
    for namer in (tmp_path, text_encoder):
        with pytest.raises(InputError, match="Cannot load the namer"):
            TextClusterer(2, encoder=str(tmp_path / "absent"), namer=namer).fit(["a", "b"])


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        (' "Lost cards".\nThese texts are about', "Lost cards"),
        ("Topic: **C# generics**", "C# generics"),
        ("C#", "C#"),
        ("The texts all seem to be about a card that was lost", ""),
        ("1234", ""),
        ("", ""),
    ],
)
def test_an_answer_is_trimmed_to_a_name_or_dropped(answer, name):
    assert tidy_name(answer) == name
