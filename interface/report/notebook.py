"""A report as the output of a notebook's cell."""

from html import escape

from contrasort.report.page import Page, render


def inline(page: Page) -> str:
    """The page in a frame. Without `allow-same-origin`, its scripts cannot reach the notebook."""
    return (
        f'<iframe sandbox="allow-scripts allow-downloads" title="{escape(page.report.title)}" '
        f'style="width:100%;height:860px;border:0" srcdoc="{escape(render(page).decode())}"></iframe>'
    )
