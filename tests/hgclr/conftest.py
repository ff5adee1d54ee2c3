import pytest

from contrasort import HierarchicalClassifier
from support.tiny_taxonomy import labelled_texts


@pytest.fixture(scope="session")
def fitted(text_encoder):
    """A `fast` classifier. Tests must not change it."""
    return HierarchicalClassifier(preset="fast", encoder=text_encoder).fit(*labelled_texts())
