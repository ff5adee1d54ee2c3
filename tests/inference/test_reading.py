"""Real texts: signatures, markup, preambles, other languages and emoji."""

import csv
import logging
import random
import re

import pytest

from contrasort import HierarchicalClassifier, ImageClusterer, InputError, SCCLModel, TextClusterer
from contrasort.algorithms.languages import other_languages
from contrasort.algorithms.metrics import clustering_scores
from contrasort.cli import main
from contrasort.inference.encoders import MULTILINGUAL_ENCODER, load_text_model
from contrasort.inference.reading import token_warnings
from support.tiny import TOPICS, topic_texts
from support.tiny_taxonomy import labelled_texts
from support.trained import predicted, write_csv

SIGNATURES = [
    "Kind regards,\nBilling Desk\nExample Works Ltd | 4 Quay Street",
    "Sent from my tablet",
    "Yours,\nNight Porter\nPlaceholder Hotel, Tel 555-0199",
]
PREAMBLE = " ".join(f"Clause {word} of these terms applies to every request." for word in TOPICS["sky"] * 20)
WRAPPERS = ['<div dir="ltr"><span style="color:#222">{}</span><br></div>', "<p>{}</p><p>&nbsp;</p>", "{}"]
NOISES = {
    "signatures": lambda text, rng: f"{text}\n\n{rng.choice(SIGNATURES)}",
    "markup": lambda text, rng: rng.choice(WRAPPERS).format(text),
    "preamble": lambda text, rng: f"{PREAMBLE} Your request: {text}",
}
# Model-written. Each topic has three requests in English, one in German and one in Spanish.
REQUESTS = {
    "rain": "will it rain tomorrow|is it going to rain this afternoon|do I need an umbrella for the rain|"
    "wird es morgen den ganzen Tag regnen|va a llover mañana por la tarde en la ciudad",
    "parcel": "my parcel has not arrived|where is the parcel that I ordered|the parcel is not delivered|"
    "mein Paket ist immer noch nicht angekommen|mi paquete todavía no ha llegado a casa",
    "password": "I forgot my password|how do I reset my password|my password does not work|"
    "ich habe leider mein Passwort vergessen|he olvidado la contraseña de mi cuenta",
}


def noisy(kind, texts):
    rng = random.Random(0)
    return [NOISES[kind](text, rng) for text in texts]


@pytest.mark.parametrize("kind", NOISES)
def test_noise_changes_nothing_and_is_not_saved(kind, fitted, text_encoder, tmp_path, capsys):
    clean, texts, _ = fitted
    source = write_csv(tmp_path / "rows.csv", [["text"], *zip(noisy(kind, texts))])
    out = tmp_path / "out"
    assert (
        main(["cluster", str(source), "--clusters", "4", "--encoder", text_encoder, "--out", str(out)]) == 0
    )
    assert "left out" in (said := capsys.readouterr().err) and "--keep-boilerplate" in said
    assert "--keep-boilerplate" in (out / "report.html").read_text()
    written = predicted(out, source, tmp_path / "again.csv")
    assert [row["cluster"] for row in written] == clean.labels_.tolist()
    model = TextClusterer.from_pretrained(out).model_
    assert model.config.names == clean.cluster_names_
    new = topic_texts(3, seed=5)[0]
    assert model.main_texts(model.read_items(noisy(kind, new))) == new
    assert model.predict(noisy(kind, new)) == clean.model_.predict(new)
    for file in (out / "model").iterdir():
        assert not re.search(rb"Quay|tablet|Porter|these terms", file.read_bytes())


def test_the_flag_keeps_everything(text_encoder):
    texts, topics = topic_texts()
    kept = TextClusterer(3, encoder=text_encoder, keep_boilerplate=True).fit(noisy("signatures", texts))
    assert (kept.model_.config.boilerplate, kept.model_.config.strip_markup) == (None, False)
    assert clustering_scores(topics, kept.labels_)["acc"] < 0.5


def test_a_taxonomy_leaves_the_same_out(text_encoder, fitted_classifier):
    texts, labels = labelled_texts()
    model = HierarchicalClassifier(encoder=text_encoder).fit(noisy("signatures", texts), labels).model_
    assert model.predict(noisy("signatures", texts)) == fitted_classifier.model_.predict(texts)


ANSWERS = ["The apple was a pear.", "My drill and my saw.", "Golf and rowing and polo."]


@pytest.mark.parametrize(
    "rows",
    [
        lambda texts, _: texts + [ANSWERS[0]] * 60,
        lambda texts, _: texts + [f"{ANSWERS[0]} Ref {number}" for number in range(30)],
        lambda texts, _: [f"{ANSWERS[n % 3]} Reported by user {n} of team {n * 7}" for n in range(90)],
        lambda texts, topics: [
            f"{text}. This is about {topic} only." for text, topic in zip(texts, topics, strict=True)
        ],
    ],
    ids=["repeated", "with a number", "before a template", "of one topic"],
)
def test_a_repeated_answer_is_not_boilerplate(rows, text_encoder):
    texts = rows(*topic_texts())
    model = TextClusterer(3, encoder=text_encoder).fit(texts).model_
    assert model.main_texts(texts)[-1].startswith(texts[-1][:20])
    assert "only" not in texts[-1] or model.main_texts(texts) == texts


@pytest.mark.parametrize("is_long", [False, True])
def test_a_rare_passage_is_left_out_only_if_it_is_long(text_encoder, is_long):
    passage = " Hammer, drill and saw" + ", about my melon and my storm" * 2 * is_long
    rows = [text + passage * (row % 25 == 0) for row, text in enumerate(topic_texts(100)[0])]
    assert bool(TextClusterer(4, encoder=text_encoder).fit(rows).model_.config.boilerplate) == is_long


def test_a_passage_that_tells_a_label_is_not_boilerplate(text_encoder):
    texts, topics = topic_texts()
    rows = [text + " Hammer, drill and saw" * (row % 3 == 0) for row, text in enumerate(texts)]
    labels = [topic + " | refund" * (row % 3 == 0) for row, topic in enumerate(topics)]
    assert TextClusterer(4, encoder=text_encoder).fit(rows).model_.config.boilerplate
    assert HierarchicalClassifier(encoder=text_encoder).fit(rows, labels).model_.main_texts(rows) == rows


def test_languages_are_judged_by_row():
    texts = [text for own in REQUESTS.values() for text in own.split("|")]
    assert other_languages(texts) == {"de": 0.2, "es": 0.2}
    assert other_languages(["मेरा कार्ड नहीं आया", "ok", "12345", "😀😀", "Lorenzo Sandals"]) == {"hi": 0.2}


@pytest.mark.download
def test_mixed_languages_get_the_multilingual_encoder(caplog):
    texts, topics = zip(*((t, topic) for topic, own in REQUESTS.items() for t in own.split("|")), strict=True)
    with caplog.at_level(logging.INFO):
        clusterer = TextClusterer(3).fit(texts)
    assert clusterer.model_.config.encoder_name == MULTILINGUAL_ENCODER
    assert "40% of the texts are not English (de, es)" in caplog.text
    assert clustering_scores(topics, clusterer.labels_)["acc"] == 1
    assert len({tuple(row) for row in clusterer.model_.tokenize(["😀", "😂", "😡"])}) == 3


@pytest.mark.parametrize(("foreign", "is_advised"), [(14, True), (12, False)])
def test_a_named_encoder_stays_and_gets_advice_from_a_tenth(text_encoder, caplog, foreign, is_advised):
    texts = topic_texts()[0] + [f"mein Paket {n} ist immer noch nicht angekommen" for n in range(foreign)]
    assert TextClusterer(4, encoder=text_encoder).fit(texts).model_.config.encoder_name.startswith("tiny")
    assert (f'Try encoder="{MULTILINGUAL_ENCODER}"' in caplog.text) == is_advised


def test_emoji_that_the_encoder_cannot_tell_apart_name_one_that_can(text_encoder):
    with pytest.raises(InputError, match=f"cannot tell the texts apart.*{MULTILINGUAL_ENCODER}"):
        TextClusterer(encoder=text_encoder).fit([chr(0x1F600 + number) for number in range(30)])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["😀 😡", "the saw"], "cannot tell 1 of 2 texts apart"),
        (["the apple " * 80, "the saw"], "1 of 2 texts were truncated"),
        (topic_texts()[0], None),
    ],
)
def test_warnings_about_tokens(text_encoder, texts, expected, caplog):
    model = load_text_model(SCCLModel, text_encoder)
    assert len(token_warnings(model, texts, model.tokenize(texts))) == bool(expected)
    assert (expected or "") in caplog.text


def test_white_icons_are_told_apart_as_black_ones_are(image_encoder):
    from PIL import Image, ImageDraw

    def icon(kind, shift, colour):
        image = Image.new("RGBA", (32, 32))
        box = [(2, 2, 29, 8), (2, 2, 8, 29), (9, 9, 29, 29)][kind]
        ImageDraw.Draw(image).rectangle([edge + shift // 3 for edge in box], fill=(*colour, 255 - shift))
        return image

    for colour in ((255, 255, 255), (0, 0, 0)):
        icons = [icon(kind, shift, colour) for kind in range(3) for shift in range(6)]
        labels = ImageClusterer(3, encoder=image_encoder).fit(icons).labels_
        assert clustering_scores([kind for kind in range(3) for _ in range(6)], labels)["acc"] == 1


@pytest.mark.download
def test_real_requests_under_signatures(data_folder):
    with (data_folder / "clinc150" / "test.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    intents = sorted({row["intent"] for row in rows})[::25]
    texts, truth = zip(
        *((row["text"], row["intent"]) for row in rows if row["intent"] in intents), strict=True
    )
    found = TextClusterer(len(intents)).fit(noisy("signatures", texts))
    assert clustering_scores(truth, found.labels_)["acc"] >= 0.97
