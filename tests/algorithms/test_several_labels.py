import numpy as np
import pytest
from scipy import special

from contrasort.algorithms.several_labels import Blend, further_labels, matching_threshold


def test_the_blend_finds_the_weights_that_the_labels_were_drawn_with():
    generator, weights = np.random.default_rng(0), np.array([1, 0, 2, 0, 0.5, 0, -0.5, -1])
    signals = generator.normal(size=(4000, 6, 8)).astype(np.float32)
    signals[..., -1] = 1
    scores = signals @ weights
    odds = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True) ** 0.3

    blend = Blend.fit(signals, generator.random(odds.shape) < odds / (1 + odds))

    assert blend.weights == pytest.approx(weights, abs=0.12) and blend.competition == pytest.approx(
        0.3, abs=0.05
    )


def test_a_row_with_two_even_chances_has_a_second_label_one_time_in_four():
    assert further_labels(np.zeros((1, 2))) == pytest.approx(0.25)


def test_the_threshold_lets_through_as_many_further_labels_as_asked_for():
    chances = np.array([[0.9, 0.3, 0.1], [0.2, 0.05, 0.8], [0.02, 0.25, 0.01], [0.7, 0.1, 0.1]])

    one, two, none = (matching_threshold(special.logit(chances), own) for own in (0.25, 0.5, 0))

    assert 0.1 < two < 0.2 < one < 0.3 and none == 0.5
