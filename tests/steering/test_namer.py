import numpy as np
import pytest

from contrasort import InputError, TextClusterer
from contrasort.steering.namer import Namer, tidy_name
from support.tiny import save_writer, topic_texts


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
