"""The report with editing turned on, served to this computer's browser. Light to import."""

from contrasort.review.serving import running, serve

__all__ = ["running", "serve"]
