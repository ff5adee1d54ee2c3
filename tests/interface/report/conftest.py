from functools import cache
from itertools import count

import numpy as np
import pytest
from PIL import Image

from contrasort.report import layout, write_report
from support.findings import ROWS, sheet_report


@pytest.fixture
def quick_map(monkeypatch):
    """Scatters the points at random, since t-SNE is the dearest part of a report."""
    rng = np.random.default_rng(0)
    monkeypatch.setattr(layout, "project", lambda rows, **_: rng.random((len(rows), 2)))


@pytest.fixture(scope="session")
def report_file(tmp_path_factory):
    """Writes a report, once. "clusters", "categories" and "photos" stand for the sheet of that kind."""
    folder, numbers = tmp_path_factory.mktemp("reports"), count()

    @cache
    def write(report):
        if report == "photos":
            paths = [f"shelf/IMG_{row}.jpg" for row in ROWS]
            own = {"items": paths, "cells": {"path": paths}}
            report = sheet_report("clusters", thumbnail=lambda row: Image.new("RGB", (200 + row, 150)), **own)
        elif isinstance(report, str):
            report = sheet_report(report)
        path = folder / f"{next(numbers)}.html"
        write_report(path, report)
        return path

    return write


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab for each set of options, since a new one costs more than most tests do."""
    pages = {}
    yield pages
    for page in pages.values():
        page.close()


@pytest.fixture
def open_report(browser, tabs, report_file):
    """Opens a report at an address. The test fails on any console message, script error or request."""
    complaints, listeners, opened = [], [], set()

    def note(request):
        if request.url not in opened and not request.url.startswith(("data:", "blob:")):
            complaints.append(request.url)

    def open_page(report, address="", **options):
        url, key = report_file(report).as_uri(), repr(options)
        if key not in tabs:
            tabs[key] = browser.new_page(offline=True, reduced_motion="reduce", **options)
            tabs[key].set_default_timeout(15_000)
        page = tabs[key]
        if page.url.startswith(f"{url}#"):
            url += "?again"  # A change of the fragment alone would not load the file anew.
        for event, listener in {
            "console": lambda message: complaints.append(message.text),
            "pageerror": lambda error: complaints.append(error.stack),
            "request": note,
        }.items():
            page.on(event, listener)
            listeners.append((page, event, listener))
        opened.add(url)
        page.goto(f"{url}#{address}")
        page.evaluate("() => new Promise(requestAnimationFrame)")  # Nobody acts before the page is drawn.
        return page

    yield open_page
    for page, event, listener in listeners:
        page.remove_listener(event, listener)
    assert complaints == []
