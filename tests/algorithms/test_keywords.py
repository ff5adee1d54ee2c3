import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.algorithms.keywords import describe_clusters

EXAMPLES = Path(__file__).parents[2] / "examples"


def describe(*groups, **options):
    texts = [text for group in groups for text in group]
    clusters = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return describe_clusters(texts, clusters, len(groups), **options)


def test_the_sample_topics_are_named_by_their_subject():
    with (EXAMPLES / "tickets.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    subjects = {"sign-in": "password", "late delivery": "delivery", "returns": "return", "app crash": "app"}

    names, keywords = describe(
        *([row["text"] for row in rows if row["topic"] == topic] for topic in subjects)
    )

    assert [name.split(", ")[0] for name in names] == list(subjects.values())
    assert [len(words) for words in keywords] == [10] * 4


def test_a_word_common_to_every_cluster_names_none():
    names, _ = describe(["bitte karte", "karte bitte", "bitte eine karte"], ["bitte konto", "konto bitte"])
    assert names == ["karte", "konto"]


@pytest.mark.parametrize(
    "forms",
    [
        ("card", "cards"),
        ("charge", "charged", "charging"),
        ("delivery", "deliveries"),
        ("calorie", "calories"),
        ("meeting", "meetings"),
        ("address", "addresses"),
        ("ship", "shipped"),
    ],
)
def test_forms_of_one_word_are_one_keyword_in_the_commonest_form(forms):
    _, keywords = describe([f"a {forms[0]}", *forms], ["weather"])
    assert keywords[0] == [forms[0]]


def test_words_that_go_together_become_a_phrase():
    names, _ = describe(["my credit score", "what credit score", "is the credit score up"], ["rain", "sun"])
    assert names[0] == "credit score"


def test_repeated_rows_count_once():
    names, _ = describe(["asdf"] * 1000 + ["my refund", "a refund", "no refund", "refund it"], ["parcel"])
    assert names[0] == "refund"


def test_unassigned_rows_are_ignored_and_empty_clusters_are_named():
    names, keywords = describe_clusters(["apple", "zebra", "pear"], np.array([0, -1, 2]), 3)
    assert (names, keywords) == (["apple", "cluster 1", "pear"], [["apple"], [], ["pear"]])


def test_addresses_are_not_keywords():
    _, keywords = describe(["refund jo@example.com", "refund https://example.com/a"], ["parcel"])
    assert keywords[0] == ["refund"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["it is", "is it not", "so it"], ["and the", "of the"], ["it", "the"]),
        (["yes", "Yes"], ["no"], ["yes", "no"]),
        (["मेरा कार्ड नहीं आया", "कार्ड खो गया"], ["पासवर्ड भूल गया", "नया पासवर्ड"], ["कार्ड", "पासवर्ड"]),
        (["我的信用卡还没到", "信用卡被拒了", "申请信用卡"], ["忘记密码了", "修改密码"], ["信用卡", "密码"]),
        (["บัตรเครดิตหาย", "สมัครบัตรเครดิต", "ขอบัตรเครดิตใหม่"], ["ok"], ["บัตรเครดิต", "ok"]),
        (["👍👍"], ["?!"], ["👍👍", "?!"]),
    ],
    ids=["stop words", "one word", "Devanagari", "Chinese", "Thai", "no letters"],
)
def test_names_stay_readable(first, second, expected):
    names, _ = describe(first, second)
    assert [name.split(", ")[0] for name in names] == expected


def test_one_cluster_is_named_by_its_commonest_words():
    assert describe(["late parcel", "parcel lost", "my parcel"])[0] == ["parcel"]


def test_identical_clusters_get_different_names():
    assert describe(["help"], ["help"], ["help"])[0] == ["help", "help (2)", "help (3)"]


@given(st.lists(st.lists(st.text(max_size=30) | st.text("信用卡กิัab \n", max_size=9), max_size=4), max_size=5))
def test_any_texts_get_unique_single_line_names(groups):
    names, keywords = describe(*groups, keywords=3)

    assert len(set(names)) == len(keywords) == len(groups)
    assert all(name.strip() and "\n" not in name for name in names)
    assert all(len(words) <= 3 for words in keywords)
