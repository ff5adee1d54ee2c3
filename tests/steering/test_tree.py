import numpy as np
import pytest

from contrasort import InputError
from contrasort.files.trees import read_tree
from contrasort.steering.tree import build_tree, group_clusters


def families(count, size):
    labels = np.repeat(np.arange(count), size)
    return np.eye(64)[labels] + np.random.default_rng(0).normal(0, 0.05, (len(labels), 64)), labels


def test_related_clusters_share_a_group_that_is_named_from_their_texts():
    sums, labels = families(3, 4)
    texts = [f"{['fruit', 'tools', 'sport'][label]} {number}" for number, label in enumerate(labels)]

    paths = build_tree(sums, [f"a > {number}" for number in range(12)], texts, np.arange(12))

    assert paths == [(text.split()[0], f"a › {number}") for number, text in enumerate(texts)]


def test_hundreds_of_clusters_get_two_nested_levels():
    top, middle = group_clusters(families(30, 20)[0])

    assert len(set(middle)) > 20 >= len(set(top)) > 1
    assert len(set(zip(top, middle, strict=True))) == len(set(middle))


def test_the_number_of_groups_can_be_chosen():
    sums, _ = families(3, 4)

    assert [len(set(level)) for level in group_clusters(sums, groups=5)] == [5]
    assert group_clusters(sums[:2])[0].tolist() == [0, 0]
    with pytest.raises(InputError, match="1 to 11 groups"):
        group_clusters(sums, groups=12)


def tree_from(tmp_path, content):
    (tmp_path / "tree.csv").write_text(content)
    return read_tree(str(tmp_path / "tree.csv"), labels="cluster")


def test_a_tree_is_read_as_a_spreadsheet_saves_it(tmp_path):
    tree = tree_from(tmp_path, "Cluster;Level 1;level_2;rows\n0.0;A;'@b;5\n1;a ;;3\n2;;;9\n;A;New;\n")

    assert tree.paths_of_cluster == {0: [("A", "@b")], 1: [("A",)]}
    assert ("A", "New") in tree.paths
    assert tree_from(tmp_path, "level_1,level_2\nA,B\nA,C\n") is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,A,B\n0,A,C\n", "Cluster 0 comes again in line 3"),
        ("0,A,B\nx,A,C\n", "line 3 of tree.csv is 'x'"),
        ("0,,\n1,,C\n", "line 3 of tree.csv has a gap"),
        ("0,,\n1,,\n", "Every level"),
    ],
)
def test_a_faulty_tree_is_refused_by_its_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        tree_from(tmp_path, "cluster,level_1,level_2\n" + rows)
