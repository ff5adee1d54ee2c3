"""How long a person waits in the page, measured inside Chromium from a gesture to the frame that shows it."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks import texts
from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.report import crowded
from benchmarks.results import Row
from benchmarks.timing import CONTRASORT
from contrasort.files.tables import RowWriter, Table
from contrasort.report import write_report

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_LABELLED = 200
_READING_SECONDS = 0.5  # Faster than anyone reads, so most answers meet a server that is busy learning.
_IS_IDLE = "() => !unsent && review.version >= 0 && !review.busy && sorting.version === review.version"
_PAINTED = """() => new Promise((resolve) => {
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
})"""
_TIME_CLICK = """async ([control, watched]) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const shown = () => [...document.querySelectorAll(watched)].map((node) => node.textContent).join();
  const [before, began] = [shown(), performance.now()];
  document.querySelector(control).click();
  do await frame(); while ([before, ""].includes(shown()));
  return (performance.now() - began) / 1000;
}"""


@contextmanager
def _chromium() -> Iterator["Browser"]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def _reviewed(folder: Path, browser: "Browser") -> Iterator["Page"]:
    command = [sys.executable, *CONTRASORT, "review", str(folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, browser.new_page() as page:
        try:
            assert server.stdout is not None
            page.set_default_timeout(600_000)
            page.goto(server.stdout.readline().strip())
            page.wait_for_function(_IS_IDLE)
            yield page
        finally:
            server.kill()


def _answers(page: "Page", count: int) -> Iterator[float]:
    page.click("#tab-teach")
    page.wait_for_selector("#choices button")
    for _ in range(count):
        time.sleep(_READING_SECONDS)
        yield page.evaluate(_TIME_CLICK, ["#choices button", "#question-place"])


def _edits(page: "Page", action: str, count: int) -> Iterator[float]:
    """One after another, without waiting for the model."""
    page.click("#tab-groups")
    for number in range(count):
        page.locator("#group-list").get_by_text(action.capitalize(), exact=True).first.click()
        if action == "rename":
            page.fill("#new-name", f"name {number}")
        else:
            page.click("#options li")
        button = "#rename .primary" if action == "rename" else "#picker-done"
        yield page.evaluate(_TIME_CLICK, [button, "#group-list h3"])
        time.sleep(_READING_SECONDS)


def _opening(file: Path, browser: "Browser", view: str) -> float:
    with browser.new_page() as page:
        page.goto(f"{file.as_uri()}#view={view}")
        return float(page.evaluate(_PAINTED)) / 1000


def _summary(case: str, rows: int, step: str, seconds: list[float]) -> Row:
    figures = {"median_seconds": float(np.median(seconds)), "longest_seconds": max(seconds)}
    return {"case": case, "rows": rows, "step": step, "times": len(seconds), **figures}


def waits(plan: Plan) -> Iterator[Row]:
    """Steps in a review of StackOverflow's titles, and opening a report of 200,000 rows."""
    titles, truth = load_texts(plan.data, "stackoverflow", 400 if plan.quick else None)
    known = np.random.default_rng(0).permutation(len(titles)) < _LABELLED
    answers, edits, openings = (2, 1, 1) if plan.quick else (100, 8, 3)
    with tempfile.TemporaryDirectory() as name, _chromium() as browser:
        source, file = Path(name) / "rows.csv", Path(name) / "report.html"
        with RowWriter(source) as writer:
            tags = np.where(known, [f"topic {label}" for label in truth], "").tolist()
            writer.write(Table(["text"], [[title] for title in titles]), {"tag": tags})
        for case, command in ("categories", ["train", "--labels", "tag"]), ("clusters", ["cluster"]):
            out = Path(name) / case
            flags = [str(source), "--text", "text", "--preset", "fast", "--out", str(out)]
            subprocess.run([sys.executable, *CONTRASORT, *command, *flags], check=True)
            with _reviewed(out, browser) as page:
                yield _summary(case, len(titles), "answer", list(_answers(page, answers)))
                began = time.perf_counter()
                page.wait_for_function("() => !review.learning")
                yield _summary(case, len(titles), "learning", [time.perf_counter() - began])
                for action in ("rename", "merge"):
                    yield _summary(case, len(titles), action, list(_edits(page, action, edits)))
        count = len(titles) if plan.quick else 200_000
        write_report(file, crowded(titles, texts.unit_embeddings(titles), count)["texts"])
        for view in ("overview", "groups", "rows"):
            yield _summary("report", count, view, [_opening(file, browser, view) for _ in range(openings)])
