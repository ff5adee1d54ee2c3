"""The views in Chromium, by mouse, touch and keyboard. `open_report` also checks for errors and requests."""

from xml.etree import ElementTree

import numpy as np
import pytest

from contrasort.results.group_keys import GroupKeys
from support.findings import CELLS, GROUP, MONTH, NAMES, PATHS, ROWS, TEXTS, sheet_report
from support.pages import (
    IN_SIGHT,
    PHONE,
    chips,
    downloaded,
    groups,
    keys,
    legend,
    listed,
    pause,
    place_of,
    places,
    saved,
    status,
    swipe,
    tab_to,
    words,
    zoom,
)

both_kinds = pytest.mark.parametrize("kind", ["clusters", "categories"])
KETTLES, PANS, KITES, DOLLS = (ROWS[group == GROUP].tolist() for group in range(4))
SVG = "{http://www.w3.org/2000/svg}"


def press(page, selector, **options):
    if page.viewport_size == PHONE["viewport"]:
        pause(page)
        page.tap(selector, **options)
    else:
        page.click(selector, **options)


def title(kind, group):
    return NAMES[group] if kind == "clusters" else PATHS[group].replace(">", "›")


def opened(page):
    """The heading of the large view, if that is open."""
    return page.evaluate("() => byId('row-view').open ? byId('row-view-title').textContent : null")


def focus(page):
    return page.evaluate("document.activeElement.dataset.item ?? document.activeElement.id")


def lettering(svg):
    return {text.text for text in svg.iter(f"{SVG}text")}


@both_kinds
@pytest.mark.parametrize("screen", [{}, PHONE], ids=["mouse", "touch"])
def test_a_pointer_works_the_overview_the_groups_and_the_rows(open_report, kind, screen):
    page = open_report(kind, **screen)
    press(page, ".finding:has-text('Kites sell') [data-finding]")
    assert (status(page), chips(page)) == ("48 of 160 rows", [title(kind, 2), "region: South"])

    press(page, "#tab-groups")
    kites = "#group-list > li:has(.name:has-text('Kites'))"
    examples = page.locator(f"{kites} .examples button").all_inner_texts()
    assert len(set(examples)) == 3 and set(examples) < {TEXTS[row] for row in KITES}
    press(page, f"{kites} .name")
    assert (places(page), chips(page)) == (KITES, [title(kind, 2)])

    press(page, "#chips .chip:has-text('Unsure')")
    # Rows before the 60th are below 50%, but row 30 has an answer.
    assert places(page) == [row for row in range(24, 36) if row != 30]
    press(page, "#row-list .open >> nth=1")
    page.wait_for_selector("#row-view dd")
    assert words(page, "#row-view .facts") == "id 00025 date 2025-01-26 amount 25.50 Confidence high"
    press(page, "#row-view >> text=More like this")
    assert (chips(page), places(page)[0]) == (["Like row 26"], 25) and sorted(places(page)[:48]) == KITES


@both_kinds
def test_the_keyboard_works_the_overview_the_groups_and_the_rows(open_report, kind):
    page = open_report(kind)
    tab_to(page, ".tile + .tile")
    keys(page, "Enter")
    tab_to(page, "#group-list > li")
    keys(page, "End", "Enter")
    assert (places(page), chips(page), focus(page)) == (DOLLS, [title(kind, 3)], str(DOLLS[0]))

    keys(page, "ArrowDown", "Enter", "ArrowRight")
    assert opened(page) == "Row 39"
    keys(page, "Escape")
    page.wait_for_selector("#row-list > [data-item='38']:focus")


def test_the_rows_are_one_tab_away_and_are_one_stop_before_the_map(open_report):
    page = open_report("clusters")
    keys(page, "Tab", "Enter")
    assert focus(page) == "0"
    keys(page, "End", "ArrowDown")
    assert (focus(page), listed(page)) == ("60", TEXTS[:120])

    assert tab_to(page, "canvas") <= 5
    keys(page, "+", "ArrowLeft", "Enter")
    assert zoom(page) == 1.6 and opened(page)


def test_the_overviews_figures_lead_to_their_rows(open_report):
    page = open_report("clusters")
    page.click("#shares button:has-text('Dolls')")
    assert places(page) == DOLLS
    page.go_back()
    page.click(".tile:has-text('Your answers')")
    assert places(page) == [3] and "the model says Pans" in words(page, "#row-list")
    page.go_back()
    page.click(".finding:has-text('rising') [data-finding]")
    assert (places(page), page.input_value("#colour")) == (KETTLES, "by.date")


def test_closing_a_row_that_the_map_opened_returns_to_the_map(open_report):
    page = open_report("clusters", "view=rows&group=3")
    page.evaluate("row => map.moveTo(map.points[2 * row], map.points[2 * row + 1], 8)", DOLLS[-1])
    page.press("canvas", "Enter")
    assert opened(page) == "Row 160"

    keys(page, "Escape")
    page.wait_for_function("() => map.picked === null")
    assert page.evaluate("[document.activeElement.tagName, scrollY]") == ["CANVAS", 0]


def test_photos_have_a_grid_and_a_large_view_that_names_the_file(open_report):
    page = open_report("photos", "view=groups", **PHONE)
    assert page.locator("#group-list > li:has-text('Dolls') img").count() == 8
    press(page, "#group-list .name:has-text('Dolls')")
    first, second = (page.locator("#row-list img").nth(at).bounding_box() for at in (0, 1))
    assert status(page) == "16 of 160 images"
    assert first["y"] == second["y"] and first["width"] == first["height"] >= 140

    press(page, "#row-list .open >> nth=0")
    assert page.get_attribute("[data-step='-1']", "aria-disabled") == "true"
    press(page, "[data-step='1']")
    large = page.locator("#row-view img")
    assert large.evaluate("image => image.decode().then(() => image.naturalWidth)") == 200 + 37
    assert opened(page) == "Image 38" and large.bounding_box()["width"] > 1.9 * first["width"]
    assert page.inner_text("#row-view dd") == "shelf/IMG_37.jpg"


def test_arrows_move_about_the_grid_and_a_photo_on_the_map_opens(open_report):
    page = open_report("photos")
    keys(page, "Tab", "Enter", "ArrowRight", "ArrowDown")
    second, below = (
        page.locator(f"#row-list > [data-item='{item}']").bounding_box() for item in (1, focus(page))
    )
    assert below["x"] == second["x"] and 0 < below["y"] - second["y"] < 2 * second["height"]
    row = int(focus(page))
    keys(page, "Enter", "ArrowLeft")
    assert opened(page) == f"Image {row}"
    keys(page, "Escape")

    page.wait_for_function("() => map.pictures.size === 160")
    tile = page.evaluate("() => (map.draw(), map.tiles.at(-1))")
    page.click("canvas", position={"x": tile["x"] + 8, "y": tile["y"] + 8})
    assert opened(page) == f"Image {tile['index'] + 1}"


def test_the_mouse_picks_zooms_and_drags_the_map(open_report):
    page = open_report("categories", "view=rows&in-view=1")
    start = place_of(page, 7)
    page.hover("canvas", position=start)
    assert words(page, ".tooltip") == "ticket 7 about pans Kitchen › Pans"
    page.dblclick("canvas", position=start)
    assert opened(page) == "Row 8"
    keys(page, "Escape")

    page.hover("canvas", position=start)
    page.keyboard.down("Control")
    for _ in range(5):
        page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    page.wait_for_selector("canvas[data-zoom^='10']")
    zoomed = place_of(page, 7)
    assert zoomed == pytest.approx(start, abs=15) and {7} <= set(places(page)) < set(PANS)

    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 130, box["y"] + 100)
    page.mouse.up()
    assert place_of(page, 7)["x"] == pytest.approx(zoomed["x"] + 30, abs=1) and not opened(page)
    page.click("[data-zoom=reset]")
    assert status(page) == "160 rows"


def test_the_map_goes_to_a_group_that_is_chosen_out_of_sight(open_report):
    page = open_report("clusters", "view=rows")
    in_view = "rows => rows.filter((row) => map.inView(row)).length"
    page.evaluate("map.moveTo(map.points[0], map.points[1], 8)")
    assert page.evaluate(in_view, DOLLS) == 0

    page.select_option("#group", label="Dolls (16)")
    assert page.evaluate(in_view, DOLLS) >= 12


def test_on_a_phone_one_gesture_is_one_action(open_report):
    page = open_report("clusters", "view=rows", **PHONE)
    press(page, "button[data-pane=map]")
    page.evaluate("window.pressed = [], addEventListener('click', (e) => pressed.push(e.target.tagName))")
    press(page, "canvas", position=place_of(page, 7))
    assert (opened(page), page.evaluate("pressed")) == ("Row 8", ["CANVAS"])

    # Beneath the backdrop lies another view's tab.
    address, tab = page.url, page.locator("#tab-overview").bounding_box()
    page.touchscreen.tap(tab["x"] + 20, tab["y"] + 20)
    assert (opened(page), page.url, page.evaluate("pressed")) == (None, address, ["CANVAS", "DIALOG"])

    page.evaluate("scrollTo(0, 0)")
    start, top = place_of(page, 7), page.locator("canvas").bounding_box()["y"]
    swipe(page, ((200, top + 200), (210, top + 60)))
    page.wait_for_function("() => scrollY > 0")
    assert (place_of(page, 7), opened(page), len(page.evaluate("pressed"))) == (start, None, 2)


def test_two_fingers_zoom_the_map_and_one_then_moves_it(open_report):
    page = open_report("categories", "view=rows&pane=map", **PHONE)
    y = page.locator("canvas").bounding_box()["y"] + 150
    swipe(page, ((160, y), (120, y)), ((240, y), (280, y)))
    page.wait_for_selector("canvas[data-zoom='2.00']")

    start = place_of(page, 7)
    swipe(page, ((200, y), (200, y - 80)))
    page.wait_for_function("y => Math.abs(map.screenOf(7)[1] - y) < 1", arg=start["y"] - 80)
    assert (opened(page), page.evaluate("scrollY")) == (None, 0)


def test_the_broad_level_is_one_level_throughout(open_report):
    page = open_report("clusters")
    page.click(".finding:has-text('all toys') [data-finding]")
    assert (status(page), chips(page)) == ("64 of 160 rows", ["Toys", "region: South"])
    page.click("text=Clear all")
    assert page.inner_text("#rows .levels [aria-pressed=true]").split() == ["Broad", "2"]
    assert page.locator("#group option").all_inner_texts() == [
        "All broad groups",
        "Kitchen (96)",
        "Toys (64)",
    ]
    assert set(page.locator("#row-list .status").all_inner_texts()) == {"Kitchen", "Toys"}
    assert page.evaluate("map.labels.map(({ text }) => text)") == ["Kitchen", "Toys"]
    kettle, pan, kite = page.evaluate("[0, 4, 24].map(map.colourOf)")
    assert kettle == pan != kite

    page.click("#tab-groups")
    assert (groups(page), page.inner_text("#group-count")) == (["Kitchen", "Toys"], "2 broad groups")
    toys = page.locator("#group-list > li", has_text="Toys")
    assert {text.split()[-1] for text in toys.locator(".examples button").all_inner_texts()} == {
        "kites",
        "dolls",
    }
    assert [(row["group"], row["rows"]) for row in downloaded(page, "#download-groups")] == [
        ("Kitchen", "96"),
        ("Toys", "64"),
    ]

    toys.locator(".examples button").first.click()
    page.click("#row-view >> text=Its group")
    row = downloaded(page)[0]
    assert (chips(page), row["broad_name"], row["cluster_name"]) == (["Toys"], "Toys", "Kites")

    page.click("#rows .levels >> text=Fine")
    assert (chips(page), page.inner_text("#row-list .status")) == ([], "Early kettles")


def test_sorting_goes_to_the_top_and_back_restores_the_place(open_report):
    page = open_report("categories", "view=rows")
    page.click("#more-rows")
    page.click("#row-list > [data-item='100'] .open")
    keys(page, "Escape")
    page.wait_for_selector("#row-list > [data-item='100']:focus")
    place = page.evaluate("scrollY")

    page.select_option("#order", "sure")
    assert (page.evaluate("scrollY"), places(page)[:2], len(places(page))) == (0, [158, 159], 60)
    page.go_back()
    assert (page.evaluate("scrollY"), page.input_value("#order")) == (place, "")
    assert page.eval_on_selector("#row-list > [data-item='100']", IN_SIGHT)


def test_the_address_restores_the_filters_the_colours_and_the_zoom(open_report):
    page = open_report("clusters", "view=rows&by.shop=-1")
    page.click("#more-filters")
    page.select_option("[aria-label='date: from']", label="Feb 2025")
    page.select_option("[aria-label='date: to']", label="Mar 2025")
    page.select_option("#colour", label="region")
    assert legend(page) == {"North": "13", "South": "13"}
    colours = "all => all.map(dot => dot.style.getPropertyValue('--colour'))"
    assert page.eval_on_selector_all("#legend .dot", colours) == page.evaluate("[0, 20].map(map.colourOf)")
    page.click("#legend >> text=South")
    page.fill("#search", "kite")
    page.press("#search", "s")
    page.click("[data-zoom=in]")
    page.wait_for_url("**at=*")

    page.reload()
    assert places(page) == [row for row in KITES if MONTH[row] in (1, 2) and row % 3 == 0]
    assert chips(page) == ["date: Feb 2025 – Mar 2025", "region: South", "shop: (blank)", "Search: kites"]
    assert (zoom(page), page.input_value("#search"), page.input_value("#colour")) == (
        1.6,
        "kites",
        "by.region",
    )
    page.go_back()
    assert (status(page), page.input_value("#search"), zoom(page)) == ("13 of 160 rows", "", 1)


@both_kinds
def test_a_download_has_the_users_own_cells_and_the_rows_as_listed(open_report, kind):
    page = open_report(kind, "view=rows&q=kites&order=unsure")
    rows = downloaded(page)

    label = {"cluster_name": "Kites"} if kind == "clusters" else {"label": "Toys > Kites"}
    own = {name: CELLS[name][30] for name in ("id", "message", "date", "amount")}
    added = {"input_Confidence": "high", **label, "confidence": "0.35", "answered_by": "you"}
    assert [row["id"] for row in rows] == [f"{row:05}" for row in KITES]
    assert list(rows[6].items()) == list((own | added).items())


def test_a_saved_chart_stands_alone_on_white_with_its_title_base_and_axes(open_report):
    page = open_report("clusters")
    page.emulate_media(color_scheme="dark")
    before = page.evaluate("getComputedStyle(document.body).color")
    wanted = {
        "#shares": {"Tickets", "Base: 160 rows.", "Share of rows", "0%", "40%", "Pans", "35.0%"},
        ".finding:has-text('rising')": {"Kettles", "Base: 160 rows", "date", "Jan 2025", "40%", "Trend"},
        ".finding:has-text('Kites sell')": {"Kites", "Base: 160 rows", "Share of rows", "South", "60% of 80"},
    }
    for figure, texts in wanted.items():
        content = saved(page, f"{figure} .save-svg").read_bytes()
        svg = ElementTree.fromstring(content)
        assert texts <= lettering(svg) and svg[0].get("fill") == "#fff"
        assert max(map(int, svg.find(f"{SVG}text").get("fill")[4:-1].split(","))) < 80
        assert all(line.get("fill") == "none" for line in svg.iter(f"{SVG}polyline"))
        assert b"var(" not in content and b"class=" not in content
        if figure == "#shares":
            _, *bars = (float(bar.get("width")) for bar in svg.iter(f"{SVG}rect"))
            assert np.divide(bars, sum(bars)) == pytest.approx([0.35, 0.3, 0.25, 0.1], abs=0.002)
    assert page.evaluate("getComputedStyle(document.body).color") == before

    page.click("#tab-rows")
    page.select_option("#group", label="Pans (56)")
    page.select_option("#colour", label="date")
    svg = ElementTree.parse(saved(page, ".save-map"))
    page.emulate_media(color_scheme="light")
    assert sorted(path.get("d").count("M") for path in svg.iter(f"{SVG}path")) == [8, 12, 16, 20, 104]
    assert {"Tickets", "Pans", "Jan 2025"} < lettering(svg)
    assert any(text.startswith("Base: 56 rows (Pans)") for text in lettering(svg))


@both_kinds
def test_groups_that_an_update_opened_are_marked_and_come_first(open_report, quick_map, kind):
    names = NAMES if kind == "clusters" else PATHS
    known = GroupKeys().including(["A group since removed", *names[:3]]).marking_new(names[3:])
    page = open_report(sheet_report(kind, keys=known))

    assert words(page, "#shares tr:has(.new)") == "Dolls New 10.0% 16"
    page.click(".tile:has-text('1 new in this update')")
    assert page.locator("#group-list h3:has(.new) .name").all_inner_texts() == ["Dolls"]
    assert groups(page).index("Dolls") < groups(page).index("Kites")
    page.click("#group-list h3:has(.new) .name")
    assert "group=4" in page.url and places(page) == DOLLS


def test_categories_are_sorted_within_their_tree_or_by_f1_and_downloaded_with_intervals(open_report):
    page = open_report("categories", "view=groups")
    assert groups(page) == ["Kitchen", "Pans", "Kettles", "Toys", "Kites", "Dolls"]
    page.select_option("#sort", "name")
    assert groups(page) == ["Kitchen", "Kettles", "Pans", "Toys", "Dolls", "Kites"]
    page.select_option("#sort", "f1")
    assert groups(page)[:2] == ["Toys › Dolls", "Toys › Kites"]

    # Four of eight dolls are found. Wilson's interval for that is 21.5% to 78.5%, and F1 is 2J / (1 + J).
    assert "F1 67% (35 to 88)" in words(page, "#group-list > li >> nth=0")
    dolls = downloaded(page, "#download-groups")[0]
    assert [dolls[f"recall{end}"] for end in ("", "_low", "_high")] == ["0.5", "0.215", "0.785"]
    assert dolls["precision"] == ""  # Four rows are too few.


def test_teach_gives_the_commands_to_copy(open_report):
    page = open_report("clusters")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("text=How to check it")
    assert "read-only" in page.inner_text("#teach")

    page.click("#teach [data-copy]")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "contrasort review ."
