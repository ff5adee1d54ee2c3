import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertConfig

from contrasort import InputError, SCCLConfig, SCCLModel
from contrasort.modeling.losses import nt_xent
from contrasort.modeling.modeling_sccl import mean_kl, student_t_log_assignment, target_log_distribution


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))


def looped_nt_xent(first, second, temperature):
    rows = first + second
    total = 0
    for i, row in enumerate(rows):
        odds = [math.exp(cosine(row, other) / temperature) for other in rows]
        total -= math.log(odds[(i + len(first)) % len(rows)] / (sum(odds) - odds[i]))
    return total / len(rows)


def looped_q(rows, centroids, alpha):
    kernel = [[(1 + math.dist(e, mu) ** 2 / alpha) ** (-(alpha + 1) / 2) for mu in centroids] for e in rows]
    return [[value / sum(row) for value in row] for row in kernel]


def looped_p(q):
    sharpened = [[value**2 / sum(other[k] for other in q) for k, value in enumerate(row)] for row in q]
    return [[value / sum(row) for value in row] for row in sharpened]


def looped_kl(p, q):
    return sum(
        a * math.log(a / b) for rows in zip(p, q, strict=True) for a, b in zip(*rows, strict=True)
    ) / len(p)


def small_model(**values):
    encoder = BertConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8, vocab_size=20
    )
    torch.manual_seed(0)
    return SCCLModel(SCCLConfig(encoder_config=encoder, num_clusters=3, **values)).eval()


def test_nt_xent_of_two_opposite_items_by_hand():
    views = torch.tensor([[2.0, 0.0], [-5.0, 0.0]])
    # The partner is at cosine 1, and both rivals are at cosine -1.
    assert nt_xent(views, views, temperature=0.5).item() == pytest.approx(
        math.log(1 + 2 * math.exp(-4)), rel=1e-5
    )


@given(st.integers(1, 6), st.integers(2, 5), st.floats(0.2, 2), st.integers(0, 999))
def test_nt_xent_matches_a_loop(count, width, temperature, seed):
    first, second = torch.randn(2, count, width, generator=torch.Generator().manual_seed(seed))
    expected = looped_nt_xent(first.tolist(), second.tolist(), temperature)
    assert nt_xent(first, second, temperature=temperature).item() == pytest.approx(expected, abs=1e-4)


def test_nt_xent_stays_float32_and_finite_under_autocast_at_a_tiny_temperature():
    views = torch.randn(4, 8, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        loss = nt_xent(views, views.roll(1, 0), temperature=1e-3)
    assert loss == nt_xent(views, views.roll(1, 0), temperature=1e-3)
    assert loss.isfinite()


def test_assignment_and_target_by_hand():
    log_q = student_t_log_assignment(torch.tensor([[0.0], [1.0]]), torch.tensor([[0.0], [2.0]]), alpha=1)
    # Kernels: (1, 1/5) and (1/2, 1/2). The columns of q then sum to 4/3 and 2/3.
    torch.testing.assert_close(log_q.exp(), torch.tensor([[5 / 6, 1 / 6], [1 / 2, 1 / 2]]))
    torch.testing.assert_close(
        target_log_distribution(log_q).exp(), torch.tensor([[25 / 27, 2 / 27], [1 / 3, 2 / 3]])
    )


@given(st.integers(1, 6), st.integers(2, 5), st.sampled_from([0.5, 1.0, 10.0]), st.integers(0, 999))
def test_clustering_loss_matches_a_loop(count, clusters, alpha, seed):
    rows, centroids = torch.randn(count + clusters, 4, generator=torch.Generator().manual_seed(seed)).split(
        [count, clusters]
    )
    q = looped_q(rows.tolist(), centroids.tolist(), alpha)
    log_q = student_t_log_assignment(rows, centroids, alpha=alpha)
    assert mean_kl(target_log_distribution(log_q), log_q).item() == pytest.approx(
        looped_kl(looped_p(q), q), abs=1e-5
    )


def test_the_gradient_is_the_one_derived_for_a_constant_target():
    rows, centroids = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(1))
    rows.requires_grad_()
    log_q = student_t_log_assignment(rows, centroids, alpha=2.0)
    mean_kl(target_log_distribution(log_q), log_q).backward()
    q = looped_q(rows.tolist(), centroids.tolist(), 2.0)
    offsets = rows.detach()[:, None] - centroids
    pull = (torch.tensor(looped_p(q)) - torch.tensor(q)) / (1 + offsets.square().sum(2) / 2)
    torch.testing.assert_close(rows.grad, (3 / 2) * (pull[..., None] * offsets).sum(1) / 3)


def test_the_model_adds_the_weighted_terms_of_the_right_views():
    model = small_model(instance_weight=7.0, clustering_weight=0.5, consistency_weight=2.0, alpha=10.0)
    ids = torch.randint(1, 20, (5, 3, 6))
    mask = (torch.arange(6) < torch.randint(2, 7, (5, 3, 1))).long()
    with torch.no_grad():
        alone = [[ids[i, v][mask[i, v].bool()][None] for i in range(5)] for v in range(3)]
        views = [torch.cat([model.encoder(row).last_hidden_state.mean(1) for row in rows]) for rows in alone]
        instance = looped_nt_xent(*(model.projector(view).tolist() for view in views[1:]), 0.5)
        q = [looped_q(view.tolist(), model.centroids.tolist(), 10.0) for view in views]
        output = model(ids, mask)
    clustering, consistency = looped_kl(looped_p(q[0]), q[0]), looped_kl(q[0], q[1]) + looped_kl(q[0], q[2])
    expected = {"instance_loss": instance, "clustering_loss": clustering, "consistency_loss": consistency}
    assert {name: term.item() for name, term in output.loss_terms.items()} == pytest.approx(
        expected, abs=1e-5
    )
    assert output.loss.item() == pytest.approx(7 * instance + 0.5 * clustering + 2 * consistency, abs=1e-4)


@pytest.mark.parametrize(
    ("objective", "terms"),
    [
        ("joint", {"instance_loss", "clustering_loss"}),
        ("instance", {"instance_loss"}),
        ("clustering", {"clustering_loss"}),
    ],
)
def test_each_objective_has_its_terms_and_no_unused_parameter(objective, terms):
    model = small_model(objective=objective).train()
    output = model(torch.randint(1, 20, (4, 3, 5)))
    output.loss.backward()
    assert set(output.loss_terms) == terms
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


@pytest.mark.parametrize(
    "values", [{"num_clusters": 1}, {"objective": "both"}, {"temperature": 0}, {"alpha": -1}]
)
def test_a_config_that_cannot_work_names_the_value(values):
    with pytest.raises(InputError, match=next(iter(values))):
        SCCLConfig(**values)
