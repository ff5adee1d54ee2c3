"""Reports that show themselves as the output of a notebook's cell."""

from html import escape

from contrasort.report.clusters import cluster_page
from contrasort.report.data import ClusterReport, TaxonomyReport
from contrasort.report.page import Page, render
from contrasort.report.taxonomy import taxonomy_page


class InlineClusterReport(ClusterReport):
    def _repr_html_(self) -> str:
        return inline(cluster_page(self))


class InlineTaxonomyReport(TaxonomyReport):
    def _repr_html_(self) -> str:
        return inline(taxonomy_page(self))


def inline(page: Page) -> str:
    """The page in a frame. Without `allow-same-origin`, its scripts cannot reach the notebook."""
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" title="{escape(page.report.title)}" '
        f'style="width:100%;height:860px;border:0" srcdoc="{escape(render(page).decode())}"></iframe>'
    )
