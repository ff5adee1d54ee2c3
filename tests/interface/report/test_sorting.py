"""What a step does to the groups and their rows, before any model has learnt it."""

import numpy as np

from contrasort.report.sorting import Sorting, encode_labels
from contrasort.results.group_keys import GroupKeys


def sorting_of(groups, labels, *, answered=(), nested=False, **fields):
    distinct, codes = encode_labels(labels)
    return Sorting(
        groups=groups,
        nested=nested,
        keys=GroupKeys().including(groups),
        labels=distinct,
        codes=codes,
        confidence=np.linspace(0, 1, len(codes)),
        answered=np.isin(np.arange(len(codes)), answered),
        **fields,
    )


def clusters(**fields):
    return sorting_of(list("abc"), [("a",), ("a",), ("b",), ("c",), ()], **fields)


def categories():
    labels = [("A > x", "A > y"), ("A > y", "B"), ("A",), ()]
    return sorting_of(["A", "A > x", "A > y", "B"], labels, nested=True)


def labels(sorting):
    return [sorting.label(row) for row in range(len(sorting.codes))]


def answered(sorting):
    return np.flatnonzero(sorting.answered).tolist()


def test_a_row_counts_once_in_each_of_its_categories_and_their_parents():
    sorting = categories()
    assert sorting.sizes == {"A": 3, "A > x": 1, "A > y": 2, "B": 1}
    assert sorting.members().toarray().tolist() == [[1, 1, 1, 0], [1, 0, 1, 1], [1, 0, 0, 0], [0] * 4]
    assert sorting.sorted_rows.tolist() == [True, True, True, False]


def test_an_answer_moves_its_row_and_settles_its_doubt():
    before = clusters(answered=[2, 3], doubts={2: ("a",), 3: ("a",)})
    after = before.with_answers({0: ("b",), 1: ("a",), 2: ("b",)})

    assert labels(after) == [("b",), ("a",), ("b",), ("c",), ()]
    assert (answered(after), after.doubts, after.sizes) == (
        [0, 1, 2, 3],
        {3: ("a",)},
        {"a": 1, "b": 2, "c": 1},
    )
    assert after.moved_since(before) == {0: ("a",)}
    assert (before.label(0), answered(before)) == (("a",), [2, 3])


def test_an_answer_that_is_taken_back_moves_no_row():
    before = clusters(answered=[2, 3])
    after = before.with_answers({2: ()})
    assert (labels(after), answered(after), after.moved_since(before)) == (labels(before), [3], {})


def test_an_unknown_category_opens_with_its_parents_and_unused_keys():
    before = categories()
    after = before.with_answers({3: ("C > z",)}, first_key=10)

    assert after.keys.of_name == before.keys.of_name | {"C": 10, "C > z": 11}
    assert after.sizes == before.sizes | {"C": 1, "C > z": 1}
    assert after.moved_since(before) == {3: ()}


def test_new_names_move_no_row_even_if_two_groups_swap_them():
    before = clusters(details={"a": {"keywords": ["first"]}}, replies={2: ("a",)}, doubts={3: ("b",)})
    after = before.after({"a": "b", "b": "a"})

    assert labels(after) == [("b",), ("b",), ("a",), ("c",), ()]
    assert (after.keys.of_name, after.moved_since(before)) == ({"b": 0, "a": 1, "c": 2}, {})
    assert after.details == {"b": {"keywords": ["first"]}}
    assert (after.replies, after.doubts) == ({2: ("b",)}, {3: ("a",)})


def test_a_merge_moves_only_the_rows_of_the_group_that_goes():
    before = clusters(details={name: {"description": name} for name in "abc"})
    after = before.after({"a": "c"})

    assert (after.sizes, after.keys.of_name) == ({"c": 3, "b": 1}, {"b": 1, "c": 2})
    assert after.details["c"] == {"description": "c"}
    assert after.moved_since(before) == {0: ("a",), 1: ("a",)}
    assert labels(after.with_answers({0: ("b",)})) == [("b",), ("c",), ("b",), ("c",), ()]


def test_a_merge_settles_a_doubt_between_the_merged_groups():
    after = clusters(answered=[0, 2], doubts={0: ("c",), 2: ("a",)}).after({"a": "c"})
    assert after.doubts == {2: ("c",)}


def test_a_removed_group_leaves_its_rows_unsorted_and_unanswered():
    after = clusters(answered=[0, 2], replies={3: ("a",)}).after({"a": None})

    assert (after.groups, labels(after), answered(after)) == (["b", "c"], [(), (), ("b",), ("c",), ()], [2])
    assert after.to_json(np.arange(5))["replies"] == []
    assert after.with_answers({0: ("a",)}).keys.of_name["a"] == 3


def test_a_category_that_moves_to_a_new_parent_keeps_its_key_and_its_rows():
    before = categories()
    after = before.after({"A > y": "C > y"}, first_key=10)

    assert after.sizes == {"A": 2, "A > x": 1, "B": 1, "C": 2, "C > y": 2}
    assert (after.keys.of_name["C > y"], after.keys.of_name["C"], after.moved_since(before)) == (2, 10, {})


def test_the_page_gets_the_listed_rows_by_their_places_and_the_sizes_of_all():
    sorting = clusters(answered=[0, 3], doubts={0: ("b",), 3: ("b",)}, replies={1: ("c",), 2: ("c",)})
    data = sorting.to_json(np.array([2, 3, 4]))

    assert [data["labels"][code] for code in data["codes"]] == [[1], [2], []]
    assert (data["confidence"], data["answered"]) == ([50, 75, 100], [1])
    assert (data["doubts"], data["replies"]) == ([(1, ("b",))], [(0, ("c",))])
    assert ([group["size"] for group in data["groups"]], data["base"]) == ([2, 1, 1], 4)
