import pytest

from contrasort.report import ClusterReport, write_cluster_report, write_taxonomy_report


@pytest.fixture
def open_report(browser, tmp_path):
    """Write a report and open it. The test fails on any console message, script error or request."""
    path = tmp_path / "report.html"
    complaints, pages = [], []

    def note(request):
        if request.url != path.as_uri() and not request.url.startswith(("data:", "blob:")):
            complaints.append(request.url)

    def open_page(report, **options):
        (write_cluster_report if isinstance(report, ClusterReport) else write_taxonomy_report)(path, report)
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", note)
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []
