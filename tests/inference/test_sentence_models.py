"""Encoders of every kind, against sentence-transformers itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.base import clone

from contrasort import HierarchicalClassifier, InputError, SCCLModel, TextClusterer
from contrasort.inference.backbones import load_image_model
from contrasort.inference.encoders import load_text_model
from contrasort.inference.saving import load_model
from contrasort.inference.text_embedding import embed_tokens
from support.isolated import run_without_contrasort
from support.tiny import topic_texts
from support.tiny_images import coloured_images
from support.tiny_taxonomy import labelled_texts

st = pytest.importorskip("sentence_transformers", reason="needs the test extra")
modules = pytest.importorskip("sentence_transformers.sentence_transformer.modules")

TEXTS = ["apple", "The saw and my drill", "golf, rain: zebra 7", "fog hail " * 6 + "pear"]
PROMPTS = {"prompts": {"query": "about sport: ", "other": "my "}, "default_prompt_name": "query"}
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 32}


def bert(folder, mode="mean", *after, length=None, pooled=True):
    return [modules.Transformer(folder, max_seq_length=length), modules.Pooling(32, mode, pooled), *after]


def other(kind, folder, scratch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    shape = {"vocab_size": len(tokenizer), "pad_token_id": 0}
    if kind == "t5":
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 4}
        model = transformers.T5EncoderModel(transformers.T5Config(**shape, **sizes))
    else:
        model = transformers.Qwen3Model(transformers.Qwen3Config(**shape, **SIZES, num_key_value_heads=2))
        tokenizer.padding_side = "left"
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    model.save_pretrained(scratch / kind)
    tokenizer.save_pretrained(scratch / kind)
    return str(scratch / kind)


def static(folder):
    return modules.StaticEmbedding(transformers.AutoTokenizer.from_pretrained(folder), embedding_dim=16)


def dense(*sizes, **options):
    return modules.Dense(*sizes, **options)


def layer_norm(size):
    layer = modules.LayerNorm(size)
    torch.nn.init.normal_(layer.norm.weight)
    return layer


KINDS = {
    **{
        mode: lambda folder, _, mode=mode: (bert(folder, mode), {})
        for mode in ("mean", "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
    },
    "joined": lambda folder, _: (bert(folder, ("max", "cls"), dense(64, 24)), {}),
    "short": lambda folder, _: (bert(folder, length=9), {}),
    "prompt": lambda folder, _: (bert(folder), PROMPTS),
    "unpooled prompt": lambda folder, _: (bert(folder, ("mean", "weightedmean"), pooled=False), PROMPTS),
    "layers": lambda folder, _: (
        bert(
            folder,
            "mean",
            modules.Normalize(),
            dense(32, 24, bias=False, activation_function=None),
            modules.Dropout(),
            layer_norm(24),
            dense(24, 16, use_residual=True, activation_function=torch.nn.GELU()),
            modules.Normalize(),
        ),
        {},
    ),
    "truncated": lambda folder, _: (bert(folder), {"truncate_dim": 12}),
    "static": lambda folder, _: ([static(folder), modules.Normalize()], {}),
    "decoder": lambda folder, scratch: (bert(other("qwen3", folder, scratch), "lasttoken"), PROMPTS),
    "t5": lambda folder, scratch: (bert(other("t5", folder, scratch), "mean", dense(32, 16)), {}),
}


@pytest.fixture(scope="module")
def saved(text_encoder, tmp_path_factory):
    """Makes a kind's folder, and gives it with the model that sentence-transformers loads from it."""
    root = tmp_path_factory.mktemp("sentence-models")

    def make(kind):
        if not (folder := root / f"saved-{kind}").exists():
            torch.manual_seed(0)
            parts, options = KINDS[kind](text_encoder, root)
            st.SentenceTransformer(modules=parts, **options).save(str(folder), create_model_card=False)
        return str(folder), st.SentenceTransformer(str(folder), device="cpu")

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_embeddings_are_the_authors_also_after_saving(saved, kind, tmp_path):
    folder, peer = saved(kind)
    model = load_text_model(SCCLModel, folder)
    model.save_pretrained(tmp_path)
    for own in (model, load_model(tmp_path)):
        np.testing.assert_allclose(own.encode(TEXTS), peer.encode(TEXTS), atol=2e-5)


def test_remote_code_needs_neither_package(saved, tmp_path):
    kinds = ["layers", "static", "unpooled prompt", "t5"]
    for kind in kinds:
        load_text_model(SCCLModel, saved(kind)[0]).save_pretrained(tmp_path / kind.split()[0])
    code = f"""
import json
sys.modules["sentence_transformers"] = None
from transformers import AutoModel
models = [AutoModel.from_pretrained(kind.split()[0], trust_remote_code=True) for kind in {kinds}]
print(json.dumps([model.encode({TEXTS}).tolist() for model in models]))
"""
    for kind, found in zip(kinds, run_without_contrasort(code, tmp_path), strict=True):
        np.testing.assert_allclose(found, saved(kind)[1].encode(TEXTS), atol=2e-5)


@pytest.mark.parametrize(("given", "meant"), [("other", "my "), ("the rain: ", "the rain: "), ("", "")])
def test_a_prompt_is_a_name_or_a_text(saved, given, meant):
    folder, peer = saved("unpooled prompt")
    found = load_text_model(SCCLModel, folder, prompt=given).encode(TEXTS)
    np.testing.assert_allclose(found, peer.encode(TEXTS, prompt=meant), atol=2e-5)


def edited(folder, target, file, **values):
    path = Path(shutil.copytree(folder, target), file)
    content = json.loads(path.read_text())
    (content[-1] if isinstance(content, list) else content).update(values)
    path.write_text(json.dumps(content))
    return str(target)


def test_a_prompt_that_is_named_for_the_task_is_taken(saved, tmp_path):
    prompts = {"Clustering": "fruit: ", "classification": "tools: ", "query": "sky: "}
    folder = edited(saved("mean")[0], tmp_path / "m", "config_sentence_transformers.json", prompts=prompts)
    assert TextClusterer(4, encoder=folder).fit(topic_texts()[0]).model_.config.prompt == "fruit: "
    assert HierarchicalClassifier(encoder=folder).fit(*labelled_texts(4)).model_.config.prompt == "tools: "


def test_the_files_of_earlier_releases_are_followed(saved, tmp_path):
    folder = Path(shutil.copytree(saved("mean")[0], tmp_path / "old"))
    (folder / "0_Transformer").mkdir()
    for file in [*folder.glob("tokenizer*"), folder / "config.json", folder / "model.safetensors"]:
        file.rename(folder / "0_Transformer" / file.name)
    flags = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}
    listed = [("0_Transformer", "Transformer"), ("1_Pooling", "Pooling")]
    for name, content in {
        "0_Transformer/sentence_bert_config.json": {"max_seq_length": 8, "do_lower_case": True},
        "1_Pooling/config.json": {"word_embedding_dimension": 32, **flags},
        "modules.json": [
            {"name": path[0], "path": path, "type": f"sentence_transformers.models.{kind}"}
            for path, kind in listed
        ],
    }.items():
        (folder / name).write_text(json.dumps(content))
    expected = st.SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(load_text_model(SCCLModel, str(folder)).encode(TEXTS), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("file", "values", "message"),
    [
        ("modules.json", {"type": "sentence_transformers.models.LSTM"}, "a LSTM module"),
        ("modules.json", {"type": "custom_st.Dense"}, "code of its own"),
        ("modules.json", {"path": "../elsewhere"}, "outside its own folder"),
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, "the pooling"),
        ("2_Dense/config.json", {"activation_function": "os.abort"}, "the activation"),
        ("2_Dense/config.json", {"module_input_name": "token_embeddings"}, "other than the pooled"),
        ("2_Dense/config.json", {"out_features": 7}, "do not match"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "SparseEncoder"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "chat template"),
    ],
)
def test_what_would_be_misread_is_refused(saved, tmp_path, file, values, message):
    with pytest.raises(InputError, match=message):
        load_text_model(SCCLModel, edited(saved("joined")[0], tmp_path / "edited", file, **values))


def test_a_pickled_layer_is_not_loaded(saved, tmp_path):
    layer = Path(shutil.copytree(saved("joined")[0], tmp_path / "pickled"), "2_Dense")
    (layer / "model.safetensors").rename(layer / "pytorch_model.bin")
    with pytest.raises(InputError, match="no pickle"):
        load_text_model(SCCLModel, str(layer.parent))


@pytest.mark.parametrize("kind", ["layers", "static", "decoder"])
def test_a_loaded_model_is_fitted_and_fine_tuned(saved, kind, tmp_path):
    peer, (texts, labels) = saved(kind)[1], labelled_texts(20)
    before, options = peer.encode(TEXTS), {"encoder": peer, "training_args": {"max_steps": 3}}
    fast = clone(TextClusterer(4, **options)).fit(texts)
    np.testing.assert_allclose(fast.model_.encode(TEXTS), before, atol=2e-5)
    for full in (
        TextClusterer(4, preset="full", **options),
        HierarchicalClassifier(preset="full", **options),
    ):
        full.fit(texts, labels).save_pretrained(tmp_path)
        written = next(iter(full.fitted_columns().values()))
        assert type(full).from_pretrained(tmp_path).predict(texts).tolist() == written
    assert (peer.encode(TEXTS) == before).all()


@pytest.mark.download
def test_e5_with_its_prompt_and_length():
    texts = [*topic_texts(75)[0], "Where is my parcel? " * 90]
    peer = st.SentenceTransformer("intfloat/e5-small-v2", device="cpu")
    # In one batch, the short texts would be padded to the long one's length.
    expected = np.vstack([peer.encode(part, prompt="query: ") for part in (texts[:-1], texts[-1:])])
    model = load_text_model(SCCLModel, "intfloat/e5-small-v2", prompt="query: ", whole=True)
    found = embed_tokens(model, model.tokenize(texts))  # In bfloat16, where the CPU has it.
    assert ((found * expected).sum(1) / np.linalg.norm(found, axis=1)).min() >= 0.9999


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_images_go_through_the_projection(kind, tmp_path):
    towers = {"vision_config": SIZES | {"image_size": 16, "patch_size": 8}, "text_config": SIZES}
    config = transformers.AutoConfig.for_model(
        kind, **towers, **{"projection_dim": 12} if kind == "clip" else {}
    )
    whole = transformers.AutoModel.from_config(config).eval()
    whole.save_pretrained(tmp_path / kind)
    transformers.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(tmp_path / kind)
    load_image_model(str(tmp_path / kind)).save_pretrained(tmp_path / "ours")
    model = load_model(tmp_path / "ours")
    pixels = torch.stack([model.preprocess(image) for image in coloured_images(1)[0]])
    expected = whole.get_image_features(pixel_values=pixels).pooler_output
    torch.testing.assert_close(model(pixels).embeddings, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlnet"])
def test_settings_count_under_each_of_their_names(saved, tmp_path, kind):
    folder = shutil.copytree(saved("layers")[0], tmp_path / "model")
    (folder / "sentence_bert_config.json").unlink()
    settings = folder / f"sentence_{kind}_config.json"
    settings.write_text(json.dumps({"max_seq_length": 5, "model_kwargs": {"trust_remote_code": True}}))

    assert load_text_model(SCCLModel, str(folder)).config.max_length == 5
    for option in ("processor_kwargs", "model_kwargs", "config_kwargs"):
        settings.write_text(json.dumps({option: {"num_hidden_layers": 1}}))
        with pytest.raises(InputError, match=f"the option {option}"):
            load_text_model(SCCLModel, str(folder))
