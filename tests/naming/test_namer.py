import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort import InputError, TextClusterer
from contrasort.algorithms.privacy import is_publishable
from contrasort.naming.base import Named
from contrasort.naming.opening import open_namer
from contrasort.naming.replies import read_reply
from support.tiny import save_writer, topic_texts


@pytest.mark.parametrize("kind", ["causal", "chat", "seq2seq"])
def test_the_name_is_what_the_model_writes_after_the_prompt(tmp_path, text_encoder, kind):
    namer = open_namer(save_writer(tmp_path, text_encoder, kind))
    texts = ["apple " * 200, "saw drill"]

    assert namer.name_groups(texts, np.array([0, 1]), [["apple"], ["saw"], []], [0, 2]) == {0: Named("mango")}


def test_written_names_are_unique_and_leave_seeded_ones_alone(tmp_path, text_encoder):
    namer = save_writer(tmp_path, text_encoder, "causal")

    clusterer = TextClusterer(4, encoder=text_encoder, namer=namer).fit(topic_texts(10)[0], names=["golf"])

    assert sorted(clusterer.cluster_names_) == ["golf", "mango", "mango (2)", "mango (3)"]
    assert {path[0] for path in clusterer.tree(groups=2)} == {"mango", "mango (2)"}


def test_a_bad_namer_is_refused_before_the_encoder_is_opened(tmp_path, text_encoder):
    for namer in (tmp_path, text_encoder):
        with pytest.raises(InputError, match="Cannot load the namer"):
            TextClusterer(2, encoder=str(tmp_path / "absent"), namer=namer).fit(["a", "b"])


async def _later(prompt):
    return prompt


@pytest.mark.parametrize(
    ("spec", "options", "remedy"),
    [
        (3, {}, "got int"),
        (str.upper, {"model": "small"}, "its URL, or leave it out"),
        (str.upper, {"instruction": ["a"]}, "one string"),
        (str.upper, {"images": True}, "google/vit-base-patch16-224"),
        (lambda texts, keywords: "", {}, "takes one string"),
        (_later, {}, "not an async one"),
    ],
)
def test_what_cannot_work_is_refused(spec, options, remedy):
    with pytest.raises(InputError, match=remedy):
        open_namer(spec, **options)


def test_a_function_that_raises_costs_only_that_group(caplog):
    def write(prompt):
        if "saw" in prompt:
            raise RuntimeError("the key secret is wrong")
        return "Fruta" if "In Spanish" in prompt else "Fruit"

    namer = open_namer(write, instruction="In Spanish")
    names = namer.name_groups(["saw", "apple", "", "pear"], np.array([0, 1, 2, -1]), [[]] * 3, range(3))

    assert names == {1: Named("Fruta")}
    assert caplog.messages[-1].endswith("the function raised RuntimeError (1); the rows have no text (1).")
    assert "secret" not in caplog.text


def test_importing_it_loads_no_model_class():
    code = "import sys, contrasort.naming.opening; sys.exit('transformers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


_JSON = '{"name": "Lost cards", "description": "A card is gone. They want another."}'


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (_JSON, Named("Lost cards", "A card is gone.")),
        (f"Here it is:\n```json\n{_JSON}\n```", Named("Lost cards", "A card is gone.")),
        (f'<think>Maybe {{"name": "Banks"}}</think>{_JSON}', Named("Lost cards", "A card is gone.")),
        ("**Name:** Lost cards\n\n**Description:** A card is gone", Named("Lost cards", "A card is gone")),
        (' "Lost cards".\nThese texts are about', Named("Lost cards")),
        ("Topic: **C# generics**", Named("C# generics")),
        ("Debit vs. Credit", Named("Debit vs. Credit")),
        (
            '{"name": "カードの紛失", "description": "カードをなくした人の相談。再発行。"}',
            Named("カードの紛失", "カードをなくした人の相談。"),
        ),
        ('{"name": "Lost cards", "description": "Write to ann@example.com today."}', Named("Lost cards")),
        ('{"name": "Lost cards", "description": "=HYPERLINK(A1) is it."}', Named("Lost cards")),
        ('{"name": "Lost cards", "description": "I left my card on the bus."}', Named("Lost cards")),
    ],
)
def test_a_name_and_one_sentence_are_taken_from_a_reply(reply, expected):
    assert read_reply(reply, ["Help, I left my card on the bus"]) == expected


@pytest.mark.parametrize(
    ("reason", "replies"),
    [
        ("empty", [None, " ", "```\n```", "<think>Cards</think>"]),
        ("too long", ["Cards\n" * 1000, "<think>" + "a" * 200_000 + "</think>Cards"]),
        ("not a string", [{"name": "Cards"}]),
        ("markup", ["<b>Cards</b>", "=SUM(A1)", "[Cards](x)", "<think>The cards", '["Cards"]']),
        ("address", ["Mail ann@example.com", "Account 1234 5678"]),
        ("no short name", ['{"name": "Car', '{"name": 3}', "1234", "I can't help with that.", "word " * 9]),
    ],
)
def test_a_bad_reply_gives_its_reason(reason, replies):
    for reply in replies:
        assert reason in read_reply(reply), reply


@given(st.text() | st.text('ab =<>{}":,.`*\n@-1'), st.text(), st.booleans())
def test_any_reply_gives_one_safe_line_or_a_reason(name, description, as_json):
    outcome = read_reply(json.dumps({"name": name, "description": description}) if as_json else name)

    for text in [outcome] if isinstance(outcome, str) else [outcome.name, outcome.description]:
        assert len(text.splitlines()) <= 1 and is_publishable(text) and not text.startswith(tuple("=+-@"))
