import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.files.examples import numbered
from contrasort.modeling import label_encoders, positive_samplers
from contrasort.modeling.label_encoders import LabelEncoder, TreeBias
from contrasort.modeling.positive_samplers import TokenSelector, random_mask, straight_through_mask
from contrasort.trainers.hgclr.finetuning import derive_keep_threshold

PATHS = [["a", "x", "p"], ["a", "x", "q"], ["a", "y"], ["b", "x"], ["c"]]
WIDTH, HEADS = 8, 2


def randomised(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module.eval()


def encoder_of(**values):
    config = HGCLRConfig(taxonomy=PATHS, graph_heads=HEADS, **values)
    return randomised(LabelEncoder(config, WIDTH)), config.tree(), torch.randn(len(config.taxonomy), WIDTH)


def naive_bias(bias, tree, i, j):
    """The edges between two nodes are those above one of them and not the other."""
    above = [{tree.nodes[node][:n] for n in range(1, len(tree.nodes[node]) + 1)} for node in (i, j)]
    edges = above[0] ^ above[1]
    spatial = bias.distance.weight[len(edges) - 1, 0] if edges and bias.distance else 0
    edge = sum(bias.edge.weight[tree.index[e], 0] for e in edges) / len(edges) if edges and bias.edge else 0
    return torch.as_tensor(spatial + edge, dtype=torch.float32)


@pytest.mark.parametrize("values", [{}, {"spatial_encoding": False}, {"edge_encoding": False}])
def test_the_graphormer_matches_a_naive_loop(values):
    encoder, tree, names = encoder_of(**values)
    layer, size = encoder.layers[0], WIDTH // HEADS
    f = encoder.ids.weight + names
    expected = []
    for i in range(len(tree)):
        mixed = []
        for head in range(HEADS):
            part = slice(head * size, (head + 1) * size)
            scores = [
                layer.query(f[i])[part] @ layer.key(f[j])[part] / math.sqrt(size)
                + naive_bias(encoder.bias, tree, i, j)
                for j in range(len(tree))
            ]
            total = sum(score.exp() for score in scores)
            mixed.append(sum(score.exp() / total * layer.value(f[j])[part] for j, score in enumerate(scores)))
        expected.append(layer.norm(f[i] + layer.output(torch.cat(mixed))))

    torch.testing.assert_close(encoder(names), torch.stack(expected), atol=1e-5, rtol=1e-5)


@given(st.lists(st.lists(st.sampled_from("ab"), min_size=1, max_size=4), min_size=1, max_size=4))
def test_the_bias_of_any_tree_matches_its_paths(paths):
    config = HGCLRConfig(taxonomy=paths)
    tree, bias = config.tree(), randomised(TreeBias(config))
    nodes = range(len(tree))
    expected = torch.stack([torch.stack([naive_bias(bias, tree, i, j) for j in nodes]) for i in nodes])

    torch.testing.assert_close(bias(torch.tensor(tree.ancestor_table()), torch.tensor(nodes)), expected)


def test_attention_in_blocks_gives_the_same_vectors_and_gradients(monkeypatch):
    encoder, _, names = encoder_of(graph_layers=2)
    results = []
    for limit in (1 << 24, 40):
        monkeypatch.setattr(label_encoders, "_SCORES_AT_ONCE", limit)
        vectors = encoder(names)
        results.append([vectors, *torch.autograd.grad(vectors.sin().sum(), list(encoder.parameters()))])

    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(encoder(names, torch.tensor([5, 1])), results[0][0][[5, 1]])


def test_five_thousand_nodes_build_no_table_of_nodes_by_nodes():
    paths = [[str(a), str(b), str(c)] for a in range(10) for b in range(20) for c in range(24)]
    encoder = LabelEncoder(HGCLRConfig(taxonomy=paths, graph_heads=1, dropout=0.0), WIDTH)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t):
        vectors = encoder(None)

    assert len(vectors) == 5010
    assert sum(saved) + sum(tensor.numel() for tensor in encoder.state_dict().values()) < 5010**2 / 20


def neighbours(tree):
    links = torch.eye(len(tree))
    for child, parent in enumerate(tree.parents):
        if parent >= 0:
            links[child, parent] = links[parent, child] = 1
    return links


def test_gcn_is_the_normalised_sum_over_neighbours_and_self():
    encoder, tree, names = encoder_of(graph_encoder="gcn", label_ids=False)
    links, layer = neighbours(tree), encoder.convolution
    scale = links.sum(1).rsqrt()

    torch.testing.assert_close(
        encoder(names), (scale[:, None] * links * scale) @ layer.lin(names) + layer.bias
    )


def test_gat_attends_to_neighbours_and_self():
    encoder, tree, names = encoder_of(graph_encoder="gat", label_ids=False)
    layer = encoder.convolution
    h = layer.lin(names)
    scores = F.leaky_relu((h @ layer.att_dst[0, 0])[:, None] + h @ layer.att_src[0, 0], 0.2)

    torch.testing.assert_close(encoder(names), (scores + neighbours(tree).log()).softmax(1) @ h + layer.bias)


def test_without_a_graph_encoder_labels_are_their_features():
    encoder, _, names = encoder_of(graph_encoder="none")

    torch.testing.assert_close(encoder(names), names + encoder.ids.weight)


def test_the_mask_is_exactly_binary_and_only_kept_tokens_pass_gradients():
    share = torch.tensor([0.01, 0.3, 0.7], requires_grad=True)
    mask = straight_through_mask(share, threshold=0.02)
    (mask * torch.tensor([2.0, 3.0, 5.0])).sum().backward()

    assert mask.tolist() == [0, 1, 1]
    assert share.grad.tolist() == [0, 3, 5]


@pytest.mark.parametrize("gumbel_input", ["probabilities", "log_probabilities"])
def test_the_selector_follows_the_papers_formula(monkeypatch, gumbel_input):
    config = HGCLRConfig(
        graph_heads=HEADS, gumbel_input=gumbel_input, gumbel_temperature=0.7, keep_threshold=0.4
    )
    selector = randomised(TokenSelector(config, WIDTH, WIDTH))
    words, labels, noise = torch.randn(30, WIDTH), torch.randn(5, WIDTH), torch.randn(30, 5) / 3
    monkeypatch.setattr(positive_samplers, "gumbel_noise", lambda like: noise)
    q, k = selector.query(words), selector.key(labels)
    pi = ((q[:, :4] @ k[:, :4].T / 2).softmax(1) + (q[:, 4:] @ k[:, 4:].T / 2).softmax(1)) / 2
    p = (((pi if gumbel_input == "probabilities" else pi.log()) + noise) / 0.7).softmax(1)
    expected = (p[:, 0] + p[:, 3] > 0.4).float()

    assert 0 < expected.mean() < 1
    assert selector(words[None], torch.tensor([[1.0, 0, 0, 1, 0]]), labels)[0].tolist() == expected.tolist()


@pytest.mark.parametrize("nodes", [10, 1000])
def test_the_derived_gamma_keeps_the_wanted_share_in_any_taxonomy(nodes):
    config = HGCLRConfig(taxonomy=[["top", str(leaf)] for leaf in range(nodes - 1)])
    examples = numbered(["text"] * 20, [[("top", "0")]] * 20, "the rows")
    config.keep_threshold = derive_keep_threshold(config, examples, keep_share=0.3, seed=0)
    targets = torch.zeros(1, nodes).index_fill(1, torch.tensor([0, 1]), 1)
    torch.manual_seed(1)

    assert random_mask(targets, 3000, config).mean().item() == pytest.approx(0.3, abs=0.05)
