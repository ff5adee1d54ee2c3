from types import SimpleNamespace

import pytest
import torch

from contrasort.inference.backbones import load_image_model, new_resnet_model
from contrasort.trainers.cc import epochs as epochs_module
from contrasort.trainers.cc.epochs import Epochs, Squares
from contrasort.trainers.cc.views import ImageViews
from support.tiny_images import TINY_RESNET, coloured_images

NOTHING = {"crop_scale": 1.0, "flip_probability": 0.0, "jitter_probability": 0.0, "grey_probability": 0.0}


def views_of(images, **values):
    torch.manual_seed(0)
    model = new_resnet_model(**TINY_RESNET, **values)
    return ImageViews(model.config, model.preprocessor)(images[:, None])


@pytest.fixture(scope="module")
def images():
    return torch.randint(40, 200, (400, 3, 16, 16), generator=torch.Generator().manual_seed(0)).byte()


def changed(view, images):
    return (view - images / 255).abs().amax((1, 2, 3)) > 1e-3


@pytest.mark.parametrize(
    ("name", "probability"),
    [
        ("flip_probability", 0.5),
        ("jitter_probability", 0.8),
        ("grey_probability", 0.2),
        ("blur_probability", 0.5),
    ],
)
def test_each_augmentation_is_drawn_for_each_image_and_view_at_its_rate(images, name, probability):
    first, second = (
        changed(view, images) for view in views_of(images, **NOTHING | {name: probability}).unbind(1)
    )
    assert first.float().mean().item() == pytest.approx(probability, abs=0.08)
    assert (first & second).float().mean().item() == pytest.approx(probability**2, abs=0.08)


def test_crops_keep_between_the_least_share_and_all_of_the_area():
    ramp = torch.arange(64).expand(64, 64)
    coordinates = torch.stack([ramp, ramp.T, ramp]).byte().expand(300, -1, -1, -1)
    crops = views_of(coordinates, **NOTHING | {"crop_scale": 0.25})[:, 0] * 255
    width, height = (crops.amax((2, 3)) - crops.amin((2, 3)) + 1)[:, :2].unbind(1)
    area = width * height / 64**2
    assert 0.23 < area.min() < 0.3 and 0.9 < area.max() < 1.01
    assert 0.7 < (width / height).min() < (width / height).max() < 1.4


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_ablations_leave_views_unaugmented(images, count):
    views = views_of(images, augmented_views=count)
    assert [bool(changed(view, images).any()) for view in views.unbind(1)] == [count > 0, count > 1]
    assert views.min() >= 0 and views.max() <= 1


def test_an_unaugmented_view_is_normalised_as_in_prediction(image_encoder):
    model = load_image_model(image_encoder, augmented_views=0)
    image = coloured_images(1)[0][0].resize((1, 1)).resize((40, 30))
    view = ImageViews(model.config, model.preprocessor)(Squares(model, [image])[0][None, None])[0, 0]
    torch.testing.assert_close(view, model.preprocess(image))


def test_a_large_folder_is_decoded_as_it_is_drawn_with_the_same_result(monkeypatch):
    model, pictures = new_resnet_model(**TINY_RESNET), coloured_images(2)[0]
    held = Squares(model, pictures)
    monkeypatch.setattr(epochs_module, "MEMORY_BYTES", 100)
    streamed = Epochs(Squares(model, pictures), unlabelled=0, batch_size=3, seed=0)
    assert streamed.squares.pixels is None
    assert torch.equal(
        torch.stack([x for x, _ in streamed.__getitems__([0, 1])]), held.pixels[streamed.order[:2]]
    )


def test_each_epoch_is_whole_batches_of_unlabelled_images_and_then_of_the_rest():
    epochs = Epochs(torch.arange(23), unlabelled=13, batch_size=4, seed=0)
    orders = []
    for epoch in (0, 1, 1.5):  # A run that resumes in the middle of an epoch must find the same order.
        epochs.on_epoch_begin(None, SimpleNamespace(epoch=epoch), None)
        items = [(int(epochs[place][0]), epochs[place][1] < 0) for place in range(len(epochs))]
        assert [flag for _, flag in items] == [index >= 10 for index, _ in items] == [True] * 12 + [False] * 8
        assert len(set(items)) == 20
        orders.append(items)
    assert orders[0] != orders[1] == orders[2]
