import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contrasort.steering.teacher.base import Brief
from contrasort.steering.teacher.replies import ReplyReader

CARD, FEES, NONE = ("bank", "card_arrival"), ("bank", "Fees, charges"), ("(none)",)
CATEGORIES = [
    CARD,
    FEES,
    ("bank", "Other"),
    ("shop", "Other"),
    ("C",),
    ("C#",),
    (".NET",),
    ("404",),
    ("请求",),
]
ONE, SEVERAL = (ReplyReader(Brief(CATEGORIES, several=several)) for several in (False, True))
FORMS = [
    lambda labels: json.dumps(labels),
    lambda labels: json.dumps({"labels": labels}, indent=2, ensure_ascii=False),
    lambda labels: json.dumps([{"id": number, "label": label} for number, label in labels.items()]),
    lambda labels: json.dumps({"rows": [{"Category": own, "ID": str(n)} for n, own in labels.items()]}),
    lambda labels: "\n".join(json.dumps({"id": n, "categories": [own]}) for n, own in labels.items()),
    lambda labels: repr(labels),
    lambda labels: "\n".join(f"{number}: {label}" for number, label in labels.items()),
    lambda labels: "\r\n".join(f'- **Row {number}**: "{label}"' for number, label in labels.items()),
]
WRAPPINGS = ["{}", "```json\n{}\n```", '<think>Or {{"1": "C"}}?\n2: C</think>{}', "Here they are:\n{}\nDone."]
SPELLINGS = [" > ".join, lambda path: ">".join(path).upper(), lambda path: " > ".join(path).replace("_", " ")]


@settings(max_examples=100)
@given(
    st.dictionaries(st.integers(1, 8), st.sampled_from([*CATEGORIES, NONE, ("Other",), ("fruit",)])),
    *map(st.sampled_from, (FORMS, WRAPPINGS, SPELLINGS, [ONE, SEVERAL])),
)
def test_any_form_gives_the_listed_labels_of_the_batch_and_no_others(paths, form, wrapping, spell, reader):
    reply = wrapping.format(form({number: spell(path) for number, path in paths.items()}))
    valid = {n: [path] for n, path in paths.items() if n <= 6 and path in (*CATEGORIES, NONE)}

    assert reader.read(reply, 6) == valid
    for end in range(0, len(reply), 3):  # "C#" may be cut to "C".
        if "</think>" in reply[:end] or "<think>" not in reply:
            assert reader.read(reply[:end], 6, cut=True).items() <= valid.items()


@given(st.lists(st.sampled_from([*'{}[]":,\n12C|', '"id"', '"label"', '"1"', '"C"', "null"]) | st.text()))
def test_no_reply_breaks_the_reader_or_gives_what_is_not_listed(pieces):
    for reader, count in ((ONE, 1), (SEVERAL, 2)):
        for number, paths in reader.read("".join(pieces), count).items():
            assert 1 <= number <= count and paths and set(paths) <= {*CATEGORIES, NONE}


@pytest.mark.parametrize(
    ("reply", "paths"),
    [
        ("Card arrival.", [CARD]),
        ('{"category": "fees, charges"}', [FEES]),
        ('{"1": {"label": 404}}', [("404",)]),
        ("None", [NONE]),
        ('{"1": "C", "1": "c"}', [("C",)]),
        ('{"1": "C", "1": "C#"}', None),
        ("1: C\n1: fruit", None),
        ('{"1": ["C", "C#"]}', None),
        ('{"1": null}', None),
        ('{"1": "..."}', None),
        ('{"text": "An example", "category": "C"}', None),
        ("It is not C", None),
        ("bank", None),
        ('<think>{"1": "C"}', None),
        ('{"a": ' * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_single_row_needs_no_id_but_nothing_is_guessed(reply, paths):
    assert ONE.read(reply, 1).get(1) == paths


@pytest.mark.parametrize("reply", ['["C", "C#"]', "C\nC#", '{"0": "C", "1": "C#"}'])
def test_labels_are_not_matched_to_rows_by_their_order(reply):
    assert ONE.read(reply, 2) == {}


@pytest.mark.parametrize(
    ("value", "paths"),
    [
        (["C#", "card_arrival", "C#"], [("C#",), CARD]),
        ("C | Fees, charges", [("C",), FEES]),
        ("C, C#", [("C",), ("C#",)]),
        (["C", "fruit"], None),
        (["C", "(none)"], None),
        ([], None),
    ],
)
def test_several_labels_must_all_be_valid(value, paths):
    assert SEVERAL.read(json.dumps({1: value}), 2).get(1) == paths


def test_a_category_called_none_is_not_taken_for_no_category():
    reader = ReplyReader(Brief([("None",), ("Some",)]))

    assert reader.read("1: none\n2: (None)", 2) == {1: [("None",)], 2: [NONE]}
