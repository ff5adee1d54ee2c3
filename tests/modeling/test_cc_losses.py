import copy
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from contrasort.inference.backbones import new_resnet_model
from contrasort.modeling.modeling_cc import cluster_contrast, size_divergence
from support.tiny_images import TINY_RESNET


def naive_contrast(first, second, temperature):
    """The paper's equations on lists of vectors, one term at a time."""

    def score(a, b):
        return math.exp(
            sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b) / temperature
        )

    vectors, total = first + second, 0.0
    for i, vector in enumerate(vectors):
        rivals = sum(score(vector, other) for j, other in enumerate(vectors) if j != i)
        total -= math.log(score(vector, vectors[(i + len(first)) % len(vectors)]) / rivals)
    return total / len(vectors)


def naive_entropy_term(columns):
    shares = [sum(column) / len(column) for column in columns]
    return math.log(len(shares)) + sum(share * math.log(share) for share in shares)


def tiny(**values):
    torch.manual_seed(0)
    return new_resnet_model(**TINY_RESNET, num_clusters=3, **values)


def test_the_loss_matches_the_papers_equations():
    model, pixels = tiny(entropy_weight=2.5).train(), torch.rand(6, 2, 3, 16, 16)
    pixels[:, 1] *= 3  # Were the views normalised in one batch, this would show.
    model.cluster_projector[2].weight.data *= 20
    with torch.no_grad():
        features = [model.encoder(pixels[:, view]).pooler_output.flatten(1) for view in (0, 1)]
        rows = [model.instance_projector(h).tolist() for h in features]
        columns = [model.cluster_projector(h).softmax(1).T.tolist() for h in features]
        output = model(pixel_values=pixels)
    expected = {
        "instance_loss": naive_contrast(*rows, 0.5),
        "cluster_loss": naive_contrast(*columns, 1.0),
        "entropy_loss": sum(map(naive_entropy_term, columns)),
    }

    assert {name: term.item() for name, term in output.loss_terms.items()} == pytest.approx(
        expected, rel=1e-4
    )
    assert output.loss.item() == pytest.approx(
        sum(expected.values()) + 1.5 * expected["entropy_loss"], rel=1e-4
    )


@pytest.mark.parametrize("count", [2, 5])
def test_cluster_loss_has_a_closed_form_for_a_perfect_even_partition(count):
    assignments = torch.eye(count).repeat(3, 1)
    # Each column has one partner at cosine 1, and 2K - 2 rivals at cosine 0.
    expected = math.log(1 + (2 * count - 2) / math.e)
    assert cluster_contrast(assignments, assignments, temperature=1).item() == pytest.approx(expected)
    assert size_divergence(assignments, torch.full((count,), 1 / count)).item() == pytest.approx(0, abs=1e-6)


def test_empty_clusters_cost_log_k_and_give_finite_gradients():
    collapsed = torch.tensor([[1.0, 0, 0, 0]] * 5, requires_grad=True)
    term = size_divergence(collapsed, torch.full((4,), 0.25))
    (term + cluster_contrast(collapsed, collapsed, temperature=1)).backward()
    assert term.item() == pytest.approx(math.log(4))
    assert collapsed.grad.isfinite().all()


@given(st.integers(2, 9), st.integers(2, 6), st.integers(0, 1000))
def test_cluster_terms_match_loops_at_any_shape(batch, count, seed):
    first, second = (3 * torch.randn(2, batch, count, generator=torch.Generator().manual_seed(seed))).softmax(
        2
    )
    contrast = naive_contrast(first.T.tolist(), second.T.tolist(), 0.7)
    assert cluster_contrast(first, second, temperature=0.7).item() == pytest.approx(contrast, rel=1e-4)
    entropy = size_divergence(first, torch.full((count,), 1 / count)).item()
    assert entropy == pytest.approx(naive_entropy_term(first.T.tolist()), abs=1e-5)


def test_starting_from_an_uneven_partition_keeps_it_and_does_not_push_sizes_level():
    model = tiny(assignment="centres")
    clusters = torch.tensor([0] * 120 + [1] * 50 + [2] * 30)
    embeddings = torch.randn(3, 32)[clusters] + 0.1 * torch.randn(200, 32)
    model.start_from(embeddings, clusters)

    assert torch.equal(model.cluster_projector(embeddings).argmax(1), clusters)
    terms = model(embeddings=embeddings[:, None].expand(-1, 3, -1)).loss_terms
    assert terms["entropy_loss"] < 0.01  # Against equal sizes it would be 0.32.


@pytest.mark.parametrize(
    ("values", "inputs", "terms"),
    [
        ({}, {}, {"instance_loss", "cluster_loss", "entropy_loss"}),
        ({"objective": "instance"}, {}, {"instance_loss"}),
        ({"objective": "cluster"}, {}, {"cluster_loss", "entropy_loss"}),
        ({}, {"instance_only": True}, {"instance_loss"}),
    ],
)
def test_each_ablation_has_its_own_terms_and_no_unused_parameter(values, inputs, terms):
    model = tiny(**values).train()
    output = model(pixel_values=torch.rand(4, 2, 3, 16, 16), **inputs)
    output.loss.backward()
    assert set(output.loss_terms) == terms
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


def test_gradient_caching_gives_the_same_gradients_and_counts_each_batch_once():
    plain, pixels = tiny().train(), torch.rand(6, 2, 3, 16, 16)
    cached = copy.deepcopy(plain)
    cached.chunk_size = 6
    for model in (plain, cached):
        model(pixel_values=pixels).loss.backward()

    torch.testing.assert_close(cached.state_dict(), plain.state_dict())
    torch.testing.assert_close([p.grad for p in cached.parameters()], [p.grad for p in plain.parameters()])
