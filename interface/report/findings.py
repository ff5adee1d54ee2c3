"""The section on what is rising, and where, which both reports share."""

from collections.abc import Sequence
from typing import Any

from scipy import sparse

from contrasort.report.data import Report


def findings_section(report: Report, members: sparse.csr_matrix, names: Sequence[str], *, noun: str) -> Any:
    """What `templates/findings.html` shows; None without facets. `members` is (rows, groups), of 0 and 1."""
    return None
