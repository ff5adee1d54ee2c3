import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.modeling.path_scoring import PathDecoder, PathHead

# The nodes, in order: a, a > x, a > y, b. A path may also end at a.
TREE = {"taxonomy": [["a", "x"], ["a", "y"], ["b"]], "inner_ends": [0], "decoding": "paths"}
any_logits = st.lists(st.floats(-200, 200), min_size=4, max_size=4)


def answer(probabilities, config=(), **options):
    decoder = PathDecoder(HGCLRConfig(**(TREE | dict(config))))
    return decoder(torch.tensor([probabilities]).logit(), **options)[0].as_dict()


def test_the_likeliest_end_point_wins_at_any_depth():
    # a is likelier than b, but its 0.6 is shared three ways.
    found = answer([0.6, 0.3, 0.2, 0.4], top_k=9)

    assert (found["label"], found["confidence"]) == ("b", pytest.approx(0.4))
    assert [row["label"] for row in found["alternatives"]] == ["a > x", "a > y", "a"]
    assert [row["confidence"] for row in found["alternatives"]] == pytest.approx([0.3, 0.2, 0.1], abs=1e-6)


def test_a_path_ends_at_an_inner_node_only_if_paths_may_end_there():
    assert answer([0.9, 0.2, 0.1, 0.1])["label"] == "a"
    assert answer([0.9, 0.2, 0.1, 0.1], {"inner_ends": []})["label"] == "a > x"


@pytest.mark.parametrize(
    ("minimum", "label", "confidence"), [(0.4, "a > x", 0.5), (0.6, "a", 0.9), (0.95, "", 0.9)]
)
def test_an_unsure_answer_backs_off_to_the_deepest_sure_ancestor(minimum, label, confidence):
    found = answer([0.9, 0.5, 0.4, 0.1], min_confidence=minimum)

    assert (found["label"], found["confidence"]) == (label, pytest.approx(confidence))


def test_several_paths_are_given_with_the_chance_that_all_is_right():
    under = [1 - 0.1 * 0.8, 0.9, 0.2, 0.7]
    found = answer(under, {"multi_path": True})

    assert found["label"] == "a > x | b"
    assert found["confidence"] == pytest.approx(0.9 * 0.8 * 0.7 / (1 - 0.1 * 0.8 * 0.3), abs=1e-5)
    assert answer(under, {"multi_path": True}, min_confidence=0.8)["label"] == "a > x"


def test_the_papers_threshold_may_give_nothing_or_skip_a_parent():
    decoder = PathDecoder(HGCLRConfig(taxonomy=TREE["taxonomy"]))
    answers = decoder(torch.tensor([[0.4, 0.3, 0.1, 0.2], [0.4, 0.6, 0.1, 0.7]]).logit())

    assert [found.paths for found in answers] == [[], [("a", "x"), ("b",)]]


def test_log_odds_stay_exact_near_certainty():
    logits = PathHead(HGCLRConfig(**TREE)).node_logits(torch.tensor([[-50.0, 30, 30, 0]]))

    assert logits[0, 0].item() == pytest.approx(30 + math.log(2))


def test_calibration_maps_the_log_odds():
    found = answer([0.2, 0.1, 0.1, 0.8], {"calibration": [0.5, 0.0]})

    assert found["confidence"] == pytest.approx(2 / 3)  # Odds of 4 become 2.


@given(any_logits, st.booleans(), st.floats(0, 1))
def test_any_logits_give_valid_paths_and_backing_off_only_shortens_them(logits, multi_path, minimum):
    config = HGCLRConfig(**TREE | {"inner_ends": []}, multi_path=multi_path, calibration=[0.8, -0.2])
    decoder, row = PathDecoder(config), torch.tensor([logits])
    best, sure = decoder(row, top_k=3)[0], decoder(row, min_confidence=minimum)[0]

    assert best.paths and set(best.paths) <= {("a", "x"), ("a", "y"), ("b",)}
    assert 0 <= best.confidence <= 1
    assert multi_path or best.confidence + sum(value for _, value in best.alternatives) <= 1 + 1e-6
    assert all(any(path[: len(short)] == short for path in best.paths) for short in sure.paths)
    assert not sure.paths or sure.confidence >= minimum


@given(st.lists(st.floats(-6, 6), min_size=4, max_size=4), st.booleans())
def test_the_decoder_recovers_the_path_heads_probability_of_every_end_point(scores, multi_path):
    config = HGCLRConfig(**TREE, multi_path=multi_path)
    row = torch.tensor([scores])
    ending = PathDecoder(config).probabilities(PathHead(config).node_logits(row))[1]

    torch.testing.assert_close(
        ending.float(), row.sigmoid() if multi_path else row.softmax(1), atol=1e-4, rtol=0
    )
