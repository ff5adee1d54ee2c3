"""Reads and works a report that is open in a browser."""

import csv

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
IN_SIGHT = (
    "node => node.getBoundingClientRect().top >= 0 && node.getBoundingClientRect().bottom <= innerHeight"
)


def listed(page):
    return page.locator("#row-list .text").all_text_contents()


def places(page):
    """Of the listed rows or photos, counting from 0."""
    return page.eval_on_selector_all("#row-list > [data-item]", "all => all.map(row => +row.dataset.item)")


def status(page):
    return page.inner_text("#row-count")


def chips(page):
    """The filters in force."""
    return page.locator("#chips .on").all_inner_texts()


def groups(page):
    return page.locator("#group-list h3 .name").all_inner_texts()


def legend(page):
    """Each entry's name and count."""
    read = "all => all.map(entry => [...entry.children].slice(1).map(part => part.textContent))"
    return dict(page.eval_on_selector_all("#legend button", read))


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def zoom(page):
    return float(page.get_attribute("canvas", "data-zoom") or 1)


def place_of(page, point):
    return dict(zip("xy", page.evaluate("point => map.screenOf(point)", point), strict=True))


def tab_to(page, selector, key="Tab"):
    """Returns the number of key presses that it took."""
    for count in range(1, 41):
        page.keyboard.press(key)
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return count
    raise AssertionError(f"{key} never reached {selector}")


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def pause(page):
    """As if the reader had waited, so that the next tap is not taken for the second of a double tap."""
    page.evaluate("() => { lastClick = { timeStamp: -Infinity }; }")


def swipe(page, *fingers):
    """Each finger goes from (x, y) to (x, y) on the screen."""
    session = page.context.new_cdp_session(page)
    for step in range(5):
        share = step / 4
        points = [{"x": x + (u - x) * share, "y": y + (v - y) * share} for (x, y), (u, v) in fingers]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    session.detach()


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def downloaded(page, button="#download"):
    with saved(page, button).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
