import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy, end_points

path_lists = st.lists(st.lists(st.sampled_from(["a", "b", "c/d", "e,f"]), min_size=1, max_size=4), min_size=1)


@given(path_lists)
def test_a_tree_holds_exactly_the_prefixes_with_parents_first(paths):
    tree = Taxonomy(paths)

    assert set(tree.nodes) == {tuple(path[:n]) for path in paths for n in range(1, len(path) + 1)}
    for node, parent in enumerate(tree.parents):
        assert parent < node
        assert tree.nodes[node][:-1] == (tree.nodes[parent] if parent >= 0 else ())
    assert {tree.nodes[leaf] for leaf in tree.leaves} == set(end_points(map(tuple, paths)))


def test_namesakes_under_different_parents_are_different_nodes():
    tree = Taxonomy([("A", "Other"), ("B", "Other"), ("A/Other",)])

    assert len(tree) == 5
    assert not set(tree.encode([("A", "Other")])) & set(tree.encode([("B", "Other"), ("A/Other",)]))


def test_the_config_keeps_its_taxonomy_through_json(tmp_path):
    HGCLRConfig(taxonomy=[["b", "x"], ["a"]], inner_ends=[1]).save_pretrained(tmp_path)
    config = HGCLRConfig.from_pretrained(tmp_path)

    assert config.id2label == {0: "a", 1: "b", 2: "b > x"}
    assert config.ends() == [0, 1, 2]


@pytest.mark.parametrize(
    "values",
    [
        {"positives": "other"},
        {"keep_threshold": 1.5},
        {"taxonomy": [["a", ""]]},
        {"taxonomy": ["a > b"]},
        {"label_ids": False, "name_embedding": "none"},
    ],
)
def test_the_config_refuses_what_cannot_work(values):
    with pytest.raises(InputError):
        HGCLRConfig(**values)
