from hypothesis import given
from hypothesis import strategies as st

from contrasort.results.group_keys import GroupKeys

ABC = GroupKeys().including("abc")
NAMES = st.sampled_from("abcdef")


def test_only_a_group_without_a_key_gets_one():
    assert ABC.including("dbd") == GroupKeys({"a": 0, "b": 1, "c": 2, "d": 3}, issued=4)
    assert [ABC.including("d", first=first).of_name["d"] for first in (1, 9)] == [3, 9]


def test_a_name_that_comes_back_is_another_group():
    assert ABC.only("da").of_name == {"d": 3, "a": 0}
    assert ABC.only("ab").including("c").of_name["c"] == 3
    assert ABC.after({"c": None}).including("c").of_name["c"] == 3


def test_keys_follow_a_swap_of_names():
    assert ABC.after({"a": "b", "b": "a"}).of_name == {"b": 0, "a": 1, "c": 2}


def test_in_a_merge_the_group_that_keeps_its_name_keeps_its_key():
    assert ABC.after({"a": "c", "b": "c"}).of_name == {"c": 2}


def test_a_group_is_new_under_any_name_until_the_next_update():
    keys = ABC.marking_new("de").after({"d": "f", "e": "a"})
    assert list(filter(keys.is_new, "abcdef")) == ["f"]
    assert list(filter(keys.marking_new("g").is_new, "abcdefg")) == ["g"]


@given(st.lists(st.tuples(st.dictionaries(NAMES, st.none() | NAMES), st.lists(NAMES), st.integers(0, 20))))
def test_keys_follow_renames_and_merges_and_are_never_reused(steps):
    keys, used = ABC, {0, 1, 2}
    for renamed, wanted, first in steps:
        before, followed = keys.of_name, keys.after(renamed)
        sources = {}
        for old in before:
            sources.setdefault(renamed.get(old, old), []).append(old)
        assert followed.of_name.keys() == sources.keys() - {None}
        for name, key in followed.of_name.items():
            assert key in [before[old] for old in sources[name] if old == name or name not in sources[name]]

        keys = followed.including(wanted, first=first).only(wanted)
        opened = [keys.of_name[name] for name in set(wanted) - followed.of_name.keys()]
        assert all(keys.of_name[name] == key for name, key in followed.of_name.items() if name in wanted)
        assert len(set(opened) - used) == len(opened) and min(opened, default=first) >= first
        used.update(opened)
