import numpy as np
import pytest
from PIL import Image
from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessorPil

from contrasort import ImageClusterer, InputError
from contrasort.naming.base import Named
from contrasort.naming.images import telling_labels
from contrasort.naming.opening import open_namer
from support.tiny_images import coloured_images


def save_classifier(folder, labels):
    """A ViT that gives class 0, 1 or 2 to a red, green or blue image: it only passes on the mean colour."""
    sizes = {"hidden_size": 3, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 1}
    config = ViTConfig(image_size=8, patch_size=8, id2label=dict(enumerate(labels)), **sizes)
    model = ViTForImageClassification(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_(name.endswith("weight") and weight.dim() == 1)
        if weight.shape[:2] == (3, 3):
            weight[range(3), range(3)] = 4
    model.save_pretrained(folder)
    ViTImageProcessorPil(size={"height": 8, "width": 8}).save_pretrained(folder)
    return folder


def test_groups_get_the_first_synonym_of_a_label_that_recurs(tmp_path, caplog):
    namer = open_namer(save_classifier(tmp_path, ["cherry, red fruit", "lime_tree", "plum"]), images=True)
    images = coloured_images(9)[0]
    # The green group has one blue image. The last group has nothing readable.
    items = [*images[:19], Image.new("RGB", (1, 20_000), "red"), b"no image"]

    names = namer.name_groups(items, np.array([0] * 9 + [1] * 10 + [0, 2]), [], [0, 1, 2])

    assert names == {0: Named("cherry", keywords=("cherry",)), 1: Named("lime tree", keywords=("lime tree",))}
    assert "1 of 3 groups" in caplog.text


def test_a_name_tells_its_group_from_the_others_and_is_given_once():
    shares = np.array(
        [[0.5, 0.4, 0.0, 0.01], [0.6, 0.0, 0.1, 0.0], [0.9, 0.0, 0.0, 0.0], [0.5, 0.0, 0.0, 0.0]]
    )

    # Label 0 scores share² / 2.5: 0.1, 0.144, 0.324 and 0.1. The others score their share.
    assert telling_labels(shares, range(4)) == [[1, 0], [2, 0], [0], []]
    assert telling_labels(shares, [1]) == [[0, 2]]


def test_only_a_classifier_with_named_classes_is_taken(tmp_path, text_encoder, image_encoder):
    for folder in (text_encoder, image_encoder, save_classifier(tmp_path, [f"LABEL_{n}" for n in range(3)])):
        with pytest.raises(InputError, match="such as google/vit-base-patch16-224"):
            open_namer(folder, images=True)


def test_a_clusterers_labels_are_saved_and_follow_a_new_name(tmp_path, image_encoder):
    images, namer = coloured_images(6)[0], save_classifier(tmp_path / "namer", ["cherry", "lime", "plum"])
    ImageClusterer(3, encoder=image_encoder, namer=namer).fit(images).save_pretrained(tmp_path / "model")
    saved = ImageClusterer.from_pretrained(tmp_path / "model")
    names = saved.cluster_names_
    assert sorted(names) == ["cherry", "lime", "plum"]
    assert saved.edit(images, rename={0: "Mine"}).keywords_ == [[name] for name in names]
