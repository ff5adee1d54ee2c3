import pytest

from support.tiny_images import save_image_encoder, save_image_folder


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    return save_image_encoder(tmp_path_factory.mktemp("tiny-dinov2"))


@pytest.fixture
def photos(tmp_path):
    """A folder of 36 images in three subfolders."""
    save_image_folder(tmp_path / "photos")
    return tmp_path / "photos"
