"""Reads a report that is open in a browser."""

import csv

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
IN_SIGHT = (
    "node => node.getBoundingClientRect().top >= 0 && node.getBoundingClientRect().bottom <= innerHeight"
)


def listed(page):
    return page.locator("#rows .text").all_inner_texts()


def status(page):
    return page.inner_text("#rows [role=status]")


def chips(page, where="#filters"):
    return page.locator(f"{where} .chip").all_inner_texts()


def cards(page):
    return page.locator(".card h3 bdi").all_inner_texts()


def legend(page):
    """Each entry's name and count."""
    read = "all => all.map(label => [...label.children].slice(1).map(part => part.textContent))"
    return dict(page.eval_on_selector_all("#legend label", read))


def zoom(page):
    return float(page.get_attribute("canvas", "data-zoom") or 1)


def place_of(page, point):
    return dict(zip("xy", page.evaluate("point => map.screenOf(point)", point), strict=True))


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def downloaded(page, button="#download"):
    with saved(page, button).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
