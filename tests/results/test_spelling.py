import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort import InputError
from contrasort.results.answers import chained, follow
from contrasort.results.spelling import Groups, is_one_slip_from, may_have_become


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("01", "1"),
        ("1.10", "1,1"),
        ("1E3", "1000"),
        ("50%", "0.5"),
        ("true", "TRUE"),
        ("1-2", "02-Jan"),
        ("3/4", "2026-03-04 00:00:00"),
        ("MARCH1", "1-Mar"),
        ("café", "cafÃ©"),
        ("café", "caf?"),
        ("配送", "??"),
    ],
)
def test_what_a_spreadsheet_makes_of_a_name_is_known(name, cell):
    assert may_have_become(name, cell)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("01", "10"),
        ("1.2", "2.1"),
        ("1.2", "1.2.3"),
        ("1.2", "1.2.10"),
        ("1-2", "3-Jan"),
        ("cafe", "caf?"),
        ("café", "cafe"),
        ("0", ""),
    ],
)
def test_another_name_is_not_taken_for_it(name, cell):
    assert not may_have_become(name, cell)


def test_a_cell_that_could_be_two_groups_is_refused_until_it_is_quoted():
    groups = Groups(["1.1", "1.10"], altered=["1.10"], codes={})
    with pytest.raises(InputError, match=r"line 7 could be '1.1', '1.10'"):
        groups.find("1.1", "line 7")
    assert [groups.find(cell, "") for cell in ('"1.1"', '"1.10"')] == ["1.1", "1.10"]
    assert Groups(["1.1", "1.10"], codes={}).find("1.1", "") == "1.1"


def test_a_category_is_found_by_its_id_its_name_or_a_new_path():
    groups = Groups(["Cards", "Cards > Lost", "Cards > Other", "Post > Other"], codes={"007": "Cards > Lost"})
    cells = ("7", "lost", "cards->Stolen", "CARDS > stolen")
    assert [groups.find(cell, "") for cell in cells] == [*["Cards > Lost"] * 2, *["Cards > Stolen"] * 2]
    with pytest.raises(InputError, match="Give its whole path"):
        groups.find("other", "line 2")


@given(st.text(max_size=12), st.text(max_size=12))
def test_any_cell_can_be_compared(name, cell):
    assert may_have_become(name, name) and may_have_become(name, cell) in (True, False)


renamings = st.dictionaries(st.sampled_from("abcd"), st.sampled_from([*"abcd", None]))


@given(st.sets(st.sampled_from("abcd")), renamings, renamings)
def test_two_renamings_chained_are_one_after_the_other(names, first, then):
    label = tuple(sorted(names))
    assert follow(label, chained(first, then)) == follow(follow(label, first), then)


@given(st.text("abcdefgh", min_size=5, max_size=9), st.data())
def test_any_one_slip_in_a_word_is_known(word, data):
    at = data.draw(st.integers(0, len(word) - 2))
    start, end = word[:at], word[at:]
    slips = {start + "z" + end, start + "z" + end[1:], start + end[1:], start + end[1::-1] + end[2:]} - {word}
    assert all(is_one_slip_from(f"Late {slip}", f"late {word}") for slip in slips)
    assert not is_one_slip_from(f"zz{word}", word) and not is_one_slip_from(word, word)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("tier 2", "tier 3"),
        ("plan a", "plan b"),
        ("cat", "car"),
        ("配送遅延", "配送遅刻"),
        ("card lost", "card"),
    ],
)
def test_names_that_are_meant_to_differ_are_no_slips(typed, name):
    assert not is_one_slip_from(typed, name)
