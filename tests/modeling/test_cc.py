import json
import shutil

import pytest
import torch
import transformers
from PIL import Image

from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
from contrasort.configuration.errors import InputError
from contrasort.inference.backbones import freeze_unused, load_image_model, new_resnet_model
from contrasort.inference.encoders import encoder_errors
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from support.isolated import run_without_contrasort
from support.tiny_images import TINY_RESNET, coloured_images, encoded

SMALL_VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
PATCHES = {"image_size": 32, "patch_size": 8}
BACKBONES = {
    "vit": SMALL_VIT | PATCHES,
    "vit_mae": SMALL_VIT | PATCHES,
    "clip": {"vision_config": SMALL_VIT | PATCHES, "text_config": SMALL_VIT | {"vocab_size": 9}},
    "siglip": {"vision_config": SMALL_VIT | PATCHES, "text_config": SMALL_VIT | {"vocab_size": 9}},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2, "image_size": 32},
    "convnext": {"hidden_sizes": [4, 12], "depths": [1, 1], "num_stages": 2},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 1]},
}


@pytest.mark.parametrize(("depth", "expected"), [(18, 11_176_512), (34, 21_284_672), (50, 23_508_032)])
def test_the_resnets_have_the_standard_number_of_parameters(depth, expected):
    with torch.device("meta"):
        model = ContrastiveClusteringModel(ContrastiveClusteringConfig(resnet_depth=depth))
    assert model.encoder.num_parameters() == expected  # He et al.'s networks, less their classifier.


def test_the_small_stem_keeps_every_pixel_and_starts_kaiming_normal():
    torch.manual_seed(0)
    stem = new_resnet_model(resnet_depth=10, small_stem=True, image_size=32).encoder.embedder
    assert stem(torch.rand(1, 3, 32, 32)).shape == (1, 64, 32, 32)
    assert stem.embedder.convolution.weight.std().item() == pytest.approx((2 / (64 * 9)) ** 0.5, rel=0.1)


@pytest.mark.parametrize("kind", BACKBONES)
def test_any_vision_backbone_trains_and_reloads(tmp_path, kind):
    config = transformers.AutoConfig.for_model(kind, **BACKBONES[kind])
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    model, pixels = load_image_model(str(tmp_path), pooling="cls_mean"), torch.rand(3, 2, 3, 32, 32)
    freeze_unused(model)
    model(pixel_values=pixels).loss.backward()
    model.save_pretrained(tmp_path / "saved")
    reloaded = ContrastiveClusteringModel.from_pretrained(tmp_path / "saved")

    assert all(parameter.grad is not None for parameter in model.parameters() if parameter.requires_grad)
    torch.testing.assert_close(reloaded(pixels[:, 0]).logits, model(pixels[:, 0]).logits)


def test_embeddings_are_the_encoders_own_tokens(image_encoder):
    image = coloured_images(1)[0][0]
    processor = transformers.BitImageProcessorPil.from_pretrained(image_encoder)
    encoder = transformers.AutoModel.from_pretrained(image_encoder)
    states = encoder(**processor(image, return_tensors="pt")).last_hidden_state
    model = load_image_model(image_encoder, pooling="cls_mean")
    expected = torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1)
    torch.testing.assert_close(model.embed(model.preprocess(image)[None]), expected)


@pytest.mark.parametrize("size", [(4, 4), (500, 300), (1, 30_000)])
def test_the_saved_model_resizes_any_image_to_the_size_it_was_trained_at(tmp_path, image_encoder, size):
    load_image_model(image_encoder, image_size=32).save_pretrained(tmp_path)
    model = ContrastiveClusteringModel.from_pretrained(tmp_path)
    assert model.preprocess(Image.new("RGB", size)).shape == (3, 32, 32)


def test_a_saved_model_predicts_without_contrasort_also_after_saving_again(tmp_path):
    model = new_resnet_model(**TINY_RESNET)
    model.cluster_projector[2].weight.data *= 50
    model.save_pretrained(tmp_path / "model")
    for number, image in enumerate(coloured_images(1)[0]):
        (tmp_path / f"{number}.jpg").write_bytes(encoded(image, "GIF"))
    names = ["0.jpg", "1.jpg", "missing.jpg", "2.jpg"]
    code = f"""
import json, transformers
transformers.AutoModel.from_pretrained("model", trust_remote_code=True).save_pretrained("again")
print(json.dumps(transformers.AutoModel.from_pretrained("again", trust_remote_code=True).predict({names})))
"""
    expected = [model.predict(tmp_path / name)[0] for name in names]
    assert run_without_contrasort(code, tmp_path) == expected
    assert [answer["cluster"] < 0 for answer in expected] == [False, False, True, False]


@pytest.mark.parametrize(
    "values",
    [
        {"objective": "both"},
        {"resnet_depth": 35},
        {"augmented_views": 3},
        {"crop_scale": 0.0},
        {"blur_probability": 1.5},
        {"entropy_weight": -1.0},
        {"objective": "instance", "assignment": "cluster_head"},
    ],
)
def test_a_config_that_cannot_work_names_the_value(values):
    with pytest.raises(InputError, match=next(iter(values))):
        ContrastiveClusteringConfig(**values)


def test_an_unsuitable_encoder_is_refused(text_encoder, image_encoder, tmp_path):
    with pytest.raises(InputError, match="not a transformers image encoder"):
        load_image_model(text_encoder)
    with pytest.raises(InputError, match="Cannot load the encoder"):
        load_image_model(str(tmp_path))
    with pytest.raises(InputError, match="from scratch"):
        load_image_model(image_encoder, resnet_depth=18)


def test_an_encoder_whose_processor_file_names_no_class_loads_and_saves(image_encoder, tmp_path):
    folder = shutil.copytree(image_encoder, tmp_path / "encoder")
    values = json.loads((folder / "preprocessor_config.json").read_text())
    del values["image_processor_type"]
    (folder / "preprocessor_config.json").write_text(json.dumps(values))
    load_image_model(str(folder)).save_pretrained(tmp_path / "model")
    image = coloured_images(1)[0][0]
    found = ContrastiveClusteringModel.from_pretrained(tmp_path / "model").preprocess(image)
    assert torch.equal(found, load_image_model(image_encoder).preprocess(image))


def test_a_librarys_long_complaint_is_cut_short():
    with pytest.raises(InputError, match=r"\(No such type.*…\)\. Check") as caught, encoder_errors("mine"):
        raise ValueError("No such type. Known are: " + "bert, " * 900)
    assert len(str(caught.value)) < 500


def test_an_encoder_that_needs_another_package_says_so():
    with pytest.raises(InputError, match=r"not installed \(It requires timm\)"), encoder_errors("mine"):
        raise ImportError("\nIt requires timm.\nRestart afterwards.")
