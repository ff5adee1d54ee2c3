"""Reports: one HTML file that works offline."""

from contrasort.files.examples import Suspect
from contrasort.report.clusters import write_cluster_report
from contrasort.report.data import ClusterReport, TaxonomyReport
from contrasort.report.taxonomy import write_taxonomy_report

__all__ = ["ClusterReport", "Suspect", "TaxonomyReport", "write_cluster_report", "write_taxonomy_report"]
