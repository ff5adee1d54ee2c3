"""The review in Chromium, by keyboard, mouse and touch."""

import subprocess
import sys
from dataclasses import replace

import pytest

from contrasort.cli import main
from contrasort.estimators.clustering import Clusterer
from support.findings import finding
from support.pages import chips, legend
from support.reports import with_everything
from support.reviews import MARKUP, reviewing
from support.sheets import facts, sheet

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
DOUBLE_TAP_MS = 600  # A sooner tap nearby counts as the second half of one, which the page ignores.
FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"


@pytest.fixture
def visit(browser):
    """Open an address. The test fails on a script error, a breach of policy or a request to elsewhere.

    After Save, a taxonomy's page reloads, and a test must wait for that: Chromium may never close a page
    that is in the middle of a navigation.
    """
    complaints, pages = [], []

    def open_page(address, **options):
        own = (address.partition("?")[0], "data:")
        page = browser.new_page(**options)
        pages.append(page)
        page.on("console", lambda note: "Failed to load" in note.text or complaints.append(note.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(address)
        expect(page.locator("#progress")).not_to_be_empty()
        return page

    yield open_page
    for page in pages:
        assert page.locator("#injected").count() == 0
        page.close()
    assert complaints == []


def says(page, words, where="#news"):
    expect(page.locator(where)).to_contain_text(words)


def row_asked(page):
    says(page, "Row", "#place")
    return int(page.inner_text("#place").rpartition("Row ")[2]) - 1


def choice(page, index):
    return page.locator("#likeliest .path").nth(index).inner_text().replace("›", ">")


def test_a_taxonomy_by_keyboard(taxonomy, visit):
    with reviewing(taxonomy) as client:
        page, given = visit(client.address), {}
        assert MARKUP in page.inner_text("#text") and "10 random checks" in page.inner_text("#estimate")

        given[first := row_asked(page)] = choice(page, 1)
        page.keyboard.down("2")
        says(page, "1 answer", "#progress")
        page.keyboard.down("2")  # Held down, it answers no second row.
        page.keyboard.up("2")

        skipped = row_asked(page)
        page.keyboard.press("s")
        says(page, f"Skipped row {skipped + 1}.")
        page.keyboard.press("u")
        says(page, "Undone")
        assert row_asked(page) == skipped != first

        page.keyboard.press("n")
        says(page, f"Put row {skipped + 1} in “(none)”.")
        page.keyboard.press("u")
        says(page, "Undone")

        for count, (typed, label) in enumerate([("SKY", "nature > sky"), ("nature > sea 1", None)], 2):
            given[row_asked(page)] = label or typed
            page.keyboard.press("/")
            page.keyboard.type(typed)
            page.keyboard.press("Enter")
            says(page, f"{count} answers", "#progress")
            expect(page.locator("#question")).to_be_focused()
        page.keyboard.press("Control+s")
        says(page, "sea 1", "#tree")
        says(page, "19 of 60 labelled", "#progress")
    assert {
        row: own["your_answer"] for row, own in enumerate(sheet(taxonomy)) if row > 15 and own["your_answer"]
    } == given


@pytest.mark.parametrize("press", ["click", "tap"])
def test_a_taxonomy_by_mouse_and_by_touch(taxonomy, visit, press):
    with reviewing(taxonomy) as client:
        page = visit(client.address, **(PHONE if press == "tap" else {}))
        row, label = row_asked(page), choice(page, 0)
        getattr(page.locator("#likeliest button").first, "dblclick" if press == "click" else press)()
        says(page, f"Put row {row + 1} in “{label}”.")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        getattr(page.get_by_role("option", name="things › tools"), press)()
        says(page, "2 answers", "#progress")
        getattr(page, press)("#skip")
        says(page, "Skipped")
        page.fill("#picker input", "a | b")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        getattr(page.locator("#options .fresh").first, press)()
        says(page, "Choose a plainer name", "#problem")
        getattr(page, press)("#undo")
        says(page, "Undone: skip")
        assert page.evaluate(FITS) and page.is_hidden("#problem") and client.settled()["answers"] == 2


def test_a_row_gets_several_categories_where_the_sheet_has_such_rows(several_labels, visit):
    with reviewing(several_labels) as client:
        page = visit(client.address)
        labels = f"{choice(page, 0)} | {choice(page, 2)}"
        for key in ("+", "1", "2", "3", "2", "Enter"):
            page.keyboard.press(key)
        says(page, f"in “{labels}”")


def test_clusters_by_mouse(clusters, visit):
    with reviewing(clusters) as client:
        page = visit(client.address)
        page.select_option("#cluster", label="fruit")
        page.fill("#search", "mango plum")
        count = page.locator("#rows li").count()
        page.check("#select-all")
        page.click("#move")
        page.fill("#picker input", MARKUP)
        page.click("#options .fresh")
        says(page, f"Moved {count} rows to “{MARKUP}”, and")
        says(page, MARKUP, "#legend")
        says(page, "Nothing matches", "#rows")

        page.click("#filters .clear")
        page.click("[aria-label='Merge sky into another']")
        page.locator("#options li", has_text="tools").click()
        expect(page.locator("[data-card]")).to_have_count(4)
        page.click("[aria-label='Split tools in two']")
        expect(page.locator("[data-card]")).to_have_count(5)
        page.click("#undo")
        expect(page.locator("[data-card]")).to_have_count(4)
        page.locator("[data-card]", has_text="tools").get_by_text("Show 60 rows").click()
        says(page, "of 60", "#rows [role=status]")
        page.click("#save")
        says(page, "Saved the model")
    assert {row["cluster_name"] for row in sheet(clusters)} == {"fruit", "tools", "sport", MARKUP, ""}


def test_clusters_are_checked_at_random(clusters, visit):
    with reviewing(clusters, check=12) as client:
        page = visit(client.address)
        for count in range(1, 11):
            page.keyboard.press("y")
            says(page, f"{count} of 12", "#checks-done")
        says(page, "got 10 of 10 random checks right", "#estimate")
        other = "sky" if page.inner_text("#check-group") != "sky" else "tools"
        for key in ("o", *other, "Enter"):
            page.keyboard.press(key)
        says(page, "got 10 of 11 random checks right", "#estimate")
        page.click("#check-none")
        says(page, "(none)", "#shares")
        page.click("#save")
        says(page, "Saved")
    assert facts(clusters)["accuracy_rows"] == 12


def test_clusters_by_keyboard_with_a_second_tab(clusters, visit):
    with reviewing(clusters) as client:
        page, other = visit(client.address), visit(client.address)
        target = "sky" if client.names()[0] != "sky" else "tools"
        page.focus("#rows ol")
        for key in ("Tab", "Space", "m", *target, "Enter"):
            page.keyboard.press(key)
        says(page, "moved by you", "#rows li >> nth=0")
        expect(page.locator("#select-0")).to_be_focused()
        assert client.names()[0] == target and not page.is_checked("#select-0")

        says(other, "moved by you", "#rows li >> nth=0")
        other.select_option("#cluster", label="sport")
        other.press("#cluster-tools [data-edit=rename]", "Enter")
        other.keyboard.type("Games")
        other.keyboard.press("Enter")
        says(other, "Games", "#chosen-name")
        says(page, "2 answers", "#progress")
        page.keyboard.press("Control+z")
        says(other, "sport", "#chosen-name")


def test_only_the_clusters_are_edited_and_levels_and_findings_keep_in_step(clusters, visit, monkeypatch):
    plain = Clusterer.report

    def report(self, **options):
        made = with_everything(plain(self, **options))
        return replace(made, findings=[finding(sentence=f"One of {len(made.names)} is rising.")])

    monkeypatch.setattr(Clusterer, "report", report)
    with reviewing(clusters) as client:
        page = visit(client.address)
        page.click("#explore [data-level=finer1]")
        assert page.locator("[data-edit]:visible, #rows input, #move:visible").count() == 0
        page.select_option("#cluster", label="fine 7")
        page.click("#own-level")
        assert page.is_visible("#move") and chips(page) == ["Fine cluster: fine 7"]

        client.answer("merge", cluster="sky", to="tools")
        says(page, "One of 3 is rising.", "#findings")
        assert chips(page) == []
        page.click("#explore [data-level=finer1]")
        assert set(legend(page)) <= {"Unassigned", *(f"fine {group}" for group in range(6))}
        page.click(".show-finding")
        page.reload()
        assert chips(page) == [f"Cluster: {client.get('/changes')['names'][0]}"]
        says(page, "1 answer", "#progress")


def test_images_by_touch_also_those_that_a_file_would_have_no_room_for(
    photos, image_encoder, tmp_path, visit, monkeypatch
):
    monkeypatch.setattr("contrasort.report.selection.MAX_THUMBNAILS", 6)
    flags = ["--clusters", "3", "--encoder", str(image_encoder), "--out", str(tmp_path / "out")]
    assert main(["cluster", str(photos), *flags]) == 0
    with reviewing(tmp_path / "out") as client:
        page = visit(client.address, **PHONE)
        expect(page.locator("#rows img")).to_have_count(36)
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        target = next(name for name in client.names() if name != client.names()[0])
        page.tap("#move-0")
        page.locator("#options li:has(img)", has_text=target).tap()
        says(page, f"Moved 1 image to “{target}”")
        assert page.evaluate(FITS) and client.names()[0] == target


def test_a_killed_server_loses_nothing_that_the_page_showed_as_taken(taxonomy, visit):
    command = [sys.executable, "-m", "contrasort", "review", str(taxonomy), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page, given = visit(server.stdout.readline().strip()), {}
            for count in (1, 2, 3):
                given[row_asked(page)] = choice(page, 0)
                page.keyboard.press("1")
                says(page, f"{count} answer", "#progress")
        finally:
            server.kill()
    waiting = row_asked(page)
    page.keyboard.press("1")
    says(page, "The review has stopped", "#problem")
    assert row_asked(page) == waiting and "3 answers" in page.inner_text("#progress")

    with reviewing(taxonomy) as client:
        page = visit(client.address)
        says(page, "Took up 3 unsaved answers")
        page.click("#save")
        says(page, "All saved", "#progress")
    assert {row: sheet(taxonomy)[row]["your_answer"] for row in given} == given
