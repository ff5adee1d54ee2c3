import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy

path_lists = st.lists(st.lists(st.sampled_from(["a", "b", "c/d", "e,f"]), min_size=1, max_size=4), min_size=1)
TREE = [("Food",), ("Food", "Fruit"), ("Food", "Fruit", "Apples"), ("Tools",)]


def read(tmp_path, name, content, encoding="utf-8"):
    (tmp_path / name).write_text(content, encoding=encoding)
    return read_taxonomy(tmp_path / name).nodes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.taxonomy", "Fruit\tApples\nRoot\tFood\tTools\nFood\tFruit\n"),
        ("a.txt", "Root\tFood\tTools\r\nFood\tFruit\r\nFruit\tApples\r\n"),
        ("a.taxonomy", "Root\tFood\tTools\nFood\tFood/Fruit\nFood/Fruit\tFood/Fruit/Apples\n"),
        ("a.txt", "Tools\n\nFood > Fruit > Apples\n"),
        ("a.csv", "Food > Fruit > Apples\nTools\n"),
        ("a.csv", "Tools\nFood > Fruit > Apples\n"),
        ("a.csv", "id,path\n1,Tools\n2,Food > Fruit > Apples\n"),
        ("a.csv", "Level 1,Level 2,Level 3,size\nFood,Fruit,Apples,3\nTools,,,4\n"),
        ("a.csv", "child,parent\nFood,\nTools,\nFruit,Food\nApples,fruit\n"),
        ("a.tsv", "parent\tchild\nRoot\tFood\nRoot\tTools\nFood\tFruit\nFruit\tApples\n"),
    ],
)
def test_every_layout_of_a_taxonomy_file_gives_the_same_tree(tmp_path, name, content):
    assert read(tmp_path, name, content) == TREE


def test_a_list_of_paths_may_hold_commas_and_be_utf_16(tmp_path):
    nodes = read(tmp_path, "a.txt", "Café > Pots, pans\nCafé > TV/radio\n", "utf-16")

    assert nodes == [("Café",), ("Café", "Pots, pans"), ("Café", "TV/radio")]


@given(path_lists)
def test_any_tree_survives_being_written_as_paths(tmp_path_factory, paths):
    content = "\n".join(" > ".join(path) for path in paths)

    assert read(tmp_path_factory.mktemp("tree"), "a.txt", content) == Taxonomy(paths).nodes


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.taxonomy", "Root\tA\nB\tC\nC\tB\n", "cycle through 'C'"),
        ("a.taxonomy", "Root\tA\nA\tB\nB\tA\n", "cycle through 'A'"),
        ("a.taxonomy", "Root\tA\nA\tRoot\n", "cycle"),
        ("a.csv", "parent,child\nA,A\n", "cycle through 'A'"),
        ("a.taxonomy", "Root\tA\tB\nA\tC\nB\tC\n", "'C' has two parents.*'A' and 'B'"),
        ("a.txt", "A > B\nA >  > C\n", "line 2 of a.txt has a gap"),
        ("a.txt", "\n", "no category"),
    ],
)
def test_a_faulty_taxonomy_file_gets_an_error_naming_the_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("file", "count", "depth"),
    [("taxonomies/nyt.taxonomy", 166, 8), ("taxonomies/rcv1.taxonomy", 103, 4), ("wos/wos.taxonomy", 141, 2)],
)
def test_the_published_taxonomies_have_their_published_shapes(data_folder, file, count, depth):
    tree = read_taxonomy(data_folder / "hierarchical" / file)

    assert (len(tree), tree.depth) == (count, depth)


def test_labels_take_the_taxonomys_spelling_and_ancestors():
    rows = [[("food", "FRUIT")], [("Apples",), ("Tools",)]]

    assert place_in_taxonomy(rows, TREE, ["row 1", "row 2"]) == [[TREE[1]], [TREE[2], TREE[3]]]


@pytest.mark.parametrize(("label", "message"), [("Other", "row 1 could be"), ("Toys", "row 1 is not in")])
def test_a_label_that_has_no_one_place_is_refused(label, message):
    with pytest.raises(InputError, match=message):
        place_in_taxonomy([[(label,)]], [("A", "Other"), ("B", "Other")], ["row 1"])
