"""Reports: one HTML file that works offline."""

from contrasort.report.data import ClusterReport, Suspect, TaxonomyReport

__all__ = ["ClusterReport", "Suspect", "TaxonomyReport"]
