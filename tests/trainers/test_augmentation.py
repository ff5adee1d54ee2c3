import random
import sys

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoTokenizer, BertForMaskedLM, T5Config, T5ForConditionalGeneration

from contrasort.configuration.errors import InputError
from contrasort.trainers.augmentation import check_augmenter, language_models, make_views, views
from support.tiny import topic_texts

TEXTS = topic_texts(4)[0]
AWKWARD = ["a", "", "i o u", "?!", "don't [MASK] me", "कार्ड नहीं आया", "apple " * 200 + "pear", " "]


def save_masked_model(text_encoder, folder, favourites=()):
    """A random model or, with `favourites`, one that predicts nothing else."""
    tokenizer = AutoTokenizer.from_pretrained(text_encoder)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BertForMaskedLM(AutoConfig.from_pretrained(text_encoder))
    model.cls.predictions.bias.data[tokenizer.convert_tokens_to_ids(list(favourites))] = 1000
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def masked_model(text_encoder, tmp_path_factory):
    return save_masked_model(text_encoder, tmp_path_factory.mktemp("masked"))


@pytest.fixture(scope="module")
def translator(text_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    tokenizer = AutoTokenizer.from_pretrained(text_encoder)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(tokenizer), decoder_start_token_id=10, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def wordnet():
    try:
        check_augmenter("wordnet")
    except InputError as error:
        pytest.skip(str(error))


def test_dropout_leaves_texts_alone():
    assert make_views(AWKWARD, "dropout") == (AWKWARD, AWKWARD)


@pytest.mark.parametrize(("size", "kept"), [(1, 1), (2, 1), (6, 4), (10, 8), (100, 90)])
def test_deletion_removes_a_fifth_of_the_words_rounded_up_to_at_most_ten(size, kept):
    first, _ = make_views([" ".join(map(str, range(size)))] * 30, "deletion")

    for view in first:
        numbers = list(map(int, view.split()))
        assert len(numbers) == kept and numbers == sorted(numbers)


def test_swaps_keep_each_words_letters_and_spare_short_words():
    for view in make_views(["my big hammer"] * 20, "char-swap", rate=0.1)[0]:
        assert view.startswith("my big ") and sorted(view[7:]) == sorted("hammer")
    assert make_views(["my big planet"], "char-swap", rate=0.1)[0] != ["my big planet"]


@pytest.mark.parametrize("spec", ["deletion", "char-swap", "contextual", "contextual-insert+char-swap"])
def test_every_text_gets_one_output_in_order(masked_model, spec):
    for view in make_views(AWKWARD, spec, models=[masked_model]):
        assert [bool(text.strip()) for text in view] == [bool(text.strip()) for text in AWKWARD]
        assert [n for n, text in enumerate(view) if "[MASK]" in text] in ([], [4])
        assert len(view[6].split()) >= 191 and len(view[0].split()) <= 2


def test_each_view_has_its_own_model_and_punctuation_stays(text_encoder, tmp_path):
    models = [save_masked_model(text_encoder, tmp_path / word, [word]) for word in ("plum", "golf")]

    assert make_views(["(Rain),"], "contextual", models=models) == (["(Plum),"], ["(Golf),"])
    assert make_views(["rain"], "contextual-insert", models=models) == (["plum rain"], ["golf rain"])


def test_the_original_word_stays_when_no_candidate_survives(text_encoder, tmp_path):
    model = save_masked_model(text_encoder, tmp_path, ["[MASK]", "[UNK]", "##s", "!", "rain"])

    assert make_views(["rain rain"], "contextual", models=[model]) == (["rain rain"], ["rain rain"])


def test_scoring_only_the_masks_equals_a_full_pass_over_each_text(masked_model):
    step = language_models.Contextual(masked_model, 0.2, insert=False)
    texts = ["[MASK] pear", "no mask", "the saw [MASK] drill and [MASK] clamp"]

    for text, guesses in zip(texts, step._predict(texts), strict=True):
        ids = step.encoder(text, return_tensors="pt")["input_ids"].to(step.model.device)
        logits = step.model(ids).logits[ids == step.encoder.mask_token_id]
        for row, (candidates, weights) in zip(logits, guesses, strict=True):
            assert candidates[0] == row.argmax()
            assert weights == pytest.approx(row[candidates].softmax(0).tolist(), rel=1e-4)


def test_back_translation_goes_there_and_back_with_t5s_prefixes(translator, monkeypatch):
    prompts, generate = [], T5ForConditionalGeneration.generate

    def record(model, **options):
        prompts.append(options["input_ids"][0])
        return generate(model, **options)

    monkeypatch.setattr(T5ForConditionalGeneration, "generate", record)
    first, _ = make_views(["apple pear"], "back-translation", models=[translator])

    there, back = AutoTokenizer.from_pretrained(translator).batch_decode(
        prompts[:2], skip_special_tokens=True
    )
    assert there == "translate english to french : apple pear"
    assert back.startswith("translate french to english :") and first[0].strip()


@pytest.mark.parametrize("spec", ["deletion+char-swap", "contextual", "back-translation"])
def test_a_seed_fixes_the_views_and_global_generators_are_untouched(
    masked_model, translator, tmp_path, monkeypatch, spec
):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    results = []
    for number, seed in enumerate([1, 1] if "back" in spec else [1, 1, 2]):
        monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path / str(number)))
        before = states()
        results.append(
            make_views(TEXTS, spec, seed=seed, models=[translator if "back" in spec else masked_model])
        )
        assert states() == before
        random.random(), torch.rand(1)

    assert results[0] == results[1]
    if "back" not in spec:  # A random translator says much the same whatever it hears.
        assert results[0] != results[2] and results[0][0] != results[0][1]


def test_a_models_views_are_cached_unreadably_and_a_damaged_cache_is_rebuilt(
    tmp_path, monkeypatch, masked_model
):
    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path))
    made = make_views(TEXTS, "contextual", models=masked_model)
    [path] = tmp_path.glob("views/*")
    assert not any(text.encode() in path.read_bytes() for text in made[0] if len(text) > 4)
    path.write_text("[[")
    assert make_views(TEXTS, "contextual", models=masked_model) == made
    assert make_views(TEXTS, "contextual", models=masked_model, rate=0.6) != made

    monkeypatch.delattr(views, "_make_view")
    assert make_views(TEXTS, "contextual", models=masked_model) == made


def test_wordnet_swaps_content_words_for_synonyms(wordnet):
    first, second = make_views(["it is in the Sofa."] * 10, "wordnet")

    assert set(first + second) == {"it is in the Couch.", "it is in the Lounge."}


def test_missing_resources_get_their_install_commands(tmp_path, monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    with pytest.raises(InputError, match=r"nltk\.downloader wordnet"):
        check_augmenter("deletion+wordnet")
    monkeypatch.setitem(sys.modules, "nltk", None)
    with pytest.raises(InputError, match=r'pip install "\.\[wordnet\]"'):
        check_augmenter("wordnet")


def test_unusable_settings_are_explained(text_encoder, translator, tmp_path):
    for spec, options, message in [
        ("deletion+typo", {}, "No augmenter is named 'typo'"),
        ("deletion", {"rate": 20}, "at most 1"),
        ("contextual", {"models": [str(tmp_path)]}, "cannot load"),
        ("contextual", {"models": [translator]}, "needs a masked language model"),
        ("contextual", {"models": [text_encoder]}, "no trained head"),
        ("contextual+back-translation", {"models": [translator]}, "different kinds"),
    ]:
        with pytest.raises(InputError, match=message):
            make_views(TEXTS, spec, **options)
