import pytest

from support.tiny import topic_texts


@pytest.fixture(scope="session")
def fitted(text_encoder):
    """A `fast` clusterer with its texts and their topics. Do not change it."""
    from contrasort import TextClusterer

    texts, topics = topic_texts()
    return TextClusterer(4, encoder=text_encoder).fit(texts), texts, topics
