"""The page: one HTML file that works offline, for clusters and for categories."""

from contrasort.files.examples import Suspect
from contrasort.report.data import ClusterReport, TaxonomyReport
from contrasort.report.page import write_report

write_cluster_report = write_taxonomy_report = write_report

__all__ = [
    "ClusterReport",
    "Suspect",
    "TaxonomyReport",
    "write_cluster_report",
    "write_report",
    "write_taxonomy_report",
]
