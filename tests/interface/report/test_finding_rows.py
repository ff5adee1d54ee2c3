"""Finding rows in a clustering's report, in Chromium: by touch, by search and through the address."""

import numpy as np
import pytest
from PIL import Image

from contrasort.report import selection
from support.pages import IN_SIGHT, PHONE, cards, chips, downloaded, legend, listed, place_of, status, zoom
from support.reports import cluster_report, with_everything

CURRENT = "#rows [aria-current]"


def test_a_tap_on_the_map_does_one_thing(open_report):
    page = open_report(cluster_report(), **PHONE)
    page.evaluate("window.pressed = [], addEventListener('click', (e) => pressed.push(e.target.tagName))")
    box, points = page.locator("canvas").bounding_box(), range(0, 120, 20)
    for point in points:
        place = place_of(page, point)
        page.touchscreen.tap(box["x"] + place["x"], box["y"] + place["y"])
        page.wait_for_selector(f"{CURRENT}:has-text('topic{point % 3}')")
        assert page.inner_text(f"{CURRENT} .text") in page.inner_text(".tooltip:visible")
        assert page.locator("canvas").bounding_box() == box
    assert page.evaluate("pressed") == ["CANVAS"] * len(points)


def test_the_legend_follows_the_colours_of_the_map(open_report):
    page = open_report(cluster_report(truth=["a"] * 20 + ["b"] * 100))
    page.select_option("#colour", label="true label")

    assert legend(page) == {"b": "100", "a": "20"}
    colours = "all => all.map(label => label.style.getPropertyValue('--colour'))"
    assert page.eval_on_selector_all("#legend label", colours) == page.evaluate("[20, 0].map(map.colourOf)")
    page.click("#legend label:has-text('a')")
    assert (status(page), chips(page)) == ("1–20 of 20", ["True label: a"])


def test_the_map_goes_to_a_cluster_that_is_chosen_out_of_sight(open_report):
    page = open_report(cluster_report())
    in_view = "cluster => everyRow.filter((row) => row % 3 === cluster && map.inView(row)).length"
    page.evaluate("map.moveTo(map.points[0], map.points[1], 12)")
    assert page.evaluate(in_view, 1) == 0

    page.select_option("#cluster", "1")
    assert page.evaluate(in_view, 1) >= 32 and zoom(page) > 1


def test_filters_are_visible_and_survive_back_and_reload(open_report):
    page = open_report(cluster_report())
    page.click("[data-card='1'] >> text=Show 40 rows")
    page.click("nav >> text=Clusters")
    assert (cards(page), chips(page, "#card-filters")) == (["name 1"], ["Cluster: name 1"])
    assert page.eval_on_selector("#card-filters", IN_SIGHT)

    page.type("#search", "ticket 1")
    page.click("button[data-zoom=in]")
    page.wait_for_url("**at=*")
    before = listed(page), chips(page), zoom(page)
    page.reload()
    assert (listed(page), chips(page), zoom(page)) == before
    assert page.input_value("#search") == "ticket 1" and len(before[1]) == 2

    page.go_back()
    assert (status(page), page.input_value("#search"), zoom(page)) == ("1–40 of 40", "", 1)
    page.click("#card-filters .chip")
    assert len(cards(page)) == 3
    page.go_back()
    assert cards(page) == ["name 1"]


def test_any_address_opens_and_a_garbled_part_is_ignored(open_report):
    page = open_report(with_everything(cluster_report(120, 4)))
    keys = "cluster finer1 by.date confidence like copies row level colour order at before __proto__"
    values = ["x", "999", "-7", "9..2", "1.5", "constructor", "1_2", "NaN_1_1", "%", "0..999"]
    rng = np.random.default_rng(0)
    for _ in range(8):
        address = "&".join(f"{key}={rng.choice(values)}" for key in keys.split())
        page.evaluate("address => (location.hash = address, readAddress(), show())", address)
        assert (status(page), chips(page)) == ("1–50 of 120", []), address


def test_search_finds_words_phrases_and_names_in_any_script(open_report):
    items = [
        "Forgot my PIN",
        "hoping for pins",
        "hoping",
        "my credit\ncard",
        "card for credit",
        "credit cards",
    ]
    items += [
        "what's this",
        "what’s that",
        "クレジットカードを紛失した",
        "私のiPhoneが",
        "ลืมรหัสผ่าน",
        "Ｃafé (x+y)",
    ]
    items += ["ПАРОЛЬ забыт", "البطاقة مفقودة"]
    page = open_report(cluster_report(14, 2, items=items, names=["Lost, stolen", "Other things"]))
    searches = {
        "pin": ([0, 1], ["PIN", "pin"]),
        '"pin"': ([0], ["PIN"]),
        "“credit card”": ([3], ["credit\ncard"]),
        '"credit car': ([3, 5], ["credit\ncar", "credit car"]),
        "what’s": ([6, 7], ["what's", "what’s"]),
        "紛失 カード": ([8], ["カード", "紛失"]),
        "ｶｰﾄﾞ": ([8], ["カード"]),
        "iphone": ([9], ["iPhone"]),
        "รหัส": ([10], ["รหัส"]),
        "cafe (x+": ([11], ["Ｃafé", "(x+"]),
        "пароль": ([12], ["ПАРОЛЬ"]),
        "роль": ([], []),
        "بطاقة": ([13], ["بطاقة"]),
        "lost stolen": (range(0, 14, 2), []),
    }
    for query, (rows, marks) in searches.items():
        page.fill("#search", query)
        found = listed(page), page.locator("#rows mark").all_text_contents()
        assert found == ([items[row] for row in rows], marks), query

    page.fill("#search", "credit")
    assert legend(page) == {"Other things": "2 of 7", "Lost, stolen": "1 of 7"}
    page.click(".card >> text=Show 2 of 7")
    assert listed(page) == [items[3], items[5]]
    page.fill("#search", "stolen")
    page.click("#named button")
    assert (status(page), chips(page)) == ("1–7 of 7", ["Cluster: Lost, stolen"])

    # Whatever is typed, marking keeps the text whole, and a quoted text finds itself.
    rng, letters = np.random.default_rng(0), [*"aİßﬁé\u0301ｶﾞ語😀 \\([*'’-", '"']
    pairs = [["".join(rng.choice(letters, size)) for size in (12, 3)] for _ in range(300)]
    broken = """pairs => pairs.filter(([text, value]) =>
        element("p", {}, ...highlighted(text, searchTerms({ value }))).textContent !== text ||
        !searcher(() => text)(0, searchTerms({ value: `"${text.replaceAll('"', '" "')}"` })))"""
    assert page.evaluate(broken, pairs) == []


@pytest.mark.parametrize("thumbnail", [None, lambda row: Image.new("RGB", (8, 8))], ids=["text", "image"])
def test_a_tap_on_a_cards_row_goes_to_that_row(open_report, thumbnail):
    page = open_report(cluster_report(240, thumbnail=thumbnail), **PHONE)
    page.fill("#search", "topic2")
    row = page.evaluate("data.cards[2].typical[1]")
    page.locator("h4:text('Typical') + ul button").nth(1).tap()

    assert page.inner_text(f"{CURRENT} .text") == f"ticket {row} about topic2"
    assert page.eval_on_selector(CURRENT, IN_SIGHT) and page.evaluate("map.picked") == row


def test_unassigned_rows_are_listed_with_their_reasons(open_report):
    report = cluster_report(30, reasons={0: "blank"})
    report.clusters[[0, 7]], report.embeddings[[0, 7]] = -1, np.nan
    page = open_report(with_everything(report))
    page.click("#legend label:has-text('Unassigned')")

    assert "Unassigned: blank" in page.inner_text("#rows") and page.locator("#rows .like").count() == 0
    rows = [(row["row"], row["cluster"], row["confidence"], row["reason"]) for row in downloaded(page)]
    assert rows == [("1", "-1", "", "blank"), ("8", "-1", "", "")]
    page.click("#filters .clear")
    page.locator("#rows li", has_text="ticket 8 ").locator(".like").click()
    assert listed(page)[0] == "ticket 8 about topic2" and all("topic2" in text for text in listed(page)[:10])


def test_a_sample_counts_every_row_and_keeps_the_inputs_numbers(open_report, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 40)
    page = open_report(with_everything(cluster_report(600)))

    assert page.inner_text("#filters") == "40 rows sampled" and set(legend(page).values()) == {"200"}
    assert all(row["text"].split()[1] == str(int(row["row"]) - 1) for row in downloaded(page))
    example = page.locator(".examples [dir=auto]").first
    text = example.inner_text()
    example.click()
    page.reload()
    assert page.inner_text(f"{CURRENT} .text") == text and f"row={int(text.split()[1]) + 1}" in page.url
