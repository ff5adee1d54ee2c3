"""The taxonomy report in Chromium. `open_report` also checks for console errors and network requests."""

import csv

import numpy as np
import pytest

from contrasort.report import Suspect
from support.findings import finding, sheet_report
from support.reports import HOME_OTHER, KETTLES, PANS, TOYS_OTHER, blobs, five_times, taxonomy_report

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
NOTHING_HELD_OUT = {"texts": [], "truth": [], "predicted": [], "confidence": np.zeros(0)}


def press(page, selector, screen):
    (page.tap if screen else page.click)(selector)


def listed(page):
    return page.locator("#rows .text").all_inner_texts()


def categories(page):
    return page.locator("#tree .link").all_inner_texts()


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def forty_rows(right, wrong):
    """Confidence falls from 0.99 in steps of 0.01. The 11th row is wrong, and so is each from the 21st."""
    predicted = [wrong if row == 10 or row >= 20 else right for row in range(40)]
    confidence = (99 - np.arange(40)) / 100
    return taxonomy_report(texts=["a"] * 40, truth=[right] * 40, predicted=predicted, confidence=confidence)


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_lowest_f1_first_is_one_list_of_the_worst_even_beneath_closed_branches(open_report, screen):
    page = open_report(five_times(taxonomy_report()), **screen)
    press(page, "#expand", screen)
    assert categories(page) == ["Home", "Toys"]

    page.select_option("#order", "f1")
    assert categories(page)[:3] == ["Home › Other", "Home › Kitchen › Kettles", "Home › Kitchen › Pans"]
    assert page.locator("#tree .meter + span").all_inner_texts() == [
        "0%",
        "50%",
        "50%",
        "67%",
        "67%",
        "89%",
        "100%",
    ]
    press(page, "#tree .link >> nth=0", screen)
    assert listed(page) == ["kite"] * 5
    page.fill("#find", "toys")
    assert categories(page) == ["Toys", "Toys › Other"]


def test_suspects_are_worded_and_coloured_as_doubts(open_report):
    page = open_report(taxonomy_report(suspects=[Suspect("row 9", "=wok", [KETTLES], [PANS], 0.97)]), **PHONE)
    said = words(page, "#mislabelled")
    assert "doubts, not corrections" in said and "Or is it Home > Kitchen > Pans?" in said
    assert "%" not in said and "mislabelled" not in words(page, "body").lower()

    colour = "node => getComputedStyle(node).color"
    others = {page.eval_on_selector(f"#rows .{tone}", colour) for tone in ("right", "wrong")}
    assert page.eval_on_selector("#suspects .doubt", colour) not in others
    assert downloaded(page, "#download-suspects")[0]["text"] == "'=wok"


def test_the_cut_off_for_95_percent_is_a_flag_to_copy(open_report):
    page = open_report(
        forty_rows([KETTLES], [PANS]), permissions=["clipboard-read", "clipboard-write"], **PHONE
    )
    assert "Answers 50% of rows. 19 of 20 right; 95% interval: 76% to 99%" in words(
        page, "[data-target='95']"
    )
    assert "Too few rows" in words(page, "[data-target='99']")

    page.tap("[data-target='95'] [data-copy]")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "--min-confidence 0.8"
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_a_score_from_15_rows_shows_how_little_it_says(open_report):
    rows = {"texts": ["a"] * 15, "truth": [[KETTLES]] * 15, "confidence": np.full(15, 0.8)}
    scores = {
        "This model": dict.fromkeys(["micro_f1", "macro_f1", "path_accuracy", "calibration_error"], 0.8)
    }
    page = open_report(taxonomy_report(predicted=[[KETTLES]] * 12 + [[PANS]] * 3, scores=scores, **rows))

    assert "80% 55% to 93%" in words(page, ".held-out-scores")
    assert page.locator("#scores .interval").count() == 4
    assert words(page, "#tree tr:has-text('Kettles')") == "Kettles 10 15 89% 71–96%"
    page.click("#tree button:text-is('Kettles')")
    assert "Precision 100% (76–100%) · recall 80% (55–93%)" in words(page, "#selection")
    kettles = next(row for row in downloaded(page, "#download-tree") if row["category"].endswith("Kettles"))
    assert (kettles["recall"], kettles["recall_low"], kettles["recall_high"]) == ("0.8", "0.548", "0.93")


@pytest.mark.parametrize(("screen", "changes"), [({}, NOTHING_HELD_OUT), (PHONE, {})])
def test_a_finding_leads_to_its_category(open_report, screen, changes):
    page = open_report(sheet_report(**changes), **screen)
    press(page, "#expand", screen)
    page.fill("#find", "toys")
    press(page, ".show-finding[data-column=date][data-value='']", screen)

    assert (
        page.inner_text("#tree [aria-current] .link")
        == page.evaluate("document.activeElement.textContent")
        == "Kettles"
    )
    assert 0 < page.locator("#tree [aria-current]").bounding_box()["y"] < 700
    press(page, ".show-finding[data-value=South]", screen)
    assert page.inner_text("#tree [aria-current] .link") == "Toys"


def test_one_tap_on_the_label_map_does_one_thing(open_report):
    page = open_report(taxonomy_report(label_vectors=blobs(7, 7)[0]), **PHONE)
    page.evaluate(
        "window.pressed = []; addEventListener('click', (event) => pressed.push(event.target.tagName))"
    )
    for _ in range(2):
        page.tap("#clear")
        page.evaluate("pressed.length = 0")
        page.tap(
            "canvas",
            position=page.evaluate("() => { const [x, y] = labelMap.screenOf(2); return { x, y }; }"),
        )
        page.wait_for_selector("#tree [aria-current] >> text=Kettles")
        assert set(page.evaluate("pressed")) <= {"CANVAS"}
        assert listed(page) == ["steel kettle", "copper kettle", "tea pot"]


def test_rows_with_several_labels(open_report):
    both = [KETTLES, TOYS_OTHER]
    rows = {"texts": ["toy kettle", "toy pan", "doll"], "confidence": np.array([0.9, 0.6, 0.5])}
    rows |= {
        "truth": [both, [PANS, TOYS_OTHER], [TOYS_OTHER]],
        "predicted": [both[::-1], both, [TOYS_OTHER, HOME_OTHER]],
    }
    report = sheet_report(
        sorted_paths=[both, [PANS, KETTLES]] * 80, findings=[finding(column="region", value="North")], **rows
    )
    page = open_report(report, **PHONE)

    assert "Right Home › Kitchen › Kettles | Toys › Other" in words(page, "#rows li >> nth=0")
    assert page.text_content(".finding .marked").split()[-3:] == [
        "North100%",
        "of",
        "80",
    ]  # Two paths, one row.
    assert page.locator("#confusions tbody tr").count() == 1
    page.tap("#confusions button")
    assert listed(page) == ["toy pan"]
    assert downloaded(page, "#download")[0]["true_label"] == "Home > Kitchen > Pans | Toys > Other"
    page.tap("#tree button:text-is('Toys')")
    assert len(listed(page)) == 3


def test_with_several_labels_the_cut_off_is_for_the_confidence_column(open_report):
    page = open_report(forty_rows([KETTLES, TOYS_OTHER], [KETTLES]))
    assert page.inner_text("[data-target='95'] code") == "confidence ≥ 0.8"
