import pickle

import pandas as pd
import pytest
from datasets import Dataset
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from contrasort import HierarchicalClassifier, ImageClusterer, TextClusterer
from support.tiny import topic_texts
from support.tiny_images import save_image_encoder, save_image_folder

# scikit-learn's other checks fit on tables of numbers.
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
    "check_valid_tag_types",
]


@pytest.mark.parametrize("kind", [TextClusterer, ImageClusterer, HierarchicalClassifier])
def test_the_checks_that_need_no_numeric_input(kind):
    for name in CHECKS:
        getattr(estimator_checks, name)(kind.__name__, kind())
    with pytest.raises(NotFittedError):
        kind().predict(["apple"])


@pytest.fixture(params=["texts", "images", "taxonomy"])
def case(request, text_encoder, tmp_path):
    texts, topics = topic_texts(10)
    if request.param == "texts":
        return TextClusterer(4, encoder=text_encoder), texts, None
    if request.param == "taxonomy":
        return HierarchicalClassifier(encoder=text_encoder), texts, [f"all > {topic}" for topic in topics]
    paths = [str(path) for path in save_image_folder(tmp_path / "photos", 5)]
    return ImageClusterer(3, encoder=save_image_encoder(tmp_path / "encoder")), paths, None


def test_clone_pickle_pipeline_and_columns_agree(case):
    estimator, items, labels = case
    settings = estimator.get_params()
    expected = list(estimator.fit(items, labels).predict(items))
    assert estimator.get_params() == settings
    assert len(set(expected)) > 2
    assert list(pickle.loads(pickle.dumps(estimator)).predict(items)) == expected
    frame = pd.DataFrame({"item": items}, index=range(7, 7 + len(items)))
    pipeline = make_pipeline(FunctionTransformer(lambda table: table["item"]), clone(estimator))
    assert list(pipeline.fit(frame, labels).predict(frame)) == expected
    assert list(estimator.predict(Dataset.from_dict({"item": items})["item"])) == expected
