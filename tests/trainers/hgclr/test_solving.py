from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse, special

from contrasort import HGCLRConfig, HGCLRForHierarchicalClassification
from contrasort.algorithms.calibration import fit_calibration
from contrasort.files.examples import numbered
from contrasort.inference.taxonomy_answers import batch_logits, embed
from contrasort.trainers.hgclr.evidence import Evidence
from contrasort.trainers.hgclr.examples import near_duplicate_groups, split_off_validation
from contrasort.trainers.hgclr.label_contrast import LabelContrast, train_branch
from contrasort.trainers.hgclr.mixing import PRIOR_MIX, Mix
from contrasort.trainers.hgclr.solving import HeadSolver, Solved
from support.tiny_taxonomy import PATHS, labelled_texts


def test_the_saved_head_computes_the_weighted_signals(text_encoder):
    values = {
        "taxonomy": [*PATHS, ["nature", "hail storm"]],
        "head": "paths",
        "pooling": "mean",
        "max_length": 32,
    }
    model = HGCLRForHierarchicalClassification.from_backbone(text_encoder, **values)
    texts, labels = labelled_texts(8)
    examples = numbered(texts, [[tuple(label.split(" > "))] for label in labels], "the rows")
    examples = replace(examples, tokens=model.tokenize(texts))
    embeddings, new = embed(model, examples.tokens), model.tokenize(["hail storm hail apple", "hail sport"])
    solver, mix = HeadSolver(model, embeddings.mean(0), seed=0), Mix(PRIOR_MIX.weights + 0.3, 0.0)
    names, words = solver._prepare(examples)
    evidence = Evidence(solver.unit(embeddings), words, solver.targets(examples), names)
    scores = evidence.of(solver.unit(embed(model, new)), solver._words(new)) @ mix.weights

    evidence.fill(model.path_head, mix.weights)
    model.path_head.centre.copy_(torch.from_numpy(solver.centre))

    [(rows, logits)] = batch_logits(model, new, embed(model, new))
    np.testing.assert_allclose(logits[:, solver.ends].sigmoid(), special.softmax(scores[rows], 1), atol=1e-4)


def test_the_contrastive_stage_learns_what_a_linear_head_cannot():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3000, 4)).astype(np.float32)
    unit, label = (
        points / np.linalg.norm(points, axis=1, keepdims=True),
        (points[:, 0] * points[:, 1] > 0) * 1,
    )
    config, targets = HGCLRConfig(taxonomy=[["a", "x"], ["a", "y"]]), np.eye(2, dtype=np.float32)[label]
    start = Solved(PRIOR_MIX, np.arange(2500), np.zeros((2500, 2), np.float32), np.zeros(2))

    branch, history = train_branch(config, unit[:3], unit, sparse.csr_matrix(targets), start, seed=0)

    assert (branch(torch.from_numpy(unit[2500:])).argmax(1).numpy() == label[2500:]).mean() > 0.85
    assert history[-1]["contrastive"] < history[0]["contrastive"]


def test_folding_the_label_vectors_into_the_branch_changes_no_score():
    torch.manual_seed(0)
    stage = LabelContrast(HGCLRConfig(taxonomy=PATHS), torch.randn(7, 6), 0.0).eval()
    torch.nn.init.normal_(stage.gain, std=0.1)
    unit, targets = torch.randn(4, 6), torch.eye(4)

    trained = stage(unit, torch.zeros(4, 4), targets)["loss_terms"]["classification"]

    torch.testing.assert_close(
        trained, torch.nn.functional.cross_entropy(stage.as_branch(torch.ones(4).bool())(unit), targets)
    )


def test_calibration_recovers_a_known_distortion_and_distrusts_a_few_rows():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 3, 20_000)
    right = rng.random(len(odds)) < special.expit(0.5 * odds - 0.4)

    assert fit_calibration(special.expit(odds), right) == pytest.approx([0.5, -0.4], abs=0.05)
    assert fit_calibration([0.9], np.array([True]), expected=[0.6, -1]) == pytest.approx([0.6, -1], abs=0.1)
    assert fit_calibration([0.9, 0.95], np.array([True, True])) == pytest.approx([1, 0], abs=0.15)


def test_near_copies_are_held_out_together_and_every_label_keeps_a_row():
    texts = [f"Product number {row // 3:05} review {row}" for row in range(60)] + ["alone"]
    examples = numbered(texts, [[("a",)]] * 60 + [[("b",)]], "the rows")
    for seed in range(5):
        train, validation = split_off_validation(examples, seed=seed)

        assert len(validation) == 12 and len(train) == 49
        assert "alone" in train.texts
        assert not {text[:20] for text in train.texts} & {text[:20] for text in validation.texts}


def test_a_labels_template_does_not_make_its_rows_one_group():
    examples = numbered(
        [f"Automatic alert from server {row}" for row in range(10)], [[("a",)]] * 10, "the rows"
    )

    assert len(near_duplicate_groups(examples)) == 10
