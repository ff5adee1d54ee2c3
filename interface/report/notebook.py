"""Reports that show themselves as the output of a notebook's cell."""

from html import escape

from contrasort.report.data import ClusterReport, Report, TaxonomyReport
from contrasort.report.page import render_report


def _in_frame(report: Report) -> str:
    """The page in a frame. Without `allow-same-origin`, its scripts cannot reach the notebook."""
    html = escape(render_report(report).decode())
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" title="{escape(report.title)}" '
        f'style="width:100%;height:860px;border:0" srcdoc="{html}"></iframe>'
    )


class InlineClusterReport(ClusterReport):
    _repr_html_ = _in_frame


class InlineTaxonomyReport(TaxonomyReport):
    _repr_html_ = _in_frame
