import shutil

import pytest

# Even when headless, Chromium draws its own toolbar, emulates a GPU and starts a process for each page. That
# is a good part of these tests' cost. The list replaces Playwright's, so its second line repeats some.
LEAN = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--process-per-site",
    "--disable-features=InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "RenderDocument,PaintHolding,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled",
]


# Not for the session: while Playwright is open, it holds the thread's event loop.
@pytest.fixture(scope="module")
def browser():
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if executable is None:
        pytest.skip("needs Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=LEAN)
