"""The review in Chromium: each view by keyboard, mouse and touch, on both kinds."""

import subprocess
import sys

import pytest

from contrasort.cli import main
from support.pages import PHONE, downloaded
from support.reviews import MARKUP, reviewing
from support.sheets import answers, facts, groups, rewrite_sheet, sheet

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

SLIP_MS = 360  # Any sooner, the same key or a tap in the same place counts as a slip.
KINDS = pytest.mark.parametrize("kind", ["clusters", "taxonomy"])
HANDS = pytest.mark.parametrize("hand", ["keyboard", "mouse", "touch"])


class Tab:
    """A page, worked by one kind of hand."""

    def __init__(self, page, hand):
        self.page, self.hand = page, hand

    def press(self, selector, key=None, on=None):
        """Work a control: by its shortcut `key`, with the focus `on` its list item; or by Enter."""
        control = self.page.locator(f"{on} {selector}" if on else selector).first
        if self.hand == "mouse":
            control.click()
        elif self.hand == "touch":
            self.page.wait_for_timeout(SLIP_MS)
            control.tap()
        elif key is None:
            control.press("Enter")
        else:
            expect(control).to_be_visible()
            self.page.locator(on).press(key) if on else self.page.keyboard.press(key)

    def pick(self, name):
        """Choose a group in the open dialog."""
        self.page.fill("#picker-input", name)
        self.press("#options li", "Enter")

    def says(self, words, where="#news"):
        expect(self.page.locator(where)).to_contain_text(words)

    def settle(self):
        self.page.wait_for_function("() => !unsent && !review.busy && sorting.version === review.version")

    def asked(self, but=None):
        self.page.wait_for_function("but => question && question.row !== but && !answering.size", arg=but)
        return self.page.evaluate("question.row")

    def choice(self, at):
        return self.page.locator("#choices bdi").nth(at).inner_text().replace("›", ">")

    def save(self):
        self.press("#save", "Control+s")
        self.says("Saved the model")

    def line_of(self, name):
        key = self.page.evaluate("name => sorting.own.byName.get(name).id", name)
        return f'#group-list > [data-item="{key}"]'

    def listed(self):
        return self.page.eval_on_selector_all(
            "#row-list > [data-item]", "all => all.map(li => +li.dataset.item)"
        )


@pytest.fixture
def visit(browser):
    """Open an address. The test fails on a script error, a breach of policy or a request to elsewhere."""
    complaints, pages = [], []

    def open_page(address, view="", hand="mouse"):
        own = (address.partition("?")[0], "data:", "blob:")
        page = browser.new_page(**PHONE if hand == "touch" else {})
        pages.append(page)
        page.on("console", lambda note: "Failed to load" in note.text or complaints.append(note.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.goto(f"{address}#{view}")
        expect(page.locator("#unsaved")).not_to_be_empty()
        return Tab(page, hand)

    yield open_page
    for page in pages:
        fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth && !byId('injected')")
        page.close()
        assert fits
    assert complaints == []


def leaves(folder):
    """The names of the groups of fruit, tools, sport and sky."""
    return [
        next(name for name in groups(folder) if name.endswith(topic))
        for topic in ("fruit", "tools", "sport", "sky")
    ]


@KINDS
@HANDS
def test_every_view_edits(kind, hand, visit, request):
    folder = request.getfixturevalue(kind)
    (fruit, tools, sport, sky), given = leaves(folder), {}
    with reviewing(folder) as client:
        tab = visit(client.address, hand=hand)
        page = tab.page
        tab.press("#to-checks")
        tab.says("Random check", "#question-place")
        row = tab.asked()
        given[row] = tab.choice(0)
        tab.press("#choices button", "1")
        skipped = tab.asked(but=row)
        tab.press("#skip", "s")
        row = tab.asked(but=skipped)
        tab.press("#another", "/")
        tab.pick("sport")
        given[row], row = sport, tab.asked(but=row)
        tab.press("#none", "n")
        tab.asked(but=row)
        tab.press("#undo", "Control+z")
        tab.says("Undone: put row")
        tab.says(f"Row {row + 1}", "#question-place")

        tab.press("#all-answers")
        assert set(given) <= set(tab.listed())
        changed = next(iter(given))
        tab.press("[aria-keyshortcuts=M]", "m", on=f'#row-list > [data-item="{changed}"]')
        tab.pick("tools")
        given[changed] = tools
        tab.says("tools", f'#row-list > [data-item="{changed}"] .group-chip')

        tab.press("#tab-groups")
        tab.press("[aria-keyshortcuts=R]", "r", on=tab.line_of(sport))
        page.fill("#new-name", "games")
        tab.press("#rename .primary", "Enter")
        tab.says("games", "#group-list")
        if hand == "keyboard":
            assert page.evaluate("document.activeElement.closest('#group-list > li')?.innerText").startswith(
                "games"
            )
        tab.press("[aria-keyshortcuts=M]", "m", on=tab.line_of(tools))
        tab.pick("fruit")
        tab.press("#picker-done", "Control+Enter")
        expect(page.locator("#group-list h3", has_text="fruit")).to_have_count(0)
        tab.press("[aria-keyshortcuts=Delete]", "Delete", on=tab.line_of(sky))
        tab.says("This discards your", "#confirm")
        tab.press("#confirmed")
        tab.says("Removed")
        tab.press("#undo", "Control+z")
        tab.says("Undone: remove")
        tab.press("#redo", "Control+Shift+z")
        tab.says("Redone: remove")
        tab.press("#tab-overview")
        tab.says("games", "#shares")
        tab.save()

    now = {sport: "games", fruit: tools, sky: ""}
    assert set(groups(folder)) - {""} == {"games", tools}
    assert {row: sheet(folder)[row]["your_answer"] for row in given} == {
        row: now.get(name, name) for row, name in given.items()
    }


def test_teaching_never_surprises(taxonomy, visit):
    with reviewing(taxonomy, check=10) as client:
        tab, other = visit(client.address), visit(client.address)
        page, first = tab.page, tab.asked()
        assert other.asked() == first and MARKUP in page.inner_text("#question-item")

        page.locator("#choices button").first.dblclick(delay=60)
        second = tab.asked(but=first)
        page.keyboard.press("1")
        page.keyboard.press("1", delay=60)
        row = tab.asked(but=second)
        assert client.get("/state")["steps"] == 2, "a double-click or a doubled key is one answer"

        other.page.keyboard.press("2")
        other.says(f"Another tab has just put row {first + 1}", "#problem")
        assert other.asked(but=first) == row and client.get("/state")["steps"] == 2

        page.keyboard.press("/")
        page.keyboard.type("nature\n")
        tab.says(f"Put row {row + 1} in “nature › sky”")
        row = tab.asked(but=row)
        page.click("#another")
        page.keyboard.type("sportt\n\n")
        tab.says("Did you mean", "#ask-new")
        assert "sportt" not in client.group_keys() and page.inner_text("#ask-new .near") == "sport"
        page.wait_for_timeout(SLIP_MS)
        page.click("text=Create this category")
        tab.says("sportt", "#recent")

        tab.says("6 to go, of the 10", "#progress")
        page.click(f'#recent [data-item="{first}"] button')
        tab.pick("none")
        tab.says("None of these", f'#recent [data-item="{first}"]')
        for _ in range(6):
            row = tab.asked(but=row)
            page.click("#choices button")
        tab.says("The checks that you asked for are done", "#progress")
        tab.says("90% interval", "#progress")
        tab.save()
    assert facts(taxonomy)["accuracy_rows"] == 10 and sheet(taxonomy)[first]["your_answer"] == "(none)"


def test_a_row_gets_several_categories_where_the_sheet_has_such_rows(several_labels, visit):
    with reviewing(several_labels) as client:
        tab = visit(client.address, "view=teach", "keyboard")
        row, names = tab.asked(), {tab.choice(0), tab.choice(1)}
        tab.page.keyboard.type("12\n")
        tab.asked(but=row)
        tab.save()
        tab.press("#tab-overview")
        assert tab.page.inner_text(".tile b") == "24"
    assert set(sheet(several_labels)[row]["your_answer"].split(" | ")) == names


def test_rows_that_followed_are_listed_and_sent_back_and_hidden_rows_never_move(clusters, visit):
    with reviewing(clusters) as client:
        before, keys, known = client.names(), client.group_keys(), answers(clusters)
        tab = visit(client.address, f"view=rows&group={keys['sky']}&who=2")
        page = tab.page
        page.check("#row-list .box input >> nth=0")
        page.select_option("#group", str(keys["fruit"]))
        listed = tab.listed()
        for at in range(3):
            page.check(f"#row-list .box input >> nth={at}")
        page.click("text=Change 3…")
        page.keyboard.type("Ripe\n")
        page.wait_for_timeout(SLIP_MS)
        page.keyboard.press("Enter")
        tab.says("followed")
        tab.settle()
        assert tab.listed() == listed, "the list stays put"
        moved = [row for row, name in enumerate(client.names()) if name != before[row]]
        assert {before[row] for row in moved} == {"fruit"} and len(moved) > 3

        page.click("#show-moved")
        assert tab.listed() == moved and page.locator(".remark.moved").all_inner_texts() == [
            "was fruit"
        ] * len(moved)
        assert [(row["id"], row["cluster_name"]) for row in downloaded(page, "#download")] == [
            (f"{row:03}", "Ripe") for row in moved
        ]
        followers = [row for row in moved if row not in listed[:3]]
        page.click(f'#row-list > [data-item="{followers[0]}"] >> text=Send back')
        tab.says(f"Put row {followers[0] + 1} in “fruit”")
        page.check("#select-all")
        for row in listed[:3]:
            page.uncheck(f'#row-list > [data-item="{row}"] input')
        page.click("#row-tools >> text=Send back")
        tab.save()
    assert answers(clusters).items() >= (known | {f"{row:03}": "Ripe" for row in listed[:3]}).items()
    assert {groups(clusters)[row] for row in followers} == {"fruit"}


def test_groups_keep_their_names_colours_and_addresses_and_no_typing_is_lost(clusters, visit):
    with reviewing(clusters) as client:
        tab = visit(client.address, "view=groups")
        page, keys = tab.page, client.group_keys()

        def colours():
            return page.evaluate(
                "Object.fromEntries(sorting.own.groups.map(group => [group.key, group.colour]))"
            )

        first = colours()
        page.locator(f"{tab.line_of('sport')} >> text=Split").dblclick()
        tab.says("Split “sport”: ")
        tab.settle()
        [half] = client.group_keys().keys() - keys.keys()
        page.click(f"{tab.line_of('sport')} >> text=Merge")
        assert page.inner_text("#options li bdi") == half, "the nearest comes first"
        page.keyboard.press("Escape")

        page.click(f"{tab.line_of('sky')} .name")
        page.click("#tab-groups")
        for name in ("sport", "sky", half):
            page.check(f"{tab.line_of(name)} input")
        page.click("text=Merge 3…")
        page.click("#picker-done")
        tab.says("Merged 2 groups into “sky”")
        tab.settle()
        assert len(colours()) == 3 and colours().items() < first.items()
        page.go_back()
        assert page.inner_text("#chips .on") == "sky"
        page.go_forward()

        page.click(f"{tab.line_of('sky')} >> text=Rename")
        page.keyboard.type("FRUIT\n")
        tab.says("Another cluster is called", "#rename-note")
        assert page.input_value("#new-name") == "FRUIT"
        page.fill("#new-name", MARKUP)
        page.keyboard.press("Control+s")
        page.keyboard.press("Enter")
        tab.says("Saved the model")
        assert set(groups(clusters)) == {"fruit", "tools", MARKUP, ""}

        rewrite_sheet(clusters, sheet(clusters)[::-1])
        for name in ("fruit", "tools"):
            page.click(f"{tab.line_of(name)} >> text=Rename")
            page.keyboard.type(f"{name} again\n")
            if name == "fruit":
                page.keyboard.press("Control+s")
        tab.says("tools again", "#group-list")
        tab.says("Not saved. ", "#problem:visible")

        page.goto(f"{client.address}#view=rows&group={keys['sport']}")
        tab.says("merged or removed", "#chips")
        page.goto(f"{client.address}#view=groups&level=fine")
        tab.says("only for reading", "#group-tools")
        assert page.locator("#group-list :is(input, .actions button)").count() == 0


def test_photos_are_a_grid_with_a_large_view(photos, image_encoder, tmp_path, visit):
    out = tmp_path / "out"
    assert (
        main(["cluster", str(photos), "--clusters", "3", "--encoder", str(image_encoder), "--out", str(out)])
        == 0
    )
    with reviewing(out) as client:
        tab = visit(client.address, "view=rows", "touch")
        boxes = [tab.page.locator("#row-list img").nth(at).bounding_box() for at in range(2)]
        assert boxes[0]["y"] == boxes[1]["y"] and boxes[0]["width"] > 150
        tab.press("#row-list .open")
        tab.page.wait_for_function("() => document.querySelector('#row-view img').naturalWidth > 0")
        assert tab.page.locator("#row-view img").bounding_box()["width"] > 300
        tab.press("#row-view [data-step='1']")
        tab.press("#row-view >> text=Confirm")
        tab.says("Yours", "#row-view .status")
        tab.press("#row-view [data-close]")
        tab.press("#tab-teach")
        row = tab.asked()
        name = tab.choice(1)
        assert tab.page.locator("#choices img").count() == 9
        tab.press("#choices li:nth-child(2) button")
        tab.save()
    assert {at for at, own in enumerate(sheet(out)) if own["your_answer"]} == {1, row} and groups(out)[
        row
    ] == name


def test_a_killed_server_loses_nothing_that_the_page_showed_as_taken(clusters, visit):
    command = [sys.executable, "-m", "contrasort", "review", str(clusters), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            tab, given, row = visit(server.stdout.readline().strip(), "view=teach"), {}, None
            for _ in range(3):
                row = tab.asked(but=row)
                given[row] = tab.choice(0)
                tab.page.click("#choices button")
            waiting = tab.asked(but=row)
        finally:
            server.kill()
    tab.page.keyboard.press("1")
    tab.says("The review has stopped", "#problem")
    assert tab.asked() == waiting

    with reviewing(clusters) as client:
        tab = visit(client.address)
        tab.says("Took up 3 unsaved steps")
        tab.save()
    assert {row: sheet(clusters)[row]["your_answer"] for row in given} == given
