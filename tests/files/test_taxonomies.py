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
        ("a.csv", "Category ID,Category Name,Parent Category ID\n1,Food,\n2,Fruit,1\n3,Apples,2\n4,Tools,\n"),
        (
            "a.csv",
            "topicId,Topic,parentName,parentId\n1,Food,,\n2,Fruit,Food,1\n3,Apples,Fruit,2\n4,Tools,,\n",
        ),
        ("a.csv", "Topic,Parent\nFood,\nFruit,Food\nApples,Fruit\nTools,\n"),
        ("a.csv", "id,parent,name\n1,1,Food\n2,1,Fruit\n3,2,Apples\n4,4,Tools\n"),
        ("a.csv", "parent,child\nFood,Food\nFood,Fruit\nFruit,Apples\nTools,Tools\n"),
        (
            "a.tsv",
            "Ids\t\tTopics\t\t\tRemarks\nId\tName\tTier 1\tTier 2\tTier 3\t\n1\tFood\tFood\n"
            "2\tFruit\tFood\tFruit\n3\tApples\tFood\tFruit\tApples\n4\tTools\tTools\n",
        ),
        (
            "a.tsv",
            "Ids\t\tTopics\t\t\tRemarks\nId\tName\tTier 1\tTier 2\tTier 3\t\n1\tFood\tFood\n"
            "2\tFruit\tFood\tFruit\t\tnew\n3\tApples\tFood\tFruit\tApples\n4\tTools\tTools\n",
        ),
        ("a.md", "# Our tree\n\n## Food\n- Fruit\n  - Apples\n\n## Tools\n"),
        ("a.csv", "Level,Name\n1,Food\n2,Fruit\n3,Apples\n1,Tools\n"),
        (
            "a.csv",
            "Order,Code,Parent,Description,Includes\n71,A,,Food,All food\n72,01,A,Fruit,\n"
            "73,01.1,01,Apples,\n74,B,,Tools,\n",
        ),
        ("a.csv", "Parent code,Code,Code alias\n,Food,\nFood,Fruit,\nFruit,Apples,\n,Tools,\n"),
        (
            "a.json",
            '{"Food": {"Fruit": ["Apples"]}, "Tools": {"description": "Saws", "examples": ["a saw"]}}',
        ),
        ("a.txt", "Our tree\nLevel 1;Level 2;Level 3\nFood;Fruit;Apples\nTools;;\n"),
        (
            "a.txt",
            "# v1\n\nid://x/fo     : Food\nid://x/fo-1-1 : Food > Fruit > Apples\nid://x/to     : Tools\n",
        ),
        ("a.txt", '{"Food": {"Fruit": ["Apples"]}, "Tools": []}'),
        ("a.csv", "Area,Group,Kind\nFood,,\n,Fruit,\n,,Apples\nTools,,\n"),
        ("a.json", '{"Food": {"Fruit": ["Apples"]}, "Tools": []}'),
        ("a.json", '{"version": 2, "categories": [{"Food": [{"Fruit": {"Apples": null}}]}, "Tools"]}'),
        ("a.json", '[{"name": "Food", "children": [{"name": "Fruit", "children": ["Apples"]}]}, "Tools"]'),
        ("a.json", '{"name": "root", "children": [["Food", "Fruit", "Apples"], {"name": "Tools"}]}'),
        ("a.json", '["Food > Fruit > Apples", "Tools"]'),
        ("a.json", '[["Food", "Fruit", "Apples"], ["Tools"]]'),
        ("a.json", '{"data": [{"id": 1, "path": "Food > Fruit > Apples"}, {"id": 2, "path": "Tools"}]}'),
        ("a.json", '{"parent": ["", "Food", "Fruit", ""], "child": ["Food", "Fruit", "Apples", "Tools"]}'),
        ("a.json", '{"path": {"0": "Food > Fruit > Apples", "1": "Tools"}}'),
    ],
)
def test_every_layout_of_a_taxonomy_file_gives_the_same_tree(tmp_path, name, content):
    assert read(tmp_path, name, content) == TREE


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"Cards": ["Lost", "Other"], "App": ["Login", "Other"]}'),
        ("a.csv", "Category,Subcategory\nCards,Lost\n,Other\nApp,Login\n,Other\n"),
        ("a.csv", "Subcategory,Category\nLost,Cards\nOther,Cards\nLogin,App\nOther,App\n"),
        ("a.csv", "Tier 2,Tier 1\nLost,Cards\nOther,Cards\nLogin,App\nOther,App\n"),
        ("a.csv", "Parent category,Subcategory\nCards,Lost\nCards,Other\nApp,Login\nApp,Other\n"),
    ],
)
def test_a_parent_need_only_be_named_once(tmp_path, name, content):
    leaves = [("App", "Login"), ("App", "Other"), ("Cards", "Lost"), ("Cards", "Other")]

    assert read(tmp_path, name, content) == Taxonomy(leaves).nodes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,description\nCards,Any card\nCards > Lost,Gone > 2 days\nApp,\n"),
        ("a.txt", "Label,Meaning\nCards,Any card\nCards > Lost,Gone > 2 days\nApp,\n"),
        ("a.csv", "Category,Subcategory,Definition\nCards,,Any card\n,Lost,Gone > 2 days\nApp,,\n"),
        ("a.csv", "Notes,Level 1,Level 2\nAny card,Cards,\nGone > 2 days,Cards,Lost\n,App,\n"),
        (
            "a.tsv",
            "name\tparent\tdesc\nRoot\t\tAll\nLost\tCards\tGone > 2 days\nCards\t\tAny card\nApp\t\t\n",
        ),
        (
            "a.csv",
            "id,name,parent,notes,desc\n1,Cards,,old,Any card\n2,Lost,1,,Gone > 2 days\n3,App,,,\n",
        ),
        ("a.csv", "Code,Label,Definition\n100,Cards,Any card\n110,Lost,Gone > 2 days\n200,App,\n"),
        ("a.json", '{"Cards": "Any card", "Cards > Lost": "Gone > 2 days", "App": ""}'),
        (
            "a.json",
            '{"Cards": {"description": "Any card", "children": {"Lost": "Gone > 2 days"}}, "App": {}}',
        ),
        ("a.json", '[{"name": "Cards", "desc": "Any card", "children": [{"Lost": "Gone > 2 days"}]}, "App"]'),
    ],
)
def test_descriptions_are_read_from_every_layout_and_are_no_level(tmp_path, name, content):
    (tmp_path / name).write_text(content)

    tree = read_taxonomy(tmp_path / name)

    assert tree.nodes == [("App",), ("Cards",), ("Cards", "Lost")]
    assert tree.descriptions == {("Cards",): "Any card", ("Cards", "Lost"): "Gone > 2 days"}


@pytest.mark.parametrize(
    "content",
    [
        "category,description,desk\nfees,Charges,Finance\napp,Crashes,IT\n",
        "desk,category\nFinance,fees\nIT,app\n",
        "theme_id,theme_label,theme\nA,fees,fees: Charges\nB,app,app: Crashes\n",
        "topic,example\nfees,too dear\nfees,charged twice\napp,it froze\n",
    ],
)
def test_a_column_beside_the_categories_is_no_level(tmp_path, content):
    assert read(tmp_path, "a.csv", content) == [("app",), ("fees",)]


def test_levels_are_the_columns_that_nest_and_the_others_are_named(tmp_path, caplog):
    content = (
        "area,urgency,topic,desk\nCards,high,Lost,A\nCards,low,Fees,B\nApp,high,Crash,C\nApp,low,Slow,A\n"
    )
    leaves = [("App", "Crash"), ("App", "Slow"), ("Cards", "Fees"), ("Cards", "Lost")]

    assert read(tmp_path, "a.csv", content) == Taxonomy(leaves).nodes
    assert "Left out 'urgency', 'desk'" in caplog.text
    assert ("Cards", "Lost") in read(tmp_path, "a.csv", "area,subarea\nCards,Lost\nApp,Crash\n")


def test_no_message_about_a_taxonomy_advises_a_flag_of_the_input(tmp_path, caplog):
    content = (
        "Exported: 2024-01-02\n\ncategory,description\nCafé,Où est ma carte déjà\nApp,Ça ne marche pas\n"
    )

    assert read(tmp_path, "a.csv", content, "cp1252") == [("App",), ("Café",)]
    assert len(caplog.messages) == 2 and "--" not in caplog.text


def test_a_category_in_a_mapping_may_be_called_as_a_key_is(tmp_path):
    content = '{"Name": "A change of name", "Family": {"Children": ["Twins"], "Pets": []}}'
    leaves = [("Name",), ("Family", "Children", "Twins"), ("Family", "Pets")]

    assert read(tmp_path, "a.json", content) == Taxonomy(leaves).nodes


def test_a_codebooks_code_is_a_name_and_its_example_is_none(tmp_path):
    content = (
        "Theme,Code,Definition,Example quote\nBarriers,Cost,Of price,Too dear\nBarriers,Time,Of hours,Late\n"
    )

    assert read(tmp_path, "a.csv", content) == [("Barriers",), ("Barriers", "Cost"), ("Barriers", "Time")]


def test_a_code_frame_with_98_and_99_is_flat(tmp_path):
    content = "Code,Label\n" + "".join(f"{code},topic {code}\n" for code in [*range(1, 13), 98, 99])

    assert list(map(len, read(tmp_path, "a.csv", content))) == [1] * 14


def test_a_description_is_the_title_only_beside_codes(tmp_path):
    assert read(tmp_path, "a.csv", "category,description\nP1,Urgent\nP2,Later\n") == [("P1",), ("P2",)]
    assert read(tmp_path, "a.csv", "code,description\nP1,Urgent\nP2,Later\n") == [("Later",), ("Urgent",)]
    assert read(tmp_path, "a.json", '{"0": "Urgent", "1": "Later"}') == [("Later",), ("Urgent",)]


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
        ("a.csv", "parent,child\nA,B\nB,A\n", "cycle through"),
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
